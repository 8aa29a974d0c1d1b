-- The statements and roles that rewriting applies to.
\set ECHO none
\getenv root PG_ABS_SRCDIR
\i :root/sql/include/rewrite.sql
\set ECHO all

CALL only_view($$SELECT buyer_id, kind, sum(units) AS units FROM sale GROUP BY 1, 2$$);
CREATE VIEW per_kind AS SELECT kind, sum(units) AS units FROM sale GROUP BY kind;
CREATE FUNCTION units_of(text) RETURNS SETOF bigint LANGUAGE sql STABLE AS 'SELECT sum(units) FROM sale WHERE kind = $1';
SELECT verdict($$SELECT * FROM per_kind WHERE units > 0$$);
SELECT verdict($$SELECT * FROM units_of('web')$$);

-- Each of these statements reads the view once.
SELECT helios.reset_rewrite_stats();
CREATE TABLE report AS TABLE per_kind;
INSERT INTO report TABLE per_kind;
COPY (SELECT sum(units) FROM sale) TO STDOUT;
SELECT units_of('web');
DO $$BEGIN ASSERT (SELECT sum(units) FROM sale) * 2 = (SELECT sum(units) FROM report); END$$;
BEGIN;
DECLARE kinds SCROLL CURSOR FOR SELECT DISTINCT kind FROM sale ORDER BY kind;
FETCH LAST FROM kinds;
FETCH FIRST FROM kinds;
COMMIT;
SELECT hits();

-- A cursor that could be updated stays on the table.
CALL only_view($$SELECT id, kind, units FROM sale WHERE units = 3$$);
BEGIN;
SET LOCAL helios.rewrite = force;
DECLARE threes CURSOR FOR SELECT id FROM sale WHERE units = 3;
MOVE threes;
UPDATE sale SET kind = 'fair' WHERE CURRENT OF threes;
DECLARE sorted CURSOR FOR SELECT kind FROM sale WHERE units = 3 ORDER BY kind;
FETCH sorted;
SELECT hits();
ROLLBACK;

-- A view on a view answers queries on that view, and on the tables if that view is real-time.
SELECT helios.create_view('kinds', $$SELECT kind, count(*) FROM v GROUP BY kind$$, refresh => 'manual');
SELECT verdict($$SELECT count(*) FROM v$$);
SELECT helios.drop_view('kinds');
SELECT helios.alter_view('v', real_time => true);
SELECT helios.create_view('kinds', $$SELECT kind, count(*) FROM v GROUP BY kind$$, refresh => 'manual');
UPDATE sale SET units = 3 WHERE id <= 10;
SELECT verdict($$SELECT count(*) FROM v WHERE kind = 'web'$$);
SELECT verdict($$SELECT max(id) FROM v$$);
SELECT verdict($$SELECT count(*) FROM sale WHERE units = 3$$);
SELECT helios.drop_view('kinds');

-- Only max_staleness gives an old answer.
CALL only_view($$SELECT count(*) FROM sale$$);
SELECT helios.alter_view('v', max_staleness => '1 hour');
DELETE FROM sale WHERE id <= 10;
SELECT count(*) FROM sale;
SELECT helios.alter_view('v', max_staleness => '0');
SELECT count(*) FROM sale;
BEGIN;
TRUNCATE sale;
SELECT verdict($$SELECT count(*) FROM sale$$);
ROLLBACK;

-- Matching runs nothing for a role that could not have changed the table anyway.
CREATE ROLE regress_guest;
GRANT USAGE, CREATE ON SCHEMA rewriting TO regress_guest;
GRANT SELECT, TRIGGER ON city TO regress_guest;
SET ROLE regress_guest;
CREATE FUNCTION notice(int) RETURNS boolean LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    IF current_user <> 'regress_guest' THEN RAISE WARNING 'run as another role'; END IF;
    RETURN true;
END $$;
SELECT helios.create_view('guest', $$SELECT id, name FROM city WHERE notice(id)$$, refresh => 'manual');
SELECT verdict($$SELECT name FROM city WHERE id = 2$$);
RESET ROLE;
SELECT verdict($$SELECT name FROM city WHERE id = 2$$);

-- Neither an explanation nor the order of a union tells a role more than it may read.
CALL only_view($$SELECT id FROM sale WHERE price > 300$$);
GRANT SELECT (id) ON sale TO regress_guest;
SET ROLE regress_guest;
SELECT * FROM helios.explain_rewrite('SELECT id FROM sale');
SELECT * FROM helios.explain_rewrite('SELECT id FROM sale WHERE price > 300');
SELECT helios.reset_rewrite_stats();
RESET ROLE;
SELECT helios.reset_rewrite_stats();
SET ROLE regress_guest;
SET helios.rewrite = force;
SELECT sum(id) FROM sale;
SELECT rewrites FROM helios.rewrite_stats;
RESET ROLE;
GRANT SELECT (price) ON sale TO regress_guest;
SET ROLE regress_guest;
SELECT sum(id) FROM sale;
SELECT rewrites FROM helios.rewrite_stats;
RESET ROLE;
DROP OWNED BY regress_guest;
DROP ROLE regress_guest;

DROP SCHEMA rewriting CASCADE;
