-- What a rewrite takes for granted is tested when it runs.
\set ECHO none
\getenv root PG_ABS_SRCDIR
\i :root/sql/include/rewrite.sql
\set ECHO all

-- The guard's choice in one execution.
CREATE FUNCTION choice(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO plan;
    RETURN concat_ws(': ', coalesce(plan->0->'Plan'->>'Branch', 'not rewritten'), plan->0->'Plan'->>'Reason');
END $$;

-- The same, but it fails if the rows differ.
CREATE FUNCTION branch(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    chosen text := choice(query);
BEGIN
    ASSERT answer(query, current_setting('helios.rewrite')) = answer(query, 'off'), 'the answers differ';
    RETURN chosen;
END $$;
SET helios.rewrite = force;

-- On 1 April 1893 Berlin went from midnight to 00:06:32, so that hour's bucket begins on the day before.
SET timezone = 'Europe/Berlin';
CREATE TABLE event (kind int, at timestamptz);
INSERT INTO event VALUES (1, '1850-01-01 10:30'), (1, '2024-03-31 03:30'), (2, '2024-04-01 00:30'), (2, '-infinity');
CALL only_view($$SELECT kind, date_trunc('hour', at), count(*) FROM event GROUP BY 1, 2$$);
\set days 'SELECT at::date, count(*) FROM event GROUP BY 1'
SELECT branch(:'days');
INSERT INTO event VALUES (1, '1893-04-01 00:30');
SELECT branch(:'days');
SELECT method FROM helios.refresh_view('v', 'incremental');
SELECT branch(:'days');
:days ORDER BY 1;
SELECT branch($$SELECT count(*) FROM event WHERE at::date = '1893-04-01'$$);
SELECT branch($$SELECT count(*) FROM event WHERE at >= '1893-04-01 00:06:32'$$);

-- Queries that keep away from that row are still answered.
SELECT branch($$SELECT date_trunc('hour', at), count(*) FROM event GROUP BY 1$$);
SELECT branch($$SELECT count(*) FROM event WHERE at >= '1800-01-01' AND at < '2024-04-01 00:45'$$);
SELECT branch($$SELECT at::date, count(*) FROM event WHERE at >= '2024-01-01' GROUP BY 1$$);
SELECT branch($$SELECT at::date, count(*) FROM event WHERE at > '2024-01-01 00:10' GROUP BY 1$$);
SET plan_cache_mode = force_generic_plan;
PREPARE days_of(int) AS SELECT at::date, count(*) FROM event WHERE kind = $1 GROUP BY 1;
SELECT branch('EXECUTE days_of(1)'), branch('EXECUTE days_of(2)');
RESET plan_cache_mode;
DELETE FROM event WHERE extract(year FROM at) = 1893;
SELECT branch(:'days');

-- Until 2011 Newfoundland set its clocks back from 00:01, into the day before. Chatham still changes them at 02:45.
SET timezone = 'America/St_Johns';
CALL only_view($$SELECT date_trunc('day', at), count(*) FROM event GROUP BY 1$$);
SELECT branch($$SELECT date_trunc('month', at), count(*) FROM event GROUP BY 1$$);
INSERT INTO event VALUES (1, '2009-11-01 02:30:30Z'), (1, '2009-11-01 02:45Z');
SELECT branch($$SELECT count(*) FROM event WHERE at >= '2009-11-01 02:30Z'$$);
SET timezone = 'Pacific/Chatham';
CALL only_view($$SELECT date_trunc('hour', at), count(*) FROM event GROUP BY 1$$);
SELECT branch(:'days');
RESET timezone;

-- Rows that were written past a foreign key, before the view or after it, until they are put right.
SET session_replication_role = replica;
INSERT INTO sale VALUES (0, 999, 'web', 1, 1, 1, '2024-01-01');
RESET session_replication_role;
CALL only_view($$SELECT b.tier, count(*) FROM sale s JOIN buyer b ON b.id = s.buyer_id GROUP BY 1$$);
\set sales 'SELECT count(*) FROM sale'
SELECT branch(:'sales');
:sales;
SELECT branch($$SELECT tier, count(*) FROM sale s LEFT JOIN buyer b ON b.id = s.buyer_id GROUP BY 1$$);
DELETE FROM sale WHERE id = 0;
SELECT branch(:'sales');
SET session_replication_role = replica;
UPDATE sale SET buyer_id = 2 WHERE id = 1;
SELECT branch(:'sales');
DELETE FROM buyer WHERE id = 1;
RESET session_replication_role;
SELECT branch(:'sales');
INSERT INTO buyer VALUES (1, 1, 'back', 1);
SELECT branch(:'sales');

BEGIN;
ALTER TABLE sale DISABLE TRIGGER ALL;
UPDATE sale SET buyer_id = 999 WHERE id = 1;
ALTER TABLE sale ENABLE TRIGGER ALL;
SELECT branch(:'sales');
ROLLBACK;
SELECT branch(:'sales');

-- What a transaction has put right may yet be rolled back.
SET session_replication_role = replica;
UPDATE sale SET buyer_id = 999 WHERE id = 1;
RESET session_replication_role;
CALL only_view($$SELECT b.tier, count(*) FROM sale s LEFT JOIN buyer b ON b.id = s.buyer_id GROUP BY 1$$);
\set tiers 'SELECT tier, count(*) FROM sale s JOIN buyer b ON b.id = s.buyer_id GROUP BY 1'
BEGIN;
DELETE FROM sale WHERE id = 1;
SELECT branch(:'tiers');
ROLLBACK;
SELECT branch(:'tiers');
DELETE FROM sale WHERE id = 1;

-- A trigger that cancels a cascade, and is gone by the time of the query.
ALTER TABLE sale DROP CONSTRAINT sale_buyer, ADD CONSTRAINT sale_buyer FOREIGN KEY (buyer_id) REFERENCES buyer ON DELETE CASCADE;
SELECT branch(:'tiers');
CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
CREATE TRIGGER keep BEFORE DELETE ON sale FOR EACH ROW EXECUTE FUNCTION refuse();
SELECT branch(:'tiers');
DELETE FROM buyer WHERE id = 2;
DROP TRIGGER keep ON sale;
SELECT branch(:'tiers');
SELECT count(*) FROM helios_store.bypasses WHERE source = 'sale'::regclass;

-- A bypass that follows one that was rolled back.
DELETE FROM sale WHERE buyer_id = 2;
SELECT branch(:'tiers');
BEGIN;
SET LOCAL session_replication_role = replica;
SAVEPOINT first;
UPDATE sale SET buyer_id = 999 WHERE id = 2;
ROLLBACK TO first;
UPDATE sale SET buyer_id = 999 WHERE id = 2;
COMMIT;
SELECT branch(:'tiers');

-- A constraint that the statement itself adds, before a stable function plans under its snapshot.
CREATE TABLE box (size int);
INSERT INTO box VALUES (NULL), (5);
CALL only_view('SELECT count(*) FROM box');
CREATE FUNCTION sized() RETURNS int8 STABLE LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT count(size) FROM box); END';
CREATE FUNCTION require_size() RETURNS void LANGUAGE plpgsql AS
'BEGIN DELETE FROM box WHERE size IS NULL; ALTER TABLE box ALTER size SET NOT NULL; END';
SELECT require_size(), sized();
SELECT branch('SELECT count(size) FROM box');

-- A large table is searched once that has come to pay, and never by a small query. One partition is written to directly.
CREATE TABLE line (city_id int NOT NULL REFERENCES city) PARTITION BY LIST (city_id);
CREATE TABLE few_lines PARTITION OF line FOR VALUES IN (5);
CREATE TABLE lines PARTITION OF line DEFAULT;
INSERT INTO line SELECT CASE WHEN i % 15 = 0 THEN 5 ELSE 1 + i % 4 END FROM generate_series(1, 450000) i;
ANALYZE line;
CALL only_view($$SELECT city_id, name, count(*) FROM line JOIN city ON id = city_id GROUP BY 1, 2$$);
RESET helios.rewrite;
SELECT choice('SELECT count(*) FROM line');
SELECT DISTINCT choice('SELECT count(*) FROM line WHERE city_id = 5') FROM generate_series(1, 40);
SELECT branch('SELECT count(*) FROM line');
SET session_replication_role = replica;
INSERT INTO lines VALUES (999);
RESET session_replication_role;
SET helios.rewrite = force;
SELECT branch('SELECT count(*) FROM line');

DROP SCHEMA rewriting CASCADE;
SELECT count(*) FROM helios_store.bypasses;
