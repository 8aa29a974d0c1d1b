// Jobs in pg_cron, for the views that ask for that scheduler.
#pragma once

#include "helios/catalog/view.hpp"

namespace helios::schedule::pg_cron {

// The schedule as pg_cron takes it. Raises an error if pg_cron is absent or cannot express it.
const char* translate(const catalog::Options& options);

// Adds, changes or removes the view's job, as its options, name and owner require.
void update_job(const catalog::View& view);
void remove_job(Oid view);

}  // namespace helios::schedule::pg_cron
