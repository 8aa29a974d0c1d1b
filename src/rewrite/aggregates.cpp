// Rules: counts and sums are added, extremes are taken of extremes, and the rest is computed from those. A value that
// is the same throughout a stored group counts once for each row behind it, can choose between the arms of a CASE, and
// can be taken out of an exact sum as a factor. Exact sums of finite values that are never NULL also add and subtract.
#include "helios/rewrite/aggregates.hpp"

namespace helios::rewrite {

using aggregate::Kind;

bool is_exact_sum(const Aggref* part) {
    const Kind kind = aggregate::kind_of(part);
    return kind == Kind::NumericSum || (kind == Kind::IntegerSum && part->aggtype == INT8OID);
}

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
        mapper_.facts().is_not_null(aggregate::argument_of(call))) {
        if (Expr* rows = mapper_.stored(pg::count_rows(call->aggfilter))) return rows;
    }
    return mapper_.stored(call);
}

Expr* Aggregator::combine(Aggref* part) {
    if (aggregate::kind_of(part) == Kind::Opaque || aggregate::kind_of(part) == Kind::Sample) return nullptr;
    if (Expr* column = stored(part)) return merge(part, column, nullptr);
    Expr* filter = part->aggfilter ? mapper_.map(part->aggfilter) : nullptr;
    if (part->aggfilter != nullptr && filter == nullptr) return nullptr;
    Expr* value = part->aggstar ? stored(pg::count_rows()) : within_group(part, aggregate::argument_of(part));
    return value ? merge(part, value, filter) : nullptr;
}

Expr* Aggregator::merge(const Aggref* call, Expr* value, Expr* filter) const {
    Expr* sum = aggregate::combined(call, value, filter);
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
    if (const auto* choice = AS(CoalesceExpr, argument)) return of_default(part, choice);
    if (!is_exact_number(argument) || (!is_exact_sum(part) && aggregate::kind_of(part) != Kind::Count)) return nullptr;
    // Whole stored expressions are tried before their parts.
    for (const bool keeps_stored : {true, false}) {
        const std::optional<Vec<Term>> terms = terms_of(argument, [&](Expr* value) {
            return is_key(value) || (keeps_stored && stored(with_argument(part, value)) != nullptr);
        });
        if (Expr* value = terms ? mapper_.tentatively([&] { return of_terms(part, *terms); }) : nullptr) return value;
    }
    return nullptr;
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

// The default counts once for each NULL. Where there is none, not even its scale may show.
Expr* Aggregator::of_default(const Aggref* part, const CoalesceExpr* argument) {
    const std::span<Expr*> choices = each<Expr>(argument->args);
    if (!is_exact_sum(part) || choices.size() != 2 || !IsA(choices[1], Const)) return nullptr;
    Expr* rows = mapper_.stored(pg::count_rows());
    Expr* known = within_group(pg::aggregate_call(F_COUNT_ANY, INT8OID, {choices[0]}), choices[0]);
    Expr* sum = rows && known ? within_group(part, choices[0]) : nullptr;
    if (sum == nullptr) return nullptr;
    Expr* defaults =
        pg::builtin_operator("*", as_numeric(choices[1]), as_numeric(pg::builtin_operator("-", rows, known)));
    return pg::case_when(pg::builtin_operator("=", rows, known), sum,
                         pg::builtin_operator("+", pg::coalesce(sum, as_numeric(pg::int4_const(0))), defaults));
}

bool Aggregator::is_key(Expr* value) {
    bool found = false;
    mapper_.tentatively([&]() -> Expr* {
        found = mapper_.map(value) != nullptr;
        return nullptr;
    });
    return found;
}

Expr* Aggregator::of_terms(const Aggref* part, const Vec<Term>& terms) {
    const bool is_sum = is_exact_sum(part);
    Exprs keys_are_known;
    Expr* result = nullptr;
    for (const Term& term : terms) {
        Exprs keys;
        Exprs measures;
        for (Expr* factor : term.factors) {
            Expr* key = mapper_.tentatively([&] { return mapper_.map(factor); });
            // A NULL in one term would take its row out of the others too, and infinities do not distribute.
            if (terms.size() > 1 && key == nullptr && !mapper_.facts().is_not_null(factor)) return nullptr;
            if (is_sum && (terms.size() > 1 || key != nullptr) && !is_finite(factor)) return nullptr;
            key ? keys.push(key) : measures.push(factor);
        }
        Expr* value = is_sum || terms.size() == 1 ? of_product(part, measures) : mapper_.stored(pg::count_rows());
        if (value == nullptr) return nullptr;
        for (Expr* key : keys) {
            keys_are_known.push(pg::null_test(key, IS_NOT_NULL));
            if (is_sum) value = pg::builtin_operator("*", as_numeric(key), as_numeric(value));
        }
        result = is_sum && result
                     ? pg::builtin_operator(term.is_negative ? "-" : "+", as_numeric(result), as_numeric(value))
                     : value;
    }
    return is_sum ? as_numeric(result) : pg::case_when(pg::conjunction(keys_are_known), result, pg::int8_const(0));
}

// The factors may be stored in any order, and in narrower types: had their product overflowed, there would be no view.
Expr* Aggregator::of_product(const Aggref* part, const Exprs& factors) {
    if (factors.empty()) return mapper_.stored(pg::count_rows());
    if (factors.size() == 1) {
        if (Expr* column = stored(with_argument(part, factors[0]))) return column;
        return IsA(factors[0], CaseExpr) ? of_cases(part, castNode(CaseExpr, factors[0])) : nullptr;
    }
    const auto is_same = [&](const Expr* left, const Expr* right) {
        return equal(mapper_.facts().canonical(left), mapper_.facts().canonical(right));
    };
    for (const Offer& offer : mapper_.view().contents.offers) {
        const auto* call = AS(Aggref, offer.expr);
        if (call == nullptr || list_length(call->args) != 1 || !is_exact_number(aggregate::argument_of(call)) ||
            !equal(call, with_argument(part, aggregate::argument_of(call))))
            continue;
        const std::optional<Vec<Term>> terms = terms_of(aggregate::argument_of(call), [](Expr*) { return false; });
        if (terms && terms->size() == 1 && std::ranges::is_permutation((*terms)[0].factors, factors, is_same))
            return copy(offer.column);
    }
    return nullptr;
}

}  // namespace helios::rewrite
