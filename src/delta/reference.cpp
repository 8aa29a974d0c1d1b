// Rows that refer to a changed row by its unique key, as the lines of a new order do.
#include "helios/delta/run.hpp"

namespace helios::delta {
namespace {

using ir::Op;
using ir::Rel;

Rel* scan_in(Rel* input) { return input->op == Op::Select && input->inputs.size() == 1 ? input->inputs[0] : input; }

// Whether the condition is `column = f(others)`, by the equality under which the column is unique.
bool fixes(const Expr* qual, const Expr* column, const Exprs& others) {
    const OpExpr* test = AS(OpExpr, qual);
    if (test == nullptr || list_length(test->args) != 2) return false;
    const std::span<Expr*> sides = each<Expr>(test->args);
    const auto is_fixed = [&](int side) {
        const Expr* bare = IsA(sides[side], RelabelType) ? castNode(RelabelType, sides[side])->arg : sides[side];
        return ir::is_column(bare) && ir::same_column(bare, column) && ir::uses_only(sides[1 - side], others);
    };
    if (!is_fixed(0) && !is_fixed(1)) return false;
    const pg::Type type = pg::type_of(column);
    const Oid family = lookup_type_cache(type.oid, TYPECACHE_BTREE_OPFAMILY)->btree_opf;
    return get_op_opfamily_strategy(test->opno, family) == BTEqualStrategyNumber && test->inputcollid == type.collation;
}

std::optional<Exprs> equalities_on(const pg::Columns& key, const Rel* scan, const Exprs& others, const Exprs& quals) {
    Exprs found;
    for (const AttrNumber attnum : key) {
        const auto place = static_cast<int>(std::ranges::find(scan->attnums, attnum) - scan->attnums.begin());
        if (place == scan->attnums.size()) return std::nullopt;
        Expr** qual =
            std::ranges::find_if(quals, [&](const Expr* test) { return fixes(test, scan->columns[place], others); });
        if (qual == quals.end()) return std::nullopt;
        found.push(*qual);
    }
    return found;
}

}  // namespace

std::optional<Reference> Reference::find(Run& run, const Exprs& columns, Rel* input, const Exprs& quals) {
    Rel* scan = scan_in(input);
    if (scan->op != Op::Scan || !run.has_changes(scan)) return std::nullopt;
    for (const pg::Columns& key : run.unique_keys(scan)) {
        const std::optional<Exprs> equalities = equalities_on(key, scan, columns, quals);
        if (const Change change = equalities ? run.change(scan) : std::nullopt)
            return Reference(run, input, *change, *equalities);
    }
    return std::nullopt;
}

Change Reference::untouched(const Term& rows) const {
    Rel* marked = ir::make_exists(rows.rel, change_.rel, equalities_);
    Exprs columns = rows.rel->columns;
    columns.truncate(columns.size() - 1);
    return run_->collect_as_is(columns, {ir::make_select({marked}, {pg::negation(marked->columns[0])}), rows.weight});
}

Change Reference::removed() const {
    Exprs quals{pg::call(F_INT8LT, {change_.weight, pg::int8_const(0)})};
    quals.append(input_->quals);
    return run_->collect_as_is(input_->needed, {ir::make_select({change_.rel}, quals), change_.weight});
}

}  // namespace helios::delta
