CREATE FUNCTION helios_store.is_visible(view oid) RETURNS bool
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'helios_is_visible';
COMMENT ON FUNCTION helios_store.is_visible IS 'Whether the current role may monitor a view';

CREATE FUNCTION helios_store.view_status(view oid)
RETURNS TABLE (
    refresh text, schedule text, timezone text, starts_at timestamptz, ends_at timestamptz, enabled bool,
    scheduler text, method text, real_time bool, rewrite bool, max_staleness interval, storage text, access_method text,
    state text, state_reason text, pending_changes int8, staleness interval,
    last_refresh timestamptz, refresh_count int8, avg_refresh_ms float8, failure_count int8, last_error text,
    incremental bool, fully_captured bool)
LANGUAGE c STABLE STRICT ROWS 1 AS 'MODULE_PATHNAME', 'helios_view_status';
COMMENT ON FUNCTION helios_store.view_status IS 'The options and state of a view; no row if it is not visible';

CREATE FUNCTION helios_store.row_count(view oid) RETURNS int8
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'helios_row_count';
COMMENT ON FUNCTION helios_store.row_count IS 'The stored rows of a view: counted if they are few, else estimated';

CREATE VIEW helios.views AS
SELECT v.view::regclass AS view, n.nspname AS schema_name, c.relname AS view_name, c.relowner::regrole AS owner,
       pg_get_viewdef(v.definition, true) AS definition,
       s.refresh, s.schedule, s.timezone, s.starts_at, s.ends_at, s.enabled, s.scheduler, s.method, s.real_time,
       s.rewrite, s.max_staleness, s.storage, s.access_method,
       coalesce((SELECT max(run) FROM helios_store.runs WHERE storage = v.stores[cardinality(v.stores)]),
                v.stores[cardinality(v.stores)])::regclass AS storage_table,
       s.incremental, s.fully_captured, s.state, s.state_reason, s.pending_changes, s.staleness,
       helios_store.row_count(v.view) AS row_count,
       (SELECT sum(pg_total_relation_size(store))::int8 FROM unnest(v.stores) store) AS size_bytes,
       s.last_refresh, helios_store.next_refresh(v.view) AS next_refresh, s.refresh_count, s.avg_refresh_ms,
       s.failure_count, s.last_error, h.query_hits, h.cost_saved, h.direct_queries
FROM helios_store.views v
JOIN pg_class c ON c.oid = v.view
JOIN pg_namespace n ON n.oid = c.relnamespace,
helios_store.view_status(v.view) s, helios_store.view_hits(v.view) h;
COMMENT ON VIEW helios.views IS 'Each view with its options, freshness, size and use';

CREATE FUNCTION helios_store.is_own_index(index oid) RETURNS bool
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'helios_is_own_index';
COMMENT ON FUNCTION helios_store.is_own_index IS 'Whether an index on a store was made for upkeep, and not by a user';

CREATE VIEW helios.indexes WITH (security_barrier) AS
SELECT v.view::regclass AS view, i.indexrelid::regclass AS index, helios_store.is_own_index(i.indexrelid) AS automatic,
       pg_get_indexdef(i.indexrelid) AS definition, pg_relation_size(i.indexrelid) AS size_bytes
FROM helios_store.views v
JOIN pg_index i ON i.indrelid = v.stores[cardinality(v.stores)]
WHERE helios_store.is_visible(v.view);
COMMENT ON VIEW helios.indexes IS 'The indexes on the rows of each view';

CREATE FUNCTION helios_store.shown_error(view oid, error text) RETURNS text
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'helios_shown_error';
COMMENT ON FUNCTION helios_store.shown_error IS 'An error of a view, or a fixed text if the current role may not see it';

-- A reason can end with the error that an incremental refresh met.
CREATE VIEW helios.refresh_history WITH (security_barrier) AS
SELECT view::regclass AS view, started_at, duration_ms, trigger, method,
       coalesce(substring(reason FROM '^(.*? failed: )') || helios_store.shown_error(view, substring(reason FROM ' failed: (.*)')),
                reason) AS reason,
       changes, helios_store.shown_error(view, error) AS error
FROM helios_store.history
WHERE helios_store.is_visible(view);
COMMENT ON VIEW helios.refresh_history IS 'The last hundred refreshes of each view, failed ones too';

CREATE FUNCTION helios_store.running_refreshes()
RETURNS TABLE (pid int4, view regclass, schema_name name, view_name name, trigger text, started_at timestamptz,
               phase text, rows_done int8)
LANGUAGE c ROWS 4 AS 'MODULE_PATHNAME', 'helios_running_refreshes';
COMMENT ON FUNCTION helios_store.running_refreshes IS 'The rows of helios.refresh_progress';

CREATE VIEW helios.refresh_progress AS SELECT * FROM helios_store.running_refreshes();
COMMENT ON VIEW helios.refresh_progress IS 'The creations and refreshes that are running, with their phase and rows done';

CREATE VIEW helios_store.reads AS
SELECT DISTINCT r.ev_class AS reader, d.refobjid AS relation
FROM pg_rewrite r
JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid AND d.refclassid = 'pg_class'::regclass
WHERE r.rulename = '_RETURN' AND d.refobjid <> r.ev_class;
COMMENT ON VIEW helios_store.reads IS 'The relations that the query of any view names';

CREATE VIEW helios.dependencies WITH (security_barrier) AS
WITH RECURSIVE edge(view, through, relation) AS (
    SELECT v.view, NULL::oid, r.relation
    FROM helios_store.views v JOIN helios_store.reads r ON r.reader = v.definition
    WHERE helios_store.is_visible(v.view)
    UNION
    SELECT e.view, e.relation, r.relation
    FROM edge e JOIN pg_class c ON c.oid = e.relation JOIN helios_store.reads r ON r.reader = e.relation
    WHERE c.relkind = 'v' AND c.oid NOT IN (SELECT view FROM helios_store.views))
SELECT e.view::regclass AS view, c.oid::regclass AS depends_on,
       CASE WHEN c.oid IN (SELECT view FROM helios_store.views) THEN 'helios view'
            WHEN c.relkind = 'v' THEN 'view'
            WHEN c.relkind = 'm' THEN 'materialized view'
            WHEN c.relkind = 'f' THEN 'foreign table'
            ELSE 'table' END AS kind,
       e.through::regclass AS through
FROM edge e JOIN pg_class c ON c.oid = e.relation
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f');
COMMENT ON VIEW helios.dependencies IS 'The relations that each view reads, directly or through ordinary views';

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

GRANT SELECT ON helios.views, helios.indexes, helios.refresh_history, helios.refresh_progress, helios.dependencies,
    helios.change_logs TO PUBLIC;

