
-- When the view's schedule, or a retry after a failure, next refreshes it.
CREATE FUNCTION helios_store.next_refresh(view oid) RETURNS timestamptz
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'helios_next_refresh';
