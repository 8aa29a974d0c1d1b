#include "helios/schedule/schedule.hpp"

#include "helios/schedule/pg_cron.hpp"
#include "helios/schedule/timing.hpp"
#include "helios/schedule/worker.hpp"

namespace helios::schedule {

void validate(const catalog::Options& options) {
    if (options.schedule == nullptr) return;
    if (options.uses_pg_cron) {
        pg_cron::translate(options);
    } else {
        schedule_of(options);
    }
}

void view_changed(Oid view) {
    pg_cron::update_job(catalog::get_view(view));
    ring_at_commit();
}

void view_dropped(Oid view, const catalog::Options& options) {
    if (options.uses_pg_cron) pg_cron::remove_job(view);
}

void install() {
    define_settings();
    request_board();
    install_hooks();
    if (!IsBinaryUpgrade) register_launcher();
}

}  // namespace helios::schedule
