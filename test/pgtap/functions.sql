-- create_view, refresh_view, verify_view, alter_view with options, and drop_view.
SET client_min_messages = warning;
SELECT no_plan();

CREATE TABLE sale (id int PRIMARY KEY, shop varchar(10) COLLATE "C", amount numeric(8, 2));
INSERT INTO sale SELECT n, 'shop ' || n % 3, n FROM generate_series(1, 1000) n;
ANALYZE sale;
CREATE VIEW census AS
SELECT (SELECT count(*) FROM pg_class) AS relations, (SELECT count(*) FROM pg_trigger) AS triggers,
       (SELECT count(*) FROM pg_depend) AS dependencies, (SELECT count(*) FROM pg_seclabel) AS labels,
       (SELECT count(*) FROM helios_store.states) AS states, (SELECT count(*) FROM helios_store.history) AS history,
       (SELECT count(*) FROM helios_store.change_log) AS changes,
       (SELECT count(*) FROM helios_store.invalidations) AS invalidations;
CREATE FUNCTION columns(regclass) RETURNS text
RETURN (SELECT string_agg(concat_ws(' ', attname, format_type(atttypid, atttypmod), attcollation), ', ' ORDER BY attnum)
        FROM pg_attribute WHERE attrelid = $1);
CREATE FUNCTION refresh(view regclass, method text = 'auto') RETURNS text
RETURN (SELECT concat_ws('|', r.method, reason, changes, rows_written) FROM helios.refresh_view(view, method) r);
\set query 'SELECT shop, avg(amount) AS mean, min(amount)::numeric(6, 1) AS least FROM sale GROUP BY shop'
CREATE VIEW plain AS :query;
SELECT census AS before FROM census \gset
SET helios.rewrite = off;

-- create_view
SELECT is(helios.create_view('takings', :'query', refresh => 'manual')::text, 'takings', 'create_view returns the view');
SELECT is(columns('takings'), columns('plain'), 'it has exactly the columns of its query');
SELECT bag_eq('TABLE takings', 'TABLE plain', 'and its rows');

CREATE SCHEMA "Other Schema";
SELECT is(helios.create_view(name, query, refresh => mode)::text, created, description)
FROM (VALUES ('  UPPER ', E'/* why */ select 1 ; -- done\n', ' Manual ', 'upper', 'case, spaces, comments and a semicolon'),
             ('"Other Schema"."a ""b"".c"', 'VALUES (1)', 'ON COMMIT', '"Other Schema"."a ""b"".c"', 'quoted names'),
             (repeat('x', 63), '(TABLE sale ORDER BY id)', 'on-commit', repeat('x', 63), 'the longest name'),
             ('hollow', 'SELECT FROM sale', 'manual', 'hollow', 'no columns'),
             ('clash', 'SELECT shop AS helios_hash, count(*) FROM sale GROUP BY 1', 'manual', 'clash', 'a name like a hidden one'))
     AS input(name, query, mode, created, description);
SELECT is(count(*), 1000::int8, 'a view without columns has its rows') FROM hollow;
SELECT is(sum(helios.verify_view(view)), 0::numeric, 'all are right') FROM helios.views;
SELECT count(helios.drop_view(view)) FROM helios.views WHERE view_name <> 'takings' \gset
DROP SCHEMA "Other Schema";

SELECT helios.create_view('later', 'TABLE sale', with_data => false) \gset
SELECT throws_ok('TABLE later', '55000', 'view later has not been populated', 'with_data => false cannot be read');
SELECT throws_ok($$SELECT helios.verify_view('later')$$, '55000', NULL, 'or verified');
SELECT is(refresh('later'), 'full|it has not been populated|0|1000', 'until its first refresh');
SELECT helios.drop_view('later') \gset

-- refresh_view
SELECT is(refresh('takings'), 'none|no changes are pending|0|0', 'nothing to do');
UPDATE sale SET amount = amount + 1 WHERE id IN (3, 6);
SELECT isnt_empty('TABLE takings EXCEPT TABLE plain', 'a manual view keeps its rows');
SELECT is(refresh('takings'), 'incremental|2|1', 'two changes to one group');
SELECT bag_eq('TABLE takings', 'TABLE plain', 'and is right after a refresh');
SELECT is(refresh('takings', ' FULL'), 'full|a full refresh was asked for|0|0', 'a full refresh on request');
UPDATE sale SET amount = amount + 1 WHERE id <= 500;
SELECT is(refresh('takings'), 'full|more than 25% of sale changed|500|6', 'above the threshold, auto recomputes');
UPDATE sale SET amount = amount + 1 WHERE id <= 500;
SELECT is(refresh('takings', 'incremental'), 'incremental|500|3', 'incremental ignores the threshold');
SELECT ok(duration_ms > 0, 'duration_ms') FROM helios.refresh_view('takings', 'full');
SELECT throws_ok($$SELECT refresh('takings', 'fast')$$, '22023', NULL, 'an unknown method');

BEGIN;
TRUNCATE sale;
SELECT refresh('takings', 'incremental') AS outcome \gset
SELECT count(*) AS rows FROM takings \gset
ROLLBACK;
SELECT matches(:'outcome'::text, '^full\|.*truncated', 'after TRUNCATE only a full refresh is right, and it says so');
SELECT is(:rows, 0, 'a refresh works inside a transaction');
SELECT bag_eq('TABLE takings', 'TABLE plain', 'and is rolled back with it');

SELECT helios.create_view('best', 'SELECT max(mean) FROM takings', refresh => 'manual') \gset
INSERT INTO sale VALUES (0, 'new', 5000);
SELECT is(refresh('best'), 'none|no changes are pending|0|0', 'a view on a view follows its stored rows');
SELECT is(method, 'incremental', 'cascade refreshes both') FROM helios.refresh_view('best', cascade => true);
SELECT is(max, 5000::numeric, 'in order') FROM best;

-- verify_view
DELETE FROM sale WHERE id = 0;
SELECT is(helios.verify_view('takings'), 0::int8, 'verify_view allows for pending changes');
CREATE FUNCTION liar() RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$BEGIN RETURN current_setting('test.lie'); END$$;
SET test.lie = 1;
SELECT helios.create_view('deceived', 'SELECT id, liar() FROM sale WHERE id <= 2', refresh => 'manual') \gset
SET test.lie = 2;
SELECT is(helios.verify_view('deceived'), 4::int8, 'it counts the rows that are wrong and those that are missing');
DROP FUNCTION liar CASCADE;

-- alter_view
CREATE VIEW options AS
SELECT concat_ws('|', refresh, schedule, enabled, method, real_time, rewrite, max_staleness) AS list
FROM helios.views WHERE view_name = 'takings';
SELECT helios.alter_view('takings', real_time => true, max_staleness => '1 min') \gset
SELECT is(list, 'manual|t|auto|t|t|00:01:00', 'alter_view changes only what is named') FROM options;
SELECT bag_eq('TABLE takings', 'TABLE plain', 'real_time takes effect');
SELECT helios.alter_view('takings', schedule => '@yearly', enabled => false, rewrite => false, method => 'full') \gset
SELECT is(list, 'scheduled|@yearly|f|full|t|f|00:01:00', 'a schedule makes it scheduled') FROM options;
SELECT is(refresh('takings'), 'full|the view''s method is full|1|1', 'method takes effect');
SELECT helios.alter_view('takings', refresh => 'immediate', method => 'auto', real_time => false, enabled => true) \gset
SELECT is(list, 'immediate|t|auto|f|f|00:01:00', 'another mode takes the schedule away') FROM options;
DELETE FROM sale WHERE id = 1;
SELECT bag_eq('TABLE takings', 'TABLE plain', 'immediate takes effect');
SELECT throws_ok($$SELECT helios.alter_view('takings', refresh => 'scheduled')$$, '22023', 'a scheduled view needs a schedule');
DROP VIEW options;

-- Only the owner may do any of this.
CREATE ROLE regress_stranger;
GRANT ALL ON sale TO regress_stranger;
GRANT SELECT ON takings TO regress_stranger;
SET ROLE regress_stranger;
SELECT throws_ok(format('SELECT helios.%s(''takings'')', name), '42501', NULL, name || ' needs ownership')
FROM unnest('{refresh_view,verify_view,alter_view,drop_view}'::text[]) name;
RESET ROLE;
SELECT current_setting('server_version_num')::int >= 170000 AS has_maintain \gset
\if :has_maintain
GRANT MAINTAIN ON takings TO regress_stranger;
SET ROLE regress_stranger;
SELECT lives_ok('REFRESH MATERIALIZED VIEW takings', 'MAINTAIN is enough to refresh');
RESET ROLE;
\else
SELECT skip('MAINTAIN came with PostgreSQL 17');
\endif
DROP OWNED BY regress_stranger;
DROP ROLE regress_stranger;

-- drop_view
SELECT throws_ok($$SELECT helios.drop_view('takings')$$, '2BP01', NULL, 'drop_view spares a view that others read');
UPDATE sale SET amount = 0 WHERE id = 2;
SELECT helios.drop_view('takings', cascade => true) \gset
SELECT is_empty('TABLE helios.views', 'cascade drops those too');
SELECT is(census, :'before', 'and nothing is left behind') FROM census;

SELECT * FROM finish();
