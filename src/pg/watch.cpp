#include "helios/pg/watch.hpp"

namespace helios::pg {

void watch_relations(RelcacheCallbackFunction callback) {
    static Vec<RelcacheCallbackFunction> callbacks;
    const auto call_all = [](Datum unused, Oid relid) {
        for (const RelcacheCallbackFunction each : callbacks) each(unused, relid);
    };
    if (callbacks.empty()) CacheRegisterRelcacheCallback(call_all, 0);
    in_context(TopMemoryContext, [&] { callbacks.push(callback); });
}

}  // namespace helios::pg
