// The first refresh of a view whose capture may have been committed before it.
#include "helios/capture/triggers.hpp"
#include "helios/refresh/refresh.hpp"
#include "helios/refresh/structure.hpp"

namespace helios::refresh {

// An immediate view has had its changes logged meanwhile. Writers wait only while it applies those.
Outcome fill(Oid oid, const char* trigger) {
    const Outcome outcome = run(oid, catalog::Method::Auto, trigger);
    if (catalog::get_view(oid).options.filling != catalog::Filling::UnderWay) return outcome;
    pg::with_latest_snapshot([&] {
        if (const catalog::View& view = catalog::get_view(oid); view.options.refresh == catalog::Mode::Immediate) {
            capture::lock_out_writers(view.sources);
            run(oid, catalog::Method::Auto, trigger);
        }
        catalog::View view = catalog::get_view(oid);
        view.options = catalog::with_filling(view.options, catalog::Filling::Automatic);
        catalog::save_view(view);
        release_sources(view.sources);
    });
    return outcome;
}

}  // namespace helios::refresh
