// Rule: a block that is a rule's pattern in all but its names, with a constant for each parameter, may be replaced.
// The views that the replacement reads go through the guard like any other, so they are never read stale.
#include "helios/rewrite/rules.hpp"

#include "helios/pg/compat.hpp"
#include "helios/pg/settings.hpp"
#include "helios/rewrite/candidates.hpp"
#include "helios/rewrite/exact.hpp"

namespace helios::rewrite {
namespace {

Vec<TargetEntry*> outputs_of(const Query* query) {
    Vec<TargetEntry*> outputs;
    for (auto* target : each<TargetEntry>(query->targetList)) {
        if (!target->resjunk) outputs.push(target);
    }
    return outputs;
}

void check_columns(const ParsedRule& rule) {
    const Vec<TargetEntry*> wanted = outputs_of(rule.pattern);
    const Vec<TargetEntry*> given = outputs_of(rule.replacement);
    if (wanted.size() != given.size()) {
        pg::fail(ERRCODE_DATATYPE_MISMATCH,
                 format("the pattern has {} columns, but the replacement has {}", wanted.size(), given.size()),
                 "Give both queries the same columns, in the same order.");
    }
    for (int i = 0; i < wanted.size(); i++) {
        const Oid type = pg::type_of(wanted[i]->expr).oid;
        const Oid other = pg::type_of(given[i]->expr).oid;
        if (type == other) continue;
        pg::fail(ERRCODE_DATATYPE_MISMATCH,
                 format("column {} is of type {} in the pattern, but of type {} in the replacement", i + 1,
                        format_type_be(type), format_type_be(other)),
                 "Cast the replacement's column.");
    }
}

const Param* as_placeholder(const Node* node) {
    const Param* parameter = AS(Param, node);
    return parameter != nullptr && parameter->paramkind == PARAM_EXTERN ? parameter : nullptr;
}

// Where a parameter takes the type that is needed, a constant is cast to it.
Query* comparable(const Query* query) {
    return castNode(Query, pg::mutate(anonymous(query), [](Node* node, int) -> Node* {
                        const auto* call = AS(FuncExpr, node);
                        const bool is_cast =
                            IsA(node, RelabelType) || (call != nullptr && call->funcformat != COERCE_EXPLICIT_CALL);
                        return is_cast && is_statement_constant(node) ? as_node(folded(node)) : nullptr;
                    }));
}

Query* with_values(const Query* query, const Exprs& values) {
    return castNode(Query, pg::mutate(query, [&](Node* node, int) {
                        const Param* parameter = as_placeholder(node);
                        return parameter ? as_node(copy(values[parameter->paramid - 1])) : nullptr;
                    }));
}

// The value of each of the pattern's parameters, if there are any that make it the query.
std::optional<Exprs> bind(const Query* pattern, const Query* query) {
    std::array<Vec<Node*>, 2> nodes;
    pg::each_node(pattern, [&](Node* node) { nodes[0].push(node); });
    pg::each_node(query, [&](Node* node) { nodes[1].push(node); });
    if (nodes[0].size() != nodes[1].size()) return std::nullopt;
    Exprs values;
    for (int i = 0; i < nodes[0].size(); i++) {
        const Param* parameter = as_placeholder(nodes[0][i]);
        if (parameter == nullptr) continue;
        Node* value = nodes[1][i];
        if ((!IsA(value, Const) && !as_placeholder(value)) || exprType(value) != parameter->paramtype)
            return std::nullopt;
        while (values.size() < parameter->paramid) values.push(nullptr);
        values[parameter->paramid - 1] = as_expr(value);
    }
    return equal(with_values(pattern, values), query) ? std::optional(values) : std::nullopt;
}

Vec<int> parameters_of(const Query* query) {
    Vec<int> numbers;
    pg::each_node(query, [&](Node* node) {
        if (const Param* parameter = as_placeholder(node)) numbers.push_unique(parameter->paramid);
    });
    return numbers;
}

Outcome<ParsedRule> parse_stored(const Rule& rule) {
    const auto lock = [](Oid relid) { return !OidIsValid(relid) || pg::try_lock_with_indexes(relid); };
    if (!std::ranges::all_of(rule.replacement_tables, lock))
        return Reason{"a table of the rule's replacement is locked"};
    ParsedRule parsed{};
    const ErrorData* error = pg::attempt([&] {
        pg::with_settings({{"search_path", rule.search_path}},
                          [&] { parsed = parse_rule(rule.pattern, rule.replacement); });
    });
    if (error != nullptr) return Reason{format("the rule no longer works: {}", error->message)};
    return parsed;
}

// Keeps the block's column names and type modifiers.
Query* under_names_of(const Query* block, Query* replacement) {
    Query* query = pg::empty_select();
    const int index = pg::add_subquery(query, replacement, "replacement");
    query->jointree->fromlist = lappend(NIL, pg::reference_to(index));
    const Vec<TargetEntry*> given = outputs_of(replacement);
    for (const TargetEntry* target : outputs_of(block)) {
        Expr* column = pg::column_of(index, target->resno, pg::type_of(given[target->resno - 1]->expr));
        query->targetList = lappend(query->targetList, makeTargetEntry(relabeled(column, pg::type_of(target->expr)),
                                                                       target->resno, target->resname, false));
    }
    return query;
}

}  // namespace

Query* parse_select(const char* text, const char* what, Vec<Oid>& parameter_types, bool allows_insert) {
    const List* statements = pg_parse_query(text);
    RawStmt* raw = list_length(statements) == 1 ? linitial_node(RawStmt, statements) : nullptr;
    Oid* types = parameter_types.begin();
    int count = parameter_types.size();
    const bool is_query =
        raw != nullptr && (IsA(raw->stmt, SelectStmt) || (allows_insert && IsA(raw->stmt, InsertStmt)));
    const List* queries = is_query ? pg_analyze_and_rewrite_varparams(raw, text, &types, &count, nullptr) : NIL;
    Query* query = list_length(queries) == 1 ? linitial_node(Query, queries) : nullptr;
    if (query == nullptr || query->commandType == CMD_UTILITY || query->hasModifyingCTE) {
        pg::fail(ERRCODE_INVALID_PARAMETER_VALUE, format("the {} must be a single SELECT", what),
                 "Pass one query, without INTO and without WITH clauses that change data.");
    }
    parameter_types = {};
    parameter_types.append(std::span(types, count));
    return query;
}

ParsedRule parse_rule(const char* pattern, const char* replacement) {
    Vec<Oid> types;
    ParsedRule rule{parse_select(pattern, "pattern", types), nullptr};
    rule.replacement = parse_select(replacement, "replacement", types);
    check_columns(rule);
    for (const int number : parameters_of(rule.replacement)) {
        if (parameters_of(rule.pattern).contains(number)) continue;
        pg::fail(ERRCODE_UNDEFINED_PARAMETER,
                 format("the replacement uses ${}, which the pattern does not have", number),
                 "Use only the pattern's parameters in the replacement.");
    }
    return rule;
}

Outcome<Application> apply_rule(const Rule& rule, const Query* block, const Vec<Oid>& named) {
    const Outcome<ParsedRule> parsed = parse_stored(rule);
    if (!parsed) return parsed.reason;
    const std::optional<Exprs> values = bind(comparable(parsed.value.pattern), comparable(block));
    if (!values) return Reason{kOtherQuery};

    Query* replacement = with_values(parsed.value.replacement, *values);
    if (replacement->hasRowSecurity) return Reason{"row security applies to the rule's replacement"};
    if (!pg::may_read(replacement, false)) return Reason{"the current role may not read the rule's replacement"};
    Application result{under_names_of(block, replacement), {}};
    for (const Oid table : tables_read(replacement)) {
        const catalog::View* view = catalog::owner_of(table);
        if (view == nullptr) continue;
        if (named.contains(table) && !view->options.real_time)
            return Reason{"the statement also reads the rule's view by name"};
        if (const auto program = usable_program(*view); !program) return program.reason;
        result.views.push_unique(view->oid);
    }
    return result;
}

}  // namespace helios::rewrite
