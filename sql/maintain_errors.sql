-- A view raises no error that its query does not, and rests on nothing unseen.
\i sql/include/maintain.sql

-- Rows that never existed: a NULL-extended one, and an old one paired with a new one. The inverse of a key overflows.
CREATE DOMAIN natural_number AS int CHECK (VALUE >= 0);
CREATE TABLE p AS SELECT n AS id, 10 AS high FROM generate_series(1, 50) n;
CREATE TABLE q AS SELECT n AS id, 5 AS low FROM generate_series(1, 50) n;
SELECT helios.create_view(name, query, refresh => 'immediate', real_time => false) FROM (VALUES
    ('extended', 'SELECT id FROM p LEFT JOIN q USING (id) WHERE 10 / coalesce(low, 0) > 1'),
    ('paired', 'SELECT id FROM p JOIN q USING (id) WHERE (high - low)::natural_number < 100'),
    ('shifted', 'SELECT p.id FROM p JOIN q ON p.id + 1 = q.id')) v (name, query);
BEGIN; DELETE FROM q WHERE id = 1; DELETE FROM p WHERE id = 1; COMMIT;
BEGIN; UPDATE p SET high = 30 WHERE id = 2; UPDATE q SET low = 20 WHERE id = 2; COMMIT;
INSERT INTO q VALUES (-2147483648, 1);
SELECT (SELECT count(*) FROM extended), (SELECT count(*) FROM paired), (SELECT count(*) FROM shifted);

-- Rows that the query skips, when the view is created and later. The query's own error is still raised.
CREATE TABLE fields (id int, kind text);
CREATE TABLE entries (field int, value text);
INSERT INTO fields VALUES (1, 'number'), (2, 'word');
INSERT INTO entries VALUES (1, '5');
\set query 'SELECT id, (SELECT sum(value::int) FROM entries WHERE field = id) FROM fields WHERE kind = ''number'''
SELECT helios.create_view('early', :'query', refresh => 'manual');
INSERT INTO entries VALUES (2, 'abc'), (1, '1');
SELECT method, reason FROM helios.refresh_view('early', 'incremental');
SELECT helios.create_view('late', :'query', refresh => 'immediate');
INSERT INTO entries VALUES (1, '1');
SELECT early.sum, late.sum FROM early, late;
SELECT method, reason FROM helios.refresh_view('early');
SELECT helios.create_view('never', 'SELECT sum(value::int) FROM entries JOIN fields ON field = id');

-- A reader's conditions meet neither deleted rows nor those that the view leaves out.
SELECT helios.create_view('highs', 'SELECT id, high FROM p', refresh => 'manual', real_time => true);
DELETE FROM p WHERE id = 7;
SELECT count(*) FROM highs WHERE 100 / (id - 7) > 20;
SELECT helios.create_view('numbers', $$SELECT value FROM entries WHERE md5(field::text) = md5('1')$$);
BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT * FROM numbers WHERE value::int > 1;
UPDATE fields SET kind = kind FROM numbers WHERE id = 1 AND value = '5' RETURNING numbers;
COMMIT;

-- A merging plan that inlined a function is not used under another search path.
CREATE SCHEMA annex;
CREATE FUNCTION library.rate() RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT 1';
CREATE FUNCTION annex.rate() RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT 100';
CREATE FUNCTION priced(bigint) RETURNS bigint IMMUTABLE LANGUAGE sql AS 'SELECT $1 * rate()';
SELECT priced(count(*)) FROM highs;
SET search_path = annex, library;
SELECT priced(count(*)) FROM highs;
SET search_path = library;
DO $$
DECLARE
    hint text;
BEGIN
    PERFORM helios.create_view('prices', 'SELECT priced(id) FROM p');
EXCEPTION WHEN undefined_function THEN
    GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
    RAISE WARNING '%', hint;
END $$;

-- What an aggregate is made of, a printed name, and the time zone of a window's range.
CREATE FUNCTION add_rate(bigint, int) RETURNS bigint STABLE RETURN $1 + (SELECT count(*) FROM fields);
CREATE AGGREGATE rated(int) (sfunc = add_rate, stype = bigint, initcond = 0);
SELECT detail FROM helios.explain_view($$SELECT rated(id), max(format('%s', id::regclass)) FROM p$$);
SET timezone = 'UTC';
CREATE TABLE noons AS SELECT unnest('{2024-03-09 17:00+00,2024-03-10 16:30+00}'::timestamptz[]) AS at;
SELECT helios.create_view('within_a_day', $$SELECT count(*) OVER (ORDER BY at RANGE '1 day' PRECEDING) FROM noons$$,
                          refresh => 'immediate');
SET timezone = 'America/New_York';
INSERT INTO noons VALUES ('2000-01-01');
SELECT max(count) FROM within_a_day;

-- No way around leads a write to memory storage.
SELECT helios.create_view('remembered', 'SELECT id FROM p', storage => 'memory');
CREATE VIEW around AS TABLE remembered;
UPDATE around SET id = 0;
CREATE TABLE taken AS WITH gone AS (DELETE FROM remembered RETURNING *) TABLE gone;
CREATE TABLE heir () INHERITS (helios_store.remembered_rows);
ALTER TABLE helios_store.remembered_rows DISABLE TRIGGER ALL;
COPY helios_store.remembered_rows FROM stdin;
1000	0
\.
SELECT max(id) FROM remembered;
ALTER MATERIALIZED VIEW remembered SET (security_invoker = true);

-- A view that has changed hands is installed again without its owner's TRIGGER privilege.
CREATE ROLE regress_heir;
GRANT ALL ON SCHEMA library TO regress_heir;
GRANT SELECT ON q TO regress_heir;
SELECT helios.create_view('lows', 'SELECT low FROM q', refresh => 'manual');
ALTER MATERIALIZED VIEW lows OWNER TO regress_heir;
SELECT helios.alter_view('lows', method => 'full', storage => 'memory');
SELECT method FROM helios.refresh_view('lows', 'full');
DROP OWNED BY regress_heir;
DROP ROLE regress_heir;

DROP SCHEMA library, annex CASCADE;
