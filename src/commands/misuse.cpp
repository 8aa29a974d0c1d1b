// A view is an ordinary one to the server, which would let it be written to, or refuse with the wrong advice.
#include "helios/commands/refusals.hpp"
#include "helios/commands/statements.hpp"

namespace helios::commands {
namespace {

post_parse_analyze_hook_type next_analysis = nullptr;

void refuse_on_view(const RangeVar* name, const char* what, const char* hint) {
    if (view_named(name) == nullptr) return;
    pg::fail(ERRCODE_WRONG_OBJECT_TYPE, format("materialized view \"{}\" cannot {}", name->relname, what), hint);
}

// A restore copies rows into memory storage before its first refresh.
void refuse_writing(Oid relid) {
    if (const catalog::View* owner = catalog::owner_of(relid);
        owner != nullptr && (owner->signature != 0 || get_rel_relkind(relid) != RELKIND_RELATION))
        relid = owner->oid;
    if (catalog::find_view(relid) == nullptr) return;
    pg::fail(ERRCODE_WRONG_OBJECT_TYPE, format("cannot change materialized view \"{}\"", get_rel_name(relid)),
             "Write to the tables that it reads, and it follows them.");
}

void refuse_row_locks(const Query* query) {
    for (const auto* mark : each<RowMarkClause>(query->rowMarks)) {
        const RangeTblEntry* entry = rt_fetch(mark->rti, query->rtable);
        if (entry->relkind != RELKIND_VIEW || catalog::find_view(entry->relid) == nullptr) continue;
        pg::fail(ERRCODE_WRONG_OBJECT_TYPE,
                 format("cannot lock rows in materialized view \"{}\"", get_rel_name(entry->relid)),
                 "Name the tables to lock, as in FOR UPDATE OF orders.");
    }
}

// The server would find that it does not know our options.
void refuse_analyzing_creation(const ExplainStmt* statement) {
    const auto* creation = AS(CreateTableAsStmt, castNode(Query, statement->query)->utilityStmt);
    if (creation == nullptr || creation->objtype != OBJECT_MATVIEW || !has_our_option(creation->into->options)) return;
    for (auto* option : each<DefElem>(statement->options)) {
        if (strcmp(option->defname, "analyze") != 0 || !defGetBoolean(option)) continue;
        pg::fail(ERRCODE_FEATURE_NOT_SUPPORTED, "EXPLAIN ANALYZE cannot create a helios view",
                 "Run EXPLAIN ANALYZE on its query, or ask helios.explain_view() how it would be maintained.");
    }
}

// The rewriter would refuse too, but with advice for ordinary views.
void refuse_writing_to_views(const Query* query) {
    if (query->resultRelation > 0) {
        const RangeTblEntry* target = rt_fetch(query->resultRelation, query->rtable);
        if (target->relkind != RELKIND_RELATION) refuse_writing(target->relid);
    }
    for (const auto* cte : each<CommonTableExpr>(query->cteList))
        refuse_writing_to_views(castNode(Query, cte->ctequery));
}

// Memory storage is an ordinary table, which a write can reach through other views and rules.
void refuse_writing_to_memory(const PlannedStmt* plan) {
    if (plan->commandType == CMD_SELECT && !plan->hasModifyingCTE) return;
    for (const auto* entry : each<RangeTblEntry>(plan->rtable)) {
        if (entry->rtekind == RTE_RELATION && entry->rellockmode == RowExclusiveLock &&
            get_rel_persistence(entry->relid) == RELPERSISTENCE_UNLOGGED)
            refuse_writing(entry->relid);
    }
}

void analysis_hook(ParseState* parser, Query* query, JumbleState* jumble) {
    if (next_analysis != nullptr) next_analysis(parser, query, jumble);
    pg::barrier([&] {
        refuse_writing_to_views(query);
        refuse_row_locks(query);
    });
}

}  // namespace

void refuse_misuse(const Node* statement) {
    if (const auto* explain = AS(ExplainStmt, statement)) refuse_analyzing_creation(explain);
    if (catalog::count_views() == 0) return;
    if (const auto* view = AS(ViewStmt, statement); view != nullptr && view->replace)
        refuse_on_view(view->view, "be replaced by a view", "Change its query with helios.alter_view().");
    if (const auto* rule = AS(RuleStmt, statement))
        refuse_on_view(rule->relation, "have rules", "Put the rule on an ordinary view over it.");
    if (const auto* trigger = AS(CreateTrigStmt, statement))
        refuse_on_view(trigger->relation, "have triggers", "Put the trigger on the tables that it reads.");
    if (const auto* copy = AS(CopyStmt, statement);
        copy != nullptr && copy->is_from && view_named(copy->relation) != nullptr)
        refuse_writing(relation_named(copy->relation));
    if (const auto* truncate = AS(TruncateStmt, statement)) {
        for (const auto* name : each<RangeVar>(truncate->relations)) refuse_writing(relation_named(name));
    }
}

void install_query_checks() {
    next_analysis = std::exchange(post_parse_analyze_hook, analysis_hook);
    static const ExecutorStart_hook_type start = ExecutorStart_hook ? ExecutorStart_hook : standard_ExecutorStart;
    ExecutorStart_hook = [](QueryDesc* query, int flags) {
        pg::barrier([&] { refuse_writing_to_memory(query->plannedstmt); });
        start(query, flags);
    };
}

}  // namespace helios::commands
