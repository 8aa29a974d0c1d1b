-- Query rewriting: its counters, its explanations and declared rules.

CREATE FUNCTION helios_store.view_hits(view oid, OUT query_hits bigint, OUT cost_saved float8, OUT direct_queries bigint)
STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'helios_view_hits';
COMMENT ON FUNCTION helios_store.view_hits IS
    'How many executions a view has answered, the estimated cost that they saved, and how many plans named it.';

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

CREATE FUNCTION helios.explain_rewrite(query text)
RETURNS TABLE (view regclass, used boolean, strategy text, reason text, cost_before float8, cost_after float8,
               rewritten_sql text, rule text)
STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'helios_explain_rewrite';
COMMENT ON FUNCTION helios.explain_rewrite IS
    'For each view or rule on the tables of a query: how it would answer the query, or why it would not.';

CREATE FUNCTION helios_store.declared_rules()
RETURNS TABLE (name text, pattern text, replacement text, search_path text)
STABLE LANGUAGE c AS 'MODULE_PATHNAME', 'helios_declared_rules';
COMMENT ON FUNCTION helios_store.declared_rules IS 'The rules behind helios.rewrite_rules.';

CREATE VIEW helios.rewrite_rules AS SELECT * FROM helios_store.declared_rules();
COMMENT ON VIEW helios.rewrite_rules IS 'The equivalences between queries that add_rewrite_rule() has declared.';
GRANT SELECT ON helios.rewrite_rules TO PUBLIC;

CREATE FUNCTION helios.add_rewrite_rule(name text, pattern text, replacement text) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'helios_add_rewrite_rule';
COMMENT ON FUNCTION helios.add_rewrite_rule IS
    'Declares that two queries give the same rows, so that the planner may run the second for the first.';

CREATE FUNCTION helios.drop_rewrite_rule(name text) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'helios_drop_rewrite_rule';
COMMENT ON FUNCTION helios.drop_rewrite_rule IS 'Withdraws a rule that add_rewrite_rule() has declared.';

REVOKE ALL ON FUNCTION helios.add_rewrite_rule, helios.drop_rewrite_rule FROM PUBLIC;
