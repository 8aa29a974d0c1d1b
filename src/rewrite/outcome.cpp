#include "helios/rewrite/outcome.hpp"

#include "helios/rewrite/exprs.hpp"

namespace helios::rewrite {
namespace {

// 300 reads better than '300'::numeric.
Node* as_plain_number(Node* node) {
    const Const* value = AS(Const, node);
    if (value == nullptr || value->constisnull || value->consttype != NUMERICOID) return nullptr;
    const std::string_view digits = DatumGetCString(DirectFunctionCall1(numeric_out, value->constvalue));
    const bool is_small_integer =
        digits.size() < 10 && digits.find_first_not_of("0123456789") == std::string_view::npos;
    return is_small_integer ? as_node(pg::int4_const(pg_strtoint32(format("{}", digits)))) : nullptr;
}

const char* print_expr(const void* expr, List* range_table) {
    const bool is_detached = pg::any_node(
        expr, [](Node* node, int) { return IsA(node, SubLink) || (IsA(node, Var) && as_own_var(node) == nullptr); });
    if (is_detached) return "an expression of the query";
    if (is_andclause(expr)) {
        Vec<const char*> parts;
        for (const Expr* part : pg::conjuncts(as_expr(expr))) {
            parts.push(is_orclause(part) ? format("({})", print_expr(part, range_table))
                                         : print_expr(part, range_table));
        }
        return join(parts, " AND ");
    }
    PlannedStmt* tables = makeNode(PlannedStmt);
    tables->rtable = range_table;
    Bitmapset* used = nullptr;
    for (const int table : tables_in(expr)) used = bms_add_member(used, table);
    List* context = deparse_context_for_plan_tree(tables, select_rtable_names_for_explain(range_table, used));
    const std::string_view text =
        deparse_expression(pg::mutate(expr, [](Node* node, int) { return as_plain_number(node); }), context,
                           bms_num_members(used) > 1, false);
    return format("{}", text.starts_with('(') && text.ends_with(')') ? text.substr(1, text.size() - 2) : text);
}

}  // namespace

const char* print(const Reason& reason) {
    if (reason.subject == nullptr) return reason.text;
    const auto* table = AS(RangeTblRef, reason.subject);
    const char* subject = table ? get_rel_name(rt_fetch(table->rtindex, reason.tables)->relid)
                                : print_expr(reason.subject, reason.tables);
    const std::string_view text = reason.text;
    const size_t place = text.find("{}");
    return format("{}{}{}", text.substr(0, place), subject, text.substr(place + 2));
}

}  // namespace helios::rewrite
