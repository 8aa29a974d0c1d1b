// The views of this database and the tables they read, cached from helios_store.views.
// What is returned is the latest committed state, and stays readable until the transaction ends.
#pragma once

#include "helios/catalog/options.hpp"
#include "helios/pg/table.hpp"

namespace helios::delta {
struct Program;
}

namespace helios::catalog {

// A table with or without its inheritance children.
struct SourceId {
    Oid relid;
    bool inherit;

    int64 encoded() const { return int64{relid} * 2 + (inherit ? 1 : 0); }
    static SourceId decode(int64 code) { return {static_cast<Oid>(code / 2), code % 2 == 1}; }
    bool operator==(const SourceId&) const = default;
};

struct SourceUse {
    SourceId id;
    Vec<AttrNumber> columns;
};

// A point in history: a top-level transaction and a command within it.
struct Moment {
    uint64 transaction;
    CommandId command;
};

// Something happened that capture cannot describe, so only a full refresh after it makes the view right.
struct Invalidation {
    Moment moment;
    const char* reason;

    // If it replaced only the rows of one partition: the source, and that partition or the parent that lost it.
    Oid partitioned = InvalidOid;
    Oid partition = InvalidOid;
};

struct View {
    Oid oid;                 // the ordinary view that users name
    Oid definition;          // a hidden ordinary view of the user's query
    Vec<Oid> stores;         // one for each stage; before the last, the storage, those that its backend adds
    Vec<SourceUse> sources;  // what is captured for it
    Vec<Oid> relations;      // every table and view that the definition reads
    uint64 signature;        // of the program that filled the stores; 0 if none has
    Options options;
    Vec<Invalidation> invalidations;

    MemoryContext memory = nullptr;
    mutable delta::Program* program = nullptr;

    Oid storage() const { return stores.back(); }
    Vec<Oid> parts() const {
        Vec<Oid> all = stores;
        all.push(definition);
        return all;
    }
    bool is_immediate() const { return options.refresh == Mode::Immediate && options.filling != Filling::UnderWay; }

    // Whether it is meant to have rows, and its restore or creation has yet to give it any.
    bool awaits_rows() const {
        return options.filling == Filling::UnderWay || (signature == 0 && options.filling == Filling::Automatic);
    }
};

// A captured table, with the columns that any of its views uses.
struct Source {
    SourceId id;
    Vec<AttrNumber> columns;
    Vec<const View*> views;
    bool logged;
    bool keeps_rows = false;  // otherwise its views need to know only which partitions changed
};

// pg_dump writes a view's security label, which is how its options survive a restore.
inline constexpr const char* kLabelProvider = "helios";

enum class OwnTable : uint8_t { Views, States, Invalidations, ChangeLog, History, Runs, Witnesses, Bypasses };

// False where the extension is not installed.
bool is_installed();
bool is_own_table(Oid relid);
Oid oid_of(OwnTable table);
pg::Table open(OwnTable table, LOCKMODE mode);

int count_views();
std::span<const View* const> all_views();
const View* find_view(Oid view);

// Raises an error if `view` is not one of ours.
const View& get_view(Oid view);

// The view that a store or definition belongs to, or null.
const View* owner_of(Oid internal_relation);

// The views whose definitions read this table or view, at any depth.
std::span<const View* const> views_reading(Oid relation);
bool has_readers(Oid relation);
const Source* find_source(SourceId id);

// Changes whenever any of the above may have.
uint64 generation();

// Each of these tells every backend, once the transaction commits.
void save_view(const View& view);
void forget_view(Oid view);
void invalidate(const View& view, const char* reason, Oid partitioned = InvalidOid, Oid partition = InvalidOid);

// As of this instant. A backend may see a commit before it hears that its cached list is out of date.
Vec<Invalidation> read_invalidations(Oid view);

// Drops all but the invalidations that `is_recent` accepts.
void trim_invalidations(const View& view, Fn<bool(Moment)> is_recent);
Moment this_moment();

// Called by invalidate(), in its transaction.
void on_invalidation(void (*listener)(const View& view));

}  // namespace helios::catalog
