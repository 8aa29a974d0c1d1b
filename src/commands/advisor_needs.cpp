// What a view needs in order to answer a block. Whatever varies from one run of the block to the next must be left to
// the query, so the columns that it applies to become group keys. This mirrors the rules of src/rewrite.
#include "helios/commands/advisor.hpp"
#include "helios/ir/survey.hpp"
#include "helios/pg/compat.hpp"
#include "helios/pg/planner.hpp"
#include "helios/rewrite/aggregates.hpp"
#include "helios/rewrite/periods.hpp"

namespace helios::commands {
namespace {

using namespace rewrite;  // NOLINT(google-build-using-namespace)

// Whether a view could compute the expression.
bool is_fixed(const void* expr) {
    const auto varies = [](Node* node, int) {
        return IsA(node, Param) || IsA(node, SubLink) || (IsA(node, Var) && as_own_var(node) == nullptr);
    };
    return !pg::any_node(expr, varies) && ir::survey(expr).instabilities.empty();
}

bool is_timestamp(const Expr* value) {
    return pg::type_of(value).oid == TIMESTAMPOID || pg::type_of(value).oid == TIMESTAMPTZOID;
}

Expr* truncated(const char* unit, Expr* time) {
    const bool has_zone = pg::type_of(time).oid == TIMESTAMPTZOID;
    Expr* call =
        pg::call(has_zone ? F_DATE_TRUNC_TEXT_TIMESTAMPTZ : F_DATE_TRUNC_TEXT_TIMESTAMP, {text_const(unit), time});
    castNode(FuncExpr, call)->inputcollid = DEFAULT_COLLATION_OID;
    return call;
}

// The usual bucket that a rounding of a time can be computed from, or null. Hours stand in for an unknown unit.
Expr* bucket_for(const Expr* expr) {
    const auto* call = AS(FuncExpr, expr);
    if (call == nullptr) return nullptr;
    const bool is_unknown = !is_fixed(call);
    const std::optional<Rounding> rounding = rounding_in(as_expr(pg::mutate(call, [](Node* node, int) {
        return IsA(node, Param) && exprType(node) == TEXTOID ? as_node(text_const("hour")) : nullptr;
    })));
    if (!rounding || !is_timestamp(rounding->argument) || !is_fixed(rounding->argument) ||
        (is_unknown && !list_member(call->args, rounding->argument)) || !has_regular_clock(rounding->period)) {
        return nullptr;
    }
    if (Expr* date = without_date_cast(rounding->argument); date != rounding->argument)
        return is_unknown ? date : nullptr;
    for (const char* unit : {"month", "day", "hour"}) {
        Expr* bucket = truncated(unit, rounding->argument);
        if (rounding_in(bucket)->period.divides(rounding->period)) return bucket;
    }
    return nullptr;
}

bool leads_an_index(const Var* column, const Query* tables) {
    Relation table = table_open(rt_fetch(column->varno, tables->rtable)->relid, NoLock);
    const List* indexes = RelationGetIndexList(table);
    table_close(table, NoLock);
    for (int i = 0; i < list_length(indexes); i++) {
        HeapTuple tuple = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(list_nth_oid(indexes, i)));
        if (tuple == nullptr) continue;
        const bool leads = reinterpret_cast<Form_pg_index>(GETSTRUCT(tuple))->indkey.values[0] == column->varattno;
        ReleaseSysCache(tuple);
        if (leads) return true;
    }
    return false;
}

// Days serve a bound at midnight, which a parameter is taken to be, and any other if an index finds the ragged end.
Expr* days_for(const Expr* condition, const Query* tables) {
    for (const Comparison& test : comparisons_in(condition)) {
        if (!is_timestamp(test.left) || !as_own_var(test.left) || test.strategy == BTEqualStrategyNumber ||
            !is_statement_constant(test.right))
            continue;
        Expr* days = truncated("day", test.left);
        Expr* edge = pg::cast(test.right, pg::type_of(test.left).oid);
        Exprs unused;
        const bool is_aligned =
            (test.strategy == BTGreaterEqualStrategyNumber || test.strategy == BTLessStrategyNumber) &&
            require(pg::builtin_operator("=", truncated("day", edge), edge), unused);
        if (has_regular_clock(days_of(test.left)) && (is_aligned || leads_an_index(castNode(Var, test.left), tables)))
            return days;
    }
    return nullptr;
}

// Adds the largest parts of the expression that a view could store.
void add_keys(Expr* expr, const Query* tables, Exprs& keys, bool is_condition) {
    pg::mutate(expr, [&](Node* node, int depth) -> Node* {
        if (IsA(node, List) || IsA(node, CaseWhen) || depth > 0) return nullptr;
        if (IsA(node, SubLink) || IsA(node, RelabelType)) {
            for (Expr* column : columns_in(node)) add_unique(keys, column);
            return node;
        }
        const bool is_test = is_condition && !IsA(node, Var) && exprType(node) == BOOLOID;
        Expr* key = is_test ? days_for(as_expr(node), tables) : bucket_for(as_expr(node));
        if (key == nullptr && (is_test || !is_fixed(node))) return nullptr;
        if (!columns_in(node).empty()) add_unique(keys, key ? key : as_expr(node));
        return node;
    });
}

class NeedFinder {
public:
    explicit NeedFinder(Need& need) : need_(need), facts_(need.tables->rtable, {.tables = need.from->tables}) {}

    // False for an aggregate that cannot be combined from finer groups.
    bool add_aggregate(Aggref* call) {
        if (call->aggfilter != nullptr && (!is_fixed(call) || call->aggdistinct != NIL)) {
            add_keys_for(std::exchange(call->aggfilter, nullptr), need_.tables, need_.keys);
        }
        const auto add_part = [&](Aggref* part) {
            is_fixed(part) ? add_primitive(part) : add_measures(part, aggregate::argument_of(part));
            return as_expr(part);
        };
        if (aggregate::decompose(call, add_part) != nullptr) return true;
        if (call->aggdistinct == NIL) return false;
        for (const auto* argument : each<TargetEntry>(call->args))
            add_keys(argument->expr, need_.tables, need_.keys, false);
        return true;
    }

private:
    void add_primitive(Aggref* part) {
        const bool counts_rows = part->aggfnoid == F_COUNT_ANY && part->aggfilter == nullptr &&
                                 facts_.is_not_null(aggregate::argument_of(part));
        if (!counts_rows) add_unique(need_.aggregates, as_expr(part));
    }

    void add_measures(const Aggref* part, Expr* argument) {
        if (columns_in(argument).empty()) return;
        if (is_fixed(argument)) return add_primitive(with_argument(part, argument));
        if (const auto* cases = AS(CaseExpr, argument)) {
            add_keys(cases->arg, need_.tables, need_.keys, false);
            for (const auto* arm : each<CaseWhen>(cases->args)) {
                add_keys_for(arm->expr, need_.tables, need_.keys);
                add_measures(part, arm->result);
            }
            return add_measures(part, cases->defresult);
        }
        if (!add_terms(part, argument)) add_keys(argument, need_.tables, need_.keys, false);
    }

    // sum(price * ($1 - discount)) is $1 * sum(price) - sum(price * discount).
    bool add_terms(const Aggref* part, Expr* argument) {
        const bool is_count = aggregate::kind_of(part) == aggregate::Kind::Count;
        const auto is_constant = [](Expr* value) { return columns_in(value).empty(); };
        const std::optional<Vec<Term>> terms = terms_of(argument, is_constant);
        if (!terms || (!is_count && !is_exact_sum(part))) return false;

        Exprs products;
        for (const Term& term : *terms) {
            Expr* product = nullptr;
            for (Expr* factor : term.factors) {
                if (is_constant(factor)) continue;
                if (!is_fixed(factor) || !is_finite(factor) || (terms->size() > 1 && !facts_.is_not_null(factor)))
                    return false;
                product = product ? pg::builtin_operator("*", as_numeric(product), as_numeric(factor)) : factor;
            }
            if (product != nullptr) products.push(product);
        }
        for (Expr* product : products) add_primitive(with_argument(part, product));
        return true;
    }

    Need& need_;
    Facts facts_;  // without the conditions, which the view may not have
};

void renumber(Join& join, Fn<int(int)> number_of) {
    for (int& table : join.tables) table = number_of(table);
    std::ranges::sort(join.tables);
    for (Join* side : join.optional) renumber(*side, number_of);
}

// Gives the same numbers to the tables of blocks that list them in different orders.
Query* renumber_tables(const Block& block, Need& need) {
    Vec<int> tables = all_tables(*block.from);
    std::ranges::sort(tables, {}, [&](int table) { return std::pair(block.table(table)->relid, table); });
    for (const int table : tables) {
        const RangeTblEntry* entry = block.table(table);
        pg::add_trusted_table(need.tables, entry->relid, entry->relkind, entry->inh);
    }
    const auto number_of = [&](int table) {
        return static_cast<int>(std::ranges::find(tables, table) - tables.begin()) + 1;
    };
    const auto renumbered = [&](auto* tree) {
        auto* result = copy(tree);
        pg::each_own_var(result, [&](Var* var) { var->varno = number_of(var->varno); });
        return result;
    };
    need.from = with_quals(*block.from, renumbered);
    renumber(*need.from, number_of);
    Query* query = copy(block.query);
    query->targetList = renumbered(query->targetList);
    query->havingQual = renumbered(query->havingQual);
    return query;
}

bool has_full_join(const Join* join) {
    return !join->full_joins.empty() || std::ranges::any_of(join->optional, has_full_join);
}

bool is_plain_join(const Block& block) {
    const auto is_table = [&](int index) {
        return block.table(index)->rtekind == RTE_RELATION && block.table(index)->tablesample == nullptr;
    };
    return !has_full_join(block.from) && std::ranges::all_of(all_tables(*block.from), is_table) &&
           std::ranges::all_of(block.from->optional,
                               [](const Join* side) { return is_fixed(to_list(all_quals(*side))); });
}

// A block that refers to the query around it cannot be planned alone.
Cost cost_of(const Query* level, const Statement& statement) {
    const bool is_dependent = pg::any_node(level, [](Node* node, int depth) {
        const Var* var = AS(Var, node);
        const auto* entry = AS(RangeTblEntry, node);
        return (var && static_cast<int>(var->varlevelsup) > depth) ||
               (entry && entry->rtekind == RTE_CTE && static_cast<int>(entry->ctelevelsup) > depth);
    });
    if (is_dependent || level == statement.query) return statement.cost;
    return std::min(statement.cost, pg::next_planner(copy(level), statement.text, 0, nullptr)->planTree->total_cost);
}

const Need* need_of(const Query* level, const Statement& statement) {
    const Outcome<Block> block = analyze_block(level, Demand::Rows);
    if (!block || (!block.value.is_grouped() && block.value.counts_duplicates) || !is_plain_join(block.value))
        return nullptr;
    Need need{&statement, cost_of(level, statement), pg::empty_select(), nullptr, {}, {as_expr(pg::count_rows())}};
    const Query* query = renumber_tables(block.value, need);

    for (auto* key : each<SortGroupClause>(query->groupClause)) {
        add_keys(folded(get_sortgroupclause_expr(key, query->targetList)), need.tables, need.keys, false);
    }
    for (const auto* target : each<TargetEntry>(block.value.is_grouped() ? NIL : query->targetList)) {
        add_keys(folded(target->expr), need.tables, need.keys, false);
    }
    need.from->quals.erase_if([&](Expr* qual) {
        if (!is_fixed(qual)) add_keys_for(qual, need.tables, need.keys);
        return !is_fixed(qual);
    });
    NeedFinder finder(need);
    const auto is_opaque = [&](Node* node, int depth) {
        return depth == 0 && IsA(node, Aggref) && !finder.add_aggregate(castNode(Aggref, folded(node)));
    };
    return pg::any_node(query->targetList, is_opaque) || pg::any_node(query->havingQual, is_opaque) ? nullptr
                                                                                                    : make<Need>(need);
}

}  // namespace

void add_keys_for(Expr* condition, const Query* tables, Exprs& keys) { add_keys(condition, tables, keys, true); }

Vec<const Need*> needs_of(const Statement& statement) {
    Vec<const Need*> needs;
    pg::each_node(statement.query, [&](Node* node) {
        if (const Need* need = IsA(node, Query) ? need_of(castNode(Query, node), statement) : nullptr) needs.push(need);
    });
    return needs;
}

}  // namespace helios::commands
