-- helios.explain_view(), and the notices that say the same when a view is created.
CREATE SCHEMA explain_view;
SET search_path = explain_view;
\pset tuples_only on
\pset format unaligned
CREATE TABLE shop (id int PRIMARY KEY, parent int, name text);
CREATE TABLE sale (id int PRIMARY KEY, shop int, "Day" date, amount numeric);
CREATE TABLE target (shop int, "Day" date, amount numeric);
CREATE TABLE tiny (shop int);
CREATE UNLOGGED TABLE visit (shop int);
INSERT INTO shop SELECT n, n / 2, n FROM generate_series(1, 2000) n;
INSERT INTO sale SELECT n, n, '2024-01-01', n FROM generate_series(1, 2000) n;
INSERT INTO target SELECT shop, "Day", amount FROM sale;
ANALYZE shop, sale, target, tiny;

-- How each part is maintained
SELECT * FROM helios.explain_view('SELECT id FROM sale WHERE amount > 10');
SELECT * FROM helios.explain_view('SELECT shop, avg(amount), max(amount), array_agg(id) FROM sale GROUP BY shop');
SELECT * FROM helios.explain_view('SELECT shop, rank() OVER (ORDER BY sum(amount)) FROM sale GROUP BY shop ORDER BY 2 LIMIT 3');
SELECT * FROM helios.explain_view($$
    WITH RECURSIVE below AS (SELECT 1 AS id UNION SELECT shop.id FROM shop JOIN below ON parent = below.id) TABLE below$$);

-- Every reason for a fallback at once
SELECT * FROM helios.explain_view($$
    SELECT random(), now(), current_user, sale.xmin FROM sale TABLESAMPLE SYSTEM (10), visit$$);

-- Missing indexes
CREATE FUNCTION indexes(query text) RETURNS SETOF text
BEGIN ATOMIC SELECT part || ': ' || detail FROM helios.explain_view(query) WHERE part LIKE '% index' ORDER BY 1; END;
SELECT indexes('SELECT name FROM sale JOIN shop ON shop.id = shop');
SELECT indexes('SELECT name FROM shop LEFT JOIN sale ON shop.id = shop');
SELECT indexes('SELECT name FROM shop WHERE NOT EXISTS (SELECT FROM sale WHERE shop = shop.id)');
SELECT indexes('SELECT name, (SELECT sum(amount) FROM sale WHERE shop = shop.id) FROM shop');
SELECT indexes('SELECT id FROM sale JOIN target USING (shop, "Day")');
SELECT indexes('SELECT min(amount) FROM sale');
-- None is needed for a small table, or for sums.
SELECT indexes('SELECT name FROM tiny JOIN shop ON shop.id = shop');
SELECT indexes('SELECT shop, sum(amount) FROM sale GROUP BY shop');

-- Each partition may have an index of its own.
CREATE TABLE entry (id int, shop int) PARTITION BY RANGE (id);
CREATE TABLE early (shop int, id int);
ALTER TABLE entry ATTACH PARTITION early FOR VALUES FROM (0) TO (2000);
CREATE TABLE late PARTITION OF entry DEFAULT;
INSERT INTO entry SELECT n, n FROM generate_series(1, 4000) n;
CREATE INDEX ON early (shop);
SELECT indexes('SELECT name FROM entry JOIN shop ON shop.id = shop');
CREATE INDEX ON late (shop);
SELECT indexes('SELECT name FROM entry JOIN shop ON shop.id = shop');

-- Notices
CREATE MATERIALIZED VIEW named WITH (helios.refresh = manual) AS SELECT name FROM sale JOIN shop ON shop.id = shop;
SELECT helios.create_view('lucky', 'SELECT random(), now() FROM sale', refresh => 'manual');
SELECT helios.create_view('live', 'SELECT now()');
-- Whoever asks for recomputation is not told of it.
SELECT helios.create_view('asked', 'SELECT now()', refresh => 'manual', method => 'full');

-- A partial index does not serve, and an ordinary one does.
CREATE INDEX ON sale (shop) WHERE amount > 0;
SELECT indexes('SELECT name FROM sale JOIN shop ON shop.id = shop');
CREATE INDEX ON sale (shop, amount);
SELECT indexes('SELECT name FROM sale JOIN shop ON shop.id = shop');
SELECT helios.create_view('quiet', 'SELECT name FROM sale JOIN shop ON shop.id = shop', refresh => 'manual');

SET client_min_messages = warning;
DROP SCHEMA explain_view CASCADE;
