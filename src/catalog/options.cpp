#include "helios/catalog/options.hpp"

namespace helios::catalog {
namespace {

constexpr std::array kModes = {"immediate", "on_commit", "scheduled", "manual"};
constexpr std::array kMethods = {"auto", "incremental", "partition", "full"};
constexpr std::array kFillings = {"automatic", "withheld", "under_way"};
constexpr std::array kSchedulers = {"worker", "pg_cron"};
constexpr std::array kStorages = {"heap", "memory", "lsm", "columnar", "hybrid"};
constexpr std::array kNames = {"refresh",       "schedule",  "timezone",     "starts_at", "ends_at",
                               "enabled",       "scheduler", "method",       "real_time", "rewrite",
                               "max_staleness", "storage",   "access_method"};
constexpr std::array kRecordedSettings = {"TimeZone",           "DateStyle",    "IntervalStyle",
                                          "extra_float_digits", "bytea_output", "lc_monetary",
                                          "lc_numeric",         "lc_time",      "default_text_search_config"};

using Words = std::span<const char* const>;

bool is(const char* left, const char* right) { return strcmp(left, right) == 0; }

const char* listed(Words words) {
    Vec<const char*> parts;
    parts.append(words);
    return join(parts, ", ");
}

// Without space at the ends, and with each run of it made one blank.
const char* squeezed(const char* text) {
    Vec<const char*> words;
    char* rest = nullptr;
    for (char* word = strtok_r(pstrdup(text), " \t\r\n", &rest); word; word = strtok_r(nullptr, " \t\r\n", &rest)) {
        words.push(word);
    }
    return join(words, " ");
}

int choice(const char* name, const char* value, Words words) {
    char* word = pstrdup(value);
    std::replace_if(word, word + strlen(word), [](char c) { return c == ' ' || c == '-'; }, '_');
    for (size_t i = 0; i < words.size(); i++) {
        if (pg_strcasecmp(words[i], word) == 0) return static_cast<int>(i);
    }
    pg::fail(ERRCODE_INVALID_PARAMETER_VALUE, format("invalid value for option \"{}\": \"{}\"", name, value),
             format("Valid values are: {}.", listed(words)));
}

bool flag(const Option& option) {
    bool value = false;
    if (!parse_bool(option.value, &value)) choice(option.name, option.value, std::array{"true", "false"});
    return value;
}

int64 microseconds_of(const char* text) {
    const Datum interval = DirectFunctionCall3(interval_in, CStringGetDatum(text), InvalidOid, Int32GetDatum(-1));
    const double seconds = DatumGetFloat8(DirectFunctionCall2(interval_part, CStringGetTextDatum("epoch"), interval));
    if (seconds < 0) {
        pg::fail(ERRCODE_INVALID_PARAMETER_VALUE, "option \"max_staleness\" must not be negative",
                 "Use 0 for rewrites that are always exact.");
    }
    return static_cast<int64>(std::min(seconds * USECS_PER_SEC, 0x1p62));
}

const char* zone_name(const char* text) {
    pg_tz* zone = text[0] == '\0' ? nullptr : pg_tzset(text);
    if (zone == nullptr) {
        pg::fail(ERRCODE_INVALID_PARAMETER_VALUE, format("time zone \"{}\" is not recognized", text),
                 "Use a name from pg_timezone_names.");
    }
    return pg_get_timezone_name(zone);
}

const char* identifier_in(const char* text) {
    List* parts = NIL;
    return SplitIdentifierString(pstrdup(text), ',', &parts) && list_length(parts) == 1 ? each<char>(parts)[0] : text;
}

// Times become counts of microseconds, which no setting can change the meaning of.
Option canonical(const Option& option) {
    const auto* name =
        std::ranges::find_if(kNames, [&](const char* known) { return pg_strcasecmp(known, option.name) == 0; });
    if (name == kNames.end()) {
        pg::fail(ERRCODE_INVALID_PARAMETER_VALUE, format("unknown option \"{}\"", option.name),
                 format("The options are: {}.", listed(kNames)));
    }
    if (option.value == nullptr) return {*name, nullptr};
    const char* value = squeezed(option.value);
    if (is(*name, "max_staleness")) return {*name, format("{}", microseconds_of(value))};
    if (is(*name, "starts_at") || is(*name, "ends_at")) {
        const Datum time = DirectFunctionCall3(timestamptz_in, CStringGetDatum(value), InvalidOid, Int32GetDatum(-1));
        return {*name, format("{}", DatumGetTimestampTz(time))};
    }
    if (is(*name, "access_method")) return {*name, identifier_in(value)};
    return {*name, is(*name, "timezone") ? zone_name(value) : value};
}

Vec<uint64> hexadecimals_in(const char* text) {
    Vec<uint64> numbers;
    for (char* end = nullptr;; text = end) {
        const uint64 number = strtou64(text, &end, 16);
        if (end == text) return numbers;
        numbers.push(number);
    }
}

const Option* find(const Vec<Option>& options, const char* name) {
    const Option* found = std::ranges::find_if(options, [&](const Option& option) { return is(option.name, name); });
    return found == options.end() ? nullptr : found;
}

bool takes_access_method(Storage storage) { return storage == Storage::Columnar || storage == Storage::Hybrid; }

Options derive(const Vec<Option>& given) {
    Options options;
    options.given = given;
    for (const char* name : kRecordedSettings) {
        if (const Option* setting = find(given, name)) options.settings.push(*setting);
    }
    const auto with = [&](const char* name, auto use) {
        if (const Option* option = find(given, name)) use(*option);
    };
    with("schedule", [&](Option o) { options.schedule = o.value, options.refresh = Mode::Scheduled; });
    with("refresh", [&](Option o) { options.refresh = static_cast<Mode>(choice(o.name, o.value, kModes)); });
    options.real_time = options.refresh == Mode::Immediate || options.refresh == Mode::OnCommit;
    with("real_time", [&](Option o) { options.real_time = flag(o); });
    with("method", [&](Option o) { options.method = parse_method(o.value); });
    with("TimeZone", [&](Option o) { options.timezone = o.value; });
    with("timezone", [&](Option o) { options.timezone = o.value; });
    with("starts_at", [&](Option o) { options.starts_at = pg_strtoint64(o.value); });
    with("ends_at", [&](Option o) { options.ends_at = pg_strtoint64(o.value); });
    with("enabled", [&](Option o) { options.enabled = flag(o); });
    with("scheduler", [&](Option o) { options.uses_pg_cron = choice(o.name, o.value, kSchedulers) == 1; });
    with("filling", [&](Option o) { options.filling = static_cast<Filling>(choice(o.name, o.value, kFillings)); });
    options.forgoes_stages = find(given, "forgoes_stages") != nullptr;
    with("extracts", [&](Option o) { options.extracts = hexadecimals_in(o.value); });
    with("rewrite", [&](Option o) { options.rewrite = flag(o); });
    with("max_staleness", [&](Option o) { options.max_staleness = pg_strtoint64(o.value); });
    with("storage", [&](Option o) { options.storage = static_cast<Storage>(choice(o.name, o.value, kStorages)); });
    if (takes_access_method(options.storage)) options.access_method = "columnar";
    with("access_method", [&](Option o) { options.access_method = o.value; });
    options.appends_at_commit = options.storage == Storage::Lsm && options.refresh == Mode::Immediate;
    if (options.appends_at_commit) options.refresh = Mode::OnCommit, options.real_time = true;
    return options;
}

void check_consistency(const Options& options) {
    const auto refuse = [](const char* message, const char* hint) {
        pg::fail(ERRCODE_INVALID_PARAMETER_VALUE, message, hint);
    };
    if (options.refresh == Mode::Scheduled && options.schedule == nullptr) {
        refuse("a scheduled view needs a schedule", "Give an interval such as '5 minutes', or five cron fields.");
    }
    if (options.refresh != Mode::Scheduled && (options.schedule != nullptr || options.uses_pg_cron)) {
        refuse(format("a view with refresh mode \"{}\" has no schedule", name_of(options.refresh)),
               "Use refresh => 'scheduled' with a schedule, or leave the schedule and scheduler out.");
    }
    if (options.method == Method::Partition && options.refresh == Mode::Immediate) {
        refuse("an immediate view cannot be refreshed by partition",
               "Use refresh => 'on_commit', 'scheduled' or 'manual'.");
    }
    if (options.has_run() && !takes_access_method(options.storage)) {
        refuse(format("storage \"{}\" has no access method to choose", name_of(options.storage)),
               "Use storage => 'columnar' or 'hybrid', or leave access_method out.");
    }
    if (options.starts_at && options.ends_at && *options.ends_at <= *options.starts_at) {
        refuse("option \"ends_at\" is not after \"starts_at\"", "Give a window in which the schedule can run.");
    }
}

void remove(Vec<Option>& options, const char* name) {
    options.erase_if([&](const Option& option) { return is(option.name, name); });
}

}  // namespace

Options default_options() {
    Vec<Option> given;
    for (const char* name : kRecordedSettings) given.push({name, pstrdup(GetConfigOption(name, false, false))});
    return derive(given);
}

// A schedule and a refresh mode go together, so changing one alone replaces the other.
Options with_changes(const Options& options, const Vec<Option>& changes) {
    Vec<Option> fresh;
    for (const Option& change : changes) {
        const Option option = canonical(change);
        if (find(fresh, option.name) != nullptr) {
            pg::fail(ERRCODE_INVALID_PARAMETER_VALUE, format("option \"{}\" is given more than once", option.name),
                     "Give each option once.");
        }
        fresh.push(option);
    }
    Vec<Option> given = options.given;
    remove(given, "forgoes_stages");
    const Option* mode = find(fresh, "refresh");
    const Option* schedule = find(fresh, "schedule");
    if (mode == nullptr && schedule != nullptr && (schedule->value != nullptr || options.refresh == Mode::Scheduled))
        remove(given, "refresh");
    if (schedule != nullptr && schedule->value == nullptr) remove(given, "scheduler");
    if (mode != nullptr && mode->value != nullptr && pg_strcasecmp(mode->value, name_of(Mode::Scheduled)) != 0) {
        remove(given, "schedule");
        remove(given, "scheduler");
    }
    if (const Option* storage = find(fresh, "storage");
        storage && !takes_access_method(derive(storage->value ? Vec<Option>{*storage} : Vec<Option>{}).storage))
        remove(given, "access_method");
    for (const Option& change : fresh) {
        remove(given, change.name);
        if (change.value != nullptr) given.push(change);
    }
    const Options changed = derive(given);
    check_consistency(changed);
    return changed;
}

Options with_filling(const Options& options, Filling filling) {
    Vec<Option> given = options.given;
    remove(given, "filling");
    if (filling != Filling::Automatic) given.push({"filling", kFillings[static_cast<int>(filling)]});
    return derive(given);
}

Options without_stages(const Options& options) {
    Vec<Option> given = options.given;
    given.push({"forgoes_stages", "true"});
    return derive(given);
}

Options with_extracts(const Options& options, const std::optional<Vec<uint64>>& extracts) {
    Vec<Option> given = options.given;
    remove(given, "extracts");
    Vec<const char*> numbers;
    for (const uint64 number : extracts.value_or(Vec<uint64>{})) numbers.push(format("{:x}", number));
    if (extracts) given.push({"extracts", join(numbers, " ")});
    return derive(given);
}

const char* print(const Options& options) {
    Vec<const char*> lines;
    for (const Option& option : options.given) lines.push(format("{}={}", option.name, option.value));
    return join(lines, "\n");
}

Options parse_options(const char* printed) {
    Vec<Option> given;
    char* rest = nullptr;
    for (char* line = strtok_r(pstrdup(printed), "\n", &rest); line; line = strtok_r(nullptr, "\n", &rest)) {
        char* value = strchr(line, '=');
        if (value == nullptr) {
            pg::fail(ERRCODE_INVALID_PARAMETER_VALUE, format("malformed option \"{}\"", line),
                     "Change options with helios.alter_view().");
        }
        *value = '\0';
        given.push({line, value + 1});
    }
    const Options options = derive(given);
    check_consistency(options);
    return options;
}

const char* name_of(Mode mode) { return kModes[static_cast<int>(mode)]; }
const char* name_of(Method method) { return kMethods[static_cast<int>(method)]; }
const char* name_of(Storage storage) { return kStorages[static_cast<int>(storage)]; }
Method parse_method(const char* name) { return static_cast<Method>(choice("method", squeezed(name), kMethods)); }

}  // namespace helios::catalog
