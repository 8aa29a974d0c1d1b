// Comparing a view with a recomputation of it.
#include "helios/refresh/freshness.hpp"
#include "helios/refresh/refresh.hpp"
#include "helios/storage/backends.hpp"

namespace helios::refresh {
namespace {

// The server adds floats in whatever order it meets them, so its last digits prove nothing.
Row with_rounded_floats(Row row, const Vec<pg::Type>& types, Row into) {
    const auto rounded = [](double value, int digits) {
        char* text = format("{:.{}e}", value, digits);
        value = strtod(text, nullptr);
        pfree(text);
        return value;
    };
    for (int i = 0; i < types.size(); i++) {
        into.set(i, row, i);
        if (row.nulls[i]) continue;
        if (types[i].oid == FLOAT8OID) into.set(i, Float8GetDatum(rounded(DatumGetFloat8(row.values[i]), 9)));
        if (types[i].oid == FLOAT4OID)
            into.set(i, Float4GetDatum(static_cast<float>(rounded(DatumGetFloat4(row.values[i]), 3))));
    }
    return into;
}

// Changes that cannot be merged are left out, and so show as a difference.
void each_merged_row(const catalog::View& view, const delta::Program& program, RowSink sink) {
    const Freshness freshness = freshness_of(view, program, GetActiveSnapshot());
    delta::Run run(program, delta::Run::Target::Overlays);
    const bool merges = freshness.stale_reason == nullptr && !freshness.is_fresh() && program.is_incremental() &&
                        apply_changes(run, program, *freshness.pending) == nullptr;
    storage::read_stored(view, merges ? run.overlay(program.top()) : nullptr, sink);
    run.release_overlays();
}

}  // namespace

int64 verify(Oid oid) {
    const catalog::View& view = catalog::get_view(oid);
    const delta::Program& program = delta::program_of(view);
    const Vec<pg::Type> types = pg::types_of(program.top().outputs);
    const Row rounded = Row::allocate(types.size());
    const auto both = [&](ChangeSink sink) {
        each_merged_row(view, program, [&](Row row) { sink(with_rounded_floats(row, types, rounded), 1); });
        pg::run_bulk({pg::expand_view(view.definition)},
                     [&](Row row) { sink(with_rounded_floats(row, types, rounded), -1); });
    };
    int64 difference = 0;
    delta::as_owner(
        view, [&] { aggregate::consolidate(types, both, [&](Row, int64 weight) { difference += std::abs(weight); }); });
    return difference;
}

}  // namespace helios::refresh
