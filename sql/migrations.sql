-- After any change to the schema, a view is right, or stale and unused until it is recomputed.
\set ECHO none
\i sql/include/each_mode.sql
\set ECHO all

CREATE TABLE items (spare int, kind text, n int);
INSERT INTO items VALUES (0, 'a', 1), (0, 'b', 2);
CALL keep('totals', 'SELECT kind, sum(n) FROM items GROUP BY kind');
\set check 'SELECT agree(''totals'');'

-- Columns that the views do not use come and go between writes, in one transaction
BEGIN;
INSERT INTO items VALUES (0, 'a', 10);
ALTER TABLE items DROP spare, ADD note text DEFAULT 'none';
INSERT INTO items VALUES ('b', 10);
ALTER TABLE items ALTER note TYPE varchar(10);
COMMIT;
:check

-- Renames, moves and rewrites
CREATE SCHEMA elsewhere;
ALTER TABLE items RENAME n TO amount;
ALTER TABLE items RENAME TO things;
ALTER TABLE things SET SCHEMA elsewhere;
UPDATE elsewhere.things SET amount = amount + 1;
ALTER TABLE elsewhere.things SET SCHEMA trial;
ALTER TABLE things RENAME TO items;
ALTER TABLE items RENAME amount TO n;
DROP SCHEMA elsewhere;
CREATE INDEX by_n ON items (n);
CLUSTER items USING by_n;
ALTER TABLE items ADD noise float8 DEFAULT random();
VACUUM FULL items, totals_manual, totals_live;
:check

-- An unlogged table is not captured, and what happened to it meanwhile is not forgotten
ALTER TABLE items SET UNLOGGED;
SELECT state, state_reason FROM helios.views WHERE view = 'totals_manual'::regclass;
INSERT INTO items VALUES ('c', 1);
ALTER TABLE items SET LOGGED;
:check
ALTER TABLE items SET UNLOGGED;
:check
ALTER TABLE items SET LOGGED;
:check
DELETE FROM items WHERE kind = 'c';
:check

-- What the views use is protected, in the views' own names
ALTER TABLE items ALTER n TYPE bigint;
SELECT helios.drop_view('totals_live'), helios.drop_view('totals_immediate');
DROP VIEW totals;
SELECT helios.create_view('grand_total', 'SELECT max(sum) FROM totals_manual WHERE sum > (SELECT avg(sum) FROM totals_manual)', refresh => 'manual');
ALTER TABLE items DROP n;
DROP TABLE items;
DROP MATERIALIZED VIEW totals_manual;
SELECT helios.drop_view('totals_manual');
BEGIN;
INSERT INTO items VALUES ('a', 1);
ALTER TABLE items DROP n CASCADE;
INSERT INTO items VALUES ('a');
COMMIT;

-- Nothing is left behind
CREATE VIEW leftovers AS SELECT
    (SELECT count(*) FROM helios_store.views) AS views,
    (SELECT count(*) FROM pg_class WHERE relname ~ '^totals_.*_(query|rows|step)') AS parts,
    (SELECT count(*) FROM pg_trigger WHERE tgname ~ '^helios') AS triggers;
TABLE leftovers;

-- Views are created, and dropped, in a transaction that writes to their table
BEGIN;
INSERT INTO items VALUES ('b');
CALL keep('totals', 'SELECT count(kind) FROM items');
INSERT INTO items VALUES ('b');
COMMIT;
:check
BEGIN;
DELETE FROM items;
DROP MATERIALIZED VIEW totals_immediate, totals_manual, totals_live;
INSERT INTO items VALUES ('b');
COMMIT;
TABLE leftovers;
SET client_min_messages = warning;
DROP TABLE items CASCADE;
RESET client_min_messages;

-- Partitions: made empty, attached with rows and another column order, moved between, detached and dropped
CREATE TABLE events (day int, n int) PARTITION BY RANGE (day);
CREATE TABLE first PARTITION OF events FOR VALUES FROM (0) TO (10);
INSERT INTO events VALUES (1, 1);
CALL keep('totals', 'SELECT day, sum(n) FROM events GROUP BY day');
CREATE TABLE second PARTITION OF events FOR VALUES FROM (10) TO (20) PARTITION BY LIST (n);
CREATE TABLE second_rest PARTITION OF second DEFAULT;
INSERT INTO second_rest VALUES (11, 2);
:check
CREATE TABLE third (n int, day int);
INSERT INTO third VALUES (3, 21);
ALTER TABLE events ATTACH PARTITION third FOR VALUES FROM (20) TO (30);
SELECT agree('totals') ~ '\(21,3\)$';
UPDATE events SET day = day + 10 WHERE day < 20;
:check
ALTER TABLE events DETACH PARTITION second;
SELECT agree('totals') ~ ': \(21,5\)$';
INSERT INTO second VALUES (12, 100);
:check
SELECT count(*) FROM pg_trigger WHERE tgrelid = 'second_rest'::regclass;
INSERT INTO events VALUES (1, 1), (2, 2);
ALTER TABLE events DETACH PARTITION third CONCURRENTLY;
SELECT agree('totals') ~ ': \(1,1\) \(2,2\)$';
TRUNCATE first;
SELECT agree('totals') ~ 'no rows';
BEGIN;
INSERT INTO events VALUES (3, 3);
DROP TABLE first;
COMMIT;
SELECT agree('totals') ~ 'no rows';
DROP TABLE events CASCADE;

-- Inheritance
CREATE TABLE animals (legs int);
CREATE TABLE spiders (eyes int, legs int);
INSERT INTO spiders VALUES (8, 8);
CALL keep('totals', 'SELECT sum(legs) FROM animals');
CALL keep('own', 'SELECT sum(legs) FROM ONLY animals');
CREATE TABLE birds () INHERITS (animals);
INSERT INTO birds VALUES (2);
INSERT INTO animals VALUES (4);
SELECT agree('totals'), agree('own');
ALTER TABLE spiders INHERIT animals;
UPDATE animals SET legs = legs + 1;
SELECT agree('totals'), agree('own');
ALTER TABLE spiders NO INHERIT animals;
:check
CREATE UNLOGGED TABLE ghosts () INHERITS (animals);
INSERT INTO ghosts VALUES (100);
SELECT rows_of('totals_live'), state FROM helios.views WHERE view = 'totals_manual'::regclass;
DROP TABLE ghosts, birds;
:check

-- A function or a plain view is replaced, at any depth, and a replacement is rolled back
CREATE FUNCTION inner_step(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN n + 1; END';
CREATE FUNCTION outer_step(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN trial.inner_step(n); END';
CREATE VIEW lowest AS SELECT legs FROM animals;
CREATE VIEW middle AS SELECT outer_step(legs) FROM lowest;
CALL keep('stepped', 'TABLE middle');
CREATE OR REPLACE FUNCTION inner_step(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN n + 2; END';
SELECT agree('stepped'), agree('totals');
CREATE OR REPLACE VIEW lowest AS SELECT legs FROM spiders;
SELECT agree('stepped');
UPDATE spiders SET legs = 20;
BEGIN;
SAVEPOINT before;
CREATE OR REPLACE VIEW lowest AS SELECT 0 AS legs;
ROLLBACK TO before;
COMMIT;
SELECT agree('stepped');
ALTER FUNCTION outer_step STABLE;
SELECT agree('stepped');

-- Types change inside values
CREATE TYPE mood AS ENUM ('sad');
CREATE TYPE place AS (x int);
CREATE TABLE diary (felt mood[], at place, n int);
INSERT INTO diary VALUES ('{sad}', ROW(1), 1);
CALL keep('printed', 'SELECT to_jsonb(felt)::text AS felt, to_jsonb(at)::text AS at FROM diary');
CALL keep('whole', 'SELECT md5(diary::text) = md5(''({glum},"(1)",2)'') FROM diary');
ALTER TYPE mood RENAME VALUE 'sad' TO 'glum';
SELECT agree('printed'), agree('totals');
ALTER TYPE place RENAME ATTRIBUTE x TO y;
SELECT agree('printed'), agree('whole');
ALTER TABLE diary ALTER n TYPE int USING n + 1;
SELECT agree('printed'), agree('whole');

-- A text search configuration changes
CREATE TEXT SEARCH CONFIGURATION terse (COPY = english);
CALL keep('words', 'SELECT to_tsvector(''terse'', repeat(''dogs '', n)) FROM diary');
ALTER TEXT SEARCH CONFIGURATION terse ALTER MAPPING FOR asciiword WITH simple;
SELECT agree('words');

-- A key is dropped, and then violated
CREATE TABLE owners (id int PRIMARY KEY, name text);
CREATE TABLE pets (owner int NOT NULL REFERENCES owners);
INSERT INTO owners VALUES (1, 'ann');
INSERT INTO pets VALUES (1);
CALL keep('kept', 'SELECT owner, count(*) FROM pets JOIN owners ON id = owner GROUP BY owner');
CREATE VIEW every_pet AS SELECT owner, count(*) FROM pets GROUP BY owner;
ALTER TABLE owners DROP CONSTRAINT owners_pkey CASCADE;
INSERT INTO owners VALUES (1, 'bob');
INSERT INTO pets VALUES (2);
SELECT agree('kept') ~ '\(1,2\)$', rows_of('every_pet', 'force');

-- DROP EXTENSION takes the views, and leaves their tables writable
BEGIN;
SET LOCAL client_min_messages = warning;
INSERT INTO pets VALUES (3);
DROP VIEW leftovers;
DROP EXTENSION helios_mv CASCADE;
INSERT INTO pets VALUES (4);
COMMIT;
SELECT to_regclass('kept_live') IS NULL, count(*) FROM pg_trigger WHERE tgname ~ '^helios';
CREATE EXTENSION helios_mv;
CALL keep('again', 'SELECT sum(owner) FROM pets');
INSERT INTO pets VALUES (5);
SELECT agree('again');

SET client_min_messages = warning;
DROP SCHEMA trial CASCADE;
