#include "helios/pg/sql.hpp"

#include "helios/pg/settings.hpp"
#include "helios/pg/table.hpp"

namespace helios::pg {

uint64 run_sql(const char* sql, std::initializer_list<const char*> arguments) {
    Vec<Oid> types;
    Vec<Datum> values;
    for (const char* argument : arguments) {
        types.push(TEXTOID);
        values.push(CStringGetTextDatum(argument));
    }
    uint64 rows = 0;
    with_latest_snapshot([&] {
        SPI_connect();
        SPI_execute_with_args(sql, types.size(), types.begin(), values.begin(), nullptr, false, 0);
        rows = SPI_processed;
        SPI_finish();
    });
    return rows;
}

void run_sql_as_superuser(const char* sql, std::initializer_list<const char*> arguments) {
    as_role(BOOTSTRAP_SUPERUSERID, SECURITY_RESTRICTED_OPERATION,
            [&] { with_settings({kSafeSearchPath}, [&] { run_sql(sql, arguments); }); });
}

}  // namespace helios::pg
