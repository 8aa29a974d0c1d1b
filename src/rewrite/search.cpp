// Blocks are visited from the outside in. Each alternative for a block is put in its place and the whole statement is
// planned, so the planner's own costs decide, indexes and parallel scans of the storage included. Once the allowance
// for that is spent, the sizes of the tables decide, and only the final statement is planned.
#include "helios/rewrite/search.hpp"

#include "helios/capture/triggers.hpp"
#include "helios/refresh/freshness.hpp"
#include "helios/rewrite/candidates.hpp"
#include "helios/rewrite/options.hpp"
#include "helios/rewrite/reading.hpp"
#include "helios/rewrite/settings.hpp"

namespace helios::rewrite {
namespace {

using Progress = Verdict::Progress;

constexpr int kMostReplacements = 32;

// Enough for some two hundred comparisons of a small block with a view, and a few of a large one.
constexpr int64 kMatchingBudget = 12000;
constexpr int kPassesOverStatement = 4;

// In the units of planning_effort(): some fifty plans of a simple statement, or two of an eight-way join.
constexpr int64 kPlanningAllowance = 600;

// The planner's work grows with the size of the tree, and doubles with each table of a join.
int64 planning_effort(const Query* statement) {
    int64 effort = size_of(statement) / 8;
    pg::each_node(statement, [&](Node* node) {
        const Query* level = AS(Query, node);
        if (level == nullptr) return;
        int tables = 0;
        pg::any_node(level->jointree, [&](Node* item, int depth) {
            tables += depth == 0 && IsA(item, RangeTblRef);
            return false;
        });
        effort += 2 + (int64{1} << std::min(tables, 16));
    });
    return effort;
}

// A rewritten level keeps the entries of tables that it no longer reads.
double rows_read(const Query* query) {
    Vec<Oid> tables;
    pg::each_node(query, [&](Node* node) {
        const Query* level = AS(Query, node);
        if (level == nullptr) return;
        pg::any_node(level->jointree, [&](Node* item, int depth) {
            const auto* reference = depth == 0 ? AS(RangeTblRef, item) : nullptr;
            const RangeTblEntry* entry = reference ? rt_fetch(reference->rtindex, level->rtable) : nullptr;
            if (entry != nullptr && entry->rtekind == RTE_RELATION)
                tables.append(capture::tables_of({entry->relid, entry->inh}, NoLock));
            return false;
        });
    });
    return refresh::estimated_rows(tables);
}

void overwrite(Query* block, const Query* replacement) {
    const Query old = *block;
    *block = *replacement;
    block->queryId = old.queryId;
    block->querySource = old.querySource;
    block->canSetTag = old.canSetTag;
    block->stmt_location = old.stmt_location;
    block->stmt_len = old.stmt_len;
}

Demand demand_of(const SubLink* link) {
    if (link->subLinkType == EXISTS_SUBLINK) return Demand::AnyRow;
    return link->subLinkType == ANY_SUBLINK || link->subLinkType == ALL_SUBLINK ? Demand::DistinctRows : Demand::Rows;
}

// Whether no set operation of the tree keeps duplicates.
bool removes_duplicates(const Node* tree) {
    const auto* operation = AS(SetOperationStmt, tree);
    return operation == nullptr ||
           (!operation->all && removes_duplicates(operation->larg) && removes_duplicates(operation->rarg));
}

Vec<std::pair<Query*, Demand>> children_of(const Query* query) {
    const bool is_set = query->setOperations != nullptr && removes_duplicates(query->setOperations);
    Vec<std::pair<Query*, Demand>> children;
    pg::any_node(query, [&](Node* node, int depth) {
        if (depth > 0) return false;
        if (const auto* link = AS(SubLink, node)) {
            children.push({castNode(Query, link->subselect), demand_of(link)});
        } else if (const auto* cte = AS(CommonTableExpr, node)) {
            children.push({castNode(Query, cte->ctequery), Demand::Rows});
        } else if (const auto* entry = AS(RangeTblEntry, node); entry && entry->subquery && !is_real_time_view(entry)) {
            children.push({entry->subquery, is_set ? Demand::DistinctRows : Demand::Rows});
        }
        return false;
    });
    return children;
}

Cost cost_of(const PlannedStmt* plan) { return plan->planTree->total_cost; }

class Search {
public:
    Search(Query* statement, Cost cost, const Planning& planning, Vec<Verdict>* verdicts)
        : statement_(statement),
          planning_(planning),
          history_{tables_read(statement), verdicts, {kMatchingBudget + kPassesOverStatement * size_of(statement)}},
          cost_(cost),
          effort_(planning_effort(statement)) {}

    Finding run() {
        const Cost before = cost_;
        Finding& finding = history_.finding;
        finding.relations = history_.named;
        visit(statement_, Demand::Rows, true);
        if (replacements_ > 0 && plan_ == nullptr) cost_ = cost_of(plan_ = planning_.plan(statement_));
        cost_ += planning_.cost_of_testing(premises_);
        if (replacements_ > 0 && saves_enough(before, cost_))
            finding.rewrite = Rewrite{statement_, plan_, history_.views, premises_, before - cost_};
        if (history_.verdicts != nullptr) complete_verdicts();
        return finding;
    }

private:
    bool may_go_on() const { return replacements_ < (settings.view_composition ? kMostReplacements : 1); }

    // A union with the tables doubles a block, and only the planner can say whether that pays.
    bool may_split() const { return settings.partial_matching && allowance_ >= 2 * effort_; }

    void visit(Query* query, Demand demand, bool is_outermost) {
        check_stack_depth();
        const bool is_block = query->commandType == CMD_SELECT;
        while (is_block && may_go_on() && improve(query, demand)) replacements_++;
        if (is_block && is_outermost && !settings.partial_matching) return;
        for (const auto& [child, child_demand] : children_of(query)) visit(child, child_demand, !is_block);
    }

    bool improve(Query* query, Demand demand) {
        Vec<Option> options = options_for(query, demand, may_split(), history_);
        if (options.empty()) return false;
        history_.finding.matched = true;
        for (const Option& option : options) fence(option.alternative.query, query);
        const Option* best = best_of(options, query);
        for (const Option& option : options) {
            if (history_.verdicts != nullptr) record(option, query, best);
        }
        if (best == nullptr) return false;

        overwrite(query, best->alternative.query);
        for (const Oid view : best->views) history_.views.push_unique(view);
        if (best->rule != nullptr) history_.rules.push(best->rule);
        history_.finding.depends_on_role |= best->rule != nullptr || best->alternative.reads_tables_too;
        premises_.add(best->alternative.premises);
        plan_ = best->plan;
        if (plan_ != nullptr) cost_ = cost_of(plan_);
        return true;
    }

    // Once a subquery no longer groups, the planner would mix the conditions around it with its own, and could try
    // them on groups that its own remove.
    void fence(Query* rewritten, const Query* block) const {
        const auto groups = [](const Query* query) { return query->hasAggs || query->groupClause != NIL; };
        if (block == statement_ || !groups(block) || groups(rewritten) || has_limit(rewritten)) return;
        const auto quals_of = [](Node* node) {
            return IsA(node, FromExpr)   ? castNode(FromExpr, node)->quals
                   : IsA(node, JoinExpr) ? castNode(JoinExpr, node)->quals
                                         : nullptr;
        };
        const bool is_filtered =
            pg::any_node(rewritten->jointree, [&](Node* node, int) { return quals_of(node) != nullptr; });
        const bool outputs_may_fail =
            std::ranges::any_of(each<TargetEntry>(rewritten->targetList), pg::may_fail, &TargetEntry::expr);
        const bool is_at_risk = pg::any_node(statement_, [&](Node* node, int) {
            return node != as_node(block->jointree) && quals_of(node) != nullptr &&
                   (outputs_may_fail || pg::may_fail(quals_of(node)));
        });
        if (!is_filtered || !is_at_risk) return;
        rewritten->limitOffset = as_node(pg::int8_const(0));
        rewritten->limitOption = LIMIT_OPTION_COUNT;
    }

    // Null if the block is best left as it is.
    const Option* best_of(Vec<Option>& options, Query* block) {
        for (Option& option : options) option.rank = rows_read(option.alternative.query);
        std::ranges::sort(options, {}, [](const Option& option) {
            return std::pair(option.rank, option.views.empty() ? InvalidOid : option.views[0]);
        });
        Vec<Option*> cheaper;
        for (Option& option : options) {
            if (try_planning(option, block) && (is_forced() || cost_of(option.plan) < cost_)) cheaper.push(&option);
        }
        if (options[0].plan != nullptr) return cheapest(cheaper);
        return is_forced() || options[0].rank < rows_read(block) ? &options[0] : nullptr;
    }

    bool try_planning(Option& option, Query* block) {
        return allowance_ > 0 && in_place_of(block, option, [&] {
                   allowance_ -= planning_effort(statement_);
                   if (allowance_ >= 0) option.plan = planning_.plan(statement_);
                   return allowance_ >= 0;
               });
    }

    // Pending changes only rank views. Whether they outweigh the saving is for the guard to say, at each execution.
    const Option* cheapest(const Vec<Option*>& options) {
        if (options.size() <= 1) return options.empty() ? nullptr : options[0];
        for (Option* option : options) {
            option->rank = cost_of(option->plan);
            for (const Oid view : option->views) option->rank += cost_of_pending_changes(view);
        }
        const Option* best = std::ranges::min(options, {}, &Option::rank);
        history_.finding.is_contested = true;
        history_.finding.is_transient |=
            best != std::ranges::min(options, {}, [](const Option* option) { return cost_of(option->plan); });
        return best;
    }

    template <typename Work>
    std::invoke_result_t<Work> in_place_of(Query* block, const Option& option, Work work) const {
        const Query saved = *block;
        overwrite(block, option.alternative.query);
        auto result = work();
        *block = saved;
        return result;
    }

    void record(const Option& option, Query* block, const Option* chosen) const {
        Verdict verdict{option.views.empty() ? InvalidOid : option.views[0],
                        option.rule,
                        Progress::Used,
                        {},
                        option.alternative.strategy};
        if (option.plan != nullptr) {
            verdict.statement = in_place_of(block, option, [&] { return copy(statement_); });
            verdict.cost = cost_of(option.plan);
        }
        if (&option != chosen) {
            verdict.progress = Progress::Matched;
            verdict.reason = {chosen ? "another candidate is cheaper, pending changes included"
                                     : "reading the view is no cheaper"};
        }
        history_.verdicts->push(verdict);
    }

    void complete_verdicts() const {
        for (Verdict& verdict : *history_.verdicts) {
            if (verdict.progress != Progress::Used) continue;
            verdict.statement = statement_;
            verdict.cost = cost_;
            if (history_.finding.rewrite) continue;
            verdict.progress = Progress::Matched;
            verdict.reason = {"the saving is less than helios.min_cost_savings_percent"};
        }
    }

    Query* statement_;
    const Planning& planning_;
    History history_;
    Cost cost_;
    int64 effort_;                 // of planning the statement as it was given
    PlannedStmt* plan_ = nullptr;  // of the statement as it now is, if that has been planned
    int replacements_ = 0;
    int64 allowance_ = kPlanningAllowance;
    Premises premises_;
};

}  // namespace

bool saves_enough(Cost before, Cost after) {
    return is_forced() || (after < before && before - after >= before * settings.min_cost_savings_percent / 100);
}

Finding search(Query* statement, Cost original_cost, const Planning& planning, Vec<Verdict>* verdicts) {
    return Search(statement, original_cost, planning, verdicts).run();
}

}  // namespace helios::rewrite
