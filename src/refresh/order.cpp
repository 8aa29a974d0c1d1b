// How views are built on each other.
#include "helios/refresh/refresh.hpp"

namespace helios::refresh {
namespace {

using catalog::View;

int depth_of(const View& view) {
    check_stack_depth();
    int depth = 0;
    for (const catalog::SourceUse& source : view.sources) {
        if (const View* below = catalog::owner_of(source.id.relid)) depth = std::max(depth, depth_of(*below) + 1);
    }
    return depth;
}

}  // namespace

Vec<const View*> in_dependency_order(std::span<const View* const> views) {
    Vec<std::tuple<int, Oid, const View*>> ranked;
    for (const View* view : views) ranked.push({depth_of(*view), view->oid, view});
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
