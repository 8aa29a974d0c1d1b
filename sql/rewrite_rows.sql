-- Views of rows: columns, conditions and whole queries.
\set ECHO none
\getenv root PG_ABS_SRCDIR
\i :root/sql/include/rewrite.sql
\set ECHO all

CALL only_view($$SELECT id, kind, units, price FROM sale WHERE price > 300 AND kind IN ('web', 'shop')$$);
SELECT verdict($$SELECT id FROM sale WHERE kind IN ('shop', 'web') AND 300 < price$$);
SELECT verdict($$SELECT upper(kind), units * price FROM sale WHERE kind = 'web' AND (price > 450 OR price BETWEEN 310 AND 320)$$);
SELECT verdict($$SELECT kind, count(DISTINCT units) FROM sale WHERE kind = 'web' AND price > 400 GROUP BY kind$$);
SELECT verdict($$SELECT id, rank() OVER (ORDER BY price) FROM sale WHERE kind = 'web' AND price > 400$$);
SELECT verdict($$SELECT sold_at FROM sale WHERE kind = 'web' AND price > 400$$);
SELECT verdict($$SELECT id FROM sale WHERE kind = 'web' AND price >= 200$$);
SELECT verdict($$SELECT id FROM sale WHERE kind = 'web'$$);
SELECT verdict($$SELECT id FROM sale WHERE kind = 'web' AND price < 100$$);
SELECT verdict($$SELECT id FROM sale WHERE kind = 'web' AND price > 400 AND random() < 2$$);
SELECT verdict($$SELECT id FROM sale TABLESAMPLE SYSTEM (100) WHERE kind = 'web' AND price > 400$$);
SELECT verdict($$SELECT id FROM sale WHERE kind = 'web' AND price > 400 FOR SHARE$$);

-- A column that the view's condition fixes need not be stored, and integers have no values in between.
CALL only_view($$SELECT buyer_id, units * price AS amount FROM sale WHERE kind = 'web' AND units >= 8$$);
SELECT verdict($$SELECT kind, price * units FROM sale WHERE kind = 'web' AND units > 7$$);
SELECT verdict($$SELECT price FROM sale WHERE kind = 'web' AND units > 7$$);
SELECT verdict($$SELECT buyer_id FROM sale WHERE kind = 'web' AND units > 8$$);

-- Blocks anywhere in a statement.
SELECT verdict($$WITH web AS (SELECT * FROM sale WHERE kind = 'web') SELECT buyer_id FROM web WHERE units >= 8$$);
SELECT verdict($$SELECT id FROM city UNION SELECT buyer_id FROM sale WHERE kind = 'web' AND units >= 8$$);
SELECT verdict($$SELECT name FROM buyer b WHERE EXISTS (SELECT * FROM sale WHERE buyer_id = b.id AND kind = 'web' AND units >= 8)$$);
SELECT verdict($$SELECT b.id, n FROM buyer b, LATERAL (SELECT count(*) FROM sale WHERE buyer_id = b.id AND kind = 'web' AND units >= 8) s(n)$$);

-- Any query is answered by a view of the same query.
CALL only_view($$SELECT id, rank() OVER (ORDER BY tier) FROM buyer EXCEPT SELECT id, 1 FROM city$$);
SELECT verdict($$SELECT b.id, rank() OVER (ORDER BY b.tier) AS place FROM buyer b EXCEPT SELECT c.id, 1 FROM city c$$);
SELECT verdict($$SELECT id, rank() OVER (ORDER BY tier) FROM buyer EXCEPT SELECT id, 1 FROM city ORDER BY 1 DESC LIMIT 3$$);
SELECT verdict($$SELECT id, rank() OVER (ORDER BY tier DESC) FROM buyer EXCEPT SELECT id, 1 FROM city$$);
CALL only_view($$SELECT id FROM sale ORDER BY price, id LIMIT 5$$);
SELECT verdict($$SELECT id FROM sale ORDER BY price, id LIMIT 5$$);

SELECT verdict($$SELECT id FROM sale ORDER BY price, id LIMIT 6$$);

-- Its outputs can be picked, computed with and sorted.
CALL only_view($$SELECT id, tier, rank() OVER (PARTITION BY tier ORDER BY name) FROM buyer b WHERE EXISTS (SELECT FROM sale WHERE buyer_id = b.id)$$);
SELECT verdict($$SELECT rank() OVER (PARTITION BY tier ORDER BY name) + id FROM buyer b WHERE EXISTS (SELECT FROM sale WHERE buyer_id = b.id) ORDER BY tier DESC, id LIMIT 9$$);
SELECT verdict($$SELECT name, rank() OVER (PARTITION BY tier ORDER BY name) FROM buyer b WHERE EXISTS (SELECT FROM sale WHERE buyer_id = b.id)$$);
SELECT verdict($$SELECT id, rank() OVER (PARTITION BY name ORDER BY tier) FROM buyer b WHERE EXISTS (SELECT FROM sale WHERE buyer_id = b.id)$$);
CALL only_view($$SELECT DISTINCT tier, city_id FROM buyer WHERE id NOT IN (SELECT units FROM sale)$$);
SELECT verdict($$SELECT DISTINCT tier, city_id FROM buyer WHERE id NOT IN (SELECT units FROM sale) ORDER BY 2 DESC$$);
SELECT verdict($$SELECT DISTINCT tier FROM buyer WHERE id NOT IN (SELECT units FROM sale)$$);

-- A view that only selects rows, by a subquery, can be filtered and grouped further.
CALL only_view($$SELECT id, tier, 1 AS one FROM buyer b WHERE EXISTS (SELECT FROM sale WHERE buyer_id = b.id) AND id > 2$$);
SELECT verdict($$SELECT count(*), 1 AS one FROM buyer b WHERE EXISTS (SELECT FROM sale WHERE buyer_id = b.id) AND id > 2 AND id < 0$$);
SELECT verdict($$SELECT tier, count(*), rank() OVER (ORDER BY max(id)) FROM buyer b
                 WHERE id > 2 AND id < 20 AND EXISTS (SELECT FROM sale WHERE buyer_id = b.id) GROUP BY 1 HAVING min(id) > 3$$);
SELECT verdict($$SELECT count(*) FROM buyer b WHERE EXISTS (SELECT FROM sale WHERE buyer_id = b.id)$$);
SELECT verdict($$SELECT id FROM buyer b WHERE EXISTS (SELECT FROM sale WHERE buyer_id = b.id) AND id > 2 AND name > ''$$);

-- A few values are tried one by one, and a pattern lies within a shorter prefix.
CALL only_view($$SELECT id, kind, units FROM sale WHERE kind LIKE 'p%' AND units % 5 <> 0$$);
SELECT verdict($$SELECT id FROM sale WHERE kind IN ('phone', 'post') AND units > 5 AND units <= 9$$);
SELECT verdict($$SELECT id FROM sale WHERE (kind LIKE 'ph_n%') IS TRUE AND (units = 1 OR units IN (2, NULL))$$);
SELECT verdict($$SELECT id FROM sale WHERE kind LIKE '_p%' AND units BETWEEN 5 AND 9$$);

-- An order is only that of its own collation.
CALL only_view($$SELECT id, kind FROM sale WHERE kind > 'q' COLLATE "C"$$);
SET helios.partial_matching = off;
SELECT verdict($$SELECT id FROM sale WHERE kind > 't' COLLATE "C"$$);
SELECT verdict($$SELECT id FROM sale WHERE kind > 't' COLLATE "POSIX"$$);
RESET helios.partial_matching;

-- Two views can share the rows between them.
CALL only_view($$SELECT id, units FROM sale WHERE units < 4$$);
SELECT helios.create_view('upper_part', $$SELECT id, units FROM sale WHERE units >= 4$$, refresh => 'manual');
SELECT verdict($$SELECT sum(id) FROM sale$$);

DROP SCHEMA rewriting CASCADE;
