CREATE FUNCTION helios_store.is_visible(view oid) RETURNS bool
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'helios_is_visible';

CREATE FUNCTION helios_store.view_status(view oid)
RETURNS TABLE (
    refresh text, schedule text, timezone text, starts_at timestamptz, ends_at timestamptz, enabled bool,
    scheduler text, method text, real_time bool, rewrite bool, max_staleness interval, storage text,
    state text, state_reason text, pending_changes int8, staleness interval, row_count int8,
    last_refresh timestamptz, refresh_count int8, avg_refresh_ms float8, failure_count int8, last_error text)
LANGUAGE c STABLE STRICT ROWS 1 AS 'MODULE_PATHNAME', 'helios_view_status';

CREATE VIEW helios.views AS
SELECT v.view::regclass AS view, pg_get_viewdef(v.definition, true) AS definition,
       s.refresh, s.schedule, s.timezone, s.starts_at, s.ends_at, s.enabled, s.scheduler, s.method, s.real_time,
       s.rewrite, s.max_staleness, s.storage, v.stores[cardinality(v.stores)]::regclass AS storage_table,
       s.state, s.state_reason, s.pending_changes, s.staleness, s.row_count,
       (SELECT sum(pg_total_relation_size(store))::int8 FROM unnest(v.stores) store) AS size_bytes,
       s.last_refresh, helios_store.next_refresh(v.view) AS next_refresh, s.refresh_count, s.avg_refresh_ms,
       s.failure_count, s.last_error, h.query_hits, h.cost_saved
FROM helios_store.views v, helios_store.view_status(v.view) s, helios_store.view_hits(v.view) h;
COMMENT ON VIEW helios.views IS 'Each view with its options, freshness, size and use';

CREATE VIEW helios.refresh_history WITH (security_barrier) AS
SELECT view::regclass AS view, started_at, duration_ms, trigger, method, reason, changes, error
FROM helios_store.history
WHERE helios_store.is_visible(view);
COMMENT ON VIEW helios.refresh_history IS 'The last hundred refreshes of each view, failed ones too';

CREATE VIEW helios.dependencies WITH (security_barrier) AS
SELECT DISTINCT v.view::regclass AS view, c.oid::regclass AS depends_on,
       CASE WHEN EXISTS (SELECT FROM helios_store.views other WHERE other.view = c.oid) THEN 'helios view'
            WHEN c.relkind = 'v' THEN 'view'
            WHEN c.relkind = 'm' THEN 'materialized view'
            WHEN c.relkind = 'f' THEN 'foreign table'
            ELSE 'table' END AS kind
FROM helios_store.views v
JOIN pg_rewrite r ON r.ev_class = v.definition
JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid AND d.refclassid = 'pg_class'::regclass
JOIN pg_class c ON c.oid = d.refobjid AND c.oid <> v.definition
WHERE helios_store.is_visible(v.view);
COMMENT ON VIEW helios.dependencies IS 'The relations that the query of each view names';

CREATE VIEW helios.change_logs WITH (security_barrier) AS
SELECT coalesce((SELECT v.view FROM helios_store.views v WHERE s.relid = ANY (v.stores)), s.relid)::regclass AS source,
       s.views, l.changes, l.batches, l.size_bytes, l.oldest_change
FROM (SELECT code >> 16 AS id, (code >> 17)::oid AS relid, array_agg(view::regclass ORDER BY view) AS views
      FROM helios_store.views, unnest(captured) code
      WHERE code & 65535 = 0 AND helios_store.is_visible(view)
      GROUP BY 1, 2) s,
     LATERAL (SELECT coalesce(sum(changes), 0) AS changes, count(*) AS batches,
                     coalesce(sum(pg_column_size(batch)), 0) AS size_bytes, min(committed_at) AS oldest_change
              FROM helios_store.change_log WHERE source = s.id) l;
COMMENT ON VIEW helios.change_logs IS 'The changes to each table that some view has yet to apply';

GRANT SELECT ON helios.views, helios.refresh_history, helios.dependencies, helios.change_logs TO PUBLIC;
