#include "helios/rewrite/exprs.hpp"

#include "helios/aggregate/identity.hpp"

namespace helios::rewrite {
namespace {

Oid value_type(Oid type) {
    const Oid base = getBaseType(type);
    return base == VARCHAROID ? TEXTOID : base;
}

}  // namespace

Var* as_own_var(const void* node) {
    Var* var = AS(Var, node);
    return var != nullptr && var->varlevelsup == 0 ? var : nullptr;
}

bool has_equal(const Exprs& exprs, const Expr* expr) {
    return std::ranges::any_of(exprs, [&](const Expr* other) { return equal(other, expr); });
}

void add_unique(Exprs& exprs, Expr* expr) {
    if (!has_equal(exprs, expr)) exprs.push(expr);
}

int64 size_of(const void* tree) {
    int64 nodes = 0;
    pg::each_node(tree, [&](Node*) { nodes++; });
    return nodes;
}

Exprs columns_in(const void* expr) {
    Exprs columns;
    pg::each_own_var(
        expr, [&](const Var* var) { add_unique(columns, pg::column_of(var->varno, var->varattno, pg::type_of(var))); });
    return columns;
}

Vec<int> tables_in(const void* expr) {
    Vec<int> tables;
    pg::each_own_var(expr, [&](const Var* var) { tables.push_unique(var->varno); });
    return tables;
}

bool uses_table(const void* expr, const Vec<int>& tables) {
    return pg::any_node(expr, [&](Node* node, int depth) {
        const Var* var = AS(Var, node);
        return var != nullptr && static_cast<int>(var->varlevelsup) == depth && tables.contains(var->varno);
    });
}

bool uses_only_tables(const void* expr, const Vec<int>& tables) {
    return std::ranges::all_of(tables_in(expr), [&](int table) { return tables.contains(table); });
}

Expr* replace(const void* expr, const Expr* part, const Expr* value) {
    return as_expr(pg::mutate(
        expr, [&](Node* node, int depth) { return depth == 0 && equal(node, part) ? as_node(copy(value)) : nullptr; }));
}

Node* lowered(const Expr* expr, int depth) {
    Node* result = as_node(copy(expr));
    if (depth > 0) IncrementVarSublevelsUp(result, depth, 0);
    return result;
}

const char* text_of(const Expr* expr) {
    const Const* value = AS(Const, expr);
    return value && !value->constisnull && value->consttype == TEXTOID ? TextDatumGetCString(value->constvalue)
                                                                       : nullptr;
}

Expr* text_const(const char* value) {
    return as_expr(makeConst(TEXTOID, -1, DEFAULT_COLLATION_OID, -1, CStringGetTextDatum(value), false, false));
}

Expr* without_relabel(Expr* expr) {
    while (const auto* relabel = AS(RelabelType, expr)) expr = relabel->arg;
    return expr;
}

Expr* relabeled(Expr* expr, pg::Type type) {
    return as_expr(
        applyRelabelType(as_node(expr), type.oid, type.typmod, type.collation, COERCE_IMPLICIT_CAST, -1, false));
}

Expr* folded(const void* expr) { return as_expr(eval_const_expressions(nullptr, as_node(expr))); }

Exprs simple_conjuncts(const void* condition) {
    Exprs conjuncts;
    for (Expr* part : pg::conjuncts(canonicalize_qual(folded(condition), false))) {
        const auto* test = AS(BooleanTest, part);
        if (test == nullptr || (test->booltesttype != IS_TRUE && test->booltesttype != IS_FALSE)) {
            conjuncts.push(part);
        } else {
            conjuncts.append(simple_conjuncts(test->booltesttype == IS_TRUE ? test->arg : pg::negation(test->arg)));
        }
    }
    return conjuncts;
}

bool is_statement_constant(const void* expr) {
    return !pg::any_node(expr, [](Node* node, int) {
        const Param* parameter = AS(Param, node);
        return IsA(node, Var) || IsA(node, SubLink) || IsA(node, Aggref) || IsA(node, GroupingFunc) ||
               (parameter != nullptr && parameter->paramkind != PARAM_EXTERN);
    });
}

bool turns_null_with(const Expr* expr, const Vec<int>& tables) {
    return uses_table(expr, tables) && !contain_nonstrict_functions(as_node(expr));
}

bool equal_means_identical(pg::Type type) {
    // A declared length pads every value alike.
    const bool is_padded = type.oid == BPCHAROID && type.typmod >= 0;
    return aggregate::equal_means_identical(is_padded ? pg::Type{TEXTOID, -1, type.collation} : type);
}

Oid default_equality(Oid type) { return lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr; }

Expr* equality(Expr* left, Expr* right) {
    const pg::Type type = pg::type_of(left);
    const Oid comparer = default_equality(type.oid);
    Oid operand = InvalidOid;
    op_input_types(comparer, &operand, &operand);
    const auto as_operand = [&](Expr* value) {
        return IsPolymorphicType(operand) || operand == RECORDOID || operand == type.oid
                   ? value
                   : relabeled(value, {operand, -1, type.collation});
    };
    return pg::compare(comparer, as_operand(left), as_operand(right), type.collation);
}

Vec<Comparison> comparisons_in(const Expr* condition) {
    Vec<Comparison> found;
    const auto* test = AS(OpExpr, condition);
    if (test == nullptr || list_length(test->args) != 2) return found;
    const std::span<Expr*> sides = each<Expr>(test->args);
    for (const int side : {0, 1}) {
        Comparison comparison{without_relabel(sides[side]), sides[1 - side], 0, InvalidOid, InvalidOid, false};
        const pg::Type type = pg::type_of(comparison.left);
        if (IsA(comparison.left, Const) || type.collation != test->inputcollid) continue;
        const Oid comparer = side == 0 ? test->opno : get_commutator(test->opno);
        comparison.family = lookup_type_cache(type.oid, TYPECACHE_BTREE_OPFAMILY)->btree_opf;
        if (!op_in_opfamily(comparer, comparison.family)) continue;
        Oid left_type = InvalidOid;
        get_op_opfamily_properties(comparer, comparison.family, false, &comparison.strategy, &left_type,
                                   &comparison.right_type);
        comparison.immutable = op_volatile(comparer) == PROVOLATILE_IMMUTABLE;
        found.push(comparison);
    }
    return found;
}

Vec<Comparison> comparisons_in(const Exprs& conditions) {
    Vec<Comparison> found;
    for (const Expr* condition : conditions) found.append(comparisons_in(condition));
    return found;
}

Expr* identical_value(const Comparison& comparison) {
    const pg::Type type = pg::type_of(comparison.left);
    if (!comparison.is_equality() || !equal_means_identical(type)) return nullptr;
    Expr* value = without_relabel(comparison.right);
    if (type.oid == INT8OID && comparison.right_type == INT4OID) return folded(pg::cast(comparison.right, INT8OID));
    const pg::Type other = pg::type_of(value);
    const Oid base = value_type(type.oid);
    if (base != value_type(other.oid)) return nullptr;
    // A constant too long for the column equals none of its values, so cutting it short misleads about no row.
    if (type.oid == BPCHAROID && IsA(value, Const)) {
        return folded(coerce_to_target_type(nullptr, as_node(value), other.oid, type.oid, type.typmod,
                                            COERCION_EXPLICIT, COERCE_IMPLICIT_CAST, -1));
    }
    const bool spelled_by_typmod = base == NUMERICOID || base == BPCHAROID;
    return spelled_by_typmod && (type.oid != other.oid || type.typmod != other.typmod) ? nullptr : value;
}

}  // namespace helios::rewrite
