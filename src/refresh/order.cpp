// How views are built on each other.
#include "helios/refresh/refresh.hpp"

namespace helios::refresh {
namespace {

using catalog::View;

using Rank = std::tuple<int, Oid, const View*>;

// `known` keeps a stack of diamonds from being walked once for each path through it.
int depth_of(const View& view, Vec<Rank>& known) {
    check_stack_depth();
    int depth = 0;
    for (const catalog::SourceUse& source : view.sources) {
        const View* below = catalog::owner_of(source.id.relid);
        if (below == nullptr) continue;
        const Rank* rank = std::ranges::find(known, below->oid, [](const Rank& other) { return std::get<Oid>(other); });
        const int below_depth = rank != known.end() ? std::get<int>(*rank) : depth_of(*below, known);
        depth = std::max(depth, below_depth + 1);
    }
    if (depth > 0) known.push({depth, view.oid, &view});
    return depth;
}

}  // namespace

Vec<const View*> in_dependency_order(std::span<const View* const> views) {
    Vec<Rank> ranked;
    Vec<Rank> known;
    for (const View* view : views) ranked.push({depth_of(*view, known), view->oid, view});
    std::sort(ranked.begin(), ranked.end());
    Vec<const View*> ordered;
    for (const auto& entry : ranked) ordered.push(std::get<const View*>(entry));
    return ordered;
}

std::span<const View* const> family_of(const View& view) {
    Vec<const View*> family{&view};
    for (int i = 0; i < family.size(); i++) {
        for (const View* above : catalog::views_reading(family[i]->oid)) family.push_unique(above);
    }
    for (int i = 0; i < family.size(); i++) {
        for (const Oid relation : family[i]->relations) {
            if (const View* below = catalog::find_view(relation)) family.push_unique(below);
        }
    }
    return {family.begin(), family.end()};
}

}  // namespace helios::refresh
