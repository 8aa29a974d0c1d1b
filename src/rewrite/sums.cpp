#include "helios/rewrite/sums.hpp"

#include "helios/catalog/view.hpp"

namespace helios::rewrite {
namespace {

bool is_storage(const RangeTblEntry* entry) {
    return entry->rtekind == RTE_RELATION && catalog::owner_of(entry->relid) != nullptr;
}

}  // namespace

// Other levels are left alone, since a foreign server may compute their sums.
Query* with_quick_sums(Query* query) {
    pg::each_node(query, [](Node* node) {
        const Query* level = AS(Query, node);
        if (level == nullptr || !level->hasAggs || std::ranges::none_of(each<RangeTblEntry>(level->rtable), is_storage))
            return;
        for (const void* part : {static_cast<void*>(level->targetList), static_cast<void*>(level->havingQual)}) {
            pg::each_node(part, [](Node* inner) {
                auto* call = AS(Aggref, inner);
                if (call != nullptr && call->aggfnoid == F_SUM_NUMERIC) call->aggfnoid = pg::support_function("sum");
            });
        }
    });
    return query;
}

}  // namespace helios::rewrite
