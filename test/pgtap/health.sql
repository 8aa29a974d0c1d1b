-- helios.health(): each problem is listed while it lasts, and its advice ends it.
SET client_min_messages = warning;
SELECT no_plan();

CREATE FUNCTION problems(of regclass, max_lag interval = '1 hour', max_backlog int8 = 1000) RETURNS text
RETURN (SELECT coalesce(string_agg(severity || ': ' || problem, ', '), '') FROM helios.health(max_lag, max_backlog) WHERE view = of);

-- Runs the statement that the advice holds.
CREATE PROCEDURE follow_advice(of regclass, about text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE (SELECT substring(advice FROM '((?:REFRESH|CREATE|ALTER) .*);') FROM helios.health('1 hour', 1000)
             WHERE view = of AND problem = about);
END$$;

CREATE TABLE shop (id int PRIMARY KEY, name text);
CREATE TABLE sale (id int PRIMARY KEY, shop int, amount int);
INSERT INTO shop SELECT n, 'shop ' || n FROM generate_series(0, 9) n;
INSERT INTO sale SELECT n, n % 10, 1 FROM generate_series(1, 2000) n;
ANALYZE shop, sale;
SELECT is_empty('SELECT * FROM helios.health()', 'nothing is wrong without views');

CREATE MATERIALIZED VIEW "Takings" WITH (helios.refresh = manual) AS
SELECT name, sum(amount) FROM sale JOIN shop ON shop.id = sale.shop GROUP BY name WITH NO DATA;
\set takings '''"Takings"'''
SELECT is(problems(:takings), 'warning: missing index, warning: unpopulated', 'a view WITH NO DATA that lacks an index');
CALL follow_advice(:takings, 'unpopulated');
CALL follow_advice(:takings, 'missing index');
SELECT is(problems(:takings), 'info: unused', 'filled and indexed, but never read');
SELECT count(*) FROM "Takings" \gset
SELECT is(problems(:takings), '', 'reading it by name is a use');

UPDATE sale SET amount = 2;
SELECT is(problems(:takings), 'warning: backlog', 'a backlog');
SELECT is(problems(:takings, max_backlog => 2000), '', 'max_backlog sets the limit');
SELECT is(problems(:takings, '0', 2000), '', 'a manual view does not lag');
CALL follow_advice(:takings, 'backlog');
TRUNCATE shop;
SELECT is(problems(:takings), 'warning: stale', 'a manual view that must be recomputed');
CALL follow_advice(:takings, 'stale');
SELECT is(problems(:takings), '', 'refreshed');

CREATE MATERIALIZED VIEW total WITH (helios.refresh = on_commit) AS SELECT sum(100 / amount) FROM sale;
SELECT sum(100 / amount) FROM sale \gset
SELECT is(problems('total'), '', 'answering a query is a use');

-- No worker can apply what is not committed.
BEGIN;
INSERT INTO sale VALUES (0, 0, 1);
SELECT is(problems('total', max_lag => '0'), 'warning: lagging', 'an on_commit view that is behind');
SELECT is(problems('total'), '', 'max_lag sets the limit');
COMMIT;

UPDATE sale SET amount = 0 WHERE id = 1;
DO $$
BEGIN
    FOR attempt IN 1..6000 LOOP
        EXIT WHEN (SELECT state = 'failed' FROM helios.views WHERE view_name = 'total');
        PERFORM pg_sleep(0.01);
    END LOOP;
END$$;
SELECT results_eq($$SELECT severity, problem, detail FROM helios.health() WHERE view = 'total'::regclass$$,
                  $$SELECT 'error', 'failing', 'The last refresh failed: division by zero'$$, 'a refresh that fails');
SELECT results_eq($$SELECT failure_count > 0, last_error, state_reason FROM helios.views WHERE view_name = 'total'$$,
                  $$SELECT true, 'division by zero', 'division by zero'$$, 'helios.views has the failure');
SELECT bag_has($$SELECT trigger, error FROM helios.refresh_history$$, $$VALUES ('commit', 'division by zero')$$,
               'and so has helios.refresh_history');
CREATE ROLE regress_reader;
GRANT SELECT ON total TO regress_reader;
SET ROLE regress_reader;
SELECT set_eq($$SELECT unnest(ARRAY[last_error, state_reason]) FROM helios.views
                UNION SELECT error FROM helios.refresh_history WHERE error IS NOT NULL$$,
              ARRAY['(shown to the view''s owner and to pg_monitor)'], 'a reader is not shown the error, which could quote a row');
RESET ROLE;
DROP OWNED BY regress_reader;
DROP ROLE regress_reader;
DELETE FROM sale WHERE id = 1;
REFRESH MATERIALIZED VIEW total;
SELECT is(problems('total'), '', 'a refresh that succeeds ends it');

CREATE MATERIALIZED VIEW clock WITH (helios.refresh = on_commit) AS SELECT now();
CREATE MATERIALIZED VIEW above WITH (helios.refresh = manual) AS TABLE clock;
SELECT is(problems('clock', max_lag => '0'), 'warning: uncaptured', 'commits cannot keep it fresh; a view on it is a use');
SELECT is(array_agg(severity), '{warning,info}', 'the most urgent come first') FROM helios.health();
CALL follow_advice('clock', 'uncaptured');
SELECT is(problems('clock'), '', 'a schedule can');

SELECT * FROM finish();
