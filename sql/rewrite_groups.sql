-- Views of groups, read as they are or rolled up.
\set ECHO none
\getenv root PG_ABS_SRCDIR
\i :root/sql/include/rewrite.sql
\set ECHO all

CALL only_view($$SELECT buyer_id, kind, units, avg(price), max(price), count(DISTINCT price) FROM sale GROUP BY 1, 2, 3$$);
SELECT verdict($$SELECT buyer_id, units, count(DISTINCT price) FROM sale WHERE kind = 'web' GROUP BY 1, 2 HAVING count(*) > 9$$);
SELECT verdict($$SELECT kind, avg(price), sum(price), max(price), count(*) / 7 FROM sale GROUP BY kind$$);
SELECT verdict($$SELECT kind, avg(units), count(DISTINCT buyer_id), sum(price) FILTER (WHERE units > 5) FROM sale GROUP BY 1$$);
SELECT verdict($$SELECT count(*), count(price), sum(price) FROM sale WHERE kind = 'none'$$);
SELECT verdict($$SELECT kind, units / 4, grouping(kind), count(*) FROM sale GROUP BY CUBE (kind, units / 4) HAVING kind IS NULL$$);
SELECT verdict($$SELECT b.name, sum(b.tier), sum(s.price) FROM sale s JOIN buyer b ON b.id = s.buyer_id GROUP BY 1$$);
SELECT verdict($$SELECT DISTINCT kind FROM sale$$);
SELECT verdict($$SELECT name FROM buyer WHERE id IN (SELECT buyer_id FROM sale WHERE units = 3)$$);
SELECT verdict($$SELECT kind FROM sale$$);
SELECT verdict($$SELECT kind, count(DISTINCT price) FROM sale GROUP BY kind$$);
SELECT verdict($$SELECT kind, min(price) FROM sale GROUP BY kind$$);
SELECT verdict($$SELECT kind, count(*) FROM sale WHERE price > 9 GROUP BY kind$$);

-- HAVING must not meet the groups that WHERE removes.
CALL only_view($$SELECT units, sum(units - 1) FROM sale GROUP BY units$$);
SELECT verdict($$SELECT units FROM sale WHERE units * units * units <> 1 GROUP BY units HAVING 9000 / sum(units - 1) > 5$$);

-- Groups that the view's own HAVING hides are stored too.
CALL only_view($$SELECT buyer_id, avg(price) FROM sale GROUP BY 1 HAVING sum(units) > 500$$);
SELECT verdict($$SELECT buyer_id, avg(price) FROM sale GROUP BY 1$$);

CALL only_view($$SELECT kind, units, count(price), sum(price), sum(price * price) AS squares FROM sale GROUP BY 1, 2$$);
SELECT verdict($$SELECT kind, variance(price), stddev_pop(price) FROM sale GROUP BY 1$$);

-- A view without keys has a row even when there are no sales.
CALL only_view($$SELECT count(*) FROM sale WHERE kind = 'none'$$);
SELECT verdict($$SELECT count(*) FROM sale WHERE kind = 'none'$$);
SELECT verdict($$SELECT kind, count(*) FROM sale WHERE kind = 'none' GROUP BY kind$$);

-- 1 and 1.0 are one group, but print differently.
CALL only_view($$SELECT weight, count(*) FROM sale GROUP BY weight$$);
SELECT verdict($$SELECT count(*), count(DISTINCT weight) FROM sale WHERE weight >= 1$$);
SELECT verdict($$SELECT weight::text, count(*) FROM sale GROUP BY 1$$);

-- The tables supply the rows that the view lacks, those with NULL included.
CALL only_view($$SELECT kind, sum(units) FROM sale WHERE price < 400 GROUP BY kind$$);
SELECT verdict($$SELECT kind, avg(units), count(*) FROM sale GROUP BY ROLLUP (kind)$$);
SELECT verdict($$SELECT count(DISTINCT kind), sum(units) FROM sale$$);

-- Keys choose between the arms of a CASE, and come out of exact sums as factors.
CALL only_view($$SELECT kind, buyer_id, sum(price), sum(units) AS units, max(price), sum(units * units) AS squares, sum(id) AS ids FROM sale GROUP BY 1, 2$$);
SELECT verdict($$SELECT buyer_id, sum(CASE WHEN kind = 'web' THEN price ELSE 0 END), avg(CASE kind WHEN 'shop' THEN units END),
                        max(CASE WHEN kind = 'none' THEN price END), count(CASE WHEN kind <> 'web' THEN 1 END) FROM sale GROUP BY 1$$);
SELECT verdict($$SELECT kind, sum(price * 1.19), avg(price * b.tier), sum(2 * units - s.id), stddev(units) FROM sale s JOIN buyer b ON b.id = buyer_id GROUP BY 1$$);
SELECT verdict($$SELECT kind, buyer_id, avg(coalesce(price, 0.001)), sum(coalesce(price, 0.001)), sum(-units) FROM sale GROUP BY 1, 2$$);
SELECT verdict($$SELECT kind, sum(price + units) FROM sale GROUP BY 1$$);
SELECT verdict($$SELECT kind, sum(units / 2) FROM sale GROUP BY 1$$);
SELECT verdict($$SELECT kind, sum(units * 'Infinity'::numeric) FROM sale GROUP BY 1$$);
SELECT verdict($$SELECT kind, max(-1 * price) FROM sale GROUP BY 1$$);
SELECT verdict($$SELECT kind FROM sale UNION SELECT name FROM city$$);
SELECT verdict($$SELECT kind FROM sale UNION ALL SELECT name FROM city$$);

-- On the optional side of a left join, a buyer without sales still counts as one row.
SELECT verdict($$SELECT b.name, count(*), count(s.id), avg(s.price), sum(b.tier), count(DISTINCT s.kind)
                 FROM buyer b LEFT JOIN sale s ON s.buyer_id = b.id AND s.kind <> 'web' GROUP BY 1$$);
SELECT verdict($$SELECT b.name, sum(coalesce(s.price, 1)) FROM buyer b LEFT JOIN sale s ON s.buyer_id = b.id GROUP BY 1$$);
SELECT verdict($$SELECT b.name, max(coalesce(s.price, 1)) FROM buyer b LEFT JOIN sale s ON s.buyer_id = b.id GROUP BY 1$$);

-- Products are multiplied out, so the constants in them need not be the view's.
SELECT verdict($$SELECT kind, avg((1.5 - units) * (units + buyer_id)), count(units * (2 - units)) FROM sale GROUP BY 1$$);
SELECT verdict($$SELECT kind, sum((1 - price) * buyer_id) FROM sale GROUP BY 1$$);

-- Pending changes are merged before the roll-up.
DELETE FROM sale WHERE buyer_id = 1;
UPDATE sale SET kind = 'fair', price = NULL WHERE id < 9;
SELECT verdict($$SELECT kind, avg(price), count(DISTINCT buyer_id), variance(units) FROM sale GROUP BY ROLLUP (kind)$$);

DROP SCHEMA rewriting CASCADE;
