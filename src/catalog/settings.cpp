// The settings of capture, and of the choice to recompute.
#include "helios/catalog/options.hpp"

namespace helios::catalog {

Settings settings;

void define_settings() {
    DefineCustomIntVariable("helios.full_refresh_threshold_percent",
                            "Share of changed rows above which a view is recomputed.", nullptr,
                            &settings.full_refresh_threshold_percent, settings.full_refresh_threshold_percent, 0,
                            INT_MAX, PGC_USERSET, 0, nullptr, nullptr, nullptr);
    DefineCustomIntVariable("helios.max_batch_size", "Most changes in one row of the change log.", nullptr,
                            &settings.max_batch_size, settings.max_batch_size, 1, INT_MAX, PGC_USERSET, 0, nullptr,
                            nullptr, nullptr);
    DefineCustomBoolVariable("helios.compress_changes", "Compresses large batches in the change log.", nullptr,
                             &settings.compress_changes, true, PGC_USERSET, 0, nullptr, nullptr, nullptr);
    DefineCustomBoolVariable("helios.coalesce_changes", "Captures successive changes to one row as one.", nullptr,
                             &settings.coalesce_changes, true, PGC_USERSET, 0, nullptr, nullptr, nullptr);
}

}  // namespace helios::catalog
