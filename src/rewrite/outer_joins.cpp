// Stages 2 and 4. Rules: the rows of an outer join in which a column of the optional side is not NULL are rows of the
// inner join. An outer join that remains must be the block's too, on a condition that is the same for every row that
// the block keeps. A view can also stand within an optional side, for the values that turn NULL with its rows.
#include "helios/rewrite/aggregates.hpp"

namespace helios::rewrite {
namespace {

bool is_same_set(const Vec<int>& left, const Vec<int>& right) { return std::ranges::is_permutation(left, right); }

bool overlaps(const Vec<int>& left, const Vec<int>& right) {
    return std::ranges::any_of(left, [&](int table) { return right.contains(table); });
}

class Comparer {
public:
    Comparer(List* range_table, const Exprs& context) : range_table_(range_table), context_(context) {}

    bool is_same(const Join* left, const Join* right) const {
        const auto covers = [&](const auto& wanted, const auto& held) {
            return wanted.size() == held.size() && std::ranges::all_of(wanted, [&](const auto* part) {
                       return std::ranges::any_of(held, [&](const auto* other) { return is_same(part, other); });
                   });
        };
        return is_same_set(left->tables, right->tables) && is_equivalent(left->quals, right->quals, left->tables) &&
               covers(left->optional, right->optional) && covers(left->full_joins, right->full_joins);
    }

    bool is_same(const FullJoin* left, const FullJoin* right) const {
        const bool same_sides = (is_same(left->left, right->left) && is_same(left->right, right->right)) ||
                                (is_same(left->left, right->right) && is_same(left->right, right->left));
        return same_sides && is_equivalent(left->quals, right->quals, {});
    }

private:
    bool is_equivalent(const Exprs& left, const Exprs& right, const Vec<int>& tables) const {
        const auto implies = [&](Exprs premises, const Exprs& conclusions) {
            premises.append(context_);
            return Facts(range_table_, {.tables = tables, .quals = premises}).imply(conclusions);
        };
        return implies(left, right) && implies(right, left);
    }

    List* range_table_;
    Exprs context_;
};

// Removes from `wanted` the outer joins that the view has. False if the two differ over a table of the view.
template <typename Part>
bool take_common(const Comparer& comparer, Vec<Part*>& wanted, const Vec<Part*>& held, const Vec<int>& covered) {
    const int before = wanted.size();
    wanted.erase_if([&](const Part* part) {
        return std::ranges::any_of(held, [&](const Part* other) { return comparer.is_same(part, other); });
    });
    return before - wanted.size() == held.size() &&
           std::ranges::none_of(wanted, [&](const Part* part) { return overlaps(all_tables(*part), covered); });
}

// Columns that are NULL exactly where a side found no partner can answer for each other's NULL tests.
void offer_partner_tests(const Exprs& used, const Join& side, Instance& view) {
    const Facts facts(view.range_table, side);
    const auto marks_partner = [&](Expr* column) {
        return as_own_var(column) && uses_table(column, side.tables) && facts.is_not_null(column);
    };
    const Offer* found =
        std::ranges::find_if(view.contents.offers, [&](const Offer& offer) { return marks_partner(offer.expr); });
    Expr* marker = found == view.contents.offers.end() ? nullptr : found->column;
    for (Expr* column : used) {
        if (marker == nullptr || !marks_partner(column)) continue;
        for (const NullTestType test : {IS_NULL, IS_NOT_NULL}) {
            view.contents.offers.push({pg::null_test(column, test), pg::null_test(marker, test)});
        }
    }
    for (const Join* inner : side.optional) offer_partner_tests(used, *inner, view);
}

Exprs columns_used(const Block& block) {
    return columns_in(
        to_list(std::array<void*, 3>{to_list(block.from->quals), block.query->targetList, block.query->havingQual}));
}

// Whether rows in which an outer join has set `tables` to NULL leave the aggregate as it is.
bool skips_nulls_of(const Aggref* call, const Vec<int>& tables) {
    return (aggregate::kind_of(call) != aggregate::Kind::Opaque || call->aggfnoid == F_COUNT_ANY) && !call->aggstar &&
           turns_null_with(aggregate::argument_of(call), tables);
}

// A stored count of a column that every partner has is the count(*) of the inner join.
bool narrow_groups(Instance& view, int position) {
    const Join& side = *view.from->optional[position];
    const Facts facts(view.range_table, side);
    Vec<Offer>& offers = view.contents.offers;
    const Offer* count = std::ranges::find_if(offers, [&](const Offer& offer) {
        const auto* call = AS(Aggref, offer.expr);
        return call != nullptr && call->aggfnoid == F_COUNT_ANY && call->aggdistinct == NIL &&
               call->aggfilter == nullptr && skips_nulls_of(call, side.tables) &&
               facts.is_not_null(aggregate::argument_of(call));
    });
    if (count == offers.end() || view.contents.keys.empty()) return false;
    Expr* rows = count->column;
    offers.erase_if([&](const Offer& offer) {
        return IsA(offer.expr, Aggref) && !skips_nulls_of(castNode(Aggref, offer.expr), side.tables);
    });
    offers.push({as_expr(pg::count_rows()), rows});
    view.filters.push(pg::builtin_operator(">", rows, pg::int8_const(0)));
    make_inner(*view.from, position);
    return true;
}

// What gives a stored value also for the one row of NULLs that a left join adds, or null.
Expr* without_partner(const Offer& offer, const Vec<int>& tables) {
    const auto* call = AS(Aggref, offer.expr);
    if (call == nullptr) return turns_null_with(offer.expr, tables) ? offer.column : nullptr;
    if (equal(call, pg::count_rows())) return pg::coalesce(offer.column, pg::int8_const(1));
    if (!skips_nulls_of(call, tables)) return nullptr;
    return call->aggfnoid == F_COUNT_ANY ? pg::coalesce(offer.column, pg::int8_const(0)) : offer.column;
}

}  // namespace

void narrow_outer_joins(const Block& block, const Facts& facts, Instance& view) {
    for (const Offer& offer : view.contents.offers) {
        const Var* column = as_own_var(offer.expr);
        if (column == nullptr || view.from->tables.contains(column->varno) || !facts.is_not_null(offer.expr)) continue;
        view.filters.push(pg::null_test(offer.column, IS_NOT_NULL));
        view.from->quals.push(pg::null_test(offer.expr, IS_NOT_NULL));
        reduce_outer_joins(*view.from);
    }
    for (int i = 0; i < view.from->optional.size(); i++) {
        if (overlaps(view.from->optional[i]->tables, block.from->tables) && narrow_groups(view, i)) i--;
    }
    reduce_outer_joins(*view.from);
}

Outcome<Join*> align_joins(const Block& block, Instance& view) {
    const Vec<int> covered = all_tables(*view.from);
    for (const int table : covered) {
        const bool is_inner = block.from->tables.contains(table);
        if (is_inner == view.from->tables.contains(table)) continue;
        return view.reason(is_inner ? "the view has no NOT NULL column of {} to tell which of its rows found a partner"
                                    : "the view lacks the rows that have no partner in {}",
                           pg::reference_to(table));
    }
    Join* rest = make<Join>(*block.from);
    rest->tables.erase_if([&](int table) { return covered.contains(table); });

    Exprs context = block.from->quals;
    context.erase_if([&](const Expr* qual) { return !uses_only_tables(qual, view.from->tables); });
    const Comparer comparer(view.range_table, context);
    if (!take_common(comparer, rest->optional, view.from->optional, covered) ||
        !take_common(comparer, rest->full_joins, view.from->full_joins, covered)) {
        return Reason{"the view's outer joins are of another kind, or on other conditions, than the query's"};
    }
    for (const Join* side : view.from->optional) offer_partner_tests(columns_used(block), *side, view);
    return rest;
}

Instance as_optional(const Block& block, const Instance& view, const Join& side) {
    Instance result = view;
    result.from = make<Join>(Join{.optional = {view.from}});
    result.filters = {};
    result.contents.offers = {};
    const Facts facts(view.range_table, *view.from);
    const Vec<int> covered = all_tables(*view.from);
    for (const Offer& offer : view.contents.offers) {
        Expr* column = without_partner(offer, covered);
        if (column != nullptr) result.contents.offers.push({offer.expr, column, offer.loose_equality});
        for (Expr* other : facts.copies_of(offer.expr)) {
            if (IsA(other, Var)) result.contents.offers.push({other, column, offer.loose_equality});
        }
    }
    offer_partner_tests(columns_used(block), side, result);
    return result;
}

}  // namespace helios::rewrite
