-- Types whose equal values can differ, and constraints that promise less than they seem to.
\set ECHO none
\getenv root PG_ABS_SRCDIR
\i :root/sql/include/rewrite.sql
\set ECHO all

CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE TYPE pair AS (a int, b int);
CREATE TABLE odd AS
SELECT i AS id, (ARRAY['a', 'a ', 'b'])[1 + i % 3]::char(3) AS code, (1 + i % 4)::positive AS rank, (30000 + i % 3)::int2 AS small,
       (ARRAY['0', '-0', 'NaN', '1.5', NULL])[1 + i % 5]::float8 AS level,
       (ARRAY['1 day', '24 hours', '1 mon', '30 days'])[1 + i % 4]::interval AS span,
       (ARRAY['1', '1.00', 'NaN', 'Infinity', '-Infinity', '2'])[1 + i % 6]::numeric AS amount,
       CASE WHEN i % 7 > 0 THEN ROW(nullif(i % 2, 0), nullif(i % 3, 0))::pair END AS both_sides
FROM generate_series(1, 120) i;

CALL only_view($$SELECT level, span, both_sides, count(*) FROM odd GROUP BY 1, 2, 3$$);
SELECT verdict($$SELECT count(level), count(both_sides) FROM odd WHERE level >= 0 AND span = '1 day'$$);
SELECT verdict($$SELECT count(*) FROM odd WHERE both_sides IS NULL$$);
SELECT verdict($$SELECT level::text, count(*) FROM odd GROUP BY 1$$);
SELECT verdict($$SELECT count(*) FROM odd WHERE date '2024-02-01' + span = '2024-03-01'$$);

CALL only_view($$SELECT id FROM odd WHERE scale(amount) = 0$$);
SELECT verdict($$SELECT id FROM odd WHERE amount IN (1, 2)$$);
CALL only_view($$SELECT id FROM odd WHERE code = 'a' AND amount = 1 AND small >= 30001$$);
SELECT verdict($$SELECT code, octet_length(code) FROM odd WHERE code = 'a ' AND amount = 1 AND small > 30000::int2$$);
SELECT verdict($$SELECT amount FROM odd WHERE code = 'a' AND amount = 1 AND small >= 30001$$);

-- Sums keep their types, scales and infinities, over no rows too; and no guarded division is reached.
CALL only_view($$SELECT rank, sum(small) AS a, sum(amount) AS b, avg(span), max(code) FROM odd GROUP BY 1$$);
SELECT verdict($$SELECT rank, avg(small), sum(amount * (rank - 2)), avg(span), max(code) FROM odd GROUP BY ROLLUP (1)$$);
SELECT verdict($$SELECT avg(small), avg(amount), avg(span), max(code), min(rank) FROM odd WHERE rank > 9$$);
SELECT verdict($$SELECT sum(9 / (rank - 1)) FILTER (WHERE rank > 1), count(9 / (rank - 1)) FILTER (WHERE rank > 1) FROM odd$$);

-- Keys hold neither for inheritance children, nor outside a partial index, nor before a deferred check.
CREATE TABLE parent (id int PRIMARY KEY, note int);
CREATE TABLE child () INHERITS (parent);
CREATE TABLE pointer (target int NOT NULL REFERENCES parent, a int NOT NULL, b int NOT NULL UNIQUE DEFERRABLE);
CREATE UNIQUE INDEX ON pointer (a) WHERE target > 1;
INSERT INTO parent VALUES (1, 1), (2, 2);
INSERT INTO child VALUES (1, 3);
INSERT INTO pointer VALUES (1, 1, 1), (1, 1, 2), (2, 1, 3);
CALL only_view($$SELECT a, b FROM pointer JOIN parent ON id = target$$);
SELECT verdict($$SELECT a FROM pointer$$);
CALL only_view($$SELECT a, b FROM pointer JOIN ONLY parent ON id = target$$);
SELECT verdict($$SELECT a FROM pointer$$);
SELECT verdict($$SELECT target FROM pointer$$);

DROP SCHEMA rewriting CASCADE;
