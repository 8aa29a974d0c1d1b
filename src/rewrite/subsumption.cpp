// Stage 5. Rule: the view holds every row that the block needs if the block's conditions imply each of the view's.
// Where that depends on a parameter or on the time, as `total > $1` implies `total > 300` if `$1 >= 300`, the rest of
// the proof becomes a precondition, which the guard tests at each execution.
#include "helios/rewrite/match.hpp"

namespace helios::rewrite {
namespace {

// Between these two types, order is not kept across a change of the clocks.
bool mixes_time_zones(const Vec<Oid>& types) { return types.contains(TIMESTAMPOID) && types.contains(TIMESTAMPTZOID); }

Expr* bound_within(const Comparison& given, const Comparison& needed) {
    const pg::Type type = pg::type_of(given.left);
    const bool same_side =
        given.is_lower_bound() == needed.is_lower_bound() && given.is_upper_bound() == needed.is_upper_bound();
    if ((!same_side && given.strategy != BTEqualStrategyNumber) || !is_statement_constant(needed.right) ||
        mixes_time_zones({type.oid, given.right_type, needed.right_type})) {
        return nullptr;
    }
    int strategy = needed.strategy;
    if (given.strategy == BTLessStrategyNumber) strategy = BTLessEqualStrategyNumber;
    if (given.strategy == BTGreaterStrategyNumber) strategy = BTGreaterEqualStrategyNumber;
    const Oid comparer = get_opfamily_member(given.family, given.right_type, needed.right_type, strategy);
    return OidIsValid(comparer) ? pg::compare(comparer, given.right, needed.right, type.collation) : nullptr;
}

// The conditions on statement constants, any of which makes the bounds imply `needed`.
Exprs sufficient_conditions(const Facts& facts, const Vec<Comparison>& bounds, Expr* needed) {
    Exprs found;
    if (is_orclause(needed) || is_andclause(needed)) {
        for (Expr* part : each<Expr>(castNode(BoolExpr, needed)->args)) {
            if (is_andclause(needed) && facts.imply(part)) continue;
            const Exprs ways = sufficient_conditions(facts, bounds, part);
            if (ways.empty() && is_andclause(needed)) return {};
            if (!ways.empty()) found.push(make_orclause(to_list(ways)));
        }
        return is_orclause(needed) ? found : Exprs{pg::conjunction(found)};
    }
    Expr* goal = facts.canonical(needed);
    for (const Comparison& given : bounds) {
        Expr* subject = facts.canonical(given.left);
        for (const Comparison& wanted : comparisons_in(goal)) {
            if (Expr* test = equal(subject, wanted.left) ? bound_within(given, wanted) : nullptr) found.push(test);
        }
        if (Expr* value = found.empty() ? identical_value(given) : nullptr) {
            Expr* test = replace(goal, subject, relabeled(value, pg::type_of(subject)));
            if (is_statement_constant(test)) found.push(test);
        }
    }
    return found;
}

constexpr int kMostCases = 100;

// Empty if there are too many.
Exprs items_of(const Const* array) {
    ArrayType* values = DatumGetArrayTypeP(array->constvalue);
    Exprs items;
    if (ArrayGetNItems(ARR_NDIM(values), ARR_DIMS(values)) > kMostCases) return items;
    int16 length = 0;
    bool by_value = false;
    get_typlenbyval(ARR_ELEMTYPE(values), &length, &by_value);
    ArrayIterator iterator = array_create_iterator(values, 0, nullptr);
    Datum item = 0;
    for (bool is_null = false; array_iterate(iterator, &item, &is_null);) {
        if (!is_null)
            items.push(as_expr(makeConst(ARR_ELEMTYPE(values), -1, array->constcollid, length, item, false, by_value)));
    }
    return items;
}

// The constants of `column IN (...)`, or of an OR of equalities. Empty for any other condition.
Exprs listed_values(const Expr* condition, const Expr* column) {
    Exprs values;
    const auto* list = AS(ScalarArrayOpExpr, condition);
    if (const Const* array = list && list->useOr ? AS(Const, lsecond(list->args)) : nullptr;
        array && !array->constisnull) {
        Exprs tests;
        for (Expr* item : items_of(array))
            tests.push(pg::compare(list->opno, as_expr(linitial(list->args)), item, list->inputcollid));
        return tests.empty() ? values : listed_values(make_orclause(to_list(tests)), column);
    }
    if (is_orclause(condition)) {
        for (const Expr* arm : each<Expr>(castNode(BoolExpr, as_expr(condition))->args)) {
            const Exprs more = listed_values(arm, column);
            values.append(more);
            if (more.empty() || values.size() > kMostCases) return {};
        }
    }
    for (const Comparison& test : comparisons_in(condition)) {
        Expr* value = equal(test.left, column) ? identical_value(test) : nullptr;
        if (AS(Const, value)) values.push(relabeled(value, pg::type_of(column)));
    }
    return values;
}

// The integers between the bounds on a column, if they are few.
Exprs values_in_range(const Exprs& conditions, const Expr* column) {
    int64 low = PG_INT32_MIN;
    int64 high = PG_INT32_MAX;
    for (const Comparison& test : comparisons_in(conditions)) {
        const Const* bound = AS(Const, test.right);
        if (!equal(test.left, column) || bound == nullptr || bound->consttype != INT4OID || bound->constisnull)
            continue;
        const int64 value = DatumGetInt32(bound->constvalue);
        if (test.is_lower_bound()) low = std::max(low, value + (test.strategy == BTGreaterStrategyNumber));
        if (test.is_upper_bound()) high = std::min(high, value - (test.strategy == BTLessStrategyNumber));
    }
    Exprs values;
    if (pg::type_of(column).oid != INT4OID || low == PG_INT32_MIN || high == PG_INT32_MAX || high - low >= kMostCases)
        return values;
    for (int64 value = low; value <= high; value++) values.push(pg::int4_const(static_cast<int32>(value)));
    return values;
}

// Where the block confines a column to a few values, the view's condition is tried on each.
bool holds_in_each_case(const Exprs& conditions, const Expr* needed) {
    const Exprs columns = columns_in(needed);
    if (columns.size() != 1 || size_of(needed) > kMostCases) return false;
    const auto all_pass = [&](const Exprs& values) {
        return !values.empty() && std::ranges::all_of(values, [&](const Expr* value) {
            return equal(folded(replace(needed, columns[0], value)), pg::bool_const(true));
        });
    };
    return all_pass(values_in_range(conditions, columns[0])) || std::ranges::any_of(conditions, [&](const Expr* given) {
               return all_pass(listed_values(given, columns[0]));
           });
}

// x LIKE 'abc%d' implies x LIKE 'ab%'.
bool has_prefix(const Exprs& conditions, const Expr* needed) {
    const auto pattern_of = [](const OpExpr* test) {
        return test && test->opno == OID_TEXT_LIKE_OP ? text_of(as_expr(lsecond(test->args))) : nullptr;
    };
    const auto* wanted = AS(OpExpr, needed);
    const char* pattern = pattern_of(wanted);
    const size_t length = pattern ? strcspn(pattern, "%_\\") : 0;
    if (pattern == nullptr || strcmp(pattern + length, "%") != 0 || !get_collation_isdeterministic(wanted->inputcollid))
        return false;
    return std::ranges::any_of(conditions, [&](const Expr* condition) {
        const auto* given = AS(OpExpr, condition);
        const char* narrower = pattern_of(given);
        return narrower != nullptr && strncmp(narrower, pattern, length) == 0 &&
               given->inputcollid == wanted->inputcollid && equal(linitial(given->args), linitial(wanted->args));
    });
}

}  // namespace

Subsumption subsume(const Block& block, const Facts& facts, const Instance& view) {
    Subsumption result;
    for (Expr* qual : view.from->quals) {
        if (facts.imply(qual) || has_prefix(block.from->quals, qual) || holds_in_each_case(block.from->quals, qual))
            continue;
        Vec<Comparison> bounds = comparisons_in(block.from->quals);
        bounds.erase_if([](const Comparison& bound) { return !is_statement_constant(bound.right); });
        const Exprs ways = sufficient_conditions(facts, bounds, qual);
        if (ways.empty() || !require(make_orclause(to_list(ways)), result.preconditions)) result.unproven.push(qual);
    }
    return result;
}

}  // namespace helios::rewrite
