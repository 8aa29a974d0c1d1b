// Inner and outer joins.
//
// With every input as it is now, the change to an inner join is the sum over each non-empty set S of changed
// inputs of the join with S replaced by their changes, negated where S has an even size.
//
// The terms with and without an input together join the others' changes to what that input held before. Where a
// Reference knows that from the change alone, both terms shrink, and their sum stays the same.
#include "helios/delta/reference.hpp"

namespace helios::delta {
namespace {

using ir::Rel;

// Beyond this, changed inputs are joined in pairs first, which keeps the number of terms linear.
constexpr int kMostChangedInputs = 3;

Vec<int> changed_among(const Run& run, const Vec<Rel*>& inputs) {
    Vec<int> changed;
    for (int i = 0; i < inputs.size(); i++) {
        if (run.may_change(inputs[i])) changed.push(i);
    }
    return changed;
}

// The terms of one join. A set of its changed inputs has a bit for each.
class Expansion {
public:
    Expansion(Run& run, const Vec<Rel*>& inputs, const Exprs& quals) : run_(run), inputs_(inputs), quals_(quals) {
        for (const int place : changed_among(run, inputs)) changed_.push({place, inputs[place]});
        for (int from = 0; from < changed_.size(); from++) link(from);
    }

    Terms terms() {
        Terms terms;
        for (unsigned set = 1; set < 1U << changed_.size(); set++) {
            if (const Change term = term_for(set)) terms.push(*term);
        }
        return terms;
    }

private:
    struct Changed {
        int place;
        Rel* rel;

        // Its reference to another changed input, and by that its change and its removed rows in parts.
        const Reference* reference = nullptr;
        unsigned referred = 0;
        std::array<std::optional<Reference::Parts>, 2> parts = {};
    };

    // The last link of a cycle would go from an input that is referred to, to one that refers.
    void link(int from) {
        Changed& own = changed_[from];
        for (int to = 0; to < changed_.size() && own.reference == nullptr; to++) {
            if (to == from || (referrer_of(from, ~0U) != nullptr && changed_[to].reference != nullptr)) continue;
            own.reference = Reference::find(run_, own.rel->needed, changed_[to].rel, quals_);
            if (own.reference != nullptr) own.referred = 1U << to;
        }
    }

    const Changed* referrer_of(int input, unsigned set) const {
        for (int i = 0; i < changed_.size(); i++) {
            if ((set >> i & 1) != 0 && changed_[i].referred == 1U << input) return &changed_[i];
        }
        return nullptr;
    }

    // The part of an input's change that counts in the term for `set`. A row that refers to another input meets what
    // that held before: its removed rows if the key changed, and otherwise the table.
    Change part_for(unsigned set, int input) {
        Changed& own = changed_[input];
        const Changed* referrer = referrer_of(input, set);
        if (own.reference == nullptr) return referrer ? referrer->reference->removed() : run_.change(own.rel);

        const auto rows = [&](ChangeSink sink) {
            if (referrer == nullptr) return run_.each_change(own.rel, sink);
            if (const Change& removed = referrer->reference->removed()) removed->rel->buffer->each_change(sink);
        };
        std::optional<Reference::Parts>& parts = own.parts[referrer ? 1 : 0];
        if (!parts) parts = own.reference->split(rows);
        return (set & own.referred) != 0 ? parts->meeting_removed : parts->meeting_table;
    }

    Change term_for(unsigned set) {
        Vec<Rel*> rels = inputs_;
        Expr* weight = nullptr;
        for (int i = 0; i < changed_.size(); i++) {
            if ((set >> i & 1) == 0) continue;
            const Change part = part_for(set, i);
            if (!part) return std::nullopt;
            rels[changed_[i].place] = part->rel;
            weight = weight ? negated(pg::call(F_INT8MUL, {weight, part->weight})) : part->weight;
        }
        return Term{ir::make_select(rels, quals_), weight};
    }

    Run& run_;
    const Vec<Rel*>& inputs_;
    const Exprs& quals_;
    Vec<Changed> changed_;
};

// The shortest chain of joined inputs from the first changed one to another.
Vec<int> nearest_changed_pair(const Vec<Rel*>& inputs, const Vec<int>& changed, const Exprs& quals) {
    Vec<Vec<int>> chains{{changed[0]}};
    Vec<int> reached{changed[0]};
    for (int i = 0; i < chains.size(); i++) {
        for (int next = 0; next < inputs.size(); next++) {
            const auto joins = [&](const Expr* qual) {
                return ir::uses_any(qual, inputs[chains[i].back()]->needed) && ir::uses_any(qual, inputs[next]->needed);
            };
            if (reached.contains(next) || !ir::reads_tables(inputs[next]) || std::ranges::none_of(quals, joins))
                continue;
            Vec<int> chain = chains[i];
            chain.push(reached.push(next));
            if (changed.contains(next)) return chain;
            chains.push(chain);
        }
    }
    return {changed[0], changed[1]};
}

void join_a_pair(Run& run, Vec<Rel*>& inputs, Exprs& quals) {
    const Vec<int> chain = nearest_changed_pair(inputs, changed_among(run, inputs), quals);
    Vec<Rel*> members;
    Vec<Rel*> rest{nullptr};
    for (int i = 0; i < inputs.size(); i++) (chain.contains(i) ? members : rest).push(inputs[i]);
    Exprs columns;
    for (const Rel* member : members) columns.append(member->needed);
    Exprs inner;
    Exprs outer;
    for (Expr* qual : quals) (ir::uses_only(qual, columns) ? inner : outer).push(qual);
    Rel* pair = rest[0] = ir::make_select(members, inner);
    pair->needed = columns;
    run.remember(pair, run.collect_summed(columns, Expansion(run, members, inner).terms()));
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
        const OpExpr* test = ir::as_equality(qual);
        if (test == nullptr || test->opno >= FirstNormalObjectId) continue;
        const std::span<Expr*> sides = each<Expr>(test->args);
        for (int i = 0; i < 2; i++) {
            if (Expr* inverse = inverse_of(sides[i], sides[1 - i])) all.push(inverse);
        }
    }
    return all;
}

Terms join_terms(Run& run, const Vec<Rel*>& rels, const Exprs& all_quals) {
    Vec<Rel*> inputs = rels;
    Exprs quals = with_inverses(all_quals);
    const auto are_too_many = [&] { return changed_among(run, inputs).size() > kMostChangedInputs; };
    for (Rel* input : rels) {
        if (are_too_many()) run.change(input);  // which may turn out to be none
    }
    while (are_too_many()) join_a_pair(run, inputs, quals);
    return Expansion(run, inputs, quals).terms();
}

// An outer join is the inner join, and the rows for which no match exists.
Terms outer_join_terms(Run& run, Rel* join) {
    Terms terms = join_terms(run, join->inputs, join->quals);
    add_unmatched(run, join->inputs[0], join->inputs[1], join->quals, terms);
    if (join->op == ir::Op::FullJoin) add_unmatched(run, join->inputs[1], join->inputs[0], join->quals, terms);
    return terms;
}

}  // namespace helios::delta
