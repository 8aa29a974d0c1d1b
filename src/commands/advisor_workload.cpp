// The statements to advise on.
#include "helios/commands/advisor.hpp"
#include "helios/pg/compat.hpp"
#include "helios/pg/planner.hpp"
#include "helios/pg/settings.hpp"
#include "helios/pg/statement.hpp"
#include "helios/pg/table.hpp"
#include "helios/rewrite/planner.hpp"
#include "helios/rewrite/rules.hpp"
#include "helios/rewrite/search.hpp"

namespace helios::commands {
namespace {

// A constant that the text of a statement still shows, and the parameter that stands for it elsewhere.
using Literals = Vec<std::pair<int, A_Const*>>;

void match_literals(const Node* output, const Node* key, Literals& literals) {
    Literals found;
    const auto corresponds = [&](Node* left, Node* right) {
        if (IsA(left, ParamRef) && IsA(right, A_Const)) {
            found.push({castNode(ParamRef, left)->number, castNode(A_Const, right)});
            return true;
        }
        if (nodeTag(left) != nodeTag(right)) return false;
        if (IsA(left, FuncCall)) return equal(castNode(FuncCall, left)->funcname, castNode(FuncCall, right)->funcname);
        return !IsA(left, ColumnRef) || equal(left, right);
    };
    if (!IsA(key, A_Const) && std::ranges::equal(pg::raw_nodes(output), pg::raw_nodes(key), corresponds))
        literals.append(found);
}

// An output that is repeated in GROUP BY keeps its constants there.
Literals literals_in(const Node* statement) {
    Literals literals;
    for (const Node* node : pg::raw_nodes(statement)) {
        const auto* select = AS(SelectStmt, node);
        for (const Node* key : each<Node>(select ? select->groupClause : NIL)) {
            for (const auto* output : each<ResTarget>(select->targetList)) match_literals(output->val, key, literals);
        }
    }
    return literals;
}

// The other constants are lost. Two uses of one expression look the same only if all parameters are alike.
void set_up_parameters(ParseState* parser, void* literals) {
    parser->p_ref_hook_state = literals;
    parser->p_paramref_hook = [](ParseState* state, ParamRef* reference) {
        for (const auto& [number, literal] : *static_cast<Literals*>(state->p_ref_hook_state)) {
            if (number == reference->number) return as_node(make_const(state, literal));
        }
        Param* parameter = makeNode(Param);
        parameter->paramkind = PARAM_EXTERN;
        parameter->paramid = 1;
        parameter->paramtype = UNKNOWNOID;
        parameter->paramtypmod = parameter->location = -1;
        return as_node(parameter);
    };
    parser->p_coerce_param_hook = [](ParseState*, Param* parameter, Oid type, int32, int) -> Node* {
        if (parameter->paramtype != UNKNOWNOID) return nullptr;
        parameter->paramtype = type;
        parameter->paramcollid = get_typcollation(type);
        return as_node(parameter);
    };
}

// A statement that was prepared in SQL is recorded with its PREPARE.
Query* parse_recorded(const char* text) {
    const List* statements = pg_parse_query(text);
    if (list_length(statements) != 1) return nullptr;
    RawStmt* raw = linitial_node(RawStmt, statements);
    if (const auto* prepare = AS(PrepareStmt, raw->stmt)) raw->stmt = prepare->query;
    if (!IsA(raw->stmt, SelectStmt)) return nullptr;
    Literals literals = literals_in(raw->stmt);
    Query* query =
        linitial_node(Query, pg_analyze_and_rewrite_withcb(raw, text, set_up_parameters, &literals, nullptr));
    return query->commandType == CMD_SELECT && !query->hasModifyingCTE ? query : nullptr;
}

// Sets the statement's cost. False if a view answers it already, or none could.
bool needs_advice(Statement& statement) {
    rewrite::inline_functions(statement.query, makeNode(PlannerGlobal));
    pg::may_read(statement.query, true);
    if (statement.query->hasRowSecurity || statement.query->rowMarks != NIL) return false;
    const auto plan = [&](const Query* query) { return pg::next_planner(copy(query), statement.text, 0, nullptr); };
    statement.cost = plan(statement.query)->planTree->total_cost;
    return !rewrite::search(copy(statement.query), statement.cost, {0, nullptr, plan}, nullptr).rewrite;
}

struct Record {
    Statement statement;
    std::array<const char*, 2> readings;  // the second takes the results of CASE for integers
};

Vec<Record> read_records() {
    MemoryContext caller = CurrentMemoryContext;
    Vec<Oid> no_parameters;
    Vec<Record> records;
    pg::run_bulk({rewrite::parse_select("SELECT * FROM helios_store.recorded_statements()", "query", no_parameters)},
                 [&](Row row) {
                     const auto string = [&](int column) { return TextDatumGetCString(row.values[column]); };
                     in_context(caller, [&] {
                         records.push({{string(0), DatumGetFloat8(row.values[1]), DatumGetObjectId(row.values[2])},
                                       {string(3), string(4)}});
                     });
                 });
    return records;
}

}  // namespace

void as_author(const Statement& statement, Fn<void()> work) {
    pg::as_role(statement.role, statement.role == GetUserId() ? 0 : SECURITY_RESTRICTED_OPERATION,
                [&] { pg::with_settings({}, work); });
}

Vec<const Statement*> given_workload(ArrayType* texts) {
    Vec<Statement*> distinct;
    ArrayIterator items = array_create_iterator(texts, 0, nullptr);
    Datum item = 0;
    for (bool is_null = false; array_iterate(items, &item, &is_null);) {
        if (is_null)
            pg::fail(ERRCODE_NULL_VALUE_NOT_ALLOWED, "a query must not be null", "Remove the NULL from the array.");
        const char* sql = TextDatumGetCString(item);
        Statement** same =
            std::ranges::find_if(distinct, [&](const Statement* other) { return strcmp(other->text, sql) == 0; });
        (same != distinct.end() ? *same : distinct.push(make<Statement>(sql, 0.0, GetUserId())))->calls++;
    }
    Vec<const Statement*> workload;
    for (Statement* statement : distinct) {
        Vec<Oid> parameter_types;
        statement->query = rewrite::parse_select(statement->text, "query", parameter_types);
        if (needs_advice(*statement)) workload.push(statement);
    }
    return workload;
}

Vec<const Statement*> recorded_workload() {
    Vec<const Statement*> workload;
    for (const Record& record : read_records()) {
        if (!has_privs_of_role(GetUserId(), record.statement.role)) continue;
        auto* statement = make<Statement>(record.statement);
        for (const char* reading : record.readings) {
            const auto examine = [&] {
                statement->query = parse_recorded(reading);
                if (statement->query != nullptr && needs_advice(*statement)) workload.push(statement);
            };
            if (pg::attempt([&] { as_author(*statement, examine); }) == nullptr) break;
        }
    }
    return workload;
}

}  // namespace helios::commands
