// helios.explain_rewrite(): the search that the planner would run, with a verdict on every view of the query's tables.
#include "helios/pg/compat.hpp"
#include "helios/pg/planner.hpp"
#include "helios/rewrite/candidates.hpp"
#include "helios/rewrite/join.hpp"
#include "helios/rewrite/planner.hpp"
#include "helios/rewrite/reading.hpp"
#include "helios/rewrite/rules.hpp"
#include "helios/rewrite/search.hpp"

namespace helios::rewrite {
namespace {

using Progress = Verdict::Progress;

enum Column : uint8_t { kView, kUsed, kStrategy, kReason, kCostBefore, kCostAfter, kRewrittenSql, kRule, kColumns };

const char* sql_of(const Query* statement) {
    const char* sql = nullptr;
    pg::attempt([&] { sql = print_query(statement); });
    return sql;
}

bool is_visible(Oid view) {
    return !OidIsValid(view) || pg_class_aclcheck(view, GetUserId(), ACL_SELECT) == ACLCHECK_OK ||
           has_privs_of_role(GetUserId(), ROLE_PG_MONITOR);
}

Reason obstacle_to_search(const Query* query) {
    if (const char* reason = why_never_rewritten(query)) return {reason};
    if (const char* reason = why_tables_must_be_read()) return {reason};
    if (!is_worth_matching(query) && is_key_lookup(query))
        return {"the query finds one row by a unique key, which is cheap already"};
    return {};
}

// A verdict for each view of the tables, in case the search never comes to it.
Vec<Verdict> default_verdicts(const Query* query, Reason obstacle) {
    Vec<Verdict> verdicts;
    for (const Oid table : tables_read(query)) {
        for (const catalog::View* view : catalog::views_reading(table)) {
            Reason reason = obstacle ? obstacle : why_excluded(*view);
            if (!reason)
                reason = {
                    "other views or blocks came first; see helios.max_views_to_consider, helios.partial_matching and "
                    "helios.view_composition"};
            verdicts.push({view->oid, nullptr, Progress::Unrelated, reason});
        }
    }
    return verdicts;
}

// The guard would run the original plan.
void withdraw_if_stale(const Vec<Verdict>& verdicts) {
    const auto is_stale = [](const Verdict& verdict) {
        return verdict.progress == Progress::Used && cost_of_pending_changes(verdict.view) >= disable_cost;
    };
    if (std::ranges::none_of(verdicts, is_stale)) return;
    for (Verdict& verdict : verdicts) {
        if (verdict.progress != Progress::Used) continue;
        verdict.reason = {is_stale(verdict) ? "the view is stale; refresh it" : "another view of the rewrite is stale"};
        verdict.progress = Progress::Matched;
    }
}

// The first of the most telling verdicts on each candidate; those used come first.
Vec<Verdict> one_for_each(const Vec<Verdict>& verdicts) {
    Vec<Verdict> best;
    for (const Verdict& verdict : verdicts) {
        Verdict* known = std::ranges::find_if(best, [&](const Verdict& other) {
            return verdict.rule || other.rule ? verdict.rule == other.rule : verdict.view == other.view;
        });
        if (known == best.end()) {
            best.push(verdict);
        } else if (verdict.progress > known->progress) {
            *known = verdict;
        }
    }
    std::ranges::sort(
        best, {}, [](const Verdict& verdict) { return std::pair(-static_cast<int>(verdict.progress), verdict.view); });
    return best;
}

void add_row(ReturnSetInfo* result, const Verdict& verdict, Cost before) {
    const Row row = Row::allocate(kColumns);
    std::fill_n(row.nulls, kColumns, true);
    if (OidIsValid(verdict.view)) row.set(kView, ObjectIdGetDatum(verdict.view));
    row.set(kUsed, BoolGetDatum(verdict.progress == Progress::Used));
    pg::set_text(row, kStrategy, verdict.strategy);
    pg::set_text(row, kReason, print(verdict.reason));
    pg::set_text(row, kRule, verdict.rule);
    row.set(kCostBefore, Float8GetDatum(std::round(before * 100) / 100));
    if (verdict.statement != nullptr) {
        row.set(kCostAfter, Float8GetDatum(std::round(verdict.cost * 100) / 100));
        pg::set_text(row, kRewrittenSql, sql_of(verdict.statement));
    }
    tuplestore_putvalues(result->setResult, result->setDesc, row.values, row.nulls);
}

}  // namespace

HELIOS_FUNCTION(helios_explain_rewrite) {
    const char* sql = text_to_cstring(PG_GETARG_TEXT_PP(0));
    Vec<Oid> parameter_types;
    Query* query = parse_select(sql, "query", parameter_types, true);
    inline_functions(query, makeNode(PlannerGlobal));
    pg::may_read(query, true);
    const auto plan = [&](const Query* statement) {
        return pg::next_planner(copy(statement), sql, CURSOR_OPT_PARALLEL_OK, nullptr);
    };
    const Cost before = plan(query)->planTree->total_cost;

    Vec<Verdict> verdicts;
    Reason obstacle = obstacle_to_search(query);
    const ErrorData* error = obstacle ? nullptr : pg::attempt([&] {
        search(copy(query), before, {CURSOR_OPT_PARALLEL_OK, nullptr, plan}, &verdicts);
    });
    if (error != nullptr) {
        verdicts = {};
        obstacle = {format("matching failed: {}", error->message)};
    }
    withdraw_if_stale(verdicts);
    verdicts.append(default_verdicts(query, obstacle));

    InitMaterializedSRF(fcinfo, 0);
    for (const Verdict& verdict : one_for_each(verdicts)) {
        if (is_visible(verdict.view)) add_row(castNode(ReturnSetInfo, fcinfo->resultinfo), verdict, before);
    }
    PG_RETURN_VOID();
}

}  // namespace helios::rewrite
