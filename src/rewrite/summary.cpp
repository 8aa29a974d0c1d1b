#include "helios/rewrite/summary.hpp"

#include "helios/pg/shared_cache.hpp"
#include "helios/pg/statement.hpp"
#include "helios/rewrite/exact.hpp"

namespace helios::rewrite {
namespace {

// A view that gets a new query gets a new definition.
struct Subject {
    Oid database;
    Oid definition;
    Oid table;
    bool operator==(const Subject&) const = default;
};

using Summaries = pg::SharedCache<Subject, Summary, 2048>;

ColumnSet column_set(const void* expr, int table) {
    ColumnSet columns = 0;
    pg::each_own_var(expr, [&](const Var* var) { columns |= ColumnSet{var->varno == table} << (var->varattno & 63); });
    return columns;
}

Use use_by(const delta::Shape& shape, Oid relid) {
    Exprs columns;
    Exprs vars;
    Exprs quals;
    ir::any_rel(shape.input, [&](const ir::Rel* rel) {
        if (rel->op == ir::Op::Select) quals.append(rel->quals);
        if (rel->op != ir::Op::Scan || rel->relid != relid || !columns.empty()) return false;
        columns = rel->columns;
        for (int i = 0; i < columns.size(); i++) vars.push(pg::column_of(1, rel->attnums[i], pg::type_of(columns[i])));
        return false;
    });
    Exprs offered;
    for (const delta::Offer& offer : shape.offers) offered.push(offer.expr);
    return use_of(1, ir::substitute(quals, columns, vars), to_list(ir::substitute(offered, columns, vars)));
}

Summary summarize(const delta::Program& program, Oid relid) {
    if (program.shape == nullptr) return {.key = fingerprint(program.query), .is_one_query = true};
    const Use use = use_by(*program.shape, relid);
    const Vec<uint32> keys = use.keys();
    return {keys.empty() ? kAnyQuery : keys[0], false, program.shape->grouped, use.restricted, use.columns};
}

}  // namespace

Use use_of(int table, const Exprs& quals, const void* outputs) {
    Use use{.columns = column_set(outputs, table)};
    for (const Expr* qual : quals) {
        if (!uses_table(qual, {table}) || !uses_only_tables(qual, {table})) continue;
        Expr* condition = copy(qual);
        pg::each_own_var(condition, [](Var* var) { var->varno = 1; });
        use.conditions = lappend(use.conditions, condition);
    }
    use.restricted = column_set(use.conditions, 1);
    return use;
}

Vec<uint32> Use::keys() const {
    Vec<uint32> keys;
    for (const Expr* condition : each<Expr>(conditions)) {
        for (const Comparison& test : comparisons_in(condition)) {
            if (test.is_equality() && IsA(test.right, Const))
                keys.push(hash_combine(pg::hash_tree(test.left), pg::hash_tree(test.right)));
        }
    }
    return keys;
}

// A plain view below may have been replaced, so whoever has analyzed the view knows best.
Summary summary_of(const catalog::View& view, Oid table) {
    const Subject subject{MyDatabaseId, view.definition, table};
    if (view.program == nullptr) {
        if (const std::optional<Summary> known = Summaries::find(subject)) return *known;
    }
    const delta::Program* program = delta::try_program_of(view);
    if (program == nullptr) return {};
    const Summary summary = summarize(*program, table);
    Summaries::put(subject, summary);
    return summary;
}

List* conditions_of(const catalog::View& view, Oid table) {
    const delta::Program* program = delta::try_program_of(view);
    return program != nullptr && program->shape != nullptr ? use_by(*program->shape, table).conditions : NIL;
}

void install_summaries() { Summaries::reserve("helios_mv view summaries"); }

}  // namespace helios::rewrite
