// The catalog finds views by table. Where a table has more than can be matched, an index of what each view requires
// ranks them: a view that fixes a column to a constant is filed under that constant, and a view that answers only its
// own query under that query. The ranking never decides whether a rewrite is right, so it may be out of date.
#include "helios/rewrite/candidates.hpp"

#include "helios/pg/compat.hpp"
#include "helios/pg/remote.hpp"
#include "helios/pg/statement.hpp"
#include "helios/rewrite/exact.hpp"
#include "helios/rewrite/facts.hpp"
#include "helios/rewrite/settings.hpp"
#include "helios/rewrite/summary.hpp"

namespace helios::rewrite {
namespace {

struct Entry : Summary {
    Oid view;
    std::optional<List*> conditions = {};  // read when they are first needed
};

struct TableIndex {
    Oid relid;
    bool has_queries;
    Vec<Entry> entries;  // sorted by key
};

struct Index {
    MemoryContext memory = nullptr;
    uint64 generation = 0;
    int most_views = 0;
    Oid last_admitted = InvalidOid;
    Vec<TableIndex*> tables = {};
};

// The youngest view that helios.max_rewrite_views lets take part.
Oid last_admitted() {
    if (catalog::count_views() <= settings.max_rewrite_views) return OID_MAX;
    Vec<Oid> views;
    for (const catalog::View* view : catalog::all_views()) {
        if (view->options.rewrite) views.push(view->oid);
    }
    std::ranges::sort(views);
    const int admitted = std::min(views.size(), settings.max_rewrite_views);
    return admitted > 0 ? views[admitted - 1] : InvalidOid;
}

Index& current_index() {
    static Index index;
    const uint64 generation = catalog::generation();
    if (index.memory != nullptr && index.generation == generation && index.most_views == settings.max_rewrite_views)
        return index;

    const Oid last = last_admitted();
    // A caller may still be reading the old one.
    if (index.memory != nullptr) MemoryContextSetParent(index.memory, TopTransactionContext);
    index = {};
    index = {new_context("helios candidates", CacheMemoryContext), generation, settings.max_rewrite_views, last};
    return index;
}

const TableIndex& index_of(Oid relid) {
    for (const TableIndex* table : current_index().tables) {
        if (table->relid == relid) return *table;
    }
    TableIndex table{relid, false, {}};
    for (const catalog::View* view : catalog::views_reading(relid)) {
        if (!why_excluded(*view))
            table.has_queries |= table.entries.push({summary_of(*view, relid), view->oid}).is_one_query;
    }
    std::ranges::sort(table.entries, {}, [](const Entry& entry) { return std::pair(entry.key, entry.view); });
    Index& index = current_index();
    return *in_context(index.memory, [&] { return index.tables.push(make<TableIndex>(table)); });
}

bool holds_rows(Entry& entry, Oid relid, const Use& use) {
    if (entry.restricted == 0 || (entry.restricted & ~use.restricted) != 0) return entry.restricted == 0;
    if (!entry.conditions) {
        const catalog::View* view = catalog::find_view(entry.view);
        List* conditions = view ? conditions_of(*view, relid) : NIL;
        entry.conditions = in_context(current_index().memory, [&] { return copy(conditions); });
    }
    return is_provable(*entry.conditions, use.conditions) &&
           predicate_implied_by(*entry.conditions, use.conditions, false);
}

struct Ranked {
    Oid view;
    int promise;
};

class Ranking {
public:
    Ranking(const Query* query, const Block* block) : query_(query), block_(block) {}

    void add_table(Oid relid) {
        const TableIndex& table = index_of(relid);
        const Vec<Use> uses = uses_of(relid);
        Vec<uint32> keys{kAnyQuery};
        for (const Use& use : uses) {
            for (const uint32 key : use.keys()) keys.push_unique(key);
        }
        if (table.has_queries) keys.push_unique(fingerprint(query_));
        for (const uint32 key : keys) {
            for (Entry& entry : std::ranges::equal_range(table.entries, key, {}, &Entry::key)) {
                ranked_.push({entry.view, promise_of(entry, relid, uses)});
            }
        }
        // These may still serve, through a parameter or a join.
        const int spare = std::min(table.entries.size(), settings.max_views_to_consider);
        for (int i = 1; i <= spare; i++) ranked_.push({table.entries[table.entries.size() - i].view, 0});
    }

    Vec<const catalog::View*> best() {
        std::ranges::sort(ranked_, {}, [](const Ranked& entry) { return std::pair(-entry.promise, entry.view); });
        Vec<const catalog::View*> views;
        for (const Ranked& entry : ranked_) {
            if (views.size() == settings.max_views_to_consider) break;
            if (const catalog::View* view = catalog::find_view(entry.view)) views.push_unique(view);
        }
        return views;
    }

private:
    Vec<Use> uses_of(Oid relid) const {
        Vec<Use> uses;
        for (const int table : block_ ? all_tables(*block_->from) : Vec<int>{}) {
            if (block_->table(table)->relid == relid)
                uses.push(use_of(table, all_quals(*block_->from), block_->query->targetList));
        }
        return uses;
    }

    // Holding the rows counts most, then having the columns, then being small.
    int promise_of(Entry& entry, Oid relid, const Vec<Use>& uses) const {
        if (entry.is_one_query) return INT_MAX;
        int best = 0;
        for (const Use& use : uses) {
            if (entry.grouped && !block_->is_grouped() && block_->counts_duplicates) continue;
            const bool has_rows = holds_rows(entry, relid, use);
            const ColumnSet needed = use.columns | (use.restricted & ~entry.restricted);
            const bool has_columns = (needed & ~entry.columns) == 0;
            best = std::max(best,
                            8 * has_rows + 4 * has_columns + 2 * entry.grouped + (has_rows && entry.restricted != 0));
        }
        return best;
    }

    const Query* query_;
    const Block* block_;
    Vec<Ranked> ranked_;
};

bool lock_without_waiting(const catalog::View& view) {
    return pg::try_lock_with_indexes(view.storage()) && std::ranges::all_of(view.relations, pg::try_lock);
}

}  // namespace

Vec<Oid> tables_read(const Query* query) {
    Vec<Oid> tables;
    pg::each_entry(query, [&](const Query* level, RangeTblEntry* entry) {
        const bool is_target = level->resultRelation > 0 && entry == rt_fetch(level->resultRelation, level->rtable);
        if (entry->rtekind == RTE_RELATION && entry->relkind != RELKIND_VIEW && !is_target)
            tables.push_unique(entry->relid);
        if (is_real_time_view(entry)) tables.push_unique(pg::expanded_view(entry));
    });
    return tables;
}

Vec<const catalog::View*> candidates_for(const Query* query, const Block* block) {
    const Vec<Oid> tables = tables_read(query);
    int64 count = 0;
    for (const Oid table : tables) count += std::ssize(catalog::views_reading(table));
    if (count > settings.max_views_to_consider) {
        Ranking ranking(query, block);
        for (const Oid table : tables) ranking.add_table(table);
        return ranking.best();
    }
    Vec<const catalog::View*> views;
    for (const Oid table : tables) {
        for (const catalog::View* view : catalog::views_reading(table)) {
            if (!why_excluded(*view)) views.push_unique(view);
        }
    }
    return views;
}

Query* in_terms_of_tables(const Query* query, const catalog::View& view) {
    if (std::ranges::none_of(view.relations, catalog::find_view)) return nullptr;
    Query* result = copy(query);
    bool is_changed = false;
    pg::each_node(result, [&](Node* node) {
        auto* entry = AS(RangeTblEntry, node);
        if (entry == nullptr || !is_real_time_view(entry) || !view.relations.contains(pg::expanded_view(entry))) return;
        const catalog::View& inner = catalog::get_view(pg::expanded_view(entry));
        if (!usable_program(inner)) return;
        pg::replace_by_subquery(entry, pg::expand_view(inner.definition));
        is_changed = true;
    });
    return is_changed ? result : nullptr;
}

Reason why_excluded(const catalog::View& view) {
    if (!view.options.rewrite) return {"the view has rewrite => false"};
    if (view.oid > current_index().last_admitted) return {"the view is left out by helios.max_rewrite_views"};
    return {};
}

bool may_execute_all(const delta::Program& program) {
    return std::ranges::all_of(program.survey.functions,
                               [](Oid function) { return pg::may_execute(function, GetUserId()); });
}

// Rows that one role stored answer another only if the first could have changed the tables anyway.
const char* why_untrusted(const catalog::View& view, const delta::Program& program) {
    const Oid owner = pg::relation_owner(view.oid);
    for (const Oid relation : program.survey.relations) {
        if (owner != GetUserId() && !pg::owns_relation(relation, owner)) return "its owner does not own its tables";
        if (check_enable_rls(relation, InvalidOid, true) == RLS_ENABLED) return "row security applies to its tables";
    }
    const auto is_same_remotely = [&](Oid table) { return pg::has_same_remote_user(table, owner, GetUserId()); };
    if (!program.fully_captured && !std::ranges::all_of(program.tables, is_same_remotely))
        return "its owner is another user on a foreign server";
    if (!may_execute_all(program)) return "it calls a function that this role may not";
    return delta::settings_match(view, program) ? nullptr : "it was computed under other settings";
}

Outcome<const delta::Program*> usable_program(const catalog::View& view) {
    if (view.signature == 0) return Reason{"the view has not been filled; refresh it"};
    const Reason busy{.text = "the view or one of its tables is locked, or its definition no longer works",
                      .is_transient = true};
    if (view.options.storage == catalog::Storage::Memory && RecoveryInProgress())
        return Reason{.text = "a standby has no memory storage", .is_transient = true};
    if (!lock_without_waiting(view)) return busy;
    const delta::Program* program = delta::try_program_of(view);
    if (program == nullptr) return busy;
    if (!program->survey.instabilities.empty()) {
        return Reason{
            format("the view's result can change while its tables do not: {}", program->survey.instabilities[0])};
    }
    if (!program->fully_captured && view.options.max_staleness == 0) {
        return Reason{"changes to a source of the view are not captured; set max_staleness to accept old contents"};
    }
    if (program->signature != view.signature) return Reason{"the view's definition has changed in meaning; refresh it"};
    if (!delta::settings_match(view, *program)) {
        return Reason{.text = format("the view was computed under other settings than this session's ({})",
                                     join(program->survey.settings, ", ")),
                      .is_transient = true};
    }
    // Matching evaluates parts of the definition, as the current role.
    if (const char* distrust = why_untrusted(view, *program))
        return Reason{format("the view cannot answer this role: {}", distrust)};
    return program;
}

}  // namespace helios::rewrite
