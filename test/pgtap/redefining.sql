-- alter_view(query => ...) and adopt_view: the view keeps its identity and what belongs to it.
SET client_min_messages = warning;
SET helios.rewrite = off;
SELECT no_plan();

CREATE ROLE regress_reader;
CREATE ROLE regress_owner;
GRANT CREATE ON SCHEMA public TO regress_owner;
CREATE TABLE sale (id int PRIMARY KEY, shop text, amount int);
CREATE TABLE refund (LIKE sale);
INSERT INTO sale SELECT n, 'shop ' || n % 3, n FROM generate_series(1, 300) n;
INSERT INTO refund VALUES (1, 'shop 1', 5);
GRANT SELECT, TRIGGER ON sale TO regress_owner;
CREATE FUNCTION indexes(of regclass) RETURNS text
RETURN (SELECT string_agg(regexp_replace(definition, 'CREATE |INDEX |ON .* USING btree ', '', 'g'), '; ' ORDER BY index::text)
        FROM helios.indexes WHERE view = of AND NOT automatic);
CREATE FUNCTION tuning(of regclass) RETURNS text
RETURN (SELECT concat_ws('|', attstattarget, array_to_string(ARRAY(SELECT o FROM unnest(attoptions) o WHERE o ~ '^n_'), ','),
                         attstorage, attcompression, (SELECT indexrelid::regclass FROM pg_index WHERE indrelid = attrelid AND indisclustered))
        FROM pg_attribute JOIN helios.views ON attrelid = storage_table WHERE view = of AND attname = 'shop');
CREATE FUNCTION triggers(regclass) RETURNS int8 RETURN (SELECT count(*) FROM pg_trigger WHERE tgrelid = $1);

-- A new query
CREATE MATERIALIZED VIEW takings WITH (helios.refresh = manual, fillfactor = 60) AS
SELECT shop, sum(amount) AS total, count(*) AS sales FROM sale GROUP BY shop;
CREATE UNIQUE INDEX by_shop ON takings (shop);
CREATE INDEX by_sales ON takings (sales);
CREATE INDEX large ON takings ((total / 10)) WHERE total > 100;
COMMENT ON MATERIALIZED VIEW takings IS 'the view';
COMMENT ON COLUMN takings.total IS 'the column';
COMMENT ON INDEX by_shop IS 'the index';
GRANT SELECT (total) ON takings TO regress_reader;
GRANT SELECT ON takings TO regress_owner;
CREATE VIEW plain_reader AS SELECT sum(total) FROM takings;
CREATE MATERIALIZED VIEW builtin_reader AS SELECT max(total) FROM takings;
CREATE MATERIALIZED VIEW live_reader WITH (helios.refresh = manual) AS SELECT shop FROM takings WHERE total > 1000;
SELECT 'takings'::regclass::oid AS oid \gset

SELECT helios.alter_view('takings', query => $$
    SELECT shop, sum(amount) AS total, count(*) AS sales, max(amount) FROM sale WHERE id <= 3 GROUP BY shop$$) \gset
SELECT results_eq('SELECT total::int, max FROM takings ORDER BY shop', 'VALUES (3, 3), (1, 1), (2, 2)', 'a column is added');
SELECT is(indexes('takings'), 'by_sales (sales); UNIQUE by_shop (shop); large (((total / 10))) WHERE (total > 100)',
          'the indexes stay');

SELECT helios.alter_view('takings', query => 'SELECT sum(amount) AS total, shop FROM refund GROUP BY shop', rewrite => false) \gset
SELECT results_eq('TABLE takings', $$SELECT 5::int8, 'shop 1'$$, 'columns are moved and dropped, and the source is another');
SELECT is('takings'::regclass::oid, :oid::oid, 'it is the same relation');
SELECT is(indexes('takings'), 'UNIQUE by_shop (shop); large (((total / 10))) WHERE (total > 100)',
          'indexes follow their columns, or go with them');
SELECT is(concat_ws('|', obj_description(:oid), col_description(:oid, 1), obj_description('helios_store.by_shop'::regclass)),
          'the view|the column|the index', 'comments stay');
SELECT ok(has_table_privilege('regress_owner', 'takings', 'SELECT') AND has_column_privilege('regress_reader', 'takings', 'total', 'SELECT')
          AND NOT has_column_privilege('regress_reader', 'takings', 'shop', 'SELECT'), 'grants stay with their columns');
SELECT is(concat_ws('|', refresh, rewrite, storage_table, reloptions), 'manual|f|helios_store.takings_rows|{fillfactor=60}',
          'options stay, unless they are named too')
FROM helios.views JOIN pg_class ON oid = storage_table WHERE view = :oid;
SELECT is(triggers('sale'), 0::int8, 'the old source is no longer captured');
SELECT is(sum, 5::numeric, 'an ordinary view on it follows') FROM plain_reader;
REFRESH MATERIALIZED VIEW builtin_reader;
SELECT is(max, 5::int8, 'so does a built-in materialized view') FROM builtin_reader;
SELECT is(state, 'stale', 'a helios view on it is stale') FROM helios.views WHERE view_name = 'live_reader';
REFRESH MATERIALIZED VIEW live_reader;
INSERT INTO refund VALUES (2, 'shop 2', 2000);
SELECT is(method, 'incremental', 'and both are maintained again') FROM helios.refresh_view('live_reader', 'incremental', cascade => true);
SELECT results_eq('TABLE live_reader', $$SELECT 'shop 2'$$, 'rightly');

SELECT throws_ok($$SELECT helios.alter_view('takings', query => 'SELECT shop FROM sale')$$, '2BP01', NULL,
                 'a column that a view reads cannot go');
SELECT throws_ok($$SELECT helios.alter_view('takings', query => 'SELECT amount::numeric AS total, shop FROM refund')$$, '2BP01', NULL,
                 'nor change the type of that view''s columns');
SELECT throws_ok($$SELECT helios.alter_view('takings', query => 'SELECT 1::int8 AS total, shop FROM live_reader')$$, '42P17', NULL,
                 'a view cannot be built on itself');
SELECT throws_ok($$SELECT helios.alter_view('takings', query => 'SELECT amount::int8 AS total, shop FROM sale')$$, '23505', NULL,
                 'unique indexes hold for the new rows');
SELECT throws_ok($$SELECT helios.alter_view('takings', query => 'DROP TABLE sale')$$, '42P17', NULL, 'it must be a query');
CREATE FUNCTION first_total() RETURNS int8 RETURN (SELECT min(total) FROM takings);
SELECT throws_ok($$SELECT helios.alter_view('takings', query => 'SELECT shop, amount::int8 AS total FROM refund')$$, '2BP01', NULL,
                 'columns cannot move under a function body');
SELECT is(first_total(), 5::int8, 'a change that is refused changes nothing');
SELECT is(helios.verify_view('takings'), 0::int8, 'and the view is still right');
SELECT helios.drop_view('takings', cascade => true) \gset

-- A unique index covers the groups that HAVING keeps, whatever the query.
CREATE MATERIALIZED VIEW sizes WITH (helios.refresh = manual) AS
SELECT count(*) AS n FROM sale GROUP BY shop HAVING max(id) = 300;
CREATE UNIQUE INDEX ON sizes (n);
SELECT lives_ok($$SELECT helios.alter_view('sizes', query => 'SELECT count(*) AS n FROM sale GROUP BY shop HAVING min(id) = 1')$$,
                'hidden groups are no duplicates');
SELECT throws_ok($$SELECT helios.alter_view('sizes', query => 'SELECT count(*) AS n FROM sale GROUP BY shop')$$, '23505', NULL,
                 'until they show');
DROP MATERIALIZED VIEW sizes;

-- The settings of a column, and the index to cluster on, go wherever the rows go.
CREATE MATERIALIZED VIEW tuned AS SELECT id, shop FROM sale;
CREATE INDEX tuned_shop ON tuned (shop);
ALTER MATERIALIZED VIEW tuned ALTER shop SET STATISTICS 7, ALTER shop SET (n_distinct = 3), ALTER shop SET STORAGE main,
    ALTER shop SET COMPRESSION pglz, CLUSTER ON tuned_shop;
\set tuning '''7|n_distinct=3|m|p|helios_store.tuned_shop'''
SELECT helios.adopt_view('tuned', refresh => 'manual') \gset
SELECT is(tuning('tuned'), :tuning, 'tuning is kept through adoption');
SELECT is_empty($$SELECT attname FROM pg_attribute WHERE attrelid = 'tuned'::regclass
                  AND (attstattarget >= 0 OR attoptions::text ~ 'n_distinct' OR attstorage = 'm' OR attcompression <> '')$$,
                'and leaves the view itself');
SELECT helios.alter_view('tuned', query => 'SELECT shop, amount FROM sale') \gset
SELECT is(tuning('tuned'), :tuning, 'through a new query');
SELECT helios.alter_view('tuned', storage => 'memory') \gset
SELECT is(tuning('tuned'), :tuning, 'and through a change of storage');
SELECT lives_ok($$SELECT helios.alter_view('tuned', query => 'SELECT id AS shop FROM sale')$$, 'but not through a change of type');
DROP MATERIALIZED VIEW tuned;

CREATE MATERIALIZED VIEW ordered WITH (helios.refresh = manual) AS SELECT shop, count(*) FROM sale GROUP BY shop;
CREATE UNIQUE INDEX ordered_shop ON ordered (shop);
CLUSTER ordered USING ordered_shop;
SELECT helios.alter_view('ordered', query => 'SELECT shop, count(*) FROM sale GROUP BY shop HAVING count(*) > 1') \gset
SELECT results_eq($$SELECT indisunique, indisclustered FROM pg_index WHERE indexrelid = 'helios_store.ordered_shop'::regclass$$,
                  'VALUES (true, false)', 'an index that HAVING makes partial is kept, but no longer clustered on');
DROP MATERIALIZED VIEW ordered;

-- Adopting
SET ROLE regress_owner;
CREATE MATERIALIZED VIEW legacy (store, total) WITH (fillfactor = 50) AS SELECT shop, sum(amount) FROM sale GROUP BY shop;
CREATE UNIQUE INDEX legacy_store ON legacy (store);
COMMENT ON MATERIALIZED VIEW legacy IS 'the view';
COMMENT ON COLUMN legacy.total IS 'the column';
COMMENT ON INDEX legacy_store IS 'the index';
GRANT SELECT ON legacy TO regress_reader;
CREATE VIEW plain_reader AS SELECT sum(total) FROM legacy;
CREATE MATERIALIZED VIEW builtin_reader AS SELECT max(total) FROM legacy;
CREATE FUNCTION stores() RETURNS int8 RETURN (SELECT count(*) FROM legacy);
CREATE MATERIALIZED VIEW live_reader WITH (helios.refresh = manual) AS SELECT count(*) FROM legacy;
SET ROLE regress_reader;
SELECT throws_ok($$SELECT helios.adopt_view('legacy')$$, '42501', NULL, 'adopting needs ownership');
RESET ROLE;
PREPARE count_stores AS SELECT count(*)::int FROM legacy;
SELECT results_eq('count_stores', 'SELECT 3', 'a prepared statement reads the built-in view');
SELECT 'legacy'::regclass::oid AS oid \gset

SELECT is(helios.adopt_view('legacy', refresh => 'manual', real_time => true), :oid::regclass, 'adopt_view keeps the relation');
SELECT is(concat_ws('|', owner, state, refresh, reloptions), 'regress_owner|fresh|manual|{fillfactor=50}', 'its owner and parameters')
FROM helios.views JOIN pg_class ON oid = storage_table WHERE view = :oid;
SELECT is(indexes('legacy'), 'UNIQUE legacy_store (store)', 'its indexes');
SELECT is(concat_ws('|', obj_description(:oid), col_description(:oid, 2), obj_description('helios_store.legacy_store'::regclass)),
          'the view|the column|the index', 'its comments');
SELECT ok(has_table_privilege('regress_reader', 'legacy', 'SELECT'), 'and its grants');
INSERT INTO sale VALUES (301, 'shop 9', 100000);
SELECT is(sum, 145150::numeric, 'an ordinary view on it is now live') FROM plain_reader;
SELECT is(stores(), 4::int8, 'so is a function');
SELECT results_eq('count_stores', 'SELECT 4', 'and the prepared statement');
REFRESH MATERIALIZED VIEW builtin_reader;
SELECT is(max, 100000::int8, 'a built-in materialized view on it can be refreshed') FROM builtin_reader;
REFRESH MATERIALIZED VIEW live_reader;
SELECT is(count, 4::int8, 'so can a helios view') FROM live_reader;
DELETE FROM sale WHERE id = 301;
SELECT is(method, 'incremental', 'which is now incremental') FROM helios.refresh_view('live_reader', 'incremental');
SELECT throws_ok($$SELECT helios.adopt_view('legacy')$$, '42809', NULL, 'a view is adopted once');

ALTER MATERIALIZED VIEW builtin_reader SET (helios.refresh = immediate, fillfactor = 40);
SELECT is(concat_ws('|', refresh, incremental, reloptions), 'immediate|t|{fillfactor=40}', 'setting an option adopts too')
FROM helios.views JOIN pg_class ON oid = storage_table WHERE view_name = 'builtin_reader';

CREATE MATERIALIZED VIEW empty AS TABLE sale WITH NO DATA;
SELECT throws_like(dependent || '; SELECT helios.adopt_view(''empty'')', 'cannot adopt empty because %', dependent)
FROM unnest(ARRAY['CREATE VIEW places AS SELECT ctid FROM empty', 'CREATE VIEW few AS SELECT id FROM empty TABLESAMPLE SYSTEM (1)',
                  'CREATE FUNCTION few() RETURNS int8 RETURN (SELECT count(*) FROM empty TABLESAMPLE SYSTEM (1))',
                  'CREATE STATISTICS pairs ON id, shop FROM empty']) dependent;
BEGIN;
SELECT helios.adopt_view('empty') \gset
SELECT state FROM helios.views WHERE view_name = 'empty' \gset
ROLLBACK;
SELECT is(:'state'::text, 'unpopulated', 'a view WITH NO DATA stays so');
SELECT has_materialized_view('empty', 'ROLLBACK undoes adoption');
SELECT lives_ok('REFRESH MATERIALIZED VIEW empty', 'and leaves it working');

DROP OWNED BY regress_reader, regress_owner CASCADE;
DROP ROLE regress_reader, regress_owner;
SELECT is(triggers('sale'), 0::int8, 'adopted views are dropped like any other');

SELECT * FROM finish();
