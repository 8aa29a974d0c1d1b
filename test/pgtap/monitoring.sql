-- Every column of the monitoring views, and who may see their rows.
SET client_min_messages = warning;
SET timezone = 'UTC';
SELECT no_plan();

CREATE TABLE sale (id int PRIMARY KEY, shop int NOT NULL, amount int NOT NULL);
INSERT INTO sale SELECT n, n % 4, 10 FROM generate_series(1, 5000) n;
ANALYZE sale;
CREATE MATERIALIZED VIEW takings WITH (helios.refresh = manual) AS SELECT shop, sum(amount) AS total FROM sale GROUP BY shop;
CREATE VIEW status AS SELECT * FROM helios.views WHERE view_name = 'takings';

-- helios.views: identity and options
SELECT results_eq($$SELECT view, schema_name::text, view_name::text, owner FROM status$$,
                  $$SELECT 'takings'::regclass, 'public' COLLATE "C", 'takings' COLLATE "C", current_user::regrole$$,
                  'names and owner');
SELECT matches(definition, '^ SELECT (sale\.)?shop,\s+sum\((sale\.)?amount\) AS total\s+FROM sale\s+GROUP BY', 'definition')
FROM status;
SELECT is(storage_table, 'helios_store.takings_rows', 'storage_table') FROM status;
CREATE VIEW options AS
SELECT view, concat_ws('|', refresh, schedule, timezone, starts_at, ends_at, enabled, scheduler, method, real_time, rewrite,
                       max_staleness, storage) AS list
FROM helios.views;
SELECT is(list, 'manual|UTC|t|worker|auto|f|t|00:00:00|heap', 'the defaults of a manual view') FROM options;
SELECT helios.create_view('yearly', 'SELECT count(*) FROM sale', schedule => '0 0 1 1 *', timezone => 'Asia/Tokyo',
                          starts_at => '2200-06-01', ends_at => '2300-01-01', method => 'full', real_time => true,
                          rewrite => false, max_staleness => '90 s') \gset
SELECT is(list, 'scheduled|0 0 1 1 *|Asia/Tokyo|2200-06-01 00:00:00+00|2300-01-01 00:00:00+00|t|worker|full|t|f|00:01:30|heap',
          'options that were given')
FROM options WHERE view = 'yearly'::regclass;
SELECT is(next_refresh, '2201-01-01 00:00 Asia/Tokyo', 'next_refresh follows the schedule and its zone')
FROM helios.views WHERE view_name = 'yearly';
SELECT is(next_refresh, NULL, 'a manual view has no next_refresh') FROM status;
DROP MATERIALIZED VIEW yearly;

-- helios.views: state, with helios.change_logs
CREATE VIEW condition AS
SELECT concat_ws('|', state, state_reason, pending_changes, staleness > '0', row_count, refresh_count) AS text FROM status;
SELECT is(text, 'fresh|0|f|4|1', 'a new view is fresh') FROM condition;
SELECT ok(incremental AND fully_captured, 'incremental and fully_captured') FROM status;
SELECT is(size_bytes, pg_total_relation_size(storage_table), 'size_bytes') FROM status;
SELECT results_eq('SELECT source, views, changes, batches, size_bytes, oldest_change FROM helios.change_logs',
                  $$SELECT 'sale'::regclass, '{takings}'::regclass[], 0::int8, 0::int8, 0::int8, NULL::timestamptz$$,
                  'an empty log');

SELECT clock_timestamp() AS before_write \gset
INSERT INTO sale VALUES (5001, 4, 1), (5002, 5, 1);
DELETE FROM sale WHERE id = 1;
SELECT is(text, 'pending|3|t|4|1', 'writes leave it pending') FROM condition;
SELECT ok(staleness <= clock_timestamp() - :'before_write', 'staleness counts from the first pending write') FROM status;
SELECT results_eq('SELECT changes, batches, size_bytes > 0 FROM helios.change_logs', 'SELECT 3::int8, 2::int8, true',
                  'the log holds a batch for each transaction');
SELECT ok(oldest_change BETWEEN :'before_write' AND clock_timestamp(), 'oldest_change') FROM helios.change_logs;

SELECT clock_timestamp() AS before_refresh \gset
REFRESH MATERIALIZED VIEW takings;
SELECT is(text, 'fresh|0|f|6|2', 'a refresh makes it fresh, and row_count is exact for a small view') FROM condition;
SELECT ok(last_refresh BETWEEN :'before_refresh' AND clock_timestamp(), 'last_refresh') FROM status;
SELECT is(changes, 0::int8, 'the log is pruned') FROM helios.change_logs;

BEGIN;
TRUNCATE sale;
SELECT text AS after_truncate FROM condition \gset
ROLLBACK;
SELECT matches(:'after_truncate'::text, '^stale\|.*truncated', 'TRUNCATE leaves it stale, with the reason');

CREATE MATERIALIZED VIEW other WITH (helios.refresh = manual) AS TABLE sale WITH NO DATA;
SELECT is(concat_ws('|', state, staleness, last_refresh, avg_refresh_ms, row_count), 'unpopulated|0', 'unpopulated')
FROM helios.views WHERE view_name = 'other';
REFRESH MATERIALIZED VIEW other;
SELECT is(row_count, 5001::int8, 'a larger view has the estimate of its last ANALYZE') FROM helios.views WHERE view_name = 'other';
SELECT helios.alter_view('other', query => 'SELECT shop FROM sale GROUP BY shop HAVING count(*) > 1') \gset
SELECT is(row_count, 4::int8, 'groups that HAVING hides are not counted') FROM helios.views WHERE view_name = 'other';
SELECT helios.alter_view('other', query => 'SELECT random() FROM sale LIMIT 1') \gset
SELECT is(concat_ws('|', incremental, fully_captured, state_reason), 'f|f|function random() is volatile', 'a recomputed view')
FROM helios.views WHERE view_name = 'other';
DROP MATERIALIZED VIEW other;

-- helios.refresh_history
REFRESH MATERIALIZED VIEW takings;
SELECT results_eq('SELECT view::text, trigger, method, reason, changes::int, error FROM helios.refresh_history ORDER BY started_at',
                  $$VALUES ('takings', 'create', 'full', 'it has not been populated', 0, NULL),
                           ('takings', 'manual', 'incremental', NULL, 3, NULL)$$,
                  'each refresh that did something is in the history');
SELECT is(max(started_at), (SELECT last_refresh FROM status), 'started_at') FROM helios.refresh_history;
SELECT is(round(avg(duration_ms)::numeric, 3), (SELECT round(avg_refresh_ms::numeric, 3) FROM status WHERE avg_refresh_ms > 0),
          'avg_refresh_ms is the mean of duration_ms')
FROM helios.refresh_history;
CREATE MATERIALIZED VIEW constant WITH (helios.refresh = manual) AS SELECT 1;
SELECT count(helios.refresh_view('constant', 'full')) FROM generate_series(1, 120) \gset
SELECT is(count(*), 100::int8, 'the history is bounded') FROM helios.refresh_history WHERE view = 'constant'::regclass;
DROP MATERIALIZED VIEW constant;

-- Use: helios.views and helios.rewrite_stats
SELECT helios.reset_rewrite_stats() \gset
SELECT sum(amount) FROM sale WHERE shop = 1 \gset
SELECT sum(amount) FROM sale WHERE shop = 1 \gset
SELECT max(id + amount) FROM sale \gset
SELECT count(*) FROM takings \gset
SELECT results_eq('SELECT query_hits, cost_saved > 0, direct_queries FROM status', 'SELECT 2::int8, true, 1::int8',
                  'rewritten and direct queries are counted apart');
SELECT results_eq('SELECT total_queries, rewrites, round(success_rate * 3), no_match, cache_hits, cache_misses FROM helios.rewrite_stats',
                  'SELECT 3::int8, 2::int8, 2::float8, 1::int8, 1::int8, 2::int8', 'helios.rewrite_stats');
SELECT is(cost_saved, (SELECT cost_saved FROM status), 'its cost_saved is that of the views') FROM helios.rewrite_stats;

-- helios.rewrite_rules
SELECT helios.add_rewrite_rule('all', 'SELECT sum(amount) FROM sale', 'SELECT sum(total)::int8 FROM takings') \gset
SELECT results_eq('SELECT name, pattern, replacement, search_path FROM helios.rewrite_rules',
                  $$SELECT 'all', 'SELECT sum(amount) FROM sale', 'SELECT sum(total)::int8 FROM takings', 'public, pg_temp'$$,
                  'helios.rewrite_rules');
SELECT helios.drop_rewrite_rule('all') \gset
SELECT is_empty('TABLE helios.rewrite_rules', 'a dropped rule is gone');

-- helios.indexes
CREATE INDEX by_total ON takings (total);
SELECT results_eq('SELECT view::text, index::text, automatic, size_bytes = pg_relation_size(index) FROM helios.indexes ORDER BY 2',
                  $$VALUES ('takings', 'helios_store.by_total', false, true),
                           ('takings', 'helios_store.takings_rows_helios', true, true)$$, 'helios.indexes');
SELECT alike(definition, 'CREATE INDEX by_total ON % USING btree (total)', 'an index''s definition')
FROM helios.indexes WHERE NOT automatic;

-- helios.dependencies and helios.dependency_graph()
CREATE TABLE "shop ""list"" <#1>" (shop int);
CREATE MATERIALIZED VIEW builtin AS SELECT 1 AS shop;
CREATE VIEW open_shops AS TABLE "shop ""list"" <#1>" UNION TABLE builtin;
CREATE MATERIALIZED VIEW top WITH (helios.refresh = manual) AS SELECT * FROM takings NATURAL JOIN open_shops WITH NO DATA;
SELECT bag_eq('SELECT view::text, depends_on::text, kind, through::text FROM helios.dependencies',
              $$VALUES ('takings', 'sale', 'table', NULL), ('top', 'takings', 'helios view', NULL),
                       ('top', 'open_shops', 'view', NULL), ('top', 'builtin', 'materialized view', 'open_shops'),
                       ('top', '"shop ""list"" <#1>"', 'table', 'open_shops')$$, 'helios.dependencies');
SELECT is(helios.dependency_graph(), 'flowchart LR
    n1[("#34;shop #34;#34;list#34;#34; #60;#35;1#62;#34;")]
    n2[("builtin")]
    n3[("open_shops")]
    n4[("sale")]
    n5["takings<br/>manual, fresh"]:::fresh
    n6["top<br/>manual, unpopulated"]:::unpopulated
    n1 --> n3
    n2 --> n3
    n3 --> n6
    n4 --> n5
    n5 --> n6
    classDef fresh fill:#cfc,color:#000
    classDef unpopulated fill:#ddd,color:#000', 'helios.dependency_graph()');

-- helios.refresh_progress, as the query of a view sees it while that view is filled
CREATE FUNCTION progress() RETURNS text LANGUAGE sql AS $$
    SELECT concat_ws('|', pid = pg_backend_pid(), view, schema_name, view_name, trigger,
                     started_at BETWEEN statement_timestamp() AND clock_timestamp(), phase, rows_done)
    FROM helios.refresh_progress$$;
CREATE MATERIALIZED VIEW watcher WITH (helios.refresh = manual) AS SELECT progress() FROM generate_series(1, 2);
SELECT results_eq('TABLE watcher', $$VALUES ('t|public.watcher|public|watcher|create|t|recomputing|0'),
                                            ('t|public.watcher|public|watcher|create|t|recomputing|1')$$,
                  'a creation shows its phase and the rows done');
CREATE FUNCTION phase(int) RETURNS text IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
    RAISE '%', (SELECT trigger || ': ' || phase FROM helios.refresh_progress);
END$$;
CREATE MATERIALIZED VIEW telling WITH (helios.refresh = manual) AS SELECT phase(shop) FROM "shop ""list"" <#1>";
INSERT INTO "shop ""list"" <#1>" VALUES (1);
SELECT throws_ok($$SELECT helios.refresh_view('telling', 'incremental')$$, 'manual: applying changes',
                 'so does an incremental refresh');
SELECT is_empty('TABLE helios.refresh_progress', 'a refresh that failed is no longer shown');
DROP MATERIALIZED VIEW watcher, telling;

-- A role sees the views that it may read, and pg_monitor sees all.
CREATE ROLE regress_reader;
CREATE FUNCTION seen() RETURNS text LANGUAGE sql AS $$
    SELECT concat_ws('|', (SELECT count(*) FROM helios.views), (SELECT count(DISTINCT view) FROM helios.refresh_history),
                     (SELECT count(DISTINCT view) FROM helios.dependencies), (SELECT count(*) FROM helios.change_logs),
                     (SELECT count(DISTINCT view) FROM helios.indexes), (SELECT count(DISTINCT view) FROM helios.health()),
                     regexp_count(helios.dependency_graph(), ':::'))$$;
SET ROLE regress_reader;
SELECT is(seen(), '0|0|0|0|0|0|0', 'a role with no grants sees nothing');
RESET ROLE;
GRANT SELECT ON takings TO regress_reader;
SET ROLE regress_reader;
SELECT is(seen(), '1|1|1|1|1|0|1', 'SELECT on a view shows that view');
RESET ROLE;
GRANT pg_monitor TO regress_reader;
SET ROLE regress_reader;
SELECT is(seen(), '2|1|2|1|1|1|2', 'pg_monitor sees all');
RESET ROLE;
DROP OWNED BY regress_reader;
DROP ROLE regress_reader;

SELECT * FROM finish();
