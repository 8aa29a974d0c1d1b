// Rules: counts and sums are added, extremes are taken of extremes, and the rest is computed from those. A value that
// is the same throughout a stored group counts once for each row behind it, can choose between the arms of a CASE, and
// can be taken out of an exact sum as a factor.
#include "helios/rewrite/aggregates.hpp"

namespace helios::rewrite {
namespace {

using aggregate::Kind;

Expr* first_argument(const Aggref* call) { return linitial_node(TargetEntry, call->args)->expr; }

bool is_exact_number(const Expr* value) {
    const Oid type = pg::type_of(value).oid;
    return type == INT2OID || type == INT4OID || type == INT8OID || type == NUMERICOID;
}

bool is_exact_sum(const Aggref* part) {
    const Kind kind = aggregate::kind_of(part);
    return kind == Kind::NumericSum || (kind == Kind::IntegerSum && part->aggtype == INT8OID);
}

Expr* as_numeric(Expr* value) { return value ? pg::cast(value, NUMERICOID) : nullptr; }

Expr* without_widening(Expr* value) {
    constexpr std::array kWidenings = {F_NUMERIC_INT2, F_NUMERIC_INT4, F_NUMERIC_INT8,
                                       F_INT8_INT2,    F_INT8_INT4,    F_INT4_INT2};
    const auto* cast = AS(FuncExpr, value);
    const bool widens = cast != nullptr && std::ranges::find(kWidenings, cast->funcid) != kWidenings.end();
    return widens ? without_widening(as_expr(linitial(cast->args))) : value;
}

// A sum of exact numbers may be of another of their types.
Aggref* with_argument(const Aggref* part, Expr* argument) {
    Oid function = part->aggfnoid;
    if (is_exact_sum(part)) {
        const Oid type = getBaseType(pg::type_of(argument).oid);
        function = type == INT2OID   ? F_SUM_INT2
                   : type == INT4OID ? F_SUM_INT4
                   : type == INT8OID ? F_SUM_INT8
                                     : F_SUM_NUMERIC;
    }
    const Oid result = is_exact_sum(part) ? get_func_rettype(function) : part->aggtype;
    Aggref* call = pg::aggregate_call(function, result, {argument});
    if (aggregate::kind_of(part) != Kind::Extreme) return call;
    call->inputcollid = part->inputcollid;
    call->aggcollid = part->aggcollid;
    return call;
}

// Infinity times a sum is not the sum of the products.
bool is_finite(Expr* value) {
    const pg::Type type = pg::type_of(value);
    if (type.oid != NUMERICOID || type.typmod >= 0) return true;
    if (const Const* number = AS(Const, value))
        return number->constisnull || !numeric_is_inf(DatumGetNumeric(number->constvalue));
    const auto* operation = AS(OpExpr, value);
    return operation != nullptr && operation->opno < FirstNormalObjectId &&
           std::ranges::all_of(
               each<Expr>(operation->args), [](Expr* operand) { return is_finite(without_widening(operand)); });
}

}  // namespace

Expr* Aggregator::read(const Aggref* call) const {
    if (Expr* column = stored(call)) return column;
    return aggregate::decompose(call, [&](Aggref* part) { return stored(part); });
}

Expr* Aggregator::regroup(const Aggref* call) {
    Expr* result =
        mapper_.tentatively([&] { return aggregate::decompose(call, [&](Aggref* part) { return combine(part); }); });
    if (result == nullptr && call->aggdistinct != NIL)
        result = mapper_.tentatively([&] { return over_distinct(call); });
    Expr* column = result == nullptr && grain_.is_same ? mapper_.stored(call) : nullptr;
    if (column == nullptr) return result;
    if (call->aggfnoid == F_COUNT_ANY) return merge(call, column, nullptr);
    return query_->groupClause != NIL ? ir::sample_of(column) : nullptr;
}

Expr* Aggregator::stored(const Aggref* call) const {
    // Preferring count(*) lets the averages of one query share a sum.
    if (call->aggfnoid == F_COUNT_ANY && call->aggdistinct == NIL &&
        mapper_.facts().is_not_null(first_argument(call))) {
        if (Expr* rows = mapper_.stored(pg::count_rows(call->aggfilter))) return rows;
    }
    return mapper_.stored(call);
}

Expr* Aggregator::combine(Aggref* part) {
    if (aggregate::kind_of(part) == Kind::Opaque || aggregate::kind_of(part) == Kind::Sample) return nullptr;
    if (Expr* column = stored(part)) return merge(part, column, nullptr);
    Expr* filter = part->aggfilter ? mapper_.map(part->aggfilter) : nullptr;
    if (part->aggfilter != nullptr && filter == nullptr) return nullptr;
    Expr* value = part->aggstar ? stored(pg::count_rows()) : within_group(part, first_argument(part));
    return value ? merge(part, value, filter) : nullptr;
}

Expr* Aggregator::merge(const Aggref* call, Expr* value, Expr* filter) const {
    if (aggregate::kind_of(call) == Kind::Extreme) {
        Aggref* extreme = with_argument(call, value);
        extreme->aggfilter = filter;
        return as_expr(extreme);
    }
    const Oid type = pg::type_of(value).oid;
    const Oid function = type == INT8OID ? F_SUM_INT8 : type == NUMERICOID ? F_SUM_NUMERIC : call->aggfnoid;
    Expr* sum =
        pg::cast(as_expr(pg::aggregate_call(function, get_func_rettype(function), {value}, filter)), call->aggtype);
    const bool is_count = call->aggfnoid == F_COUNT_ANY || call->aggfnoid == F_COUNT_;
    const bool may_be_empty = filter != nullptr || query_->groupClause == NIL || query_->groupingSets != NIL;
    return is_count && may_be_empty ? pg::coalesce(sum, pg::int8_const(0)) : sum;
}

Expr* Aggregator::over_distinct(const Aggref* call) {
    Aggref* result = copy(call);
    for (auto* argument : each<TargetEntry>(result->args)) {
        const SortGroupClause* key = get_sortgroupref_clause_noerr(argument->ressortgroupref, call->aggdistinct);
        argument->expr = key ? mapper_.map_compared(argument->expr, key->eqop) : mapper_.map(argument->expr);
        if (argument->expr == nullptr) return nullptr;
    }
    if (call->aggfilter != nullptr && (result->aggfilter = mapper_.map(call->aggfilter)) == nullptr) return nullptr;
    return as_expr(result);
}

Expr* Aggregator::within_group(const Aggref* part, Expr* argument) {
    check_stack_depth();
    if (Expr* column = stored(with_argument(part, argument))) return is_exact_sum(part) ? as_numeric(column) : column;
    if (Expr* value = mapper_.tentatively([&] { return of_key(part, argument); })) return value;
    if (const auto* cases = AS(CaseExpr, argument)) return of_cases(part, cases);
    if (!is_exact_number(argument) || aggregate::kind_of(part) == Kind::Extreme) return nullptr;
    if (Expr* narrow = without_widening(argument); narrow != argument) return within_group(part, narrow);
    const auto* operation = AS(OpExpr, argument);
    return operation ? of_arithmetic(part, operation) : nullptr;
}

Expr* Aggregator::of_key(const Aggref* part, Expr* argument) {
    const Kind kind = aggregate::kind_of(part);
    if (kind == Kind::Extreme) return mapper_.map_compared(argument, aggregate::sort_operator(part->aggfnoid));
    Expr* rows = mapper_.stored(pg::count_rows());
    if (rows == nullptr) return nullptr;
    if (kind == Kind::Count) {
        Expr* is_known = mapper_.map(pg::null_test(argument, IS_NOT_NULL));
        return is_known ? pg::case_when(is_known, rows, pg::int8_const(0)) : nullptr;
    }
    if (!is_exact_sum(part)) return IsA(argument, Const) && castNode(Const, argument)->constisnull ? argument : nullptr;
    Expr* value = mapper_.map(argument);
    return value ? pg::builtin_operator("*", as_numeric(value), as_numeric(rows)) : nullptr;
}

Expr* Aggregator::of_cases(const Aggref* part, const CaseExpr* argument) {
    CaseExpr* result = copy(argument);
    if (result->arg != nullptr && (result->arg = mapper_.map(result->arg)) == nullptr) return nullptr;
    for (auto* arm : each<CaseWhen>(result->args)) {
        arm->expr = mapper_.map(arm->expr);
        arm->result = arm->expr ? within_group(part, arm->result) : nullptr;
        if (arm->result == nullptr) return nullptr;
    }
    result->defresult = within_group(part, result->defresult);
    if (result->defresult == nullptr) return nullptr;
    if (aggregate::kind_of(part) != Kind::Extreme) {
        result->casetype = pg::type_of(result->defresult).oid;
        result->casecollid = InvalidOid;
    }
    return as_expr(result);
}

Expr* Aggregator::of_arithmetic(const Aggref* part, const OpExpr* argument) {
    const std::span<Expr*> operands = each<Expr>(argument->args);
    if (argument->opno >= FirstNormalObjectId || operands.size() != 2 ||
        !std::ranges::all_of(operands, is_exact_number))
        return nullptr;
    const std::string_view name = get_opname(argument->opno);
    Expr* left = without_widening(operands[0]);
    Expr* right = without_widening(operands[1]);
    if (name == "*") {
        // Had the narrower product overflowed, the view would not hold it.
        if (Expr* column = stored(with_argument(part, pg::builtin_operator("*", left, right))))
            return is_exact_sum(part) ? as_numeric(column) : column;
        Expr* value = mapper_.tentatively([&] { return of_product(part, left, right); });
        return value ? value : of_product(part, right, left);
    }
    // A NULL on one side would take the other side out of the sum too.
    if ((name != "+" && name != "-") || !is_exact_sum(part) || !mapper_.facts().is_not_null(as_expr(argument)))
        return nullptr;
    Expr* first = within_group(part, left);
    Expr* second = first ? within_group(part, right) : nullptr;
    return second ? pg::builtin_operator(name.data(), first, second) : nullptr;
}

Expr* Aggregator::of_product(const Aggref* part, Expr* factor, Expr* rest) {
    Expr* key = is_finite(factor) ? mapper_.map(factor) : nullptr;
    Expr* value = key ? within_group(part, rest) : nullptr;
    if (value == nullptr) return nullptr;
    return is_exact_sum(part) ? pg::builtin_operator("*", as_numeric(key), value)
                              : pg::case_when(pg::null_test(key, IS_NOT_NULL), value, pg::int8_const(0));
}

}  // namespace helios::rewrite
