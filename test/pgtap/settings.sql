-- The settings of capture and of the choice to recompute.
SET client_min_messages = warning;
SELECT plan(8);

CREATE TABLE note (id int PRIMARY KEY, body text);
INSERT INTO note SELECT n, repeat('a', 100) FROM generate_series(1, 1000) n;
ANALYZE note;
CREATE MATERIALIZED VIEW notes WITH (helios.refresh = manual) AS TABLE note;
\set rewrite_notes 'UPDATE note SET body = translate(body, ''ab'', ''ba'') WHERE id <= 100'

:rewrite_notes;
SELECT batches, size_bytes AS compressed FROM helios.change_logs \gset
SELECT is(:batches, 1, 'a statement''s changes make one batch');
SELECT is(method, 'incremental', 'a tenth of the rows is below the threshold') FROM helios.refresh_view('notes');

SET helios.compress_changes = off;
SET helios.full_refresh_threshold_percent = 5;
:rewrite_notes;
SELECT cmp_ok(size_bytes, '>', 4 * :compressed::int8, 'compress_changes') FROM helios.change_logs;
SELECT is(reason, 'more than 5% of note changed', 'full_refresh_threshold_percent') FROM helios.refresh_view('notes');

SET helios.max_batch_size = 25;
:rewrite_notes;
SELECT is(batches, 4::int8, 'max_batch_size') FROM helios.change_logs;
REFRESH MATERIALIZED VIEW notes;

\set edit_thrice 'DO $$BEGIN FOR n IN 1..3 LOOP UPDATE note SET body = body || n WHERE id = 1; END LOOP; END$$'
:edit_thrice;
SELECT size_bytes AS coalesced FROM helios.change_logs \gset
SELECT is(rows_written, 2::int8, 'a row that changes thrice is replaced once') FROM helios.refresh_view('notes');
SET helios.coalesce_changes = off;
:edit_thrice;
SELECT cmp_ok(size_bytes, '>', 2 * :coalesced::int8, 'coalesce_changes keeps the versions between out of the log')
FROM helios.change_logs;

SELECT is(helios.verify_view('notes'), 0::int8, 'none of them changes the rows');
SELECT * FROM finish();
