CREATE FUNCTION helios.create_view(
    name text, query text, refresh text = NULL, schedule text = NULL, timezone text = NULL,
    starts_at timestamptz = NULL, ends_at timestamptz = NULL, enabled bool = NULL, scheduler text = NULL,
    method text = NULL, real_time bool = NULL, rewrite bool = NULL, max_staleness interval = NULL,
    storage text = NULL, access_method text = NULL, with_data bool = true)
RETURNS regclass LANGUAGE c AS 'MODULE_PATHNAME', 'helios_create_view';
COMMENT ON FUNCTION helios.create_view IS 'Creates and fills a view that keeps itself up to date';

CREATE FUNCTION helios.alter_view(
    view regclass, refresh text = NULL, schedule text = NULL, timezone text = NULL,
    starts_at timestamptz = NULL, ends_at timestamptz = NULL, enabled bool = NULL, scheduler text = NULL,
    method text = NULL, real_time bool = NULL, rewrite bool = NULL, max_staleness interval = NULL,
    storage text = NULL, access_method text = NULL, query text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'helios_alter_view';
COMMENT ON FUNCTION helios.alter_view IS 'Changes the options that are named, or the query';

CREATE FUNCTION helios.adopt_view(
    matview regclass, refresh text = NULL, schedule text = NULL, timezone text = NULL,
    starts_at timestamptz = NULL, ends_at timestamptz = NULL, enabled bool = NULL, scheduler text = NULL,
    method text = NULL, real_time bool = NULL, rewrite bool = NULL, max_staleness interval = NULL,
    storage text = NULL, access_method text = NULL)
RETURNS regclass LANGUAGE c AS 'MODULE_PATHNAME', 'helios_adopt_view';
COMMENT ON FUNCTION helios.adopt_view IS 'Turns a built-in materialized view into one that keeps itself up to date';

CREATE FUNCTION helios.drop_view(view regclass, cascade bool = false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'helios_drop_view';
COMMENT ON FUNCTION helios.drop_view IS 'Drops a view with its storage and change capture';

CREATE FUNCTION helios.refresh_view(
    view regclass, INOUT method text = 'auto', cascade bool = false, partitions regclass[] = NULL,
    OUT reason text, OUT changes int8, OUT rows_written int8, OUT duration_ms float8)
LANGUAGE c AS 'MODULE_PATHNAME', 'helios_refresh_view';
COMMENT ON FUNCTION helios.refresh_view IS 'Brings a view up to date, and says how';

CREATE FUNCTION helios.record_change(source regclass, old_row anyelement, new_row anyelement)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'helios_record_change';
COMMENT ON FUNCTION helios.record_change IS 'Declares a change to a table whose changes cannot be captured';

CREATE FUNCTION helios.verify_view(view regclass)
RETURNS int8 LANGUAGE c AS 'MODULE_PATHNAME', 'helios_verify_view';
COMMENT ON FUNCTION helios.verify_view IS 'Counts the rows by which a view with its pending changes differs from its query';

CREATE FUNCTION helios.explain_view(query text, OUT part text, OUT detail text)
RETURNS SETOF record LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'helios_explain_view';
COMMENT ON FUNCTION helios.explain_view IS 'Says how a query would be maintained, and which indexes would help';

