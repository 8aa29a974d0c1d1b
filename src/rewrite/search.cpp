// Blocks are visited from the outside in. Each alternative for a block is put in its place and the whole statement is
// planned, so the planner's own costs decide, indexes and parallel scans of the storage included.
#include "helios/rewrite/search.hpp"

#include "helios/refresh/freshness.hpp"
#include "helios/rewrite/candidates.hpp"
#include "helios/rewrite/exact.hpp"
#include "helios/rewrite/match.hpp"
#include "helios/rewrite/rules.hpp"
#include "helios/rewrite/settings.hpp"

namespace helios::rewrite {
namespace {

using Progress = Verdict::Progress;

// Both bound the time spent on planning.
constexpr int kMostReplacements = 32;
constexpr int kMostSplitsPerBlock = 3;

// Reading, coalescing and merging a change, in units of cpu_tuple_cost, for each table that it is joined to.
constexpr double kTuplesPerChange = 10;

struct Option {
    Alternative alternative;
    Vec<Oid> views;
    const char* rule = nullptr;
    PlannedStmt* plan = nullptr;
    Cost rank = 0;

    Cost cost() const { return plan->planTree->total_cost; }
};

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

class Search {
public:
    Search(Query* statement, Cost cost, const Planning& planning, Vec<Verdict>* verdicts)
        : statement_(statement),
          named_(tables_read(statement)),
          planning_(planning),
          verdicts_(verdicts),
          cost_(cost) {}

    Finding run() {
        const Cost before = cost_;
        finding_.relations = named_;
        visit(statement_, Demand::Rows, true);
        if (plan_ != nullptr && saves_enough(before, cost_)) {
            Expr* precondition = preconditions_.empty() ? nullptr : pg::conjunction(preconditions_);
            finding_.rewrite = Rewrite{statement_, plan_, views_, precondition, before - cost_};
        }
        for (Verdict& verdict : verdicts_ ? std::span(verdicts_->begin(), verdicts_->end()) : std::span<Verdict>()) {
            if (verdict.progress != Progress::Used) continue;
            verdict.statement = statement_;
            verdict.cost = cost_;
            if (finding_.rewrite) continue;
            verdict.progress = Progress::Matched;
            verdict.reason = {"the saving is less than helios.min_cost_savings_percent"};
        }
        return finding_;
    }

private:
    bool may_go_on() const { return replacements_ < (settings.view_composition ? kMostReplacements : 1); }

    void visit(Query* query, Demand demand, bool is_outermost) {
        check_stack_depth();
        const bool is_block = query->commandType == CMD_SELECT;
        while (is_block && may_go_on() && improve(query, demand)) replacements_++;
        if (is_block && is_outermost && !settings.partial_matching) return;

        Vec<std::pair<Query*, Demand>> children;
        pg::any_node(query, [&](Node* node, int depth) {
            if (depth > 0) return false;
            if (const auto* link = AS(SubLink, node)) {
                children.push({castNode(Query, link->subselect), demand_of(link)});
            } else if (const auto* cte = AS(CommonTableExpr, node)) {
                children.push({castNode(Query, cte->ctequery), Demand::Rows});
            } else if (const auto* entry = AS(RangeTblEntry, node);
                       entry && entry->subquery && !is_real_time_view(entry)) {
                children.push({entry->subquery, Demand::Rows});
            }
            return false;
        });
        for (const auto& [child, child_demand] : children) visit(child, child_demand, !is_block);
    }

    bool improve(Query* query, Demand demand) {
        if (query->rtable == NIL) return false;
        Vec<Option> options = options_for(query, demand);
        if (options.empty()) return false;
        finding_.matched = true;
        for (Option& option : options) estimate(option, query, options.size() > 1);
        const Option& best = *std::ranges::min_element(options, {}, &Option::rank);
        const bool is_better = is_forced() || best.cost() < cost_;
        for (const Option& option : options) {
            if (verdicts_ != nullptr) record(option, query, is_better ? &best : nullptr);
        }
        if (!is_better) return false;

        overwrite(query, best.alternative.query);
        for (const Oid view : best.views) views_.push_unique(view);
        if (best.rule != nullptr) rules_.push(best.rule);
        preconditions_.append(best.alternative.preconditions);
        plan_ = best.plan;
        cost_ = best.cost();
        return true;
    }

    Vec<Option> options_for(Query* query, Demand demand) {
        Vec<Option> options;
        const Outcome<Block> block = analyze_block(query, demand);
        int splits = 0;
        for (const catalog::View* view : candidates_for(query, block ? &block.value : nullptr)) {
            CHECK_FOR_INTERRUPTS();
            const bool may_split =
                settings.partial_matching && splits < kMostSplitsPerBlock && !views_.contains(view->oid);
            const Outcome<Alternative> outcome = match(query, block, *view, may_split);
            if (outcome) {
                splits += outcome.value.reads_tables_too;
                options.push({outcome.value, {view->oid}});
            } else if (verdicts_ != nullptr) {
                const bool is_related = block && outcome.reason.text != kOtherTables;
                verdicts_->push(
                    {view->oid, nullptr, is_related ? Progress::Compared : Progress::Unrelated, outcome.reason});
            }
        }
        for (const Rule* rule : rules_on(tables_read(query))) {
            // Each rule applies once, since two could undo each other.
            if (std::ranges::any_of(rules_, [&](const char* name) { return strcmp(name, rule->name) == 0; })) continue;
            const Outcome<Application> outcome = apply_rule(*rule, query, named_);
            finding_.is_passing |= outcome || outcome.reason.text != kOtherQuery;
            if (outcome) {
                options.push({{outcome.value.query, format("rule {}", rule->name)}, outcome.value.views, rule->name});
            } else if (verdicts_ != nullptr) {
                verdicts_->push({InvalidOid, rule->name, Progress::Compared, outcome.reason});
            }
        }
        return options;
    }

    // The guard merges pending changes into every scan of a view's storage, and into no view that is built on it.
    Reason conflict_with(const catalog::View& view, const Query* query) const {
        if (named_.contains(view.storage()) && !view.options.real_time) {
            return {"the statement also reads the view by name, as of its last refresh"};
        }
        const auto reads_storage = [&](const RangeTblEntry* entry) {
            return entry->rtekind == RTE_RELATION && entry->relid == view.storage();
        };
        const auto is_below = [&](Oid used) { return view.relations.contains(catalog::get_view(used).storage()); };
        if (std::ranges::any_of(each<RangeTblEntry>(query->rtable), reads_storage) ||
            std::ranges::any_of(views_, is_below)) {
            return {kOtherTables};
        }
        return {};
    }

    Outcome<Alternative> match(const Query* query, const Outcome<Block>& block, const catalog::View& view,
                               bool may_split) {
        if (const Reason conflict = conflict_with(view, query)) return conflict;
        const Outcome<const delta::Program*> program = usable_program(view);
        if (!program) {
            finding_.is_passing = true;
            return program.reason;
        }
        finding_.relations.push_unique(view.storage());
        for (const Oid relation : view.relations) finding_.relations.push_unique(relation);

        const bool has_shape = program.value->shape != nullptr;
        const Outcome<Alternative> by_shape =
            has_shape && block ? match_shape(block.value, view, *program.value, may_split) : block.reason;
        if (has_shape && by_shape && !by_shape.value.reads_tables_too) return by_shape;
        const Outcome<Query*> exact = match_exactly(query, view, *program.value);
        if (exact) return Alternative{exact.value, "exact"};
        return has_shape ? by_shape : exact.reason;
    }

    template <typename Work>
    auto in_place_of(Query* block, const Option& option, Work work) const {
        const Query saved = *block;
        overwrite(block, option.alternative.query);
        auto result = work();
        *block = saved;
        return result;
    }

    // Pending changes only rank views. Whether they outweigh the saving is for the guard to say, at each execution.
    void estimate(Option& option, Query* block, bool has_rivals) {
        option.plan = in_place_of(block, option, [&] { return planning_.plan(statement_); });
        option.rank = option.cost();
        if (!has_rivals) return;
        for (const Oid view : option.views) option.rank += std::min(cost_of_pending_changes(view), cost_);
        if (!is_forced() && option.cost() >= cost_) option.rank += 2 * cost_;
        finding_.is_contested = true;
        finding_.is_passing |= option.cost() < cost_ && option.rank > option.cost();
    }

    void record(const Option& option, Query* block, const Option* chosen) const {
        Verdict verdict{option.views.empty() ? InvalidOid : option.views[0],
                        option.rule,
                        Progress::Used,
                        {},
                        option.alternative.strategy,
                        in_place_of(block, option, [&] { return copy(statement_); }),
                        option.cost()};
        if (&option != chosen) {
            verdict.progress = Progress::Matched;
            verdict.reason = {chosen ? "another candidate is cheaper, pending changes included"
                                     : "reading the view is no cheaper"};
        }
        verdicts_->push(verdict);
    }

    Query* statement_;
    Vec<Oid> named_;  // the tables of the statement as it was given
    const Planning& planning_;
    Vec<Verdict>* verdicts_;

    Cost cost_;
    PlannedStmt* plan_ = nullptr;
    int replacements_ = 0;
    Vec<Oid> views_;
    Vec<const char*> rules_;
    Exprs preconditions_;
    Finding finding_;
};

}  // namespace

bool saves_enough(Cost before, Cost after) {
    return is_forced() || (after < before && before - after >= before * settings.min_cost_savings_percent / 100);
}

Cost cost_of_pending_changes(Oid view_oid) {
    const catalog::View* view = catalog::find_view(view_oid);
    const delta::Program* program = view ? delta::try_program_of(*view) : nullptr;
    if (program == nullptr || !ActiveSnapshotSet()) return 0;
    const refresh::Freshness freshness = refresh::freshness_of(*view, *program, GetActiveSnapshot());
    if (freshness.is_fresh() || (freshness.state && freshness.staleness() < view->options.max_staleness)) return 0;
    if (freshness.stale_reason != nullptr || !program->is_incremental()) return disable_cost;
    return static_cast<double>(freshness.pending->changes()) * kTuplesPerChange * cpu_tuple_cost *
           program->sources.size();
}

Finding search(Query* statement, Cost original_cost, const Planning& planning, Vec<Verdict>* verdicts) {
    return Search(statement, original_cost, planning, verdicts).run();
}

}  // namespace helios::rewrite
