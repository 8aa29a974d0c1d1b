// Two methods. Lifting moves the correlated conditions up to the join, and is tried first. Where that is
// impossible, binding joins the subquery to the distinct values that it is called with, and makes these a
// key of every operator in it (Neumann and Kemper, "Unnesting Arbitrary Queries", 2015).
#include "helios/ir/decorrelate.hpp"

namespace helios::ir {
namespace {

bool depends_on(const Rel* rel, const Exprs& outer) {
    return std::ranges::any_of(free_columns(rel), [&](const Expr* column) { return position(outer, column) >= 0; });
}

bool any_uses(const Exprs& exprs, const Exprs& outer) {
    return std::ranges::any_of(exprs, [&](const Expr* expr) { return uses_any(expr, outer); });
}

Expr* add_group_key(Rel* aggregate, const Key& key) {
    Expr* column = new_column(pg::type_of(key.expr));
    aggregate->columns.push(column);
    std::rotate(aggregate->columns.begin() + aggregate->keys.size(), aggregate->columns.end() - 1,
                aggregate->columns.end());
    aggregate->keys.push(key);
    return column;
}

// What an aggregate gives for no rows.
Expr* value_over_nothing(const Aggref* aggregate, Rel* empty_group) {
    if (aggregate->aggfnoid == F_COUNT_ || aggregate->aggfnoid == F_COUNT_ANY || aggregate->aggfnoid == F_REGR_COUNT) {
        return pg::int8_const(0);
    }
    const bool ordinary = aggregate->aggfnoid < FirstNormalObjectId && aggregate->aggkind != AGGKIND_HYPOTHETICAL;
    if (ordinary || is_sample(aggregate)) return nullptr;
    return column_for(empty_group, as_expr(pg::mutate(aggregate, [](Node* node, int) -> Node* {
                          return is_column(node) ? as_node(pg::null_const(pg::type_of(node))) : nullptr;
                      })));
}

// An aggregate without keys has one row even over no input. `grouped` is that aggregate with keys added.
Rel* join_every_row(Rel* left, const Rel* original, Rel* grouped, const Exprs& quals) {
    Rel* empty_group = make_aggregate(make_select({}, {pg::bool_const(false)}), {}, {});
    Expr* unmatched = pg::null_test(column_for(grouped, as_expr(pg::count_rows())), IS_NULL);
    const Exprs count_column{castNode(NullTest, unmatched)->arg};
    Exprs values;
    for (int i = 0; i < original->columns.size(); i++) {
        Expr*& column = grouped->columns[grouped->keys.size() + i];
        Expr* fresh = new_column(pg::type_of(column));
        if (same_column(column, count_column[0])) unmatched = pg::null_test(fresh, IS_NULL);
        values.push(column = fresh);
    }
    for (int i = 0; i < values.size(); i++) {
        Expr* empty = value_over_nothing(castNode(Aggref, original->exprs[i]), empty_group);
        if (empty != nullptr) values[i] = pg::case_when(pg::negation(unmatched), values[i], empty);
    }
    Rel* joined = make_join(Op::LeftJoin, left, grouped, quals);
    if (!empty_group->exprs.empty()) joined = make_select({joined, empty_group});
    return make_map(joined, original->columns, values);
}

class Lifter {
public:
    explicit Lifter(const Exprs& outer) : outer_(outer) {}

    // Returns the node without its correlation, which is added to `quals`, or null.
    Rel* lift(Rel* rel, Exprs& quals) const {
        if (!depends_on(rel, outer_)) return rel;
        if (rel->op == Op::Select) return lift_select(rel, quals);
        if (any_uses(own_exprs(rel), outer_)) return nullptr;
        if (rel->op == Op::Window || rel->op == Op::Limit) return lift_keyed(rel, quals);
        if (rel->op == Op::Aggregate) return rel->keys.empty() ? nullptr : lift_keyed(rel, quals);

        const bool keeps_left = rel->op == Op::LeftJoin || rel->op == Op::Exists;
        if (rel->op != Op::Map && (!keeps_left || depends_on(rel->inputs[1], outer_))) return nullptr;
        Rel* lifted = make<Rel>(*rel);
        lifted->inputs[0] = lift(rel->inputs[0], quals);
        return lifted->inputs[0] ? lifted : nullptr;
    }

    // Only equalities pass an operator that looks at many rows, by becoming its keys.
    Rel* lift_keyed(const Rel* rel, Exprs& quals) const {
        Exprs below;
        Rel* lifted = make<Rel>(*rel);
        lifted->inputs[0] = lift(rel->inputs[0], below);
        if (lifted->inputs[0] == nullptr || any_uses(own_exprs(rel), outer_)) return nullptr;
        for (const Expr* original : below) {
            Expr* qual = quals.push(copy(original));
            if (uses_only(qual, outer_)) continue;
            Expr** inner = inner_side(qual);
            if (inner == nullptr) return nullptr;
            if (rel->op == Op::Aggregate) {
                *inner = add_group_key(lifted, key_of(*inner));
            } else {
                lifted->keys.push(key_of(*inner));
            }
        }
        return lifted;
    }

private:
    Rel* lift_select(const Rel* rel, Exprs& quals) const {
        Vec<Rel*> inputs;
        for (Rel* input : rel->inputs) {
            const bool liftable = reads_tables(input) || !depends_on(input, outer_);
            if (!liftable || inputs.push(lift(input, quals)) == nullptr) return nullptr;
        }
        Exprs local;
        for (Expr* qual : rel->quals) (uses_any(qual, outer_) ? quals : local).push(qual);
        return make_select(inputs, local);
    }

    // The inner operand of `inner = outer`, provided that grouping by it keeps together what the test does.
    Expr** inner_side(Expr* qual) const {
        const OpExpr* test = AS(OpExpr, qual);
        if (test == nullptr || list_length(test->args) != 2) return nullptr;
        const std::span<Expr*> operands = each<Expr>(test->args);
        const int side = uses_any(operands[0], outer_) ? 1 : 0;
        if (uses_any(operands[side], outer_) || !uses_only(operands[1 - side], outer_)) return nullptr;

        return agrees_with(test, key_of(operands[side])) ? &operands[side] : nullptr;
    }

    const Exprs& outer_;
};

// A node that also has the call's values, as `domain`; the last of these identifies the call.
struct Bound {
    Rel* rel;
    Exprs domain;
};

class Binder {
public:
    Binder(Rel* left, const Exprs& outer) : outer_(outer), identity_(pg::call(pg::support_function("image"), outer)) {
        Rel* distinct = make_aggregate(left, {key_of(identity_)}, {});
        calls_.rel = distinct;
        for (Expr* column : outer) calls_.outputs.push(column_for(distinct, sample_of(column)));
        calls_.outputs.push(distinct->columns[0]);
    }

    Expr* is_call_of(const Bound& bound) const { return pg::builtin_operator("=", identity_, bound.domain.back()); }

    Bound bind(Rel* rel) const {
        check_stack_depth();
        if (!needs_binding(rel)) return bind_select(make<Rel>(Rel{.op = Op::Select, .inputs = {rel}}));
        if (rel->op == Op::Select) return bind_select(rel);
        if (rel->op == Op::Union) return bind_union(rel);

        const Bound left = bind(rel->inputs[0]);
        Rel* bound = with_values(rel, left);
        bound->inputs[0] = left.rel;
        if (rel->op == Op::Aggregate) return bind_aggregate(rel, bound, left);
        if (rel->op == Op::Window || rel->op == Op::Limit) bound->keys.push(key_of(left.domain.back()));
        return rel->inputs.size() == 2 ? bind_right(bound, left) : Bound{bound, left.domain};
    }

private:
    bool needs_binding(const Rel* rel) const { return reads_tables(rel) && depends_on(rel, outer_); }

    Bound all_calls() const {
        Rel* rel = renamed(calls_);
        return {rel, rel->columns};
    }

    static Expr* same_call(const Bound& left, const Bound& right) {
        return pg::builtin_operator("=", left.domain.back(), right.domain.back());
    }

    Rel* with_values(const Rel* rel, const Bound& bound) const {
        return with_exprs(rel, [&](Expr* expr) { return substitute(expr, outer_, bound.domain); });
    }

    Rel* with_values_throughout(Rel* rel, const Bound& bound) const {
        if (!depends_on(rel, outer_)) return rel;
        Rel* changed = with_values(rel, bound);
        for (Rel*& input : changed->inputs) input = with_values_throughout(input, bound);
        return changed;
    }

    Bound bind_select(const Rel* rel) const {
        Vec<Bound> bound;
        for (Rel* input : rel->inputs) {
            if (needs_binding(input)) bound.push(bind(input));
        }
        if (bound.empty()) bound.push(all_calls());

        Vec<Rel*> inputs;
        Exprs quals = substitute(rel->quals, outer_, bound[0].domain);
        for (const Bound& input : bound) {
            if (!inputs.empty()) quals.push(same_call(bound[0], input));
            inputs.push(input.rel);
        }
        for (Rel* input : rel->inputs) {
            if (!needs_binding(input)) inputs.push(with_values_throughout(input, bound[0]));
        }
        return {make_select(inputs, quals), bound[0].domain};
    }

    Bound bind_union(const Rel* rel) const {
        const Exprs domain = new_columns(pg::types_of(calls_.outputs));
        Rel* bound = make<Rel>(*rel);
        bound->columns.append(domain);
        for (int i = 0; i < rel->inputs.size(); i++) {
            const Bound input = bind(rel->inputs[i]);
            bound->inputs[i] = input.rel;
            bound->branches[i] = substitute(rel->branches[i], outer_, input.domain);
            bound->branches[i].append(input.domain);
        }
        return {bound, domain};
    }

    static Bound bind_groups(Rel* aggregate, const Bound& input) {
        Exprs domain;
        for (int i = 0; i < input.domain.size() - 1; i++)
            domain.push(column_for(aggregate, sample_of(input.domain[i])));
        domain.push(add_group_key(aggregate, key_of(input.domain.back())));
        return {aggregate, domain};
    }

    Bound bind_aggregate(const Rel* original, Rel* aggregate, const Bound& input) const {
        if (!original->keys.empty()) return bind_groups(aggregate, input);
        const Bound groups{aggregate, {add_group_key(aggregate, key_of(input.domain.back()))}};
        const Bound calls = all_calls();
        return {join_every_row(calls.rel, original, aggregate, {same_call(calls, groups)}), calls.domain};
    }

    Bound bind_right(Rel* join, const Bound& left) const {
        if (join->op != Op::FullJoin && !depends_on(join->inputs[1], outer_)) return {join, left.domain};
        const Bound right = bind(join->inputs[1]);
        join->inputs[1] = right.rel;
        join->quals.push(same_call(left, right));
        if (join->op != Op::FullJoin) return {join, left.domain};

        Rel* either = make_map(join, {}, {});
        Exprs domain;
        for (int i = 0; i < left.domain.size(); i++) {
            domain.push(column_for(either, pg::coalesce(left.domain[i], right.domain[i])));
        }
        return {either, domain};
    }

    const Exprs& outer_;
    Expr* identity_;
    Result calls_{};
};

// What reads no table needs no upkeep, and is simply evaluated for each row.
Rel* join_constant(Op op, Rel* left, Rel* right, const Exprs& quals) {
    if (op != Op::LeftJoin) return make_join(op, left, right, quals);
    return make_select({left, make_join(Op::LeftJoin, make_select({}), right, quals)});
}

}  // namespace

Rel* join_correlated(Op op, Rel* left, Rel* right, const Exprs& quals) {
    const Exprs visible = visible_columns(left);
    Exprs outer = free_columns(right);
    outer.erase_if([&](const Expr* column) { return position(visible, column) < 0; });
    if (outer.empty()) return make_join(op, left, right, quals);
    if (!reads_tables(right)) return join_constant(op, left, right, quals);

    const Lifter lifter(outer);
    Exprs lifted = quals;
    if (right->op == Op::Aggregate && right->keys.empty() && op != Op::Exists && quals.empty()) {
        if (Rel* grouped = lifter.lift_keyed(right, lifted)) return join_every_row(left, right, grouped, lifted);
    } else if (Rel* uncorrelated = lifter.lift(right, lifted)) {
        return make_join(op, left, uncorrelated, lifted);
    }

    const Binder binder(left, outer);
    const Bound bound = binder.bind(right);
    Exprs joining = quals;
    joining.push(binder.is_call_of(bound));
    return make_join(op, left, bound.rel, joining);
}

}  // namespace helios::ir
