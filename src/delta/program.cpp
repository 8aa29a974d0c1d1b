// Analyzing a definition, and keeping the result until something that it rests on changes.
#include "helios/delta/program.hpp"

#include "helios/capture/triggers.hpp"
#include "helios/delta/run.hpp"
#include "helios/delta/slices.hpp"
#include "helios/delta/stages.hpp"
#include "helios/ir/translate.hpp"
#include "helios/pg/compat.hpp"
#include "helios/pg/remote.hpp"
#include "helios/pg/settings.hpp"
#include "helios/pg/statement.hpp"
#include "helios/pg/watch.hpp"

namespace helios::delta {
namespace {

constexpr int kMostTables = 64;

// Increase this when a release computes a hash or a state differently, and every view is recomputed.
constexpr uint64 kStorageFormat = 1;

bool settings_differ(const catalog::View& view, const ir::Survey& survey) {
    return std::ranges::any_of(view.options.settings, [&](const catalog::Option& setting) {
        const auto is_it = [&](const char* name) { return strcmp(name, setting.name) == 0; };
        return std::ranges::any_of(survey.settings, is_it) &&
               strcmp(GetConfigOption(setting.name, false, false), setting.value) != 0;
    });
}

// A real-time view always equals its definition, so a view on it is kept from the tables below.
void expand_real_time_views(Query* query, Program& program, Vec<Oid>& expanded) {
    pg::each_node(query, [&](Node* node) {
        auto* entry = AS(RangeTblEntry, node);
        const catalog::View* inner = entry ? catalog::find_view(pg::expanded_view(entry)) : nullptr;
        if (inner == nullptr || !inner->options.real_time) return;
        Query* definition = pg::expand_view(inner->definition);
        expanded.push_unique(inner->oid);
        if (settings_differ(*inner, ir::survey(definition)) || !pg::may_read(definition, false)) {
            program.obstacles.push(
                format("view {} is computed under other settings or rights", pg::relation_name(inner->oid)));
        } else {
            entry->subquery = definition;
        }
    });
}

void use_column(Program& program, catalog::SourceId id, AttrNumber attnum) {
    if (attnum > 0) std::ranges::find(program.sources, id, &catalog::SourceUse::id)->columns.push_unique(attnum);
}

bool is_foreign(Oid table) { return get_rel_relkind(table) == RELKIND_FOREIGN_TABLE; }

// Behind another role's view, a foreign table is read with that role's user mapping. The stages know only the owner.
void check_remote_user(Program& program) {
    const auto is_anothers_view = [&](Oid relid) {
        return get_rel_relkind(relid) == RELKIND_VIEW && pg::relation_owner(relid) != program.owner;
    };
    if (std::ranges::any_of(program.tables, is_foreign) &&
        std::ranges::any_of(program.survey.relations, is_anothers_view))
        program.obstacles.push("it reads foreign tables, and a view of another role");
}

// Upkeep orders conditions freely, so the owner's could be shown rows that a barrier is there to hide.
void check_barriers(Program& program) {
    const auto is_closed = [&](Node* node, int) {
        const auto* entry = AS(RangeTblEntry, node);
        if (entry == nullptr || entry->rtekind != RTE_RELATION || entry->relkind == RELKIND_VIEW) return false;
        const catalog::View* view = catalog::owner_of(entry->relid);
        return !pg::is_open_to(view ? view->oid : entry->relid, program.owner);
    };
    const auto hides_rows = [&](Node* node, int) {
        const auto* entry = AS(RangeTblEntry, node);
        return entry != nullptr && entry->security_barrier && pg::any_node(entry->subquery, is_closed);
    };
    if (pg::any_node(program.query, hides_rows))
        program.obstacles.push("a security_barrier view hides rows from the view's owner");
}

// Returns why changes to some of them go unseen, where that does not keep the query from being planned in stages.
Vec<const char*> find_sources(Program& program) {
    Vec<const char*> unseen;
    Vec<catalog::SourceId> seen;
    int mentions = 0;
    pg::each_node(program.query, [&](Node* node) {
        const auto* entry = AS(RangeTblEntry, node);
        if (entry != nullptr && entry->securityQuals != NIL) {
            program.obstacles.push(
                format("row security on {} applies to the view's owner", pg::relation_name(entry->relid)));
        }
        if (entry == nullptr || entry->rtekind != RTE_RELATION || entry->relkind == RELKIND_VIEW) return;
        mentions++;
        seen.push_unique({entry->relid, entry->inh});
    });
    for (const catalog::SourceId& id : seen) {
        const capture::Obstacle obstacle = capture::obstacle_to_capture(id);
        if (obstacle.reason != nullptr)
            (obstacle.takes_declarations ? unseen : program.obstacles).push(obstacle.reason);
        if (obstacle.reason == nullptr || obstacle.takes_declarations) program.sources.push({id, {}});
        program.tables.append(capture::tables_of(id, NoLock));
    }
    program.fully_captured = program.obstacles.empty() && unseen.empty();
    program.is_detaching = capture::is_detaching(program.tables);
    program.has_shards = !unseen.empty() && std::ranges::any_of(program.tables, pg::is_shard);
    if (!unseen.empty()) check_remote_user(program);
    if (mentions > kMostTables) program.obstacles.push(format("the query reads more than {} tables", kMostTables));
    return unseen;
}

void use_scanned_columns(Program& program) {
    for (const Stage* stage : program.stages) {
        ir::any_rel(stage->rel, [&](const ir::Rel* rel) {
            if (rel->op != ir::Op::Scan || !OidIsValid(rel->relid)) return false;
            program.table_columns.append(rel->columns);
            for (const AttrNumber attnum : rel->attnums) {
                use_column(program, {rel->relid, rel->inherit}, attnum);
                program.origins.push({rel->relid, attnum, rel->inherit && has_subclass(rel->relid)});
            }
            const_cast<ir::Rel*>(rel)->is_foreign =
                !program.fully_captured &&
                std::ranges::any_of(capture::tables_of({rel->relid, rel->inherit}, NoLock), is_foreign);
            return false;
        });
    }
}

void use_all_columns(Program& program) {
    for (const catalog::SourceUse& source : program.sources) {
        Relation table = table_open(source.id.relid, NoLock);
        for (int i = 0; i < RelationGetNumberOfAttributes(table); i++) {
            const auto* column = TupleDescAttr(RelationGetDescr(table), i);
            if (!column->attisdropped) use_column(program, source.id, column->attnum);
        }
        table_close(table, NoLock);
    }
}

void plan(Program& program) {
    Vec<const char*> names;
    Vec<pg::Type> types;
    for (const auto* target : each<TargetEntry>(program.query->targetList)) {
        if (target->resjunk) continue;
        names.push(target->resname);
        types.push(pg::type_of(target->expr));
    }
    const ir::Result result = ir::translate(program.query, program.obstacles);
    if (program.obstacles.empty()) plan_stages(program, result, names, types);
    program.obstacle_to_slicing = program.obstacles.empty() ? plan_slicing(program) : join(program.obstacles, "; ");
    // A stage with no states is only of use for matching and for slices.
    if (program.obstacles.empty() && (program.keeps_states || program.shape != nullptr || program.slicing != nullptr)) {
        use_scanned_columns(program);
        return;
    }
    Stage* stage =
        make<Stage>(Stage{.kind = Stage::Kind::Recompute, .rel = nullptr, .outputs = ir::new_columns(types)});
    for (int i = 0; i < names.size(); i++) stage->layout.add_column(names[i], types[i]);
    stage->layout.backend = program.backend;
    stage->layout.finish({}, {}, 0);
    program.stages = {stage};
    program.shape = nullptr;
    program.keeps_states = false;

    use_all_columns(program);
}

// After pg_upgrade, which keeps the list of views but not the triggers, the system identifier differs.
uint64 signature_of(const Program& program) {
    uint64 hash = kStorageFormat;
    const auto mix = [&](uint64 value) { hash = hash_combine64(hash, value); };
    mix(GetSystemIdentifier());
    mix(program.obstacles.size());
    mix(program.keeps_states ? 1 : 0);
    for (const uint64 part : program.extracts.value_or(Vec<uint64>{})) mix(part);
    for (const catalog::SourceUse& source : program.sources) {
        mix(source.id.encoded());
        for (const AttrNumber column : source.columns) mix(column);
    }
    for (const Stage* stage : program.stages) {
        mix(static_cast<uint64>(stage->kind));
        for (const pg::Type& type : stage->layout.types) mix(type.oid);
    }
    return hash | 1;
}

// Scans of the source below this node, where one on the optional side of a join counts as many.
// So does one below a shifted key, whose inverse can overflow.
int linear_uses(const ir::Rel* rel, catalog::SourceId source) {
    int uses = rel->op == ir::Op::Scan && catalog::SourceId{rel->relid, rel->inherit} == source ? 1 : 0;
    for (int i = 0; i < rel->inputs.size(); i++) {
        const bool is_optional =
            rel->op == ir::Op::FullJoin || (i == 1 && (rel->op == ir::Op::LeftJoin || rel->op == ir::Op::Exists));
        uses += linear_uses(rel->inputs[i], source) *
                (is_optional || with_inverses(rel->quals).size() > rel->quals.size() ? 2 : 1);
        if (uses > 1) return 2;
    }
    return uses;
}

Vec<Program*> cached_programs;

void on_relation_change(Datum /*unused*/, Oid relid) {
    for (Program* program : cached_programs) {
        if (!OidIsValid(relid) || program->tables.contains(relid) || program->survey.relations.contains(relid)) {
            program->valid = false;
        }
    }
}

void remember(Program* program) {
    static bool watching = false;
    if (!std::exchange(watching, true)) {
        pg::watch_relations(on_relation_change);
        for (const int cache : {PROCOID, AUTHOID, AUTHMEMROLEMEM}) {
            CacheRegisterSyscacheCallback(
                cache, [](Datum unused, int, uint32) { on_relation_change(unused, InvalidOid); }, 0);
        }
    }
    in_context(CacheMemoryContext, [&] { cached_programs.push(program); });
    auto* forget = make<MemoryContextCallback>();
    forget->arg = program;
    forget->func = [](void* gone) { cached_programs.erase_if([&](const Program* other) { return other == gone; }); };
    MemoryContextRegisterResetCallback(program->memory, forget);
}

void bind_stores(const Program& program, const Vec<Oid>& stores) {
    for (int i = 0; i < program.stages.size(); i++) {
        Stage& stage = *program.stages[i];
        stage.store = &stage == &program.top() ? stores.back() : stores[i];
        for (ir::Rel* scan : stage.scans) scan->relid = stage.store;
        if (stage.work_table != nullptr) stage.work_table->relid = stage.store;
    }
}

Program* analyze_view(const catalog::View& view) {
    MemoryContext memory = new_context("helios program");
    Program* program = nullptr;
    as_owner(view, [&] {
        in_context(memory, [&] {
            program = analyze(pg::expand_view(view.definition), view.options);
            if (program->signature == view.signature) bind_stores(*program, view.stores);
            remember(program);
        });
    });
    MemoryContextSetParent(memory, view.memory);
    return program;
}

void hint_at_search_path(void* /*unused*/) {
    if (geterrcode() != ERRCODE_UNDEFINED_FUNCTION && geterrcode() != ERRCODE_UNDEFINED_TABLE) return;
    errhint(
        "Views are maintained with only pg_catalog in search_path. Qualify the names in the functions that they call, "
        "or use ALTER FUNCTION ... SET search_path.");
}

}  // namespace

bool Program::is_linear_in(catalog::SourceId source) const {
    return stages.size() == 1 && is_incremental() && linear_uses(top().input.rel, source) == 1;
}

Program* analyze(Query* query, const catalog::Options& options) {
    auto* program = make<Program>();
    program->owner = GetUserId();
    program->query = query;
    program->backend = options.storage;
    program->memory = CurrentMemoryContext;
    program->valid = true;
    if (!pg::may_read(query, false)) program->obstacles.push("the view's owner may not read all of its tables");

    Vec<Oid> expanded;
    expand_real_time_views(query, *program, expanded);
    pg::flatten_for_analysis(query);
    program->survey = ir::survey(query);
    for (const Oid view : expanded) program->survey.relations.push_unique(view);
    program->obstacles.append(program->survey.instabilities);
    check_barriers(*program);
    const Vec<const char*> unseen = find_sources(*program);
    // States come from aggregates of our own, which other servers do not have.
    const bool by_partition = options.method == catalog::Method::Partition;
    program->keeps_states =
        !by_partition && !program->has_shards && (unseen.empty() || options.method != catalog::Method::Full);
    if (options.forgoes_stages) program->obstacles.push("upkeep would fail on rows that the query skips");
    const bool may_extract = program->fully_captured && options.refresh != catalog::Mode::Immediate &&
                             options.method != catalog::Method::Full;
    program->extracts = options.extracts;
    if (!program->extracts && !may_extract) program->extracts.emplace();
    plan(*program);

    program->obstacles.append(unseen);
    if (by_partition && program->obstacles.empty())
        program->obstacles.push(program->slicing ? "its method is partition" : program->obstacle_to_slicing);
    program->signature = signature_of(*program);
    return program;
}

const Program& program_of(const catalog::View& view) {
    if (view.program != nullptr && view.program->valid) return *view.program;
    if (view.program != nullptr)
        MemoryContextSetParent(std::exchange(view.program, nullptr)->memory, TopTransactionContext);
    view.program = analyze_view(view);
    return *view.program;
}

const Program* try_program_of(const catalog::View& view) {
    if (view.program != nullptr && view.program->valid) return view.program;
    if (IsInParallelMode() || !pg::try_lock(view.definition) || !std::ranges::all_of(view.relations, pg::try_lock))
        return nullptr;
    for (const catalog::SourceUse& source : view.sources) {
        if (!std::ranges::all_of(capture::tables_of(source.id, NoLock), pg::try_lock)) return nullptr;
    }
    return pg::attempt([&] { program_of(view); }) ? nullptr : view.program;
}

void as_owner(const catalog::View& view, Fn<void()> work) {
    pg::as_role(pg::relation_owner(view.oid), SECURITY_RESTRICTED_OPERATION, [&] {
        Vec<pg::Setting> settings{pg::kSafeSearchPath, {"row_security", "on"}};
        for (const catalog::Option& setting : view.options.settings) settings.push({setting.name, setting.value});
        ErrorContextCallback callback{error_context_stack, hint_at_search_path, nullptr};
        error_context_stack = &callback;
        pg::with_settings(settings, work);
        error_context_stack = callback.previous;
    });
}

void as_owner(const catalog::View& view, const Program& program, Fn<void()> work) {
    if (program.is_incremental() && program.calls_only_builtins() && settings_match(view, program)) {
        pg::as_role(pg::relation_owner(view.oid), SECURITY_RESTRICTED_OPERATION, work);
    } else {
        as_owner(view, work);
    }
}

bool settings_match(const catalog::View& view, const Program& program) {
    return !settings_differ(view, program.survey);
}

}  // namespace helios::delta
