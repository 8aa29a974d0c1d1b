-- The tour that scripts/demo gives. It sets the variables q1 and definition.

CREATE EXTENSION helios_mv;

\echo '\n== Q1, the pricing summary report, on the base table\n'
\echo :q1 '\n'
EXPLAIN (COSTS OFF) :q1;
\timing on
:q1;
\timing off

\echo '\n== Creating a view, with a row for each flag, status and day\n'
\echo 'SELECT helios.create_view(''daily_pricing'', $$'
\echo :definition
\echo '$$, refresh => ''manual'');\n'
SELECT helios.create_view('daily_pricing', :'definition', refresh => 'manual');

\echo '== The same Q1, unchanged\n'
EXPLAIN (COSTS OFF) :q1;
\timing on
:q1;
\timing off

\echo '\n== A write, and no refresh\n'
\set ECHO queries
UPDATE lineitem SET l_quantity = l_quantity + 1 WHERE l_orderkey <= 250;
SELECT view, state, pending_changes FROM helios.views;
\set ECHO none

\echo '== Q1 again: the pending changes are merged into the view''s rows\n'
EXPLAIN (ANALYZE, COSTS OFF, TIMING OFF, SUMMARY OFF, BUFFERS OFF) :q1;
\timing on
:q1;
\timing off

\echo '\n== Checking that answer against the base table\n'
CREATE TEMPORARY TABLE through_view AS :q1;
SET helios.rewrite = off;
CREATE TEMPORARY TABLE from_base_table AS :q1;
RESET helios.rewrite;
SELECT count(*) AS rows_that_differ
FROM ((TABLE through_view EXCEPT ALL TABLE from_base_table)
      UNION ALL (TABLE from_base_table EXCEPT ALL TABLE through_view)) AS difference;

\echo '== An incremental refresh\n'
\set ECHO queries
SELECT * FROM helios.refresh_view('daily_pricing');
SELECT view, state, pending_changes, helios.verify_view(view) AS wrong_rows FROM helios.views;
