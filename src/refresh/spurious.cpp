#include "helios/refresh/spurious.hpp"

namespace helios::refresh {
namespace {

// A function can raise any error for a value, so these are the ones that say nothing about a row.
bool is_circumstantial(int sqlstate) {
    constexpr std::array kClasses = {ERRCODE_CONNECTION_EXCEPTION, ERRCODE_TRANSACTION_ROLLBACK,
                                     ERRCODE_INSUFFICIENT_RESOURCES, ERRCODE_OPERATOR_INTERVENTION,
                                     ERRCODE_SYSTEM_ERROR};
    return sqlstate == ERRCODE_LOCK_NOT_AVAILABLE || sqlstate == ERRCODE_UNIQUE_VIOLATION ||
           std::ranges::find(kClasses, ERRCODE_TO_CATEGORY(sqlstate)) != kClasses.end();
}

}  // namespace

ErrorData* try_upkeep(const delta::Program& program, Fn<void()> work) {
    if (program.is_simple() || !program.is_incremental()) {
        work();
        return nullptr;
    }
    ErrorData* error = pg::attempt([&] {
        PushCopiedSnapshot(GetActiveSnapshot());
        work();
        PopActiveSnapshot();
    });
    if (error != nullptr && is_circumstantial(error->sqlerrcode)) ReThrowError(error);
    return error;
}

// A limit of the stores, or of a user's index on them, is for the user to hear of.
void forgo_stages(const catalog::View& view, ErrorData* error) {
    const bool has_extracts = view.options.has_extracts();
    if (!has_extracts &&
        (view.options.method == catalog::Method::Incremental || error->sqlerrcode == ERRCODE_PROGRAM_LIMIT_EXCEEDED))
        ReThrowError(error);
    pg::run_bulk({pg::expand_view(view.definition)}, [](Row) {});
    catalog::View changed = view;
    changed.options =
        has_extracts ? catalog::with_extracts(view.options, Vec<uint64>{}) : catalog::without_stages(view.options);
    catalog::save_view(changed);
}

}  // namespace helios::refresh
