// Rule: columns that an equality makes identical form a class, and one member stands for all. The server's prover
// then handles ranges, lists, AND and OR, given also that integers have no values between neighbours.
#include "helios/rewrite/facts.hpp"

#include "helios/pg/statement.hpp"
#include "helios/rewrite/constraints.hpp"

namespace helios::rewrite {
namespace {

bool changes_only_modifier(const RelabelType* label) {
    const pg::Type type = pg::type_of(label->arg);
    return type.oid == label->resulttype && type.collation == label->resultcollid;
}

// Constants go to the right. Other operands are ordered by hash, which is as good as any fixed order.
bool is_in_order(const Expr* left, const Expr* right) {
    if (IsA(left, Const) != IsA(right, Const)) return IsA(right, Const);
    return pg::hash_tree(left) <= pg::hash_tree(right);
}

// Only the server's own operators are trusted to be exactly what their commutators are.
void order_operands(OpExpr* call) {
    if (list_length(call->args) != 2 || call->opno >= FirstNormalObjectId) return;
    const std::span<Expr*> operands = each<Expr>(call->args);
    const Oid commutator = get_commutator(call->opno);
    if (!OidIsValid(commutator) || is_in_order(operands[0], operands[1])) return;
    std::swap(operands[0], operands[1]);
    call->opno = commutator;
    call->opfuncid = get_opcode(commutator);
}

bool is_discrete(Oid type) { return type == INT2OID || type == INT4OID || type == INT8OID || type == DATEOID; }

// The constant `step` further on, for a type with no values in between.
Expr* neighbour(const Const* value, int step) {
    const Oid type = value->consttype;
    if (value->constisnull || !is_discrete(type)) return nullptr;
    const Datum datum = value->constvalue;
    const int64 number = type == INT8OID   ? DatumGetInt64(datum)
                         : type == INT2OID ? DatumGetInt16(datum)
                                           : DatumGetInt32(datum);
    const int64 most = (PG_INT64_MAX >> (64 - BITS_PER_BYTE * value->constlen)) - 1;
    if (number >= most || number <= -most) return nullptr;
    Const* next = copy(value);
    next->constvalue = Int64GetDatum(number + step);
    return as_expr(next);
}

// x > 7 as x >= 8, from which the prover can still tell x > 7.
Node* closed_bound(Node* node) {
    for (const Comparison& bound : comparisons_in(as_expr(node))) {
        const Oid type = pg::type_of(bound.left).oid;
        const Const* value = AS(Const, bound.right);
        const bool is_open = bound.strategy == BTLessStrategyNumber || bound.strategy == BTGreaterStrategyNumber;
        if (!is_open || value == nullptr || !is_discrete(type)) continue;
        Expr* next = neighbour(value, bound.is_lower_bound() ? 1 : -1);
        if (next == nullptr) continue;
        const int strategy = bound.is_lower_bound() ? BTGreaterEqualStrategyNumber : BTLessEqualStrategyNumber;
        return as_node(
            pg::compare(get_opfamily_member(bound.family, type, bound.right_type, strategy), bound.left, next));
    }
    return IsA(node, BoolExpr) ? nullptr : node;
}

// Arithmetic and conversions between numbers give NULL only for NULL.
List* total_operands(const Expr* expr) {
    const auto* operation = AS(OpExpr, expr);
    const auto* conversion = AS(FuncExpr, expr);
    List* operands = NIL;
    if (operation != nullptr && operation->opno < FirstNormalObjectId) operands = operation->args;
    if (conversion && conversion->funcid < FirstNormalObjectId && conversion->funcformat != COERCE_EXPLICIT_CALL) {
        operands = conversion->args;
    }
    const auto is_number = [](const Expr* value) {
        return TypeCategory(pg::type_of(value).oid) == TYPCATEGORY_NUMERIC;
    };
    return operands != NIL && is_number(expr) && std::ranges::all_of(each<Expr>(operands), is_number) ? operands : NIL;
}

}  // namespace

// The prover may compare every part of the goal with every part of the clauses.
bool is_provable(const void* goal, const List* clauses) {
    constexpr int64 kMostSteps = 250000;
    return size_of(goal) * size_of(clauses) <= kMostSteps;
}

Facts::Facts(List* range_table, const Join& join)
    : range_table_(range_table), tables_(join.tables), comparisons_(comparisons_in(join.quals)) {
    for (const Comparison& comparison : comparisons_) {
        Expr* value = as_own_var(comparison.left) ? identical_value(comparison) : nullptr;
        if (value == nullptr) continue;
        const pg::Type type = pg::type_of(comparison.left);
        const pg::Type other = pg::type_of(value);
        if (IsA(value, Const)) {
            unite(comparison.left, relabeled(value, type));
        } else if (as_own_var(value) && type.oid == other.oid && type.collation == other.collation) {
            unite(comparison.left, value);
        }
    }
    for (const Expr* qual : join.quals) {
        Expr* clause = canonical(qual);
        clauses_ = lappend(clauses_, clause);
        Node* closed =
            pg::mutate(clause, [](Node* node, int) { return IsA(node, List) ? nullptr : closed_bound(node); });
        if (!equal(closed, clause)) clauses_ = lappend(clauses_, closed);
    }
}

Facts::Class* Facts::class_of(const void* column) const {
    Class* found =
        std::ranges::find_if(classes_, [&](const Class& members) { return has_equal(members, as_expr(column)); });
    return found == classes_.end() ? nullptr : found;
}

void Facts::unite(Expr* column, Expr* value) {
    if (class_of(column) == nullptr) classes_.push({column});
    Class* first = class_of(column);
    Class* second = class_of(value);
    if (second == nullptr) {
        first->push(value);
    } else if (second != first) {
        first->append(*second);
        second->truncate(0);
    }
}

Expr* Facts::canonical(const Expr* expr) const {
    return as_expr(pg::mutate(expr, [&](Node* node, int) -> Node* {
        if (IsA(node, SubLink)) return node;
        if (const Class* members = as_own_var(node) ? class_of(node) : nullptr) return as_node((*members)[0]);
        if (const auto* label = AS(RelabelType, node); label != nullptr && changes_only_modifier(label))
            return as_node(canonical(label->arg));
        if (const auto* every = AS(Aggref, node); every != nullptr && every->aggfnoid == F_EVERY) {
            Aggref* synonym = make<Aggref>(*every);
            synonym->aggfnoid = F_BOOL_AND;
            return as_node(canonical(as_expr(synonym)));
        }
        if (!IsA(node, OpExpr)) return nullptr;
        OpExpr* call = make<OpExpr>(*castNode(OpExpr, node));
        call->args = castNode(List, canonical(as_expr(call->args)));
        order_operands(call);
        return as_node(call);
    }));
}

Exprs Facts::copies_of(const Expr* column) const {
    const Class* members = class_of(column);
    return members ? *members : Exprs{};
}

bool Facts::is_declared_not_null(const Expr* column) const {
    const Var* var = castNode(Var, const_cast<Expr*>(column));
    return tables_.contains(var->varno) && is_never_null(rt_fetch(var->varno, range_table_), var->varattno);
}

bool Facts::imply(const Expr* condition) const {
    Expr* goal = canonical(condition);
    if (!is_provable(goal, clauses_)) return list_member(clauses_, goal);
    for (const Comparison& test : comparisons_in(goal)) {
        if (test.is_equality() && as_own_var(test.left) && equal(test.left, without_relabel(test.right)))
            return is_not_null(test.left);
    }
    if (predicate_implied_by(lappend(NIL, goal), clauses_, false)) return true;
    if (!pg::any_node(goal, [](Node* node, int) { return IsA(node, NullTest); })) return false;
    List* clauses = list_copy(clauses_);
    for (Expr* column : columns_in(goal)) {
        if (is_declared_not_null(column)) clauses = lappend(clauses, pg::null_test(column, IS_NOT_NULL));
    }
    return predicate_implied_by(lappend(NIL, goal), clauses, false);
}

bool Facts::imply(const Exprs& conditions) const {
    return std::ranges::all_of(conditions, [&](const Expr* condition) { return imply(condition); });
}

bool Facts::refute(const Exprs& conditions) const {
    return is_provable(to_list(conditions), clauses_) &&
           predicate_refuted_by(castNode(List, canonical(as_expr(to_list(conditions)))), clauses_, true);
}

bool Facts::is_not_null(Expr* value) const {
    value = without_relabel(value);
    if (const Const* constant = AS(Const, value)) return !constant->constisnull;
    if (const auto* choice = AS(CoalesceExpr, value)) {
        if (std::ranges::any_of(each<Expr>(choice->args), [&](Expr* option) { return is_not_null(option); }))
            return true;
    }
    if (const List* operands = total_operands(value)) {
        if (std::ranges::all_of(each<Expr>(operands), [&](Expr* operand) { return is_not_null(operand); })) return true;
    }
    return (as_own_var(value) && is_declared_not_null(value)) || imply(pg::null_test(value, IS_NOT_NULL));
}

// Where an outer join set a table to NULL, so it did its key, and the key still tells all.
bool Facts::is_identified(int table, Fn<bool(Expr*)> is_known) const {
    const RangeTblEntry* entry = rt_fetch(table, range_table_);
    return std::ranges::any_of(unique_keys(entry), [&](const Columns& key) {
        return std::ranges::all_of(key, [&](AttrNumber attnum) {
            Expr* column = column_of(entry, table, attnum);
            return is_known(column) && (is_never_null(entry, attnum) || is_not_null(column));
        });
    });
}

// An expression is known up to equality, which fixes what is computed from it only if equal means identical.
bool Facts::determine(const Exprs& keys, const Exprs& exprs, const Vec<int>& tables) const {
    Exprs known;
    Vec<int> identified;
    for (Expr* key : keys) known.push(canonical(key));
    const auto is_fixed = [&](Expr* column) {
        return uses_table(column, identified) ||
               (has_equal(known, canonical(column)) && equal_means_identical(pg::type_of(column)));
    };
    const auto is_known = [&](Expr* expr) {
        return has_equal(known, canonical(expr)) || std::ranges::all_of(columns_in(expr), is_fixed);
    };
    Vec<int> candidates = tables_in(to_list(exprs));
    for (const int table : tables_) candidates.push_unique(table);
    for (int progress = -1; progress < known.size() + identified.size();) {
        progress = known.size() + identified.size();
        for (const Comparison& comparison : comparisons_) {
            if (comparison.is_equality() && !has_equal(known, canonical(comparison.left)) &&
                is_known(comparison.right)) {
                known.push(canonical(comparison.left));
            }
        }
        for (const int table : candidates) {
            if (!identified.contains(table) && is_identified(table, is_known)) identified.push(table);
        }
    }
    return std::ranges::all_of(exprs, is_known) &&
           std::ranges::all_of(tables, [&](int table) { return identified.contains(table); });
}

}  // namespace helios::rewrite
