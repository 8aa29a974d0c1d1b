#include "helios/refresh/partitions.hpp"

#include "helios/capture/triggers.hpp"
#include "helios/refresh/refresh.hpp"

namespace helios::refresh {
namespace {

using catalog::Method;

// An incremental view takes no notice when an empty partition goes, or comes and takes keys from the default one.
bool may_have_lost_keys(const delta::Program& program, const Vec<Oid>& written) {
    const Oid fallback = get_default_partition_oid(program.slicing->scan->relid);
    return std::ranges::any_of(written, [&](Oid table) {
        return !program.tables.contains(table) || capture::with_ancestors(table).contains(fallback);
    });
}

const char* add_written(const delta::Program& program, const capture::Pending& pending, Vec<Oid>& tables) {
    const Oid table = program.slicing->scan->relid;
    for (const catalog::SourceUse& source : program.sources) {
        if (source.id != catalog::SourceId{table, true} && pending.of(source.id).changes > 0)
            return format("{} changed, which can reach every partition's rows", pg::relation_name(source.id.relid));
    }
    const Vec<Oid> written = pending.partitions({table, true});
    tables.append(written);
    if (written.contains(table))
        return format("a change to {} was declared without its partition", pg::relation_name(table));
    return program.keeps_states && may_have_lost_keys(program, written)
               ? "the default partition changed, or one that is gone"
               : nullptr;
}

const char* add_replaced(const delta::Program& program, const Freshness& freshness, Vec<Oid>& tables) {
    for (const catalog::Invalidation& event : freshness.replaced) {
        if (event.partitioned != program.slicing->scan->relid) return event.reason;
        tables.push_unique(event.partition);
    }
    return nullptr;
}

const char* add_named(const delta::Program& program, const Vec<Oid>& named, Vec<Oid>& tables) {
    const Oid table = program.slicing->scan->relid;
    for (const Oid partition : named) {
        if (!list_member_oid(get_partition_ancestors(partition), table))
            return format("{} is not a partition of {}", pg::relation_name(partition), pg::relation_name(table));
        tables.push_unique(partition);
    }
    return nullptr;
}

}  // namespace

std::optional<ChangedPartitions> changed_partitions(const catalog::View& view, const delta::Program& program,
                                                    const Freshness& freshness, Method method, const Vec<Oid>& named) {
    if (method == Method::Full || !freshness.state || (named.empty() && freshness.is_fresh())) return std::nullopt;
    const bool was_asked = method == Method::Partition || !named.empty();
    const bool is_of_use =
        view.options.method == Method::Partition ||
        (view.options.method != Method::Full && program.slicing != nullptr && !freshness.replaced.empty());
    if (!was_asked && !is_of_use) return std::nullopt;

    if (program.slicing == nullptr) return ChangedPartitions{program.obstacle_to_slicing};
    if (!freshness.can_catch_up || (!program.fully_captured && named.empty()))
        return ChangedPartitions{freshness.stale_reason};
    ChangedPartitions changed{.applies_changes = program.keeps_states && method != Method::Partition};
    changed.obstacle = add_named(program, named, changed.tables);
    if (changed.obstacle == nullptr) changed.obstacle = add_replaced(program, freshness, changed.tables);
    if (changed.obstacle == nullptr && !changed.applies_changes)
        changed.obstacle = add_written(program, *freshness.pending, changed.tables);
    return changed;
}

const char* reload(delta::Reload& pass, const ChangedPartitions& changed, const Freshness& freshness) {
    if (changed.applies_changes) {
        if (const char* failure = apply_changes(pass.run(), pass.rest(), *freshness.pending)) return failure;
    }
    pass.recompute_slices();
    return nullptr;
}

// A snapshot can see a partition attached before this backend has heard of it, but not before its lock is free.
Reloaded reload_stores(const delta::Program& program, const ChangedPartitions& changed, const Freshness& freshness) {
    for (const Oid table : changed.tables) {
        if (!program.tables.contains(table)) LockRelationOid(table, AccessShareLock);
    }
    const std::optional<Vec<delta::Slice>> slices = delta::slices_for(*program.slicing, changed.tables);
    if (!slices) return {"the clocks are set back near the bound of a changed partition", nullptr, 0};
    delta::Reload pass(program, *slices, delta::Run::Target::Stores);
    const char* failure = reload(pass, changed, freshness);
    pass.run().advance();

    Vec<Oid> read;
    for (const delta::Slice& slice : *slices) {
        for (const Oid partition : slice.partitions) read.push_unique(partition);
    }
    return {failure,
            format("read {} partition{} of {}", read.size(), read.size() == 1 ? "" : "s",
                   quote_identifier(get_rel_name(program.slicing->scan->relid))),
            pass.run().rows_written()};
}

}  // namespace helios::refresh
