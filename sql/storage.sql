-- The storage backends. test/tap/storage.pl has crashes, standbys, dumps and the worker's compaction.
CREATE SCHEMA storages;
SET search_path = storages;
SET client_min_messages = warning;
\pset tuples_only on
\pset format unaligned
\set SHOW_CONTEXT never

CREATE TABLE sale (id int, shop int, amount numeric) PARTITION BY LIST (shop);
CREATE TABLE sale_0 PARTITION OF sale FOR VALUES IN (0);
CREATE TABLE sale_rest PARTITION OF sale FOR VALUES IN (1, 2, 3, 4);
INSERT INTO sale SELECT n, n % 5, n % 7 FROM generate_series(1, 1000) n;
ANALYZE sale;

SELECT helios.create_view('bad', 'TABLE sale', storage => 'columnar');
SELECT helios.create_view('bad', 'TABLE sale', storage => 'hybrid', access_method => 'Nowhere');
SELECT helios.create_view('bad', 'TABLE sale', storage => 'hybrid', access_method => 'btree');
SELECT helios.create_view('bad', 'TABLE sale', access_method => 'heap');

-- A second heap stands in for Citus's columnar on a server that lacks it.
DO $$ BEGIN
    IF EXISTS (SELECT FROM pg_available_extensions WHERE name = 'citus_columnar') THEN
        CREATE EXTENSION citus_columnar;
    ELSE
        CREATE ACCESS METHOD columnar TYPE TABLE HANDLER heap_tableam_handler;
    END IF;
END $$;
SET search_path = storages;

-- Rows with many duplicates, groups, and a query that is recomputed; stored and real-time, in each storage.
CREATE TABLE trial AS
SELECT format('%s_%s_%s', shape, storage, mode) AS name, query, storage, mode
FROM (VALUES ('rows', 'SELECT shop, amount FROM sale'),
             ('groups', 'SELECT shop, id % 40 AS lot, sum(amount), min(id) FROM sale GROUP BY 1, 2 HAVING sum(amount) > 9'),
             ('stable', 'SELECT shop, count(*) FROM sale WHERE now() > ''2000-01-01'' GROUP BY 1')) shapes(shape, query),
     unnest('{memory, lsm, columnar, hybrid}'::text[]) storage, unnest('{manual, immediate, live}'::text[]) mode
WHERE shape <> 'stable' OR mode = 'manual';
SELECT count(helios.create_view(name, query, storage => storage, refresh => replace(mode, 'live', 'manual'), real_time => mode = 'live'))
FROM trial;

CREATE FUNCTION differs(name text, query text) RETURNS bool LANGUAGE plpgsql SET helios.rewrite = off AS $$
DECLARE
    result bool;
BEGIN
    EXECUTE format('SELECT EXISTS ((TABLE %1$I EXCEPT ALL %2$s) UNION ALL (%2$s EXCEPT ALL TABLE %1$I))', name, query) INTO result;
    RETURN result;
END $$;
CREATE FUNCTION check_all() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    wrong text[] := ARRAY(SELECT name FROM trial WHERE mode <> 'manual' AND differs(name, query));
    methods text := string_agg(DISTINCT (helios.refresh_view(name::regclass, 'incremental')).method, ', ')
                    FROM trial WHERE mode <> 'immediate' AND name NOT LIKE 'stable%';
BEGIN
    PERFORM helios.refresh_view(name::regclass) FROM trial WHERE name LIKE 'stable%';
    wrong := wrong || ARRAY(SELECT name FROM trial WHERE differs(name, query) OR helios.verify_view(name::regclass) > 0);
    RETURN format('%s; wrong: %s', methods, wrong);
END $$;

SELECT DISTINCT storage, refresh, access_method, relpersistence, amname
FROM helios.views JOIN pg_class ON oid = storage_table JOIN pg_am ON pg_am.oid = relam
WHERE view_name LIKE 'rows%immediate' ORDER BY 1;
SELECT check_all();
INSERT INTO sale VALUES (1001, 1, 1), (1002, 4, 100);
SELECT check_all();
DELETE FROM sale WHERE id IN (1, 36, 1002);
SELECT check_all();
UPDATE sale SET amount = 0 WHERE id % 40 = 2 AND id < 900;
SELECT check_all();
DELETE FROM sale WHERE id % 40 = 3;
INSERT INTO sale VALUES (1, 1, 1);
SELECT check_all();
INSERT INTO sale VALUES (3, 3, 50);
TRUNCATE sale_0;
SELECT check_all();
TRUNCATE sale;
INSERT INTO sale SELECT n, n % 5, n % 3 FROM generate_series(1, 500) n;
SELECT check_all();
SELECT count(helios.drop_view(name::regclass)) FROM trial;
SELECT count(*) FROM pg_class WHERE relnamespace = 'helios_store'::regnamespace AND relname ~ '^(rows|groups|stable)_';
SELECT (SELECT count(*) FROM helios_store.runs), (SELECT count(*) FROM helios_store.witnesses);

-- Columnar storage is appended to while rows only come, and rebuilt when one goes. Hybrid storage leaves its run alone.
BEGIN;
SELECT helios.create_view(storage, 'TABLE sale', refresh => 'manual', storage => storage) FROM unnest('{columnar, hybrid}'::text[]) storage;
CREATE TABLE first_run AS SELECT view, storage_table FROM helios.views WHERE view_name IN ('columnar', 'hybrid');
CREATE FUNCTION refresh_runs() RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    each record;
    rows int;
BEGIN
    PERFORM helios.refresh_view(view) FROM first_run;
    FOR each IN SELECT view, now.storage_table AS run, now.storage_table = first_run.storage_table AS is_first, row_count
                FROM helios.views now JOIN first_run USING (view) ORDER BY view_name LOOP
        EXECUTE format('SELECT count(*) FROM %s', each.run) INTO rows;
        RETURN NEXT format('%s: %s rows, %s in the %s run', each.view, each.row_count, rows, CASE WHEN each.is_first THEN 'same' ELSE 'new' END);
    END LOOP;
END $$;
INSERT INTO sale VALUES (501, 1, 1), (502, 2, 2);
SELECT refresh_runs();
DELETE FROM sale WHERE id = 7;
SELECT refresh_runs();
COMMIT;

-- Rewrites read all of it.
SET helios.rewrite = force;
SELECT helios.drop_view('columnar');
UPDATE sale SET amount = 1000 WHERE id = 8;
SELECT used FROM helios.explain_rewrite('SELECT count(*), sum(amount) FROM sale');
SELECT count(*), sum(amount) FROM sale;
SET helios.rewrite = off;
SELECT count(*), sum(amount) FROM sale;
RESET helios.rewrite;

-- Converting keeps the view's rows, its readers, and the indexes that the storage can have.
SELECT helios.create_view('above', 'SELECT count(*), sum(amount) FROM hybrid', refresh => 'manual');
CREATE FUNCTION convert(target text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM helios.alter_view('hybrid', storage => target);
    INSERT INTO sale VALUES (0, 1, 1);
    PERFORM helios.refresh_view('hybrid', cascade => true);
    RETURN (SELECT format('%s: %s %s, %s indexes', storage, count, sum, (SELECT count(*) FROM helios.indexes i WHERE i.view = v.view AND NOT automatic))
            FROM helios.views v, above WHERE view = 'hybrid'::regclass);
END $$;
CREATE INDEX ON hybrid (id);
SELECT convert('Columnar');
SELECT convert('memory');
CREATE INDEX by_id ON hybrid (id);
SELECT convert('lsm');
SELECT convert('heap');
SELECT convert('hybrid');
DROP INDEX by_id;
ALTER MATERIALIZED VIEW hybrid SET (helios.storage = hybrid, helios.access_method = heap);
SELECT access_method, row_count FROM helios.views WHERE view = 'hybrid'::regclass;
SELECT convert('memory');

-- Memory storage is a table, but no more writable than any other.
SELECT storage_table FROM helios.views WHERE view = 'hybrid'::regclass \gset
DELETE FROM :storage_table;
TRUNCATE :storage_table;
SELECT helios.create_view('empty', 'TABLE sale', storage => 'memory', refresh => 'manual', with_data => false);
TABLE empty;

-- A recomputation does not compare each new row with all the old ones.
CREATE TABLE meter AS SELECT id, 0 AS reading FROM generate_series(1, 2000) id;
SELECT helios.create_view('meters', 'TABLE meter', refresh => 'manual');
UPDATE meter SET reading = id % 2;
BEGIN;
SET LOCAL track_counts = on;
SELECT rows_written FROM helios.refresh_view('meters', 'full');
SELECT pg_stat_get_xact_blocks_fetched(storage_table) BETWEEN 1000 AND 20 * 2000 AS is_linear
FROM helios.views WHERE view_name = 'meters';
COMMIT;

-- Many changes are applied in the order of the index, by a reader and by a refresh, in place and beside a run.
CREATE TABLE pulse AS SELECT nullif(n % 9000, 0) AS place, 'kind ' || n % 7 AS kind FROM generate_series(1, 40000) n;
SELECT helios.create_view(storage || '_pulses', 'TABLE pulse', refresh => 'manual', real_time => true, storage => storage)
FROM unnest('{heap, hybrid}'::text[]) storage;
UPDATE pulse SET place = -place, kind = upper(kind) WHERE place IS NULL OR place % 5 > 0;
SET work_mem = '64kB';
SELECT method, changes, rows_written FROM helios.refresh_view('heap_pulses', 'incremental');
SELECT helios.verify_view('heap_pulses'), helios.verify_view('hybrid_pulses');
SELECT method, changes, rows_written FROM helios.refresh_view('hybrid_pulses', 'incremental');
SELECT helios.verify_view('hybrid_pulses');
RESET work_mem;

DROP SCHEMA storages CASCADE;
DROP EXTENSION IF EXISTS citus_columnar;
DROP ACCESS METHOD IF EXISTS columnar;
