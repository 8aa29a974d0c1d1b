-- Aggregates, windows, limits and recursion. Each call prints the view's size after each write; see include/maintain.sql.
\i sql/include/maintain.sql

-- The last write leaves a table-wide aggregate with no rows.
CALL follow($$SELECT count(*), sum(days), avg(days), min(reader), bool_and(days > 0) FROM loans$$);
CALL follow($$SELECT genre, count(pages), sum(price) / count(*) AS each, max(pages) FILTER (WHERE rating > 2) FROM books
              GROUP BY genre HAVING count(*) > 1$$);
CALL follow($$SELECT a.id, name, count(b.id), sum(price), max(pages) FROM authors a LEFT JOIN books b ON author = a.id
              GROUP BY a.id$$);
CALL follow($$SELECT author, count(DISTINCT genre), sum(DISTINCT pages / 50), var_samp(pages), stddev_pop(price) FROM books
              GROUP BY 1$$);
CALL follow($$SELECT n, count(*) FROM (SELECT book, count(*) AS n FROM loans GROUP BY 1) per_book GROUP BY n$$);
CALL follow($$SELECT genre, author, grouping(genre, author), sum(pages) FROM books GROUP BY CUBE (genre, author)$$);

-- Recomputed by group, also when nothing but their argument changes.
CALL follow($$SELECT author, string_agg(genre, ',' ORDER BY id), percentile_disc(0.5) WITHIN GROUP (ORDER BY pages),
                     jsonb_agg(price ORDER BY id) FROM books GROUP BY 1$$);

-- An extreme that loses more values than it keeps.
CALL follow($$SELECT min(id), max(id) FROM books$$, ARRAY[
    $$DELETE FROM books WHERE id <= 5$$, $$DELETE FROM books WHERE id <= 20$$, $$DELETE FROM books WHERE id > 22$$]);

-- Scale, NaN and infinities come and go with their rows, and a group is spelled as one of its rows is.
CALL follow($$SELECT sum(price), avg(price), sum(rating) AS stars FROM books$$, ARRAY[
    $$INSERT INTO books (id, price, rating) VALUES (50, 0.00001, 'Infinity')$$,
    $$INSERT INTO books (id, price, rating) VALUES (51, 'NaN', '-Infinity')$$,
    $$DELETE FROM books WHERE id = 50$$, $$UPDATE books SET price = 1e60, rating = 0 WHERE id = 51$$,
    $$DELETE FROM books WHERE id = 51$$]);
CALL follow($$SELECT price, count(*) FROM books GROUP BY 1$$, ARRAY[
    $$INSERT INTO books (id, price) VALUES (50, 3.000); DELETE FROM books WHERE id = 2$$]);

-- Keys too wide for a btree.
CALL follow($$SELECT genre, count(*) FROM books GROUP BY 1$$, ARRAY[
    $$UPDATE books SET genre = (SELECT string_agg(md5(n::text), '') FROM generate_series(1, 400) n) || id % 2 WHERE id < 5$$,
    $$DELETE FROM books WHERE id IN (1, 2, 3)$$]);

CALL follow($$SELECT id, rank() OVER w, sum(pages) OVER w FROM books WINDOW w AS (PARTITION BY genre ORDER BY pages)$$);
CALL follow($$SELECT name, row_number() OVER (ORDER BY id) + (SELECT count(*) FROM books WHERE author = a.id) FROM authors a$$);
CALL follow($$SELECT * FROM (SELECT id, row_number() OVER w AS n, dense_rank() OVER w FROM books
              WINDOW w AS (PARTITION BY genre ORDER BY pages, id)) ranked WHERE id > 3 AND n <= 2$$);
CALL follow($$SELECT * FROM (SELECT id, rank() OVER (PARTITION BY author ORDER BY rating DESC) FROM books) ranked WHERE 2 = rank$$);
CALL follow($$SELECT * FROM (SELECT id, rank() OVER w, percent_rank() OVER w FROM books
              WINDOW w AS (ORDER BY pages)) ranked WHERE rank < 4$$);
CALL follow($$SELECT DISTINCT ON (author) author, id FROM books ORDER BY author, pages DESC, id$$);
CALL follow($$SELECT id, pages FROM books ORDER BY pages, id LIMIT 3 OFFSET 1$$);
CALL follow($$SELECT reader, days FROM loans ORDER BY days DESC FETCH FIRST 2 ROWS WITH TIES$$);

CALL follow($$WITH RECURSIVE line AS (SELECT id, 0 AS depth FROM authors WHERE mentor IS NULL
              UNION ALL SELECT a.id, depth + 1 FROM line JOIN authors a ON mentor = line.id) TABLE line$$);
-- A cycle does not keep itself alive.
CALL follow($$WITH RECURSIVE taught AS (SELECT id FROM authors WHERE name = 'author 2'
              UNION SELECT a.id FROM taught JOIN authors a ON mentor = taught.id) TABLE taught$$, ARRAY[
    $$UPDATE authors SET mentor = 8 WHERE id = 2$$, $$UPDATE authors SET name = 'other' WHERE id = 2$$]);

-- Buckets of a fixed length, on both sides of the epoch and at the ends of time. Long values that stay the same.
CREATE TABLE moments (at timestamp, note text);
CALL follow($$SELECT date_trunc('second', at) AS s, date_trunc('Minute', at) AS m, date_trunc('hour', at) AS h,
                     date_trunc('day', at) AS d, date_trunc('week', at) AS w, count(*), max(note)
              FROM moments GROUP BY 1, 2, 3, 4, 5$$, ARRAY[
    $$INSERT INTO moments VALUES ('1999-12-31 23:59:59.999999'), ('2000-01-01'), ('1969-07-20 20:17:40.5'), (NULL),
      ('4714-11-24 00:00:00.1 BC'), ('294276-12-31 23:59:59.999999'), ('infinity'), ('-infinity')$$,
    $$INSERT INTO moments SELECT '2000-01-01', string_agg(md5(n::text), '') FROM generate_series(1, 300) n$$,
    $$INSERT INTO moments SELECT '2000-01-01', '0' FROM generate_series(1, 200)$$,
    $$DELETE FROM moments WHERE length(note) > 1 OR at < '2000-01-01'$$,
    $$DELETE FROM moments WHERE note = '0'$$]);

-- A float sum does not drift: adding 1 to 1e300 would lose it.
CREATE TABLE masses (kg float8);
SELECT helios.create_view('mass', 'SELECT sum(kg) FROM masses', refresh => 'immediate');
INSERT INTO masses VALUES (1e300);
INSERT INTO masses VALUES (1);
DELETE FROM masses WHERE kg > 1;
TABLE mass;

DROP SCHEMA library CASCADE;
