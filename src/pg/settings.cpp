#include "helios/pg/settings.hpp"

namespace helios::pg {

void with_settings(const Vec<Setting>& settings, Fn<void()> work) {
    const int level = NewGUCNestLevel();
    for (const auto& [name, value] : settings) {
        if (strcmp(GetConfigOption(name, false, false), value) != 0)
            set_config_option(name, value, PGC_SUSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
    }
    work();
    AtEOXact_GUC(false, level);
}

}  // namespace helios::pg
