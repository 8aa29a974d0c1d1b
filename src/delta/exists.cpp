// Whether a row has a match, kept with no state.
//
// The change is the left side's change marked as it would be now, plus the old left rows whose mark flips.
// If such a row gained d matches and has c now, the mark flips exactly when c = max(d, 0).
#include "helios/delta/run.hpp"

namespace helios::delta {
namespace {

using ir::Rel;

Rel* marked(Rel* left, Rel* right, const Exprs& quals, Expr* mark) {
    Rel* rel = ir::make_exists(left, right, quals);
    rel->columns[0] = mark;
    return rel;
}

// Changes to columns that the condition does not read cancel out here.
Change change_in_matches(Run& run, const Term& change, const Exprs& quals) {
    Exprs columns = ir::columns_in(quals);
    columns.erase_if([&](const Expr* column) { return ir::position(change.rel->columns, column) < 0; });
    Vec<int> places;
    for (const Expr* column : columns) places.push(ir::position(change.rel->columns, column));
    const Row picked = Row::allocate(columns.size());
    const auto projected = [&](ChangeSink sink) {
        change.rel->buffer->each_change([&](Row row, int64 weight) {
            for (int i = 0; i < places.size(); i++) picked.set(i, row, places[i]);
            sink(picked, weight);
        });
    };
    return run.collect(columns,
                       [&](ChangeSink sink) { aggregate::consolidate(pg::types_of(columns), projected, sink); });
}

// The planner can drive a semi-join from the changes only if it joins on equalities alone.
Exprs lookup_conditions(const Exprs& quals, const Exprs& left, const Exprs& right) {
    const auto joins = [&](const Expr* qual) { return ir::uses_any(qual, left) && ir::uses_any(qual, right); };
    const auto is_equality = [&](const Expr* qual) {
        const OpExpr* test = AS(OpExpr, qual);
        return test != nullptr && joins(qual) && get_mergejoin_opfamilies(test->opno) != NIL;
    };
    Exprs kept = quals;
    if (std::ranges::any_of(quals, is_equality))
        kept.erase_if([&](const Expr* qual) { return joins(qual) && !is_equality(qual); });
    return kept;
}

// The old left rows that the right side's change may concern.
Change candidates(Run& run, Rel* left, const Term& matches, const Exprs& quals) {
    const Exprs lookup = lookup_conditions(quals, left->needed, matches.rel->columns);
    Terms old_rows;
    const auto add = [&](Rel* rows, Expr* weight, const Term& wanted) {
        Rel* test = ir::make_exists(rows, wanted.rel, lookup);
        old_rows.push({ir::make_select({test}, test->columns), weight});
    };
    const std::optional<Reference> reference = Reference::find(run, matches.rel->columns, left, quals);
    if (const Change wanted = reference ? reference->untouched(matches) : matches) add(left, one(), *wanted);
    if (const Change change = reference ? reference->removed() : run.change(left))
        add(change->rel, negated(change->weight), matches);
    return run.collect(left->needed, old_rows);
}

// Counting can stop one past the number that matters, which pays where an index finds the matches.
Term counted_matches(Run& run, Rel* rows, Rel* right, const Exprs& quals, Expr* enough) {
    Rel* all = ir::make_select({rows, right}, quals);
    Rel* some = ir::make_select({rows, ir::make_limit(ir::make_select({right}, quals), {}, {}, enough)});
    Exprs outputs = rows->columns;
    outputs.push(one());
    return {run.cost_of({some, outputs}) < run.cost_of({all, outputs}) ? some : all, one()};
}

void add_flips(Run& run, Rel* left, Rel* right, const Exprs& quals, Expr* mark, Terms& terms) {
    const Change right_change = run.change(right);
    const Change matches = right_change ? change_in_matches(run, *right_change, quals) : std::nullopt;
    const Change rows = matches ? candidates(run, left, *matches, quals) : std::nullopt;
    if (!rows) return;
    const Change gained =
        run.collect(rows->rel->columns, {{ir::make_select({rows->rel, matches->rel}, quals), matches->weight}});
    if (!gained) return;

    Expr* enough = pg::call(F_INT8PL, {pg::call(F_INT8LARGER, {gained->weight, pg::int8_const(0)}), one()});
    const Change counted = run.collect(gained->rel->columns,
                                       {{gained->rel, one()}, counted_matches(run, gained->rel, right, quals, enough)});
    Rel* flipped = ir::make_select({counted->rel}, {pg::call(F_INT8EQ, {counted->weight, enough})});
    Expr* now_matches = pg::call(F_INT8GT, {gained->weight, pg::int8_const(0)});
    terms.push({ir::make_map(flipped, {mark}, {now_matches}), rows->weight});
    terms.push({ir::make_map(flipped, {mark}, {pg::negation(now_matches)}), negated(rows->weight)});
}

}  // namespace

Terms exists_terms(Run& run, Rel* left, Rel* right, const Exprs& condition, Expr* mark) {
    const Exprs quals = with_inverses(condition);
    Terms terms;
    add_flips(run, left, right, quals, mark, terms);
    for (const Term& term : run.terms(left)) terms.push({marked(term.rel, right, quals, mark), term.weight});
    return terms;
}

}  // namespace helios::delta
