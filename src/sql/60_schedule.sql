
CREATE FUNCTION helios_store.next_refresh(view oid) RETURNS timestamptz
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'helios_next_refresh';
COMMENT ON FUNCTION helios_store.next_refresh IS 'When its schedule, or a retry after a failure, next refreshes a view';
