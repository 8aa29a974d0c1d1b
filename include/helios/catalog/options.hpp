// A view's options, and the server's settings.
#pragma once

#include "helios/pg/nodes.hpp"

namespace helios::catalog {

enum class Mode : uint8_t { Immediate, OnCommit, Scheduled, Manual };
enum class Method : uint8_t { Auto, Incremental, Partition, Full };

enum class Storage : uint8_t { Heap, Memory, Lsm, Columnar, Hybrid };

// When a view gets its first rows. Dumps carry this with the options.
enum class Filling : uint8_t {
    Automatic,  // as it is created or restored
    Withheld,   // at its first refresh: it was created without data
    UnderWay,   // its capture is committed, and its creator is filling it
};

struct Option {
    const char* name;
    const char* value;
};

struct Options {
    Mode refresh = Mode::OnCommit;
    Method method = Method::Auto;
    const char* schedule = nullptr;
    const char* timezone = nullptr;
    std::optional<TimestampTz> starts_at;
    std::optional<TimestampTz> ends_at;
    bool enabled = true;
    bool uses_pg_cron = false;
    bool real_time = true;
    bool rewrite = true;
    Filling filling = Filling::Automatic;

    // Set once incremental upkeep has raised an error that the query does not, until the view is altered.
    bool forgoes_stages = false;
    // The parts of the query that are stored (see delta/extracts.hpp), or nothing until they are chosen.
    std::optional<Vec<uint64>> extracts;
    int64 max_staleness = 0;  // microseconds

    Storage storage = Storage::Heap;
    const char* access_method = nullptr;  // of the run, for the storages that have one

    // An immediate view with lsm storage. Its writers append to the change log, so `refresh` says OnCommit.
    bool appends_at_commit = false;

    // The creator's values of the settings that an expression can depend on.
    Vec<Option> settings;

    // What the user gave, in a form that reads the same in any session. The rest is derived from this.
    Vec<Option> given;

    bool has_extracts() const { return extracts && !extracts->empty(); }
    bool has_run() const { return access_method != nullptr; }

    // Whether scanning the view's storage is all it takes to read its stored rows.
    bool is_plainly_stored() const { return storage == Storage::Heap || storage == Storage::Lsm; }
};

// The options of a view that this session creates, before the user's are applied.
Options default_options();

// A null value resets an option. Raises an error for what is unknown or contradictory.
Options with_changes(const Options& options, const Vec<Option>& changes);

Options with_filling(const Options& options, Filling filling);
Options without_stages(const Options& options);
Options with_extracts(const Options& options, const std::optional<Vec<uint64>>& extracts);

const char* print(const Options& options);
Options parse_options(const char* printed);

const char* name_of(Mode mode);
const char* name_of(Method method);
const char* name_of(Storage storage);
Method parse_method(const char* name);

struct Settings {
    int full_refresh_threshold_percent = 25;
    int max_batch_size = 10000;
    bool compress_changes = true;
    bool coalesce_changes = true;
};

extern Settings settings;
void define_settings();

}  // namespace helios::catalog
