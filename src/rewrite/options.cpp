#include "helios/rewrite/options.hpp"

#include "helios/rewrite/candidates.hpp"
#include "helios/rewrite/exact.hpp"
#include "helios/rewrite/rules.hpp"
#include "helios/rewrite/settings.hpp"

namespace helios::rewrite {
namespace {

using Progress = Verdict::Progress;

// Nearly any view with conditions can be completed from the tables, and each such union is long to plan.
constexpr int kMostSplits = 3;

// The guard merges pending changes into every scan of a view's storage, and into no view that is built on it.
Reason conflict_with(const catalog::View& view, const Query* query, const History& history) {
    if (history.named.contains(view.storage()) && !view.options.real_time) {
        return {"the statement also reads the view by name, as of its last refresh"};
    }
    const auto is_below = [&](Oid used) { return view.relations.contains(catalog::get_view(used).storage()); };
    if (pg::has_relation(query->rtable, view.storage()) || std::ranges::any_of(history.views, is_below)) {
        return {kOtherTables};
    }
    return {};
}

// One block, in the forms that views are compared with.
struct Subject {
    Subject(const Query* query, Demand demand) : block(analyze_block(query, demand)), whole(query) {}

    Outcome<Alternative> match(const catalog::View& view, const delta::Program& program, bool may_split,
                               Budget& budget) {
        const bool has_shape = program.shape != nullptr;
        Outcome<Alternative> by_shape =
            has_shape && block ? match_shape(block.value, view, program, may_split, budget) : block.reason;
        if (has_shape && by_shape && !by_shape.value.reads_tables_too) return by_shape;
        const Outcome<Query*> exact = whole.match(view, program);
        if (exact) return Alternative{exact.value, "exact"};
        return has_shape ? by_shape : exact.reason;
    }

    Outcome<Block> block;
    ExactMatcher whole;
};

void add_views(const Query* query, Demand demand, bool may_split, History& history, Vec<Option>& options) {
    Subject subject(query, demand);
    int splits = 0;
    const auto match = [&](const catalog::View& view) -> Outcome<Alternative> {
        if (history.budget.left <= 0) return Reason{kOverBudget};
        if (const Reason conflict = conflict_with(view, query, history)) return conflict;
        history.finding.relations.append(std::array{view.oid, view.storage()});
        history.finding.relations.append(view.relations);
        const Outcome<const delta::Program*> program = usable_program(view);
        if (!program) return program.reason;
        if (const Query* expanded = in_terms_of_tables(query, view))
            return Subject(expanded, demand).match(view, *program.value, false, history.budget);
        return subject.match(view, *program.value,
                             may_split && splits < kMostSplits && !history.views.contains(view.oid), history.budget);
    };
    for (const catalog::View* view : candidates_for(query, subject.block ? &subject.block.value : nullptr)) {
        CHECK_FOR_INTERRUPTS();
        const Outcome<Alternative> outcome = match(*view);
        history.finding.is_transient |= outcome.reason.is_transient;
        if (outcome) {
            splits += outcome.value.reads_tables_too;
            options.push({outcome.value, {view->oid}});
        } else if (history.verdicts != nullptr) {
            const bool is_related = subject.block && outcome.reason.text != kOtherTables;
            history.verdicts->push(
                {view->oid, nullptr, is_related ? Progress::Compared : Progress::Unrelated, outcome.reason});
        }
    }
}

void add_rules(const Query* query, History& history, Vec<Option>& options) {
    for (const Rule* rule : rules_on(tables_read(query))) {
        // Each rule applies once, since two could undo each other.
        if (std::ranges::any_of(history.rules, [&](const char* name) { return strcmp(name, rule->name) == 0; }))
            continue;
        const Outcome<Application> outcome = apply_rule(*rule, query, history.named);
        history.finding.is_transient |= outcome || outcome.reason.text != kOtherQuery;
        if (outcome) {
            options.push({{outcome.value.query, format("rule {}", rule->name)}, outcome.value.views, rule->name});
        } else if (history.verdicts != nullptr) {
            history.verdicts->push({InvalidOid, rule->name, Progress::Compared, outcome.reason});
        }
    }
}

}  // namespace

Vec<Option> options_for(const Query* query, Demand demand, bool may_split, History& history) {
    Vec<Option> options;
    if (query->rtable == NIL || history.budget.left <= 0) return options;
    add_views(query, demand, may_split, history, options);
    history.budget.spend(size_of(query));
    add_rules(query, history, options);
    return options;
}

}  // namespace helios::rewrite
