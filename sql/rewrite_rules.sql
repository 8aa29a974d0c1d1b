-- Declared equivalences.
\set ECHO none
\getenv root PG_ABS_SRCDIR
\i :root/sql/include/rewrite.sql
\set ECHO all

CALL only_view($$SELECT kind, count(*) AS sales FROM sale GROUP BY kind$$);
SELECT helios.add_rewrite_rule('spelling', $$SELECT sum(1) FROM sale WHERE kind || '' = $1 AND units > 0$$,
                               $$SELECT max(sales) FROM v WHERE kind = $1$$);
SELECT name FROM helios.rewrite_rules;
SELECT verdict($$SELECT sum(1) AS n FROM sale s WHERE s.kind || '' = 'web' AND s.units > 0$$);
SELECT verdict($$SELECT sum(1) FROM sale WHERE kind || '' = 'web' AND units > 1$$);

-- The rule's view is never read stale.
DELETE FROM sale WHERE id <= 30;
SELECT verdict($$SELECT sum(1) FROM sale WHERE kind || '' = 'web' AND units > 0$$);

-- A role that may not read the replacement runs its own query, and may not declare rules.
CREATE ROLE regress_rule_reader;
GRANT USAGE ON SCHEMA rewriting TO regress_rule_reader;
GRANT SELECT ON sale TO regress_rule_reader;
SET ROLE regress_rule_reader;
SELECT sum(1) FROM sale WHERE kind || '' = 'web' AND units > 0;
SELECT rule, reason FROM helios.explain_rewrite($$SELECT sum(1) FROM sale WHERE kind || '' = 'web' AND units > 0$$);
SELECT helios.drop_rewrite_rule('spelling');
RESET ROLE;
DROP OWNED BY regress_rule_reader;
DROP ROLE regress_rule_reader;

SELECT helios.add_rewrite_rule('spelling', 'SELECT id FROM sale', 'SELECT id FROM sale');
SELECT helios.add_rewrite_rule('bad', 'SELECT id FROM sale', 'SELECT kind FROM v');
SELECT helios.add_rewrite_rule('bad', 'SELECT id FROM sale', 'SELECT kind, sales FROM v');
SELECT helios.add_rewrite_rule('bad', 'SELECT kind FROM sale', 'SELECT kind FROM v WHERE sales > $1');
SELECT helios.add_rewrite_rule('bad', 'DELETE FROM sale', 'SELECT 1');
SELECT helios.add_rewrite_rule('bad', 'SELECT 1', 'SELECT 2');
SELECT helios.add_rewrite_rule('bad', NULL, 'SELECT 2');

SELECT helios.drop_rewrite_rule('spelling');
SELECT verdict($$SELECT sum(1) FROM sale WHERE kind || '' = 'web' AND units > 0$$);
SELECT helios.drop_rewrite_rule('spelling');

-- A view that only looks like a rule is none.
CREATE ROLE regress_rule_forger;
SET ROLE regress_rule_forger;
CREATE VIEW helios_store."rewrite rule_forged" AS
SELECT 'forged' AS a, 'SELECT count(*) FROM city' AS b, 'SELECT 0::bigint' AS c, 'rewriting' AS d, 'rewriting.city' AS e, '' AS f;
RESET ROLE;
SELECT count(*), (SELECT count(*) FROM helios.rewrite_rules) FROM city;
GRANT EXECUTE ON FUNCTION helios.add_rewrite_rule TO regress_rule_forger;
SELECT name FROM helios.rewrite_rules;
DROP OWNED BY regress_rule_forger;
DROP ROLE regress_rule_forger;

-- A rule needs no view.
SELECT helios.drop_view('v');
SELECT helios.add_rewrite_rule('last_id', 'SELECT count(*) FROM city', 'SELECT 5::bigint');
SELECT rule, used FROM helios.explain_rewrite('SELECT count(*) FROM city');
SELECT helios.reset_rewrite_stats();
PREPARE cities AS SELECT count(*) FROM city;
EXECUTE cities;
SELECT rewrites FROM helios.rewrite_stats;
SELECT helios.drop_rewrite_rule('last_id');
INSERT INTO city VALUES (6, 'new');
EXECUTE cities;

DROP SCHEMA rewriting CASCADE;
