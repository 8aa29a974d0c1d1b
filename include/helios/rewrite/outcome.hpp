// What a stage of matching returns: its result, or the reason why there is none.
#pragma once

#include "helios/pg/nodes.hpp"

namespace helios::rewrite {

// Most reasons are never read, so the expression that one is about is printed only on demand, in place of "{}".
struct Reason {
    const char* text = nullptr;
    const void* subject = nullptr;
    List* tables = NIL;         // the range table of `subject`
    bool is_transient = false;  // it could end with no change to the catalogs

    explicit operator bool() const { return text != nullptr; }
};

const char* print(const Reason& reason);

template <typename T>
struct Outcome {
    Outcome(T result) : value(std::move(result)) {}  // NOLINT(google-explicit-constructor)
    Outcome(Reason why) : reason(why) {}             // NOLINT(google-explicit-constructor)
    explicit operator bool() const { return !reason; }

    T value{};
    Reason reason;
};

}  // namespace helios::rewrite
