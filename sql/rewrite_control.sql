-- Cost, settings, parameters, the cache and the counters.
\set ECHO none
\getenv root PG_ABS_SRCDIR
\i :root/sql/include/rewrite.sql
\set ECHO all

CALL only_view($$SELECT kind, units, sum(price) FROM sale WHERE units > 3 GROUP BY 1, 2$$);
SELECT helios.create_view('fine', $$SELECT id, kind, units, sum(price) FROM sale GROUP BY 1, 2, 3$$, refresh => 'manual');
\set query 'SELECT kind, sum(price) FROM sale WHERE units > 5 GROUP BY kind'
PREPARE why(text) AS SELECT view, used, strategy, reason FROM helios.explain_rewrite($1);
EXECUTE why(:'query');
SELECT cost_after < cost_before, rewritten_sql LIKE '%GROUP BY%' FROM helios.explain_rewrite(:'query') WHERE used;
SELECT helios.drop_view('fine');

SET helios.min_cost_savings_percent = 100;
EXECUTE why(:'query');
RESET helios.min_cost_savings_percent;
SET helios.max_rewrite_views = 0;
EXECUTE why(:'query');
RESET helios.max_rewrite_views;
SET helios.rewrite = off;
EXECUTE why(:'query');
RESET helios.rewrite;
SET helios.partial_matching = off;
SELECT verdict(:'query');
SELECT verdict($$SELECT kind, sum(price) FROM sale GROUP BY kind$$);
RESET helios.partial_matching;

SELECT helios.create_view('tiers', $$SELECT tier, count(*) FROM buyer GROUP BY 1$$, refresh => 'manual');
\set both 'SELECT sum(price), (SELECT count(*) FROM buyer) FROM sale WHERE units > 5'
SELECT verdict(:'both');
SET helios.view_composition = off;
SELECT verdict(:'both');
RESET helios.view_composition;
SELECT helios.drop_view('tiers');

-- A generic plan reads the view only for the values that it holds.
SET plan_cache_mode = force_generic_plan;
PREPARE above(int) AS SELECT count(*) FROM sale WHERE units > $1;
SELECT helios.reset_rewrite_stats();
EXECUTE above(3);
SELECT hits();
EXECUTE above(2);
EXECUTE above(NULL);
SELECT hits();
RESET plan_cache_mode;

-- The target of an INSERT is not matched against its views.
SELECT helios.reset_rewrite_stats();
BEGIN;
INSERT INTO sale VALUES (0, 1, 'web', 1, 1, 1, '2024-01-01');
ROLLBACK;
SELECT total_queries FROM helios.rewrite_stats;

-- Hits and misses are both remembered, until DDL on a table.
SELECT helios.reset_rewrite_stats();
PREPARE counters AS SELECT total_queries, rewrites, no_match, cache_hits, cache_misses FROM helios.rewrite_stats;
SELECT count(*) FROM sale WHERE units = 9;
SELECT count(*) FROM sale AS sale WHERE units = 9 AND price > 0;
select count(*) from sale where units=9;
SELECT count(*) FROM sale AS sale WHERE units = 9 AND price > 0;
EXECUTE counters;
ALTER TABLE sale ALTER kind DROP NOT NULL;
SELECT count(*) FROM sale WHERE units = 9;
EXECUTE counters;
SET helios.rewrite_cache_timeout = 0;
SELECT count(*) FROM sale WHERE units = 9;
RESET helios.rewrite_cache_timeout;
SET helios.rewrite_cache_limit = 0;
SELECT count(*) FROM sale WHERE units = 9;
RESET helios.rewrite_cache_limit;
EXECUTE counters;
BEGIN READ ONLY;
SET LOCAL helios.rewrite_cache = off;
SELECT count(*) FROM sale WHERE units = 9;
EXECUTE counters;
COMMIT;
SELECT query_hits, cost_saved > 0 FROM helios.views WHERE view = 'v'::regclass;

-- Among more views than are matched, the index finds the one for the query's constant.
SELECT count(helios.create_view('of_' || i, 'SELECT kind, count(*) FROM sale WHERE buyer_id = ' || i || ' GROUP BY 1', refresh => 'manual'))
FROM generate_series(1, 8) i;
SET helios.max_views_to_consider = 1;
SELECT verdict($$SELECT count(*) FROM sale WHERE buyer_id = 4$$);
RESET helios.max_views_to_consider;

-- Matching has a budget. Large statements are rewritten as far as it goes, and keep their answers.
SELECT count(helios.drop_view(view)) FROM helios.views WHERE view::text LIKE 'of%';
SELECT verdict('SELECT sum(price) FROM sale WHERE units > 3 AND units IN (' || string_agg(i::text, ', ') || ')')
FROM generate_series(5, 10004) i;
CALL only_view($$SELECT a.id, b.id AS other FROM buyer a JOIN buyer b ON a.tier = b.id$$);
SELECT 'SELECT count(*) FROM buyer b0' || string_agg(format(' JOIN buyer b%s ON b%s.tier = b%1$s.id', i, i - 1), '') AS chain
FROM generate_series(1, 11) i \gset
SELECT verdict(:'chain');
SELECT count(*) FILTER (WHERE used) FROM helios.explain_rewrite(repeat(replace(:'chain', 'tier', 'id') || ' UNION ALL ', 8) || :'chain');

-- The cache holds no more than its limit.
SET helios.rewrite_cache_limit = 20;
DO $$BEGIN FOR i IN 1..100 LOOP EXECUTE 'SELECT count(*) FROM buyer WHERE tier = ' || i; END LOOP; END$$;
SELECT count(*) FROM pg_backend_memory_contexts WHERE name = 'helios rewrite';

SELECT * FROM helios.explain_rewrite('DELETE FROM sale');

DROP SCHEMA rewriting CASCADE;
