// Raising errors, surviving them, and the barrier between C++ exceptions and the server.
#pragma once

#include "helios/pg/memory.hpp"

namespace helios::pg {

[[noreturn]] void fail(int sqlstate, const char* message, const char* hint, const char* detail = nullptr);

// Runs `work` in a subtransaction and returns its error, if any. Cancellation is never caught.
ErrorData* attempt(Fn<void()> work);

// For a caller that raises the error again, after cleaning up.
ErrorData* attempt_despite_cancel(Fn<void()> work);

// Runs `work`, then `cleanup` whether or not `work` raised an error.
void finally(Fn<void()> work, Fn<void()> cleanup);

// Every call from the server goes through this, so that no C++ exception unwinds through C.
template <typename Work>
auto barrier(Work work) {
    std::array<char, 256> message;
    try {
        return work();
    } catch (const std::exception& exception) {
        strlcpy(message.data(), exception.what(), message.size());
    }
    fail(ERRCODE_INTERNAL_ERROR, message.data(), nullptr);
}

}  // namespace helios::pg

// Defines a function that SQL can call. The body follows, and has `fcinfo`.
#define HELIOS_FUNCTION(name)                                            \
    static Datum name##_body(FunctionCallInfo fcinfo);                   \
    extern "C" {                                                         \
    PGDLLEXPORT Datum name(PG_FUNCTION_ARGS);                            \
    PG_FUNCTION_INFO_V1(name);                                           \
    Datum name(PG_FUNCTION_ARGS) {                                       \
        return helios::pg::barrier([&] { return name##_body(fcinfo); }); \
    }                                                                    \
    }                                                                    \
    static Datum name##_body([[maybe_unused]] FunctionCallInfo fcinfo)
