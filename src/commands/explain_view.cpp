// Telling users how a query would be maintained.
#include "helios/commands/definition.hpp"
#include "helios/commands/index_advice.hpp"
#include "helios/ir/print.hpp"

namespace helios::commands {
namespace {

using delta::Stage;
using ir::Rel;

const char* method_of(const delta::Partial& partial) {
    if (partial.kind == aggregate::Kind::Opaque) return "recomputed for the touched groups";
    return partial.kind == aggregate::Kind::Extreme ? "kept with runners-up" : "added and subtracted";
}

const char* method_of(const Stage& stage) {
    switch (stage.kind) {
        case Stage::Kind::Groups:
            return "groups: the changes are added to each touched group";
        case Stage::Kind::Window:
            return "window: the touched partitions are recomputed from their stored rows";
        case Stage::Kind::Limit:
            return "limit: the leading rows are read again from an ordered index";
        case Stage::Kind::Recursion:
            return stage.rel->keys.empty() ? "recursion: the changes are followed round by round"
                                           : "recursion: rows are deleted and derived again";
        default:
            return "rows: the changed rows are inserted and deleted";
    }
}

void explain_stages(const delta::Program& program, Fn<void(const char*, const char*)> add) {
    const auto name_of = [&](const Stage* stage) {
        return stage == &program.top()
                   ? "result"
                   : format("step {}", std::ranges::find(program.stages, stage) - program.stages.begin() + 1);
    };
    const auto scan_name = [&](const Rel* scan) -> const char* {
        for (const Stage* stage : program.stages) {
            if (stage->scans.contains(const_cast<Rel*>(scan)) || stage->work_table == scan) return name_of(stage);
        }
        return pg::relation_name(scan->relid);
    };
    for (const Stage* stage : program.stages) {
        add(name_of(stage), method_of(*stage));
        add(name_of(stage), format("from {}", ir::print(stage->rel, scan_name)));
        Vec<const char*> told;
        for (int i = 0; stage->grouping != nullptr && i < stage->grouping->partials.size(); i++) {
            const delta::Partial& partial = stage->grouping->partials[i];
            const char* line = format("{}() is {}", get_func_name(partial.call->aggfnoid), method_of(partial));
            const auto is_line = [&](const char* other) { return strcmp(other, line) == 0; };
            if (partial.kind != aggregate::Kind::Sample && std::ranges::none_of(told, is_line))
                add(name_of(stage), told.push(line));
        }
    }
}

}  // namespace
}  // namespace helios::commands

HELIOS_FUNCTION(helios_explain_view) {
    using namespace helios;  // NOLINT(google-build-using-namespace)
    const delta::Program& program =
        *commands::analyze_definition(commands::parse_definition(TextDatumGetCString(PG_GETARG_DATUM(0))));
    const pg::ResultRows result(fcinfo);
    const auto add = [&](const char* part, const char* detail) {
        pg::set_text(result.row, 0, part);
        pg::set_text(result.row, 1, detail);
        result.add();
    };
    add("method", program.is_incremental() ? "incremental" : "full");
    for (const char* obstacle : program.obstacles) add("reason", obstacle);
    if (!program.is_incremental()) return 0;
    commands::explain_stages(program, add);
    for (const char* statement : commands::missing_indexes(program)) add("missing index", statement);
    for (const char* statement : commands::optional_indexes(program)) add("optional index", statement);
    return 0;
}
