-- Query rewriting: its counters, its explanations and declared rules.

CREATE FUNCTION helios_store.view_hits(view oid, OUT query_hits bigint, OUT cost_saved float8)
STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'helios_view_hits';
COMMENT ON FUNCTION helios_store.view_hits IS
    'How many executions a view has answered, and the estimated cost that they saved.';

CREATE FUNCTION helios_store.rewrite_counters(
    OUT total_queries bigint, OUT rewrites bigint, OUT no_match bigint, OUT cost_saved float8,
    OUT cache_hits bigint, OUT cache_misses bigint)
LANGUAGE c AS 'MODULE_PATHNAME', 'helios_rewrite_counters';
COMMENT ON FUNCTION helios_store.rewrite_counters IS 'The counters behind helios.rewrite_stats.';

CREATE VIEW helios.rewrite_stats AS
SELECT total_queries, rewrites, rewrites::float8 / nullif(total_queries, 0) AS success_rate, no_match, cost_saved,
       cache_hits, cache_misses
FROM helios_store.rewrite_counters();
COMMENT ON VIEW helios.rewrite_stats IS
    'How often the statements of this database were matched against views, and with what outcome.';
GRANT SELECT ON helios.rewrite_stats TO PUBLIC;

CREATE FUNCTION helios.reset_rewrite_stats() RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'helios_reset_rewrite_stats';
COMMENT ON FUNCTION helios.reset_rewrite_stats IS
    'Zeroes helios.rewrite_stats, and query_hits and cost_saved of every view in this database.';
REVOKE ALL ON FUNCTION helios.reset_rewrite_stats FROM PUBLIC;
