-- Parts of a query that upkeep stores because they keep few rows, and other rewrites of what it maintains.
\set ECHO none
\i sql/include/each_mode.sql
\set ECHO all

CREATE TABLE towns (id int PRIMARY KEY, name text);
CREATE TABLE shops (id int PRIMARY KEY, town int, kind int);
CREATE TABLE goods (id smallint PRIMARY KEY, brand int, code varchar(8) UNIQUE);
CREATE TABLE sales (id int PRIMARY KEY, shop bigint, good int, code text, amount int);
INSERT INTO towns SELECT n, 'town ' || n FROM generate_series(1, 50) n;
INSERT INTO shops SELECT n, n % 50 + 1, n % 3 FROM generate_series(1, 1500) n;
INSERT INTO goods SELECT n, n % 200, 'g' || n FROM generate_series(1, 2000) n;
INSERT INTO sales SELECT n, n * 7 % 1500 + 1, n % 2000 + 1, 'g' || n % 2000 + 1, n % 97 FROM generate_series(1, 20000) n;
CREATE INDEX ON sales (shop);
CREATE INDEX sales_by_good ON sales (good);
ANALYZE towns, shops, goods, sales;

CREATE FUNCTION steps(name text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT part || ' ' || detail FROM helios.explain_view(pg_get_viewdef(name::regclass)) WHERE detail LIKE 'from %'
$$;

-- A filtered dimension, with the smaller one that it leads to. An OR gives each table a filter.
CALL keep('branded', $$SELECT count(*), sum(amount) FROM sales JOIN goods g ON g.id = good WHERE brand = 7$$);
SELECT steps('branded');
CALL keep('paired', $$SELECT name, brand, sum(amount) FROM sales, shops s, towns t, goods g
    WHERE s.id = shop AND t.id = town AND g.id = good AND (name = 'town 9' AND brand = 2 OR name = 'town 16' AND brand = 3)
    GROUP BY 1, 2$$);
SELECT steps('paired');

-- A correlated aggregate is kept only for the keys that are asked for, if an index finds their rows.
CALL keep('below_average', $$SELECT count(*), sum(amount) FROM sales JOIN goods g ON g.id = good
    WHERE brand = 7 AND amount < (SELECT avg(amount) FROM sales WHERE good = g.id)$$);
SELECT steps('below_average');
CALL keep('by_code', $$SELECT sum((SELECT count(*) FROM sales WHERE code = g.code)) FROM goods g WHERE brand = 7$$);
SELECT steps('by_code');

-- A selective join under EXISTS.
CALL keep('lonely', $$SELECT count(*) FROM sales a JOIN shops s ON s.id = shop
    WHERE town = 9 AND NOT EXISTS (SELECT FROM sales WHERE good = a.good AND amount > a.amount)$$);
SELECT steps('lonely');

-- Nothing is stored for a filter that keeps much. Keys of other widths and types find the rows that they refer to.
CALL keep('broad', $$SELECT kind, sum(amount) FROM sales JOIN shops s ON s.id = shop WHERE kind > 0 GROUP BY 1$$);
SELECT steps('broad');
CALL keep('coded', $$SELECT count(*), sum(c.brand) FROM sales JOIN goods g ON g.id = good JOIN goods c ON c.code = sales.code$$);

-- Unmatched rows need no tracking where a condition rejects them, or where no aggregate of a step counts them.
CALL keep('rejected', $$SELECT count(*) FROM shops s LEFT JOIN sales ON shop = s.id WHERE amount + kind > 90$$);
SELECT steps('rejected');
CALL keep('uncounted', $$SELECT kind, count(sales.id), max(amount), min(town), count(*) FILTER (WHERE amount > 90) AS large
    FROM shops s LEFT JOIN sales ON shop = s.id WHERE town <> 3 GROUP BY 1 ORDER BY 1 LIMIT 9$$);
SELECT steps('uncounted');
CALL keep('counted', $$SELECT kind, count(*), sum(coalesce(amount, 1))
    FROM shops s LEFT JOIN sales ON shop = s.id GROUP BY 1 ORDER BY 1 LIMIT 9$$);
SELECT steps('counted');

CREATE FUNCTION all_agree() RETURNS SETOF text LANGUAGE sql AS $$
    SELECT name || ' ' || agree(name)
    FROM unnest('{branded,paired,below_average,by_code,lonely,broad,coded,rejected,uncounted,counted}'::text[]) name
$$;
SELECT all_agree();

-- Rows enter and leave the stored parts, along with the rows that refer to them.
BEGIN;
UPDATE goods SET brand = 7 WHERE id IN (1, 2);
UPDATE goods SET brand = 8, code = 'other' WHERE id = 207;
UPDATE towns SET name = 'town 9' WHERE id = 20;
UPDATE shops SET town = 9, kind = 2 WHERE id < 5;
INSERT INTO shops VALUES (-1, 9, 5), (-2, 9, 6);
INSERT INTO goods VALUES (-3, 7, 'new');
INSERT INTO sales VALUES (-1, -1, -3, 'new', 1), (-2, -1, -3, 'other', 96), (-3, NULL, NULL, NULL, 5);
DELETE FROM sales WHERE good = 407 OR shop = 8;
DELETE FROM goods WHERE id = 407;
DELETE FROM shops WHERE id = 8;
COMMIT;
SELECT all_agree();

-- The choice is kept when the statistics change, and is made anew with a new query.
CREATE FUNCTION stores(name text) RETURNS int LANGUAGE sql
RETURN (SELECT cardinality(stores) FROM helios_store.views WHERE view = name::regclass);
SELECT stores('branded_manual'), stores('branded_immediate');
UPDATE goods SET brand = 7 WHERE id > 1000;
ANALYZE goods;
SELECT agree('branded'), stores('branded_manual');
SELECT helios.alter_view('branded_manual', query => pg_get_viewdef('branded'));
SELECT agree('branded'), stores('branded_manual');

-- An immediate view has none, so that its writers need not wait for each other.
SELECT stores('paired_manual');
SELECT helios.alter_view('paired_manual', refresh => 'immediate');
DELETE FROM sales WHERE id < 2000;
SELECT stores('paired_manual'), rows_of('paired_manual') = rows_of('paired');

-- Nothing is stored where an index would be lost, or where a newly wanted group would be searched for.
CREATE VIEW by_expression AS SELECT sum(amount) FROM sales JOIN goods g ON lower(g.code) = sales.code WHERE brand = 9;
SELECT steps('by_expression');
CREATE VIEW costly AS SELECT q.* FROM (SELECT code FROM goods WHERE brand = 9) g LEFT JOIN
    (SELECT code, sum(amount), stddev(amount), min(amount), max(amount), avg(amount * 1.1 * amount), count(amount * 2.2),
            variance(amount * 3.3 + 1), stddev_pop(amount * 4.4 + 1) FROM sales GROUP BY 1) q USING (code);
SELECT steps('costly');

-- A stored part that fails on a row which the query never reaches is given up, and upkeep stays incremental.
SELECT helios.create_view('picky', $$SELECT count(*) FROM sales JOIN goods g ON g.id = good
    WHERE sales.id BETWEEN 2001 AND 2003 AND 100 / (brand + 1) = 25$$, refresh => 'manual', method => 'incremental');
INSERT INTO goods VALUES (-9, -1, 'unsold');
SELECT stores('picky');
SELECT method FROM helios.refresh_view('picky');
DELETE FROM sales WHERE id = 2001;
SELECT method, stores('picky'), rows_of('picky') FROM helios.refresh_view('picky');

-- Two local times can be one instant, so they are neither one key nor two.
SET timezone = 'America/New_York';
CREATE TABLE events AS SELECT '2024-03-01'::timestamptz + n / 2 * interval '30 min' AS at FROM generate_series(1, 5000) n;
CREATE TABLE alarms AS SELECT unnest('{2024-03-10 02:30, 2024-03-10 03:30}'::timestamp[]) AS at;
CREATE INDEX ON events (at);
ANALYZE events, alarms;
CALL keep('rung', $$SELECT (SELECT count(*) FROM events WHERE at = alarms.at) FROM alarms$$);
CALL keep('heard', $$SELECT (SELECT count(*) FROM alarms WHERE at = events.at) FROM events WHERE at = '2024-03-10 03:30-04'$$);
SELECT agree('rung'), agree('heard');
RESET timezone;

-- The names of the parts do not fit a query that has changed under the view.
CREATE VIEW chosen AS SELECT id FROM goods WHERE brand = 9;
CALL keep('indirect', $$SELECT sum(amount) FROM sales JOIN chosen c ON c.id = good$$);
SELECT stores('indirect_manual');
CREATE OR REPLACE VIEW chosen AS SELECT g.id FROM goods g JOIN shops s ON s.id = g.id WHERE town = 9;
SELECT method FROM helios.refresh_view('indirect_manual');
SELECT stores('indirect_manual'), rows_of('indirect_manual') = rows_of('indirect');

SET client_min_messages = warning;
DROP SCHEMA trial CASCADE;
