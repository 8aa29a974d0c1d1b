-- Rewrites that look right, but would change an answer or raise a new error.
\set ECHO none
\getenv root PG_ABS_SRCDIR
\i :root/sql/include/rewrite.sql
\set ECHO all

-- The one row of a view without keys stands for no rows here.
CALL only_view($$SELECT count(*), sum(price) FROM sale WHERE units = 77$$);
SELECT verdict($$SELECT max(units), sum(1), count(DISTINCT units), avg(units) FROM sale WHERE units = 77$$);

CALL only_view($$SELECT kind, count(*), sum(units) AS units, sum(id % 3) AS rest FROM sale GROUP BY 1$$);
SELECT verdict($$SELECT kind, grouping(kind), count(*) FROM sale GROUP BY 1$$);
SELECT verdict($$SELECT kind, regexp_split_to_table(kind || kind, ''), count(*) FROM sale GROUP BY 1, 2$$);
-- The divisor is zero for the group that the subquery leaves out.
SELECT verdict($$SELECT * FROM (SELECT kind, sum(units) / sum(id % 3) AS ratio FROM sale
                 WHERE kind IN ('shop', 'phone', 'a', 'b', 'c', 'd') GROUP BY 1) ratios WHERE ratio > 1$$);

-- A view with a hidden key spoils no other.
SELECT helios.create_view('sizes', 'SELECT DISTINCT count(*) FROM sale GROUP BY kind', refresh => 'manual');
SELECT verdict($$SELECT kind, count(*) FROM sale GROUP BY 1$$);
SELECT helios.drop_view('sizes');

-- The rewrite calls no avg(), but the query does.
CREATE ROLE regress_averager;
GRANT USAGE ON SCHEMA rewriting TO regress_averager;
GRANT SELECT ON sale TO regress_averager;
BEGIN;
REVOKE EXECUTE ON FUNCTION avg(int) FROM PUBLIC;
SET LOCAL helios.rewrite = force;
SET LOCAL ROLE regress_averager;
SELECT avg(units) FROM sale;
ROLLBACK;
DROP OWNED BY regress_averager;
DROP ROLE regress_averager;

-- Stored sums are added by an aggregate of our own, which keeps scale, NaN, infinities and huge values.
CREATE TABLE amounts AS SELECT n % 7 AS kind, n, 1.5 AS amount FROM generate_series(1, 50) n;
INSERT INTO amounts VALUES (0, 0, 'NaN'), (1, 0, 'Infinity'), (2, 0, 1e80), (3, 0, 1e-30), (4, 0, -9.250), (7, 0, NULL),
                           (5, 0, 'Infinity'), (5, -1, '-Infinity');
CALL only_view($$SELECT kind, n, sum(amount) FROM amounts GROUP BY 1, 2$$);
SELECT verdict($$SELECT kind, sum(amount), avg(amount) FROM amounts GROUP BY 1$$);

-- A table that is joined back has rows on which the cast fails.
UPDATE buyer SET name = id WHERE tier = 1;
CALL only_view($$SELECT id FROM buyer WHERE tier = 1$$);
SELECT verdict($$SELECT count(*) FROM buyer WHERE tier = 1 AND name::int > 5$$);

-- The order of a plain view shows through.
CREATE VIEW newest AS SELECT id FROM buyer ORDER BY id DESC;
CALL only_view($$SELECT * FROM newest$$);
SELECT answer('SELECT * FROM newest LIMIT 2', 'force');

DROP SCHEMA rewriting CASCADE;
