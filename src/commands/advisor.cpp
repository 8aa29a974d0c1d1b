// Each need joins the first design that it can share without much loss, or else begins one.
#include "helios/commands/advisor.hpp"

#include "helios/pg/table.hpp"

namespace helios::commands {
namespace {

// One view instead of two is worth this share of their savings.
constexpr double kAcceptableLoss = 0.2;

enum Column : uint8_t { kDefinition, kQueries, kSaving, kRows, kBytes, kWriteCost, kStatement };

// A definition can fail on rows that the queries' conditions leave out, and then is no view to recommend.
std::optional<Design> design_that_pays(const Vec<const Need*>& needs) {
    std::optional<Design> result;
    pg::attempt([&] {
        as_author(*needs[0]->statement, [&] {
            if (std::optional<Design> design = design_for(needs); design && estimate(*design)) result = design;
        });
    });
    return result;
}

// Constants that have varied will vary again, which views of their own would not survive.
bool differ_only_in_constants(const Need& left, const Need& right) {
    const auto outline = [](const Need& need) {
        const Exprs tested = rewrite::columns_in(to_list(need.from->quals));
        return to_list(std::array{to_list(need.keys), to_list(need.aggregates), to_list(tested)});
    };
    return equal(outline(left), outline(right));
}

void place(const Need* need, Vec<Design>& designs) {
    const std::optional<Design> alone = design_that_pays({need});
    if (!alone) return;
    for (Design& design : designs) {
        Vec<const Need*> needs = design.needs;
        needs.push(need);
        const std::optional<Design> shared = design_that_pays(needs);
        if (!shared) continue;
        const auto is_alike = [&](const Need* other) { return differ_only_in_constants(*need, *other); };
        if (std::ranges::any_of(design.needs, is_alike) ||
            shared->saving >= (1 - kAcceptableLoss) * (design.saving + alone->saving)) {
            design = *shared;
            return;
        }
    }
    designs.push(*alone);
}

Vec<Design> designs_for(const Vec<const Statement*>& workload) {
    Vec<Design> designs;
    for (const Statement* statement : workload) {
        Vec<const Need*> needs;
        pg::attempt([&] { as_author(*statement, [&] { needs = needs_of(*statement); }); });
        for (const Need* need : needs) place(need, designs);
    }
    return designs;
}

Datum queries_of(const Design& design) {
    Vec<const Statement*> statements;
    for (const Need* need : design.needs) statements.push_unique(need->statement);
    Vec<Datum> texts;
    for (const Statement* statement : statements) texts.push(CStringGetTextDatum(statement->text));
    return PointerGetDatum(construct_array(texts.begin(), texts.size(), TEXTOID, -1, false, TYPALIGN_INT));
}

}  // namespace

HELIOS_FUNCTION(helios_recommend_views) {
    const bool is_recorded = PG_ARGISNULL(0);
    Vec<Design> designs = designs_for(is_recorded ? recorded_workload() : given_workload(PG_GETARG_ARRAYTYPE_P(0)));
    // A list of queries says nothing about how often they run.
    designs.erase_if(
        [&](const Design& design) { return is_recorded && cost_of_counted_writes(design) > design.saving; });
    std::ranges::sort(designs, {}, [](const Design& design) { return -design.saving; });

    const pg::ResultRows result(fcinfo);
    Vec<const char*> names;
    for (const Design& design : designs) {
        pg::set_text(result.row, kDefinition, design.definition);
        result.row.set(kQueries, queries_of(design));
        result.row.set(kSaving, Float8GetDatum(std::round(design.saving)));
        result.row.set(kRows, Int64GetDatum(static_cast<int64>(design.rows)));
        result.row.set(kBytes, Int64GetDatum(static_cast<int64>(design.bytes)));
        result.row.set(kWriteCost, Float8GetDatum(design.write_cost));
        pg::set_text(result.row, kStatement,
                     format("CREATE MATERIALIZED VIEW {} WITH (helios.refresh = 'on_commit') AS\n{};",
                            quote_identifier(unused_name(design.name, names, true)), design.definition));
        result.add();
    }
    PG_RETURN_VOID();
}

}  // namespace helios::commands
