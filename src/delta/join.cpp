// Inner and outer joins.
//
// With every input as it is now, the change to an inner join is the sum over each non-empty set S of changed
// inputs of the join with S replaced by their changes, negated where S has an even size.
//
// The terms with and without an input together join the others' changes to what that input held before. Where a
// Reference knows that from the change alone, both terms shrink, and their sum stays the same.
#include "helios/delta/run.hpp"

namespace helios::delta {
namespace {

using ir::Rel;

// Beyond this, changed inputs are joined in pairs first, which keeps the number of terms linear.
constexpr int kMostChangedInputs = 3;

struct Input {
    Rel* rel;
    Exprs columns;
    Change change;
};

Vec<int> changed_among(const Vec<Input>& inputs) {
    Vec<int> changed;
    for (int i = 0; i < inputs.size(); i++) {
        if (inputs[i].change) changed.push(i);
    }
    return changed;
}

// Between two changed inputs, by their places among those.
struct Link {
    int from;
    int to;
    Reference reference;
    Change removed;
};

// The last link of a cycle would go from an input that is referred to, to one that refers.
Vec<Link> find_links(Run& run, const Vec<Input>& inputs, const Vec<int>& changed, const Exprs& quals) {
    Vec<Link> links;
    const auto has = [&](int Link::* end, int place) { return std::ranges::find(links, place, end) != links.end(); };
    for (int to = 0; to < changed.size(); to++) {
        for (int from = 0; from < changed.size(); from++) {
            if (from == to || (has(&Link::to, from) && has(&Link::from, to))) continue;
            const auto reference = Reference::find(run, inputs[changed[from]].columns, inputs[changed[to]].rel, quals);
            if (reference) links.push({from, to, *reference, reference->removed()});
        }
    }
    return links;
}

// The part of an input's change that counts in the term for `set`. A row that refers to another input meets what
// that held before: its removed rows if the key changed, and otherwise the table.
Change part_for(unsigned set, int place, Change change, const Vec<Link>& links) {
    for (const Link& link : links) {
        if (link.to == place && (set >> link.from & 1) != 0) change = link.removed;
    }
    for (const Link& link : links) {
        if (change && link.from == place && (set >> link.to & 1) == 0) change = link.reference.untouched(*change);
    }
    return change;
}

Terms expand(Run& run, const Vec<Input>& inputs, const Exprs& quals) {
    const Vec<int> changed = changed_among(inputs);
    const Vec<Link> links = find_links(run, inputs, changed, quals);
    Terms terms;
    for (unsigned set = 1; set < 1U << changed.size(); set++) {
        Vec<Rel*> rels;
        for (const Input& input : inputs) rels.push(input.rel);
        Expr* weight = nullptr;
        bool is_empty = false;
        for (int i = 0; i < changed.size(); i++) {
            if ((set >> i & 1) == 0) continue;
            const Change part = part_for(set, i, inputs[changed[i]].change, links);
            if ((is_empty = !part)) break;
            rels[changed[i]] = part->rel;
            weight = weight ? negated(pg::call(F_INT8MUL, {weight, part->weight})) : part->weight;
        }
        if (!is_empty) terms.push({ir::make_select(rels, quals), weight});
    }
    return terms;
}

// The shortest chain of joined inputs from the first changed one to another.
Vec<int> nearest_changed_pair(const Vec<Input>& inputs, const Exprs& quals) {
    const Vec<int> changed = changed_among(inputs);
    Vec<Vec<int>> chains{{changed[0]}};
    Vec<int> reached{changed[0]};
    for (int i = 0; i < chains.size(); i++) {
        for (int next = 0; next < inputs.size(); next++) {
            const auto joins = [&](const Expr* qual) {
                return ir::uses_any(qual, inputs[chains[i].back()].columns) && ir::uses_any(qual, inputs[next].columns);
            };
            if (reached.contains(next) || !ir::reads_tables(inputs[next].rel) || std::ranges::none_of(quals, joins))
                continue;
            Vec<int> chain = chains[i];
            chain.push(reached.push(next));
            if (inputs[next].change) return chain;
            chains.push(chain);
        }
    }
    return {changed[0], changed[1]};
}

void join_a_pair(Run& run, Vec<Input>& inputs, Exprs& quals) {
    const Vec<int> chain = nearest_changed_pair(inputs, quals);
    Vec<Input> members;
    Vec<Input> rest{{}};
    Vec<Rel*> rels;
    Exprs columns;
    for (int i = 0; i < inputs.size(); i++) {
        (chain.contains(i) ? members : rest).push(inputs[i]);
        if (!chain.contains(i)) continue;
        rels.push(inputs[i].rel);
        columns.append(inputs[i].columns);
    }
    Exprs inner;
    Exprs outer;
    for (Expr* qual : quals) (ir::uses_only(qual, columns) ? inner : outer).push(qual);
    rest[0] = {ir::make_select(rels, inner), columns, run.collect(columns, expand(run, members, inner))};
    inputs = rest;
    quals = outer;
}

// The rows are collected, or the planner would try the conditions above on the NULLs before it knew of any such row.
void add_unmatched(Run& run, Rel* kept, Rel* other, const Exprs& quals, Terms& terms) {
    Expr* mark = ir::new_column({BOOLOID});
    Exprs nulls;
    for (const pg::Type& type : pg::types_of(other->needed)) nulls.push(pg::null_const(type));
    for (const Term& term : exists_terms(run, kept, other, quals, mark)) {
        const Term unmatched{ir::make_select({term.rel}, {pg::negation(mark)}), term.weight};
        if (const Change rows = run.collect_as_is(kept->needed, unmatched))
            terms.push({ir::make_map(rows->rel, other->needed, nulls), rows->weight});
    }
}

// Months differ in length, so a shift by them cannot be undone.
bool is_reversible_shift(const OpExpr* shift) {
    const Const* amount = list_length(shift->args) == 2 ? AS(Const, lsecond(shift->args)) : nullptr;
    if (amount == nullptr || amount->constisnull || shift->opno >= FirstNormalObjectId) return false;
    const Oid type = shift->opresulttype;
    if (type != pg::type_of(linitial(shift->args)).oid) return false;
    if (type == TIMESTAMPOID) return DatumGetIntervalP(amount->constvalue)->month == 0;
    return type == INT2OID || type == INT4OID || type == INT8OID || type == DATEOID;
}

Expr* inverse_of(const Expr* shifted, Expr* other) {
    const OpExpr* shift = AS(OpExpr, shifted);
    const std::string_view name = shift ? get_opname(shift->opno) : "";
    if ((name != "+" && name != "-") || !is_reversible_shift(shift)) return nullptr;
    if (pg::type_of(other).oid != shift->opresulttype) return nullptr;
    const std::span<Expr*> operands = each<Expr>(shift->args);
    return pg::builtin_operator("=", operands[0], pg::builtin_operator(name == "+" ? "-" : "+", other, operands[1]));
}

}  // namespace

Exprs with_inverses(const Exprs& quals) {
    Exprs all = quals;
    for (const Expr* qual : quals) {
        const OpExpr* test = AS(OpExpr, qual);
        if (test == nullptr || test->opno >= FirstNormalObjectId || get_mergejoin_opfamilies(test->opno) == NIL)
            continue;
        const std::span<Expr*> sides = each<Expr>(test->args);
        for (int i = 0; i < 2; i++) {
            if (Expr* inverse = inverse_of(sides[i], sides[1 - i])) all.push(inverse);
        }
    }
    return all;
}

Terms join_terms(Run& run, const Vec<Rel*>& rels, const Exprs& all_quals) {
    Vec<Input> inputs;
    for (Rel* rel : rels) inputs.push({rel, rel->needed, run.change(rel)});
    Exprs quals = with_inverses(all_quals);
    while (changed_among(inputs).size() > kMostChangedInputs) join_a_pair(run, inputs, quals);
    return expand(run, inputs, quals);
}

// An outer join is the inner join, and the rows for which no match exists.
Terms outer_join_terms(Run& run, Rel* join) {
    Terms terms = join_terms(run, join->inputs, join->quals);
    add_unmatched(run, join->inputs[0], join->inputs[1], join->quals, terms);
    if (join->op == ir::Op::FullJoin) add_unmatched(run, join->inputs[1], join->inputs[0], join->quals, terms);
    return terms;
}

}  // namespace helios::delta
