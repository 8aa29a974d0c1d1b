-- Views over tables whose changes cannot be seen. test/tap/remote.pl has those on another server.
CREATE SCHEMA external;
SET search_path = external;
SET client_min_messages = warning;
\pset tuples_only on
\pset format unaligned
\set SHOW_CONTEXT never
CREATE EXTENSION file_fdw;
CREATE SERVER lake FOREIGN DATA WRAPPER file_fdw;

CREATE FUNCTION path_of(name text) RETURNS text LANGUAGE sql AS $$
    SELECT format('%s/helios_test_%s.csv', current_setting('data_directory'), name) $$;
CREATE PROCEDURE write_file(name text, rows text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('COPY (%s) TO %L', rows, path_of(name));
END $$;
CREATE FUNCTION refreshed(view regclass, how text = 'auto', only_these regclass[] = NULL) RETURNS text LANGUAGE sql AS $$
    SELECT format('%s (%s), %s changes', method, reason, changes) FROM helios.refresh_view(view, how, partitions => only_these) $$;

CREATE TABLE shop (id int PRIMARY KEY, city text);
INSERT INTO shop VALUES (1, 'Oslo'), (2, 'Oslo'), (3, 'Lima');
CALL write_file('sale', 'VALUES (1, 10.5), (2, 20), (3, 5)');
SELECT path_of('sale') AS sale, path_of('old') AS old, path_of('new') AS new \gset
CREATE FOREIGN TABLE sale (shop int, amount numeric) SERVER lake OPTIONS (filename :'sale');
SELECT helios.create_view('takings', 'SELECT city, sum(amount), max(amount) FROM sale JOIN shop ON id = shop GROUP BY 1',
                          refresh => 'manual');

-- The view keeps what it read until it is refreshed.
CALL write_file('sale', 'VALUES (1, 10.5), (2, 20), (3, 7)');
SELECT * FROM takings ORDER BY city;
SELECT state, state_reason FROM helios.views WHERE view = 'takings'::regclass;
SELECT refreshed('takings');
SELECT * FROM takings ORDER BY city;

-- Rewrites use it only within max_staleness.
SET helios.rewrite = force;
CALL write_file('sale', 'VALUES (1, 10.5), (2, 20), (3, 8)');
PREPARE total AS SELECT sum(amount) FROM sale JOIN shop ON id = shop;
EXECUTE total;
SELECT helios.alter_view('takings', max_staleness => '1 hour');
EXECUTE total;
SELECT helios.alter_view('takings', max_staleness => '1 microsecond');
EXECUTE total;
RESET helios.rewrite;
SELECT refreshed('takings');

-- An incremental refresh applies what was declared, and reads nothing else from the file.
CALL write_file('sale', $$VALUES ('not', 'readable')$$);
SELECT helios.record_change('sale', NULL, (3, 1)::sale);
SELECT helios.record_change('sale', (2, 20)::sale, (3, 20)::sale);
SELECT helios.record_change('sale', ROW(3, 8::numeric), NULL);
BEGIN;
SELECT helios.record_change('sale', NULL, (1, 1000)::sale);
ROLLBACK;
SELECT pending_changes FROM helios.views WHERE view = 'takings'::regclass;
SELECT refreshed('takings', 'incremental');
SELECT * FROM takings ORDER BY city;
SELECT refreshed('takings', 'incremental');

-- A failed refresh leaves the last good contents.
SELECT refreshed('takings');
SELECT * FROM takings ORDER BY city;

-- Changes to the local tables are captured, and joined to the file.
CALL write_file('sale', 'VALUES (1, 10.5), (3, 20), (3, 1)');
UPDATE shop SET city = 'Rome' WHERE id = 1;
SELECT refreshed('takings', 'incremental');
SELECT helios.verify_view('takings');

-- A declaration that cannot be true leads to a recomputation, and one that a full refresh covers is not applied again.
SELECT helios.record_change('sale', (1, 5)::sale, NULL) FROM generate_series(1, 2);
SELECT refreshed('takings', 'incremental');
SELECT helios.verify_view('takings');
SELECT helios.record_change('sale', NULL, (3, 1)::sale);
SELECT refreshed('takings');
SELECT refreshed('takings', 'incremental');
SELECT helios.verify_view('takings');

SELECT helios.record_change('shop', NULL, (4, 'Bern')::shop);
\set VERBOSITY terse
SELECT helios.record_change('sale', NULL, (4, 'Bern')::shop);
\set VERBOSITY default
SELECT helios.record_change('sale', NULL, 4);
SELECT helios.record_change('sale', NULL::sale, NULL);
CREATE ROLE regress_helios_loader;
GRANT USAGE ON SCHEMA external TO regress_helios_loader;
GRANT INSERT ON sale TO regress_helios_loader;
SET ROLE regress_helios_loader;
SELECT helios.record_change('sale', NULL, (3, 1)::sale);
SELECT helios.record_change('sale', (3, 1)::sale, NULL);
RESET ROLE;

-- Only the named partitions are read again, with the local ones that changed.
CREATE TABLE reading (year int, value int) PARTITION BY LIST (year);
CALL write_file('old', 'VALUES (2022, 1)');
CALL write_file('new', 'VALUES (2023, 2)');
CREATE FOREIGN TABLE reading_old PARTITION OF reading FOR VALUES IN (2022) SERVER lake OPTIONS (filename :'old');
CREATE FOREIGN TABLE reading_new PARTITION OF reading FOR VALUES IN (2023) SERVER lake OPTIONS (filename :'new');
CREATE TABLE reading_now PARTITION OF reading FOR VALUES IN (2024);
SELECT helios.create_view(method, 'SELECT year, sum(value) FROM reading GROUP BY 1', refresh => 'manual', method => method)
FROM unnest('{auto, partition}'::text[]) method;
SELECT helios.create_view('overall', 'SELECT sum(value) FROM reading', refresh => 'manual');
CALL write_file('old', 'VALUES (2022, 100)');
CALL write_file('new', 'VALUES (2023, 200)');
INSERT INTO reading VALUES (2024, 3);
SELECT refreshed(view, only_these => '{reading_new}') FROM unnest('{auto, partition, overall}'::regclass[]) view;
SELECT * FROM auto FULL JOIN partition USING (year) ORDER BY year;
SELECT refreshed('partition');
SELECT helios.record_change('reading_old', NULL, (2022, 10)::reading_old);
SELECT refreshed('auto', 'incremental');
SELECT * FROM auto ORDER BY year;
SELECT helios.record_change('reading', NULL, (2024, 10)::reading);

DROP SCHEMA external CASCADE;
DROP ROLE regress_helios_loader;
