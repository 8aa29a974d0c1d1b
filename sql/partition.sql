-- Refreshing by partition.
CREATE SCHEMA by_partition;
SET search_path = by_partition;
SET timezone = 'UTC';
SET datestyle = 'ISO';
SET client_min_messages = warning;
\pset tuples_only on
\pset format unaligned
\set SHOW_CONTEXT never

CREATE FUNCTION refreshed(view regclass, how text = 'auto', only_these regclass[] = NULL) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    done record := helios.refresh_view(view, how, partitions => only_these);
BEGIN
    RETURN format('%s: %s (%s), %s wrong', view, done.method, done.reason, helios.verify_view(view));
END $$;
CREATE FUNCTION refresh_all() RETURNS SETOF text LANGUAGE sql AS $$
    SELECT refreshed(view) FROM (SELECT view FROM helios.views JOIN pg_class ON oid = view
                                 WHERE relnamespace = 'by_partition'::regnamespace ORDER BY relname) views $$;
CREATE FUNCTION by_partition(name text, query text, how text = 'partition') RETURNS regclass LANGUAGE sql AS $$
    SELECT helios.create_view(name, query, refresh => 'manual', method => how) $$;

-- Ten days, from January 27 to February 5. One has its columns in another order, and one is partitioned in turn.
CREATE TABLE hit (at timestamptz, page int, ms numeric, note text) PARTITION BY RANGE (at);
CREATE TABLE hit_0127 (note text, gone int, ms numeric, page int, at timestamptz);
ALTER TABLE hit_0127 DROP gone;
ALTER TABLE hit ATTACH PARTITION hit_0127 FOR VALUES FROM ('2024-01-27') TO ('2024-01-28');
CREATE TABLE hit_0128 PARTITION OF hit FOR VALUES FROM ('2024-01-28') TO ('2024-01-29') PARTITION BY LIST (page);
CREATE TABLE hit_0128_home PARTITION OF hit_0128 FOR VALUES IN (0);
CREATE TABLE hit_0128_rest PARTITION OF hit_0128 DEFAULT;
SELECT format('CREATE TABLE hit_%s PARTITION OF hit FOR VALUES FROM (%L) TO (%L)', to_char(day, 'MMDD'), day, day + '1 day')
FROM generate_series('2024-01-29'::timestamptz, '2024-02-05', '1 day') day \gexec
INSERT INTO hit SELECT '2024-01-27'::timestamptz + n * interval '6 minutes', n % 5, n % 17 FROM generate_series(0, 2399) n;
CREATE TABLE page (page int PRIMARY KEY, title text);
INSERT INTO page SELECT n, 'page ' || n FROM generate_series(0, 3) n;
ANALYZE hit, page;

SELECT by_partition('daily', 'SELECT date(at) AS day, count(DISTINCT page), avg(ms), max(ms) FROM hit GROUP BY 1 HAVING count(*) > 1');
SELECT by_partition('monthly', $$SELECT sum(ms) FROM hit GROUP BY date_trunc('month', at)$$);
SELECT by_partition('tokyo', $$SELECT (at AT TIME ZONE 'Asia/Tokyo')::date AS day, count(*) FROM hit GROUP BY 1$$);
SELECT by_partition('titled', 'SELECT at, title, ms FROM hit LEFT JOIN page USING (page)');
SELECT by_partition('ranked', 'SELECT date(at) AS day, rank() OVER (PARTITION BY date(at) ORDER BY ms) FROM hit');
SELECT refresh_all();

-- Only the changed partitions are read, with those that share a bucket with them. The log holds no rows.
INSERT INTO hit SELECT '2024-02-03 23:00', 1, n FROM generate_series(1, 500) n;
SELECT changes, size_bytes < 100 FROM helios.change_logs WHERE source = 'hit'::regclass;
SELECT refresh_all();
UPDATE hit SET at = '2024-02-05 12:00' WHERE at = '2024-01-27 00:00';
DELETE FROM hit_0128_home WHERE ms > 8;
SELECT refresh_all();
UPDATE hit SET note = 'no view reads this';
SELECT refreshed('daily');
BEGIN;
DELETE FROM hit WHERE at >= '2024-02-03 23:00' AND at < '2024-02-04';
SAVEPOINT undone;
DELETE FROM hit_0130;
ROLLBACK TO undone;
SELECT refreshed('daily');
COMMIT;
SELECT refreshed('daily', only_these => '{hit_0128_home, hit_0201}');
SELECT refreshed('daily', 'full');

-- When another table changes, it says why it recomputes everything.
UPDATE page SET title = 'home' WHERE page = 0;
SELECT refresh_all();

-- Rewrites take the changed partitions from the table, unless the query leaves them out.
CREATE FUNCTION guard_says(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
    rewritten text;
    plain text;
    answer text := format('SELECT string_agg(q::text, '' '' ORDER BY q::text) FROM (%s) q', query);
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO plan;
    EXECUTE answer INTO rewritten;
    SET LOCAL helios.rewrite = off;
    EXECUTE answer INTO plain;
    RESET helios.rewrite;
    RETURN concat_ws(', ', plan->0->'Plan'->>'Branch', plan->0->'Plan'->>'Reason', 'same: ' || (rewritten = plain));
END $$;
SELECT helios.drop_view(view) FROM unnest('{ranked, tokyo}'::regclass[]) view;
SELECT by_partition('pages', 'SELECT date(at) AS day, page, sum(ms) FROM hit GROUP BY 1, 2');
ANALYZE hit;
SELECT guard_says('SELECT page, sum(ms) FROM hit GROUP BY 1');
UPDATE hit_0204 SET ms = ms + 1;
SELECT guard_says('SELECT page, sum(ms) FROM hit GROUP BY 1');
SELECT guard_says($$SELECT page, sum(ms) FROM hit WHERE at < '2024-02-02' GROUP BY 1$$);
SELECT helios.alter_view('pages', real_time => true);
SELECT sum(sum) = (SELECT sum(ms) FROM hit WHERE note IS NOT NULL) FROM pages;
SELECT helios.drop_view('pages');

-- Partitions that come and go cost only themselves, for incremental views too. Row changes elsewhere are applied.
SELECT by_partition('kept', 'SELECT date(at) AS day, title, min(ms), sum(ms) FROM hit JOIN page USING (page) GROUP BY 1, 2', 'incremental');
SELECT by_partition('kept_rows', 'SELECT page, at FROM hit WHERE ms < 5', 'incremental');
SELECT by_partition('kept_total', 'SELECT count(*) FROM hit', 'incremental');
SELECT count(*) FROM refresh_all();
DELETE FROM hit WHERE ms = 3 AND page = 1;
TRUNCATE hit_0130;
INSERT INTO hit VALUES ('2024-01-30 08:00', 1, 1), ('2024-02-01 08:00', 1, -1);
SELECT guard_says('SELECT title, sum(ms) FROM hit JOIN page USING (page) GROUP BY 1');
SELECT refresh_all();
ALTER TABLE hit DETACH PARTITION hit_0127;
DROP TABLE hit_0128_home;
SELECT refresh_all();
UPDATE hit_0127 SET at = at + '10 days';
ALTER TABLE hit ATTACH PARTITION hit_0127 FOR VALUES FROM ('2024-02-06') TO ('2024-02-07');
DELETE FROM hit_0127 WHERE page = 2;
UPDATE page SET title = 'front' WHERE page = 0;
SELECT refresh_all();
DROP TABLE hit_0202;
CREATE TABLE hit_0202 PARTITION OF hit FOR VALUES FROM ('2024-02-02') TO ('2024-02-03');
SELECT refresh_all();
CREATE TABLE hit_0207 PARTITION OF hit FOR VALUES FROM ('2024-02-07') TO ('2024-02-08');
SELECT refresh_all();

-- The default partition holds NULL and the gaps, and gives keys up to new partitions.
CREATE TABLE hit_other PARTITION OF hit DEFAULT;
INSERT INTO hit VALUES (NULL, 1, 1), (NULL, 1, 2), ('1999-01-01', 1, 1), ('2024-03-01', 1, 1), ('2024-03-01', 1, 2), ('infinity', 1, 1);
SELECT refresh_all();
DELETE FROM hit WHERE at = '2024-03-01';
CREATE TABLE hit_march PARTITION OF hit FOR VALUES FROM ('2024-03-01') TO ('2024-04-01');
SELECT refreshed('kept_rows', 'partition');
SELECT refresh_all();
DROP TABLE hit_other;
SELECT refresh_all();

-- Any view that follows the key can be asked to go by partition, and alter_view changes the method.
UPDATE hit_0205 SET ms = 0;
INSERT INTO hit VALUES ('2024-02-05 08:00', 1, 1);
SELECT refreshed(view, 'partition') FROM unnest('{kept, kept_total}'::regclass[]) view;
SELECT helios.alter_view('kept', method => 'partition'), helios.alter_view('monthly', method => 'incremental');
UPDATE hit_0205 SET ms = 1;
SELECT refreshed(view) FROM unnest('{kept, monthly}'::regclass[]) view;

-- An immediate view recomputes the partition in the same transaction, and the views on a view follow its slices.
SELECT helios.create_view('at_once', 'SELECT at, ms FROM hit', refresh => 'immediate', real_time => false);
SELECT by_partition('above', 'SELECT count(*), sum(ms) FROM titled', 'incremental');
TRUNCATE hit_0205;
SELECT method, reason, helios.verify_view(view) FROM helios.refresh_history WHERE view = 'at_once'::regclass AND trigger = 'commit';
SELECT refreshed(view) FROM unnest('{titled, above}'::regclass[]) view;

-- What cannot go by partition.
SELECT by_partition('bad', 'SELECT page, count(*) FROM hit GROUP BY 1');
\set VERBOSITY terse
SELECT by_partition('bad', 'SELECT extract(dow FROM at), count(*) FROM hit GROUP BY 1');
SELECT by_partition('bad', 'SELECT at, rank() OVER (ORDER BY ms) FROM hit');
SELECT by_partition('bad', 'SELECT at FROM page LEFT JOIN hit USING (page)');
SELECT by_partition('bad', 'SELECT a.at FROM hit a JOIN hit b USING (page)');
SELECT by_partition('bad', 'SELECT at FROM hit ORDER BY ms LIMIT 3');
SELECT helios.alter_view('kept_total', method => 'partition');
\set VERBOSITY default
SELECT by_partition('bad', 'SELECT at, random() FROM hit');
SELECT by_partition('bad', 'SELECT * FROM page');
SELECT helios.alter_view('daily', refresh => 'immediate');
SELECT refreshed('daily', only_these => '{page}');
SELECT refreshed('daily', only_these => '{}');
SELECT refreshed('daily', 'full', '{hit_0201}');
DROP TABLE hit CASCADE;

-- Lists, hashes, several columns and expressions.
CREATE TABLE by_list (region text, n int) PARTITION BY LIST (lower(region));
CREATE TABLE list_a PARTITION OF by_list FOR VALUES IN ('north', NULL);
CREATE TABLE list_b PARTITION OF by_list FOR VALUES IN ('south', 'east');
CREATE TABLE by_hash (id int, n int) PARTITION BY HASH (id);
CREATE TABLE hash_a PARTITION OF by_hash FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE hash_b PARTITION OF by_hash FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE TABLE by_pair (year int, code varchar(4)) PARTITION BY RANGE (year, code);
CREATE TABLE pair_a PARTITION OF by_pair FOR VALUES FROM (MINVALUE, MINVALUE) TO (2024, 'm');
CREATE TABLE pair_b PARTITION OF by_pair FOR VALUES FROM (2024, 'm') TO (2025, MAXVALUE);
INSERT INTO by_list VALUES ('North', 1), (NULL, 2), ('south', 3), ('EAST', 4);
INSERT INTO by_hash SELECT n % 10, n FROM generate_series(1, 50) n;
INSERT INTO by_pair VALUES (2020, 'z'), (2024, 'a'), (2024, 'm'), (2025, 'z');
SELECT by_partition('lists', 'SELECT lower(region), sum(n) FROM by_list GROUP BY 1');
SELECT by_partition('hashes', 'SELECT DISTINCT ON (id) id, n FROM by_hash ORDER BY id, n DESC');
SELECT by_partition('pairs', 'SELECT code, year FROM by_pair');
UPDATE list_a SET n = n + 1;
DELETE FROM hash_b WHERE n > 30;
INSERT INTO by_pair VALUES (2024, 'q');
SELECT refresh_all();
DROP TABLE list_a, hash_a, pair_a;
SELECT refresh_all();
DROP TABLE list_b, hash_b, pair_b;
SELECT refresh_all();
DROP TABLE by_list, by_hash, by_pair CASCADE;

-- At 00:01 on this day the clocks went back to 23:01, so the second partition has rows of the day before.
SET timezone = 'America/St_Johns';
CREATE TABLE tick (at timestamptz) PARTITION BY RANGE (at);
CREATE TABLE tick_a PARTITION OF tick FOR VALUES FROM (MINVALUE) TO ('2006-10-29 02:30+00');
CREATE TABLE tick_b PARTITION OF tick FOR VALUES FROM ('2006-10-29 02:30+00') TO (MAXVALUE);
SELECT by_partition('ticks', 'SELECT date(at), count(*) FROM tick GROUP BY 1');
INSERT INTO tick VALUES ('2006-10-29 02:45+00');
SELECT refresh_all();

DROP SCHEMA by_partition CASCADE;
