#include "helios/commands/index_advice.hpp"

#include "helios/capture/triggers.hpp"
#include "helios/refresh/freshness.hpp"

namespace helios::commands {
namespace {

using delta::Stage;
using ir::Op;
using ir::Rel;

// A scan of a table this small costs no more than a few index lookups.
constexpr double kLeastRowsWorthAnIndex = 1000;

// Columns of one table that upkeep looks rows up by, together.
struct Lookup {
    Oid table;
    Vec<AttrNumber> columns;
};

void add_lookups(const Rel* root, const Exprs& exprs, Vec<Lookup>& lookups) {
    ir::any_rel(root, [&](const Rel* scan) {
        if (scan->op != Op::Scan || !OidIsValid(scan->relid) || catalog::owner_of(scan->relid) != nullptr) return false;
        Lookup lookup{scan->relid, {}};
        for (const Expr* expr : exprs) {
            const int place = ir::position(scan->columns, as_expr(strip_implicit_coercions(as_node(expr))));
            if (place >= 0) lookup.columns.push_unique(scan->attnums[place]);
        }
        if (!lookup.columns.empty()) lookups.push(lookup);
        return false;
    });
}

// Equalities between the same two tables make one lookup into each.
void add_join_lookups(const Rel* rel, Vec<Lookup>& lookups) {
    const auto scan_of = [&](const Expr* expr) {
        const Rel* found = nullptr;
        ir::any_rel(rel, [&](const Rel* node) {
            return node->inputs.empty() && ir::uses_any(expr, node->columns) && (found = node) != nullptr;
        });
        return found;
    };
    Vec<std::pair<std::array<const Rel*, 2>, Exprs>> edges;
    for (const Expr* qual : rel->quals) {
        const OpExpr* test = ir::as_equality(qual);
        if (test == nullptr) continue;
        std::array ends{scan_of(as_expr(linitial(test->args))), scan_of(as_expr(lsecond(test->args)))};
        if (ends[0] == nullptr || ends[1] == nullptr || ends[0] == ends[1]) continue;
        std::ranges::sort(ends);
        auto* edge = std::ranges::find_if(edges, [&](const auto& known) { return known.first == ends; });
        (edge == edges.end() ? edges.push({ends, {}}) : *edge).second.append(each<Expr>(test->args));
    }
    for (const auto& edge : edges) add_lookups(rel, edge.second, lookups);
}

// Takes no lock on an index, so that monitoring does not wait for REINDEX.
bool has_index(Oid member, const Lookup& lookup) {
    Relation table = table_open(member, NoLock);
    const List* indexes = RelationGetIndexList(table);
    table_close(table, NoLock);
    for (int i = 0; i < list_length(indexes); i++) {
        HeapTuple tuple = SearchSysCacheCopy1(INDEXRELID, ObjectIdGetDatum(list_nth_oid(indexes, i)));
        if (!HeapTupleIsValid(tuple)) continue;
        const auto* index = reinterpret_cast<Form_pg_index>(GETSTRUCT(tuple));
        const char* first = get_attname(member, index->indkey.values[0], true);
        if (index->indisvalid && first != nullptr && lookup.columns.contains(get_attnum(lookup.table, first)) &&
            heap_attisnull(tuple, Anum_pg_index_indpred, nullptr))
            return true;
    }
    return false;
}

// Partitions may have their indexes one by one. An estimate locks its table, or is 0.
bool is_worth_an_index(const Lookup& lookup) {
    double scanned_rows = 0;
    for (const Oid member : capture::tables_of({lookup.table, true}, NoLock)) {
        const double rows = refresh::estimated_rows({member});
        if (rows > 0 && !has_index(member, lookup)) scanned_rows += rows;
    }
    return scanned_rows >= kLeastRowsWorthAnIndex;
}

Vec<const char*> index_statements(const Vec<Lookup>& lookups) {
    Vec<const char*> statements;
    for (const Lookup& lookup : lookups) {
        if (!is_worth_an_index(lookup)) continue;
        Vec<const char*> names;
        for (const AttrNumber column : lookup.columns)
            names.push(quote_identifier(get_attname(lookup.table, column, false)));
        const char* statement = format("CREATE INDEX ON {} ({});", pg::relation_name(lookup.table), join(names, ", "));
        if (std::ranges::none_of(statements, [&](const char* other) { return strcmp(other, statement) == 0; }))
            statements.push(statement);
    }
    return statements;
}

}  // namespace

Vec<const char*> missing_indexes(const delta::Program& program) {
    Vec<Lookup> lookups;
    for (const Stage* stage : program.stages) {
        ir::any_rel(stage->rel, [&](const Rel* rel) {
            add_join_lookups(rel, lookups);
            return false;
        });
        const auto is_opaque = [](const delta::Partial& partial) { return partial.kind == aggregate::Kind::Opaque; };
        if (stage->grouping != nullptr && std::ranges::any_of(stage->grouping->partials, is_opaque)) {
            add_lookups(stage->rel, ir::exprs_of(stage->rel->keys), lookups);
        }
    }
    return index_statements(lookups);
}

Vec<const char*> optional_indexes(const delta::Program& program) {
    Vec<Lookup> lookups;
    for (const Stage* stage : program.stages) {
        if (stage->grouping == nullptr) continue;
        for (const delta::Partial& partial : stage->grouping->partials) {
            if (partial.kind != aggregate::Kind::Extreme) continue;
            Exprs columns = ir::exprs_of(stage->rel->keys);
            columns.push(aggregate::argument_of(partial.call));
            add_lookups(stage->rel, columns, lookups);
        }
    }
    return index_statements(lookups);
}

}  // namespace helios::commands
