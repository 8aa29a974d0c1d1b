-- Filters, joins and subqueries. Each call prints the view's size after each write; see include/maintain.sql.
\i sql/include/maintain.sql

-- Duplicates, and a type with no equality.
CALL follow($$SELECT reader, days > 2 AS long FROM loans$$);
CALL follow($$SELECT DISTINCT reader, days FROM loans WHERE book < 20$$);
CALL follow($$SELECT json_build_object('genre', genre) AS j, point(pages, 0) AS p FROM books$$);

-- Inner joins.
CALL follow($$SELECT name, genre, reader FROM authors a JOIN books b ON author = a.id JOIN loans ON book = b.id
              WHERE country <> 'NG' AND pages < 280$$);
CALL follow($$SELECT a.name, m.name AS mentor FROM authors a JOIN authors m ON m.id = a.mentor$$);
CALL follow($$SELECT x.id, y.id AS longer FROM books x JOIN books y ON y.pages > x.pages + 150$$);

-- Outer joins.
CALL follow($$SELECT name, b.id FROM authors a LEFT JOIN books b ON author = a.id AND pages > 200$$);
CALL follow($$SELECT b.id, reader FROM books b FULL JOIN loans ON book = b.id$$);
CALL follow($$SELECT name, genre, days FROM loans RIGHT JOIN (books b FULL JOIN authors a ON author = a.id) ON book = b.id$$);
CALL follow($$SELECT name, b.id FROM authors a FULL JOIN books b
              ON author = a.id AND EXISTS (SELECT FROM loans WHERE book = b.id AND days > a.id)$$);

-- Subqueries. The third write gives NOT IN a NULL.
CALL follow($$SELECT name FROM authors a WHERE EXISTS (SELECT FROM books WHERE author = a.id AND genre = 'poetry')$$);
CALL follow($$SELECT id FROM books WHERE id NOT IN (SELECT book FROM loans)$$);
CALL follow($$SELECT id FROM books b WHERE pages >= ALL (SELECT pages FROM books WHERE author = b.author)$$);
CALL follow($$SELECT name, (SELECT max(price) FROM books WHERE author = a.id),
                     ARRAY(SELECT id FROM books WHERE author = a.id AND pages < 150 ORDER BY id) FROM authors a$$);
CALL follow($$SELECT name, longest.id FROM authors a,
              LATERAL (SELECT id FROM books WHERE author = a.id ORDER BY pages DESC, id LIMIT 2) longest$$);
CALL follow($$SELECT id, volume, label FROM books, generate_series(1, pages / 130) volume, (VALUES ('a'), ('b')) v (label)$$);
CALL follow($$WITH per AS (SELECT author, count(*) AS n FROM books GROUP BY 1)
              SELECT author FROM per WHERE n = (SELECT max(n) FROM per)$$);

-- Set operations.
CALL follow($$SELECT id FROM books UNION SELECT book FROM loans$$);
CALL follow($$SELECT book FROM loans EXCEPT ALL SELECT id FROM books WHERE pages > 150$$);
CALL follow($$SELECT author FROM books INTERSECT ALL SELECT days FROM loans$$);

-- A row that came and went never reaches an expression.
CALL follow($$SELECT id, 1000 / pages AS thinness FROM books WHERE 1000 / pages > 4$$, ARRAY[
    $$INSERT INTO books (id, pages) VALUES (50, 0), (51, 1); DELETE FROM books WHERE id = 50$$]);

-- A parent that changes with its children, also only in the column that filters it.
CALL follow($$SELECT b.id, name FROM books b JOIN authors a ON a.id = author WHERE country IN ('CL', 'SE')$$, ARRAY[
    $$UPDATE authors SET country = 'SE' WHERE id = 1; UPDATE authors SET name = 'x' WHERE id = 3;
      INSERT INTO books (id, author) VALUES (50, 1), (51, 3), (52, 5), (53, 20)$$,
    $$INSERT INTO authors VALUES (20, 'late', 'CL'); INSERT INTO books (id, author) VALUES (54, 20)$$,
    $$UPDATE authors SET id = 21 WHERE id = 20; DELETE FROM books WHERE id = 54$$]);

-- A key that became unique after the last refresh says nothing about the rows before it.
CREATE TABLE shelves (genre text, floor int);
INSERT INTO shelves VALUES ('poetry', 1), ('poetry', 2);
SELECT helios.create_view('shelved', 'SELECT id, floor FROM books JOIN shelves USING (genre)', refresh => 'manual');
DELETE FROM shelves WHERE floor = 2;
INSERT INTO books (id, genre) VALUES (60, 'poetry');
CREATE UNIQUE INDEX ON shelves (genre);
SELECT method FROM helios.refresh_view('shelved', 'incremental');
SELECT * FROM shelved WHERE id = 60;

DROP SCHEMA library CASCADE;
