// Whether a row has a match, kept with no state.
//
// The change is the left side's change marked as it would be now, plus the old left rows whose mark flips.
// If such a row gained d matches and has c now, the mark flips exactly when c = max(d, 0).
#include "helios/delta/reference.hpp"

namespace helios::delta {
namespace {

using ir::Rel;

Rel* marked(Rel* left, Rel* right, const Exprs& quals, Expr* mark) {
    Rel* rel = ir::make_exists(left, right, quals);
    rel->columns[0] = mark;
    return rel;
}

// The planner can drive a semi-join from the changes only if it joins on equalities alone.
Exprs lookup_conditions(const Exprs& quals, const Exprs& left, const Exprs& right) {
    const auto joins = [&](const Expr* qual) { return ir::uses_any(qual, left) && ir::uses_any(qual, right); };
    const auto is_equality = [&](const Expr* qual) { return joins(qual) && ir::as_equality(qual) != nullptr; };
    Exprs kept = quals;
    if (std::ranges::any_of(quals, is_equality))
        kept.erase_if([&](const Expr* qual) { return joins(qual) && !is_equality(qual); });
    return kept;
}

// The columns of the right side's change that the condition reads. Changes to others cancel out in their sum.
void each_match_change(Run& run, Rel* right, const Exprs& columns, ChangeSink sink) {
    pg::Evaluator picker(pg::types_of(right->needed), {}, over_row(columns, right->needed));
    run.each_change(right, [&](Row row, int64 weight) { sink(*picker.evaluate(row), weight); });
    picker.close();
}

struct Concerned {
    Terms matches;  // the right side's change, as far as it matters
    Change rows;    // the old left rows that it may concern
};

Concerned concerned_by_change(Run& run, Rel* left, Rel* right, const Exprs& quals) {
    Exprs columns = ir::columns_in(quals);
    columns.erase_if([&](const Expr* column) { return ir::position(right->needed, column) < 0; });
    const Exprs lookup = lookup_conditions(quals, left->needed, columns);
    const auto changes = [&](ChangeSink sink) { each_match_change(run, right, columns, sink); };
    Terms matches;
    Terms old_rows;
    const auto add_old = [&](Rel* rows, Expr* weight, const Term& wanted) {
        Rel* test = ir::make_exists(rows, wanted.rel, lookup);
        old_rows.push({ir::make_select({test}, test->columns), weight});
    };
    if (const Reference* reference = Reference::find(run, columns, left, quals)) {
        const Reference::Parts parts = reference->split(changes);
        const Change& removed = reference->removed();
        if (parts.meeting_table) add_old(left, one(), matches.push(*parts.meeting_table));
        if (parts.meeting_removed)
            add_old(removed->rel, negated(removed->weight), matches.push(*parts.meeting_removed));
    } else if (const Change all = run.collect_summed(columns, changes)) {
        add_old(left, one(), matches.push(*all));
        if (const Change change = run.change(left)) add_old(change->rel, negated(change->weight), *all);
    }
    return {matches, run.collect_summed(left->needed, old_rows)};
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
    if (!run.may_change(right)) return;
    const auto [matches, rows] = concerned_by_change(run, left, right, quals);
    if (!rows) return;
    Terms gains;
    for (const Term& part : matches) gains.push({ir::make_select({rows->rel, part.rel}, quals), part.weight});
    const Change gained = run.collect_summed(rows->rel->columns, gains);
    if (!gained) return;

    Expr* enough = pg::call(F_INT8PL, {pg::call(F_INT8LARGER, {gained->weight, pg::int8_const(0)}), one()});
    const Change counted = run.collect_summed(
        gained->rel->columns, {{gained->rel, one()}, counted_matches(run, gained->rel, right, quals, enough)});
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
