-- Bad input gets an error with its SQLSTATE, cause and hint, and leaves nothing behind.
CREATE SCHEMA bad_input;
SET search_path = bad_input;
\pset tuples_only on
\pset format unaligned
CREATE TABLE item (id int, price int);
INSERT INTO item VALUES (1, 0);
CREATE TEMP TABLE scratch (id int);
CREATE TEMP VIEW passing AS TABLE item;
CREATE FUNCTION try(call text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE detail text; hint text;
BEGIN
    EXECUTE 'SELECT helios.' || call;
    RETURN 'accepted';
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
    RETURN concat_ws(E'\n    ', SQLSTATE || ' ' || SQLERRM, nullif(detail, ''), nullif(hint, ''));
END$$;
CREATE VIEW census AS
SELECT (SELECT count(*) FROM pg_class WHERE relnamespace IN ('bad_input'::regnamespace, 'helios_store'::regnamespace)) AS relations,
       (SELECT count(*) FROM pg_trigger WHERE tgrelid = 'item'::regclass) AS triggers,
       (SELECT count(*) FROM pg_seclabel) AS labels, (SELECT count(*) FROM helios_store.views) AS views;
SELECT census AS before FROM census \gset

-- Queries
SELECT try($$create_view('v', '')$$);
SELECT try($$create_view('v', '-- nothing')$$);
SELECT try($$create_view('v', 'SELECT 1; SELECT 2')$$);
SELECT try($$create_view('v', 'DELETE FROM item RETURNING id')$$);
SELECT try($$create_view('v', 'SELECT * INTO copy FROM item')$$);
SELECT try($$create_view('v', 'WITH gone AS (DELETE FROM item RETURNING id) TABLE gone')$$);
SELECT try($$create_view('v', 'TABLE scratch')$$);
SELECT try($$create_view('v', 'SELECT (SELECT count(*) FROM passing)')$$);
SELECT try($$create_view('v', 'SELECT $1')$$);
SELECT try($$create_view('v', 'SELECT id, id FROM item')$$);
SELECT try($$create_view('v', 'SELECT ROW(id, price) AS pair FROM item')$$);
SELECT try($$create_view('v', 'TABLE missing')$$);
SELECT try($$create_view('v', NULL)$$);

-- An error points into the query, not into the call.
SELECT helios.create_view('v', 'SELECT id, prize FROM item');

-- This one fails only while it is being filled.
SELECT try($$create_view('v', 'SELECT id / price FROM item')$$);

-- Names
SELECT try($$create_view('item', 'SELECT 1')$$);
SELECT try($$create_view('', 'SELECT 1')$$);
SELECT try($$create_view('two words', 'SELECT 1')$$);
SELECT try($$create_view('a.b.c.d', 'SELECT 1')$$);
SELECT try($$create_view('missing.v', 'SELECT 1')$$);
SELECT try($$create_view('pg_temp.v', 'SELECT 1')$$);
SELECT try($$create_view('helios_store.v', 'SELECT 1')$$);
SELECT try($$create_view(NULL, 'SELECT 1')$$);

-- Options
SELECT try($$create_view('v', 'TABLE item', refresh => 'often')$$);
SELECT try($$create_view('v', 'TABLE item', refresh => 'scheduled')$$);
SELECT try($$create_view('v', 'TABLE item', refresh => 'manual', schedule => '1 hour')$$);
SELECT try($$create_view('v', 'TABLE item', schedule => 'whenever')$$);
SELECT try($$create_view('v', 'TABLE item', schedule => '1 hour', timezone => 'Mars/Olympus')$$);
SELECT try($$create_view('v', 'TABLE item', schedule => '1 hour', starts_at => '2030-01-02', ends_at => '2030-01-01')$$);
SELECT try($$create_view('v', 'TABLE item', schedule => '1 hour', scheduler => 'at')$$);
SELECT try($$create_view('v', 'TABLE item', max_staleness => '-1 s')$$);
SELECT try($$create_view('v', 'SELECT random(), now() FROM item', method => 'incremental')$$);
SELECT split_part(try($$create_view('v', 'TABLE item', method => 'magic')$$), E'\n', 1);
SELECT split_part(try($$create_view('v', 'TABLE item', storage => 'tape')$$), E'\n', 1);
SELECT left(try($$create_view('v', 'TABLE item', colour => 'red')$$), 5);
\set VERBOSITY terse
CREATE MATERIALIZED VIEW v WITH (helios.colour = red) AS TABLE item;
\set VERBOSITY default
CREATE MATERIALIZED VIEW v WITH (helios.rewrite = perhaps) AS TABLE item;
CREATE MATERIALIZED VIEW v WITH (helios.with_data = perhaps) AS TABLE item;
CREATE MATERIALIZED VIEW v WITH (helios.max_staleness = long) AS TABLE item;
CREATE MATERIALIZED VIEW v WITH (helios.refresh = manual) AS TABLE scratch;

-- What is not a view of ours
SELECT try($$refresh_view('item')$$);
SELECT try($$verify_view('item')$$);
SELECT try($$drop_view('item')$$);
SELECT try($$alter_view('item', rewrite => false)$$);
SELECT try($$adopt_view('item')$$);
SELECT try($$adopt_view('helios_store.views')$$);
SELECT try($$refresh_view(1)$$);
SELECT try($$refresh_view(NULL)$$);
SELECT try($$explain_view('VACUUM')$$);

BEGIN READ ONLY;
SELECT try($$create_view('v', 'TABLE item')$$);
ROLLBACK;

-- Privileges
CREATE ROLE regress_bad_input;
GRANT USAGE ON SCHEMA bad_input TO regress_bad_input;
SET ROLE regress_bad_input;
SELECT try($$create_view('v', 'TABLE item')$$);
RESET ROLE;
GRANT CREATE ON SCHEMA bad_input TO regress_bad_input;
SET ROLE regress_bad_input;
SELECT try($$create_view('v', 'TABLE item')$$);
SELECT try($$explain_view('TABLE item')$$);
RESET ROLE;
GRANT SELECT ON item TO regress_bad_input;
SET ROLE regress_bad_input;
SELECT try($$create_view('v', 'TABLE item')$$);
SELECT try($$create_view('v', 'TABLE item', with_data => false)$$);
RESET ROLE;

SELECT census::text = :'before' AS nothing_is_left FROM census;

SET client_min_messages = warning;
DROP SCHEMA bad_input CASCADE;
DROP ROLE regress_bad_input;
