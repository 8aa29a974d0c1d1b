-- A small library, and a procedure that follows a query through writes to it in every way that changes are applied.
\set ECHO none
SET client_min_messages = warning;
DROP SCHEMA IF EXISTS library CASCADE;
CREATE SCHEMA library;
SET search_path = library;
SET helios.rewrite = off;

CREATE TABLE authors (id int PRIMARY KEY, name text NOT NULL, country text, mentor int);
CREATE TABLE books (id int PRIMARY KEY, author int, genre text, pages int, price numeric, rating float8);
CREATE TABLE loans (book int, reader text, days int);

CREATE PROCEDURE restock() LANGUAGE sql AS $$
    TRUNCATE authors, books, loans;
    INSERT INTO authors SELECT n, 'author ' || n, (ARRAY['CL', 'NG', 'SE'])[n % 4], nullif(n / 2, 0)
    FROM generate_series(1, 8) n;
    INSERT INTO books SELECT n, nullif(n % 7, 0), (ARRAY['poetry', 'crime', 'essays'])[n % 4], 100 + n * 37 % 200,
                             n * 1.5, n % 5
    FROM generate_series(1, 40) n;
    INSERT INTO loans SELECT n % 30, 'reader ' || n % 4, n % 9 FROM generate_series(1, 60) n;
    INSERT INTO loans SELECT * FROM loans WHERE days = 3;
$$;

CREATE FUNCTION rows_of(query text) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
    result text[];
BEGIN
    EXECUTE format('SELECT array(SELECT r::text FROM (%s) r ORDER BY 1)', query) INTO result;
    RETURN result;
END $$;

CREATE PROCEDURE expect(view text, query text, moment text) LANGUAGE plpgsql AS $$
BEGIN
    IF rows_of('TABLE ' || view) <> rows_of(query) THEN
        RAISE '% differs %', view, moment USING DETAIL = format('%s against %s', rows_of('TABLE ' || view), rows_of(query));
    END IF;
END $$;

-- Each is one transaction.
CREATE FUNCTION usual_writes() RETURNS text[] LANGUAGE sql RETURN ARRAY[
    $$INSERT INTO books VALUES (41, 8, 'travel', 900, 0.125, 2), (42, NULL, NULL, NULL, NULL, NULL)$$,
    $$UPDATE books SET pages = pages - 90, genre = 'crime' WHERE id % 3 = 0$$,
    $$DELETE FROM loans WHERE ctid IN (SELECT ctid FROM loans WHERE days = 3 LIMIT 5); INSERT INTO loans VALUES (NULL, 'x', 1)$$,
    $$INSERT INTO authors VALUES (9, 'new', 'PE', 8); INSERT INTO books VALUES (43, 9, 'poetry', 5, 1, 1);
      INSERT INTO loans VALUES (43, 'reader 1', 30); DELETE FROM books WHERE author = 2; DELETE FROM authors WHERE id = 2$$,
    $$UPDATE authors SET country = 'SE', mentor = 1 WHERE id IN (4, 5); UPDATE books SET author = 4 WHERE author = 5$$,
    $$DELETE FROM loans; DELETE FROM books WHERE id > 2$$];

-- Gives the number of rows at the start and after each write, with "=" where the write changed none of them.
CREATE PROCEDURE follow(query text, writes text[] DEFAULT usual_writes(), INOUT row_counts text DEFAULT NULL)
LANGUAGE plpgsql AS $$
DECLARE
    write text;
    before text[];
    refreshed record;
BEGIN
    CALL restock();
    PERFORM helios.create_view('deferred', query, refresh => 'manual', method => 'incremental');
    PERFORM helios.create_view('merged', query, refresh => 'manual', real_time => true);
    PERFORM helios.create_view('at_commit', query, refresh => 'immediate', real_time => false);
    row_counts := cardinality(rows_of(query));
    COMMIT;
    FOREACH write IN ARRAY writes LOOP
        before := rows_of(query);
        EXECUTE write;
        CALL expect('merged', query, 'before commit');
        COMMIT;
        CALL expect('at_commit', query, 'after commit');
        CALL expect('merged', query, 'after commit');
        refreshed := helios.refresh_view('deferred');
        IF refreshed.method = 'full' THEN
            RAISE 'recomputed: %', refreshed.reason;
        END IF;
        CALL expect('deferred', query, 'after refresh');
        row_counts := concat_ws(' ', row_counts, CASE WHEN before = rows_of(query) THEN '=' ELSE cardinality(rows_of(query))::text END);
        COMMIT;
    END LOOP;
    PERFORM helios.drop_view(view::regclass) FROM unnest('{deferred,merged,at_commit}'::text[]) view;
END $$;

\pset format unaligned
\pset tuples_only on
\set ECHO all
