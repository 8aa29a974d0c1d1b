-- Reports that are put together from the monitoring views. Their bodies are bound to those when they are created.

CREATE FUNCTION helios_store.missing_indexes(view oid) RETURNS TABLE (statement text)
LANGUAGE c STABLE STRICT ROWS 1 AS 'MODULE_PATHNAME', 'helios_missing_indexes';
COMMENT ON FUNCTION helios_store.missing_indexes IS 'The source indexes that the upkeep of a view lacks';

CREATE FUNCTION helios_store.background_workers() RETURNS TABLE (type text)
LANGUAGE c ROWS 8 AS 'MODULE_PATHNAME', 'helios_background_workers';
COMMENT ON FUNCTION helios_store.background_workers IS 'A row for each background worker slot that is in use';

CREATE FUNCTION helios.health(max_lag interval = '1 minute', max_backlog int8 = 100000)
RETURNS TABLE (severity text, view regclass, problem text, detail text, advice text)
LANGUAGE sql ROWS 10
BEGIN ATOMIC
    WITH status AS (
        SELECT v.view, v.refresh, v.state, v.state_reason, v.staleness, v.pending_changes, v.next_refresh,
               v.enabled AND v.refresh <> 'manual' AS is_automatic,
               v.refresh IN ('immediate', 'on_commit') AS follows_commits,
               v.query_hits + v.direct_queries > 0 OR v.view IN (SELECT depends_on FROM helios.dependencies) AS is_used,
               v.scheduler, v.method, v.fully_captured
        FROM helios.views v),
    slots AS (
        SELECT count(*) AS used, bool_or(type = 'helios_mv launcher') IS TRUE AS has_launcher,
               bool_or(type = 'helios_mv worker') IS TRUE AS has_worker
        FROM helios_store.background_workers()),
    finding(view, applies, severity, problem, detail, advice) AS (
        SELECT s.view, f.* FROM status s, LATERAL (VALUES
            (state = 'failed', 'error', 'failing', format('The last refresh failed: %s', state_reason),
             format('Remove the cause, then run REFRESH MATERIALIZED VIEW %s;', view)),
            (state = 'unpopulated', 'warning', 'unpopulated', 'It has no rows yet, and reading it is an error.',
             format('Run REFRESH MATERIALIZED VIEW %s;', view)),
            (state = 'stale' AND fully_captured AND NOT is_automatic, 'warning', 'stale',
             format('It needs a full refresh, because %s.', state_reason),
             format('Run REFRESH MATERIALIZED VIEW %s;', view)),
            (state <> 'failed' AND is_automatic AND staleness > max_lag
                 AND (follows_commits AND fully_captured OR next_refresh < clock_timestamp() - max_lag),
             'warning', 'lagging', format('Its stored rows are %s behind.', date_trunc('second', staleness)),
             'Look for a slow or waiting refresh in helios.refresh_progress, or raise helios.max_concurrent_refreshes.'),
            (follows_commits AND NOT fully_captured, 'warning', 'uncaptured',
             'Its result can change without a write that is captured, so commits do not keep it fresh.',
             format('See why in helios.views.state_reason, or run ALTER MATERIALIZED VIEW %s SET (helios.schedule = %L);',
                    view, '5 minutes')),
            (pending_changes > max_backlog, 'warning', 'backlog',
             format('%s changes are waiting for it in the log.', pending_changes),
             format('Run REFRESH MATERIALIZED VIEW %s; and have it refreshed more often.', view)),
            (state <> 'unpopulated' AND NOT is_used, 'info', 'unused',
             'No query has read it since it was created, the server started or the counters were reset.',
             'Ask helios.explain_rewrite() why the queries that it was made for do not use it, or drop it.')) f
        UNION ALL
        SELECT view, method <> 'full', 'warning', 'missing index', 'Its upkeep may scan a whole table.', statement
        FROM status, helios_store.missing_indexes(view)
        UNION ALL
        SELECT NULL, f.* FROM slots, LATERAL (VALUES
            (NOT has_launcher OR NOT has_worker AND used >= current_setting('max_worker_processes')::int,
             'error', 'no worker slot',
             format('No refresh can start: %s of %s background worker slots are in use.', used,
                    current_setting('max_worker_processes')),
             'Raise max_worker_processes, and restart the server.'),
            (current_setting('helios.max_concurrent_refreshes') = '0', 'warning', 'workers off',
             'No refresh can start: helios.max_concurrent_refreshes is 0.', 'Raise it, and reload the configuration.')) f
        WHERE NOT pg_is_in_recovery() AND EXISTS (SELECT FROM status WHERE is_automatic AND scheduler = 'worker'))
    SELECT severity, view, problem, detail, advice
    FROM finding
    WHERE applies
    ORDER BY array_position(ARRAY['error', 'warning', 'info'], severity), view::text NULLS FIRST, problem, advice;
END;
COMMENT ON FUNCTION helios.health IS 'What needs attention, the most urgent first, and what to do about it';

CREATE FUNCTION helios.dependency_graph() RETURNS text
LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH edge AS (SELECT DISTINCT depends_on AS source, coalesce(through, view) AS reader FROM helios.dependencies),
    status AS (SELECT view AS relation, refresh, state FROM helios.views),
    node AS (
        SELECT relation, refresh, state, row_number() OVER (ORDER BY relation::text COLLATE "C") AS number,
               -- Mermaid reads #34; as the character with that code.
               (SELECT string_agg(CASE WHEN c ~ '["#&<>`\\[:cntrl:]]' THEN format('#%s;', ascii(c)) ELSE c END, '' ORDER BY n)
                FROM string_to_table(relation::text, NULL) WITH ORDINALITY AS characters(c, n)) AS name
        FROM (SELECT DISTINCT source AS relation FROM edge) sources FULL JOIN status USING (relation)),
    line(section, place, text) AS (
        SELECT 1, ARRAY[number],
               CASE WHEN state IS NULL THEN format('n%s[("%s")]', number, name)
                    ELSE format('n%s["%s<br/>%s, %s"]:::%s', number, name, refresh, state, state) END
        FROM node
        UNION ALL
        SELECT 2, ARRAY[s.number, r.number], format('n%s --> n%s', s.number, r.number)
        FROM edge JOIN node s ON s.relation = edge.source JOIN node r ON r.relation = edge.reader
        UNION ALL
        SELECT 3, ARRAY[number], format('classDef %s fill:%s,color:#000', state, color)
        FROM (VALUES (1, 'fresh', '#cfc'), (2, 'pending', '#ffc'), (3, 'refreshing', '#cdf'), (4, 'stale', '#fdb'),
                     (5, 'failed', '#fbb'), (6, 'unpopulated', '#ddd')) AS colors(number, state, color)
        WHERE state IN (SELECT state FROM status))
    SELECT concat('flowchart LR', string_agg(E'\n    ' || text, '' ORDER BY section, place)) FROM line;
END;
COMMENT ON FUNCTION helios.dependency_graph IS 'The views with their states, and what they read, as a Mermaid flowchart';

