#include "helios/commands/definition.hpp"

#include "helios/commands/index_advice.hpp"
#include "helios/pg/compat.hpp"
#include "helios/pg/views.hpp"

namespace helios::commands {
namespace {

[[noreturn]] void refuse_definition(const char* message, const char* hint) {
    pg::fail(ERRCODE_FEATURE_NOT_SUPPORTED, message, hint);
}

void check_column_names(const Vec<const char*>& names) {
    for (int i = 0; i < names.size(); i++) {
        if (std::none_of(names.begin(), names.begin() + i,
                         [&](const char* other) { return strcmp(other, names[i]) == 0; }))
            continue;
        pg::fail(ERRCODE_DUPLICATE_COLUMN, format("column \"{}\" specified more than once", names[i]),
                 "Give each column its own name with AS.");
    }
}

}  // namespace

Vec<const char*> column_names(const Query* query) {
    Vec<const char*> names;
    for (const auto* target : each<TargetEntry>(query->targetList)) {
        if (!target->resjunk) names.push(target->resname);
    }
    return names;
}

Query* parse_definition(const char* text) {
    check_length(strlen(text));
    ErrorContextCallback context{error_context_stack,
                                 [](void* source) {
                                     const int position = geterrposition();
                                     if (position == 0) return;
                                     errposition(0);
                                     internalerrposition(position);
                                     internalerrquery(static_cast<char*>(source));
                                 },
                                 const_cast<char*>(text)};
    error_context_stack = &context;
    const List* statements = pg_parse_query(text);
    const auto* select =
        list_length(statements) == 1 ? AS(SelectStmt, linitial_node(RawStmt, statements)->stmt) : nullptr;
    if (select == nullptr) {
        pg::fail(ERRCODE_INVALID_OBJECT_DEFINITION, "a view's query must be exactly one SELECT",
                 "Pass a single SELECT, VALUES or TABLE statement.",
                 list_length(statements) == 1
                     ? format("Its command is {}.", CreateCommandName(linitial_node(RawStmt, statements)->stmt))
                     : format("It has {} statements.", list_length(statements)));
    }
    Query* query = parse_analyze_fixedparams(linitial_node(RawStmt, statements), text, nullptr, 0, nullptr);
    error_context_stack = context.previous;
    check_definition(query);
    return query;
}

void check_definition(Query* query) {
    if (query->commandType != CMD_SELECT)
        refuse_definition("a view's query must not contain SELECT INTO", "Remove the INTO clause.");
    if (query->hasModifyingCTE)
        refuse_definition("a view's query must not modify data",
                          "Remove INSERT, UPDATE, DELETE and MERGE from its WITH clause.");
    if (isQueryUsingTempRelation(query))
        refuse_definition("a view's query must not read temporary tables or views", "Read permanent tables instead.");
    if (pg::any_node(query, [](Node* node, int) {
            return IsA(node, Param) && castNode(Param, node)->paramkind == PARAM_EXTERN;
        }))
        refuse_definition("a view's query must not have parameters", "Put constants in their place.");
    check_limits(query);
    check_column_names(column_names(query));
}

void refuse_cycle(Oid view, Oid definition) {
    if (!pg::views_built_on(view).contains(definition)) return;
    pg::fail(ERRCODE_INVALID_OBJECT_DEFINITION, format("view {} cannot be built on itself", pg::relation_name(view)),
             "Read the tables below it instead.");
}

delta::Program* analyze_definition(const Query* query, const catalog::Options& options) {
    Query* scratch = copy(query);
    AcquireRewriteLocks(scratch, true, false);
    Query* rewritten = linitial_node(Query, QueryRewrite(scratch));
    pg::may_read(rewritten, true);
    return delta::analyze(rewritten, options);
}

void check_method(const catalog::Options& options, const delta::Program& program) {
    if (options.method == catalog::Method::Partition && program.slicing == nullptr) {
        pg::fail(ERRCODE_FEATURE_NOT_SUPPORTED, "the query cannot be refreshed by partition",
                 "Select, or group by, the partition key or a time bucket of it; or leave out method => 'partition'.",
                 program.obstacle_to_slicing);
    }
    if (options.method != catalog::Method::Incremental || program.is_incremental()) return;
    pg::fail(ERRCODE_FEATURE_NOT_SUPPORTED, "the query cannot be maintained incrementally",
             "Leave out method => 'incremental' to have it recomputed.", join(program.obstacles, "\n"));
}

void tell_what_matters(const char* name, const catalog::Options& options, const delta::Program& program) {
    if (options.method == catalog::Method::Full ||
        (options.method == catalog::Method::Partition && program.fully_captured))
        return;
    if (!program.is_incremental()) {
        const bool never_fresh = !program.fully_captured && options.real_time;
        ereport(NOTICE, errmsg("view \"%s\" is recomputed at each refresh", name),
                errdetail("%s", join(program.obstacles, "\n")),
                never_fresh
                    ? errhint("Reading it runs its query each time. Use real_time => false to read the stored rows.")
                    : 0);
    } else if (const Vec<const char*> indexes = missing_indexes(program); !indexes.empty()) {
        ereport(NOTICE, errmsg("upkeep of view \"%s\" may scan whole tables", name),
                errhint("%s", join(indexes, "\n")));
    }
}

}  // namespace helios::commands
