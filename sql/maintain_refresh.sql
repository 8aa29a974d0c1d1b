-- Which kind of refresh runs, what it writes, and what a read merges.
\i sql/include/maintain.sql
CALL restock();
ANALYZE books;
SELECT helios.create_view('lengths', 'SELECT id, pages FROM books', refresh => 'manual', real_time => true);
\set refresh 'SELECT method, reason, changes, rows_written FROM helios.refresh_view'

-- Nothing is logged for a column that no view uses, or for what is rolled back.
UPDATE books SET rating = 0;
BEGIN;
DELETE FROM books;
ROLLBACK;
:refresh ('lengths');

-- Changes to one row are coalesced.
UPDATE books SET pages = pages + 1 WHERE id = 1;
UPDATE books SET pages = pages + 1 WHERE id = 1;
:refresh ('lengths');

-- Above the threshold it recomputes, unless told not to, and then writes only the rows that differ.
UPDATE books SET pages = pages + 1 WHERE id <= 20;
:refresh ('lengths');
UPDATE books SET pages = pages + 1 WHERE id <= 20;
:refresh ('lengths', 'incremental');
:refresh ('lengths', 'full');

-- A transaction can write again after its refresh.
BEGIN;
DELETE FROM books WHERE id = 40;
:refresh ('lengths');
DELETE FROM books WHERE id = 39;
COMMIT;
:refresh ('lengths');
SELECT count(*), helios.verify_view('lengths') FROM lengths;

-- A read goes on from the changes that the last one merged, and an open cursor keeps its own.
UPDATE books SET pages = 1 WHERE id <= 20;
SELECT count(*) FROM lengths WHERE pages = 1;
BEGIN;
DECLARE earlier CURSOR WITH HOLD FOR SELECT count(*) FROM lengths WHERE pages = 1;
COMMIT;
UPDATE books SET pages = 2 WHERE id BETWEEN 4 AND 30;
SELECT pages, count(*) FROM lengths WHERE pages < 3 GROUP BY 1 ORDER BY 1;
DELETE FROM books WHERE id = 5;
SELECT pages, count(*) FROM lengths WHERE pages < 3 GROUP BY 1 ORDER BY 1;
FETCH earlier;
CLOSE earlier;

-- A view that a statement both names and is rewritten to is merged once.
SET helios.rewrite = force;
SELECT count(*), (SELECT sum(pages) FROM books WHERE pages < 3) FROM lengths;
SET helios.rewrite = off;

-- Rewriting the storage moves its rows.
SELECT storage_table FROM helios.views WHERE view = 'lengths'::regclass \gset
VACUUM FULL :storage_table;
CALL expect('lengths', 'SELECT id, pages FROM books', 'after VACUUM FULL');

-- More changes than work_mem holds.
SET work_mem = '64kB';
SELECT helios.create_view('per_author', 'SELECT author, count(*), max(pages) FROM books GROUP BY 1', refresh => 'manual');
INSERT INTO books (id, author, pages) SELECT n, n % 9000, n FROM generate_series(101, 20100) n;
DELETE FROM books WHERE id % 10 = 0 AND id > 100;
SELECT helios.verify_view('per_author');
:refresh ('per_author', 'incremental');
CALL expect('per_author', 'SELECT author, count(*), max(pages) FROM books GROUP BY 1', 'after spilling');

DROP SCHEMA library CASCADE;
