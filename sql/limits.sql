-- A query beyond the limits is refused at once, and one just within them works.
\set ECHO none
\i sql/include/each_mode.sql
\set ECHO all

SET client_min_messages = warning;
CREATE TABLE items (n int);
INSERT INTO items VALUES (1);

-- Makes a view of the query, changes its table, and counts the view's rows
CREATE FUNCTION try(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE result text;
BEGIN
    PERFORM helios.create_view('large', query, refresh => 'manual');
    UPDATE items SET n = n + 1;
    result = (helios.refresh_view('large', 'incremental')).method;
    ASSERT helios.verify_view('large') = 0;
    result = result || ', rows: ' || (SELECT count(*) FROM large);
    PERFORM helios.drop_view('large');
    RETURN result;
EXCEPTION WHEN program_limit_exceeded THEN RETURN SQLERRM;
END $$;

-- Columns
SELECT size, try((SELECT format('SELECT %s FROM items', string_agg(format('nullif(n, n) AS c%s', i), ', ')) FROM generate_series(1, size) i))
FROM unnest('{1000,1001}'::int[]) size;
SELECT try((SELECT format('SELECT %s FROM items', string_agg(format('avg(n + %s) FILTER (WHERE n < 0) AS c%1$s', i), ', ')) FROM generate_series(1, 700) i));

-- Tables: beyond 64, the view is recomputed
SELECT size, try(repeat('TABLE items UNION ALL ', size - 1) || 'TABLE items') FROM unnest('{64,65,1000,1001}'::int[]) size;

-- Nesting
SELECT size, try(repeat('SELECT * FROM (', size - 1) || 'TABLE items' || repeat(') s', size - 1)) FROM unnest('{100,101}'::int[]) size;

-- Length
SELECT size, try('TABLE items' || repeat(' ', size - 11)) FROM unnest('{1048576,1048577}'::int[]) size;

-- Views that double at each level are counted out, not expanded
CREATE VIEW level0 AS TABLE items;
DO $$ BEGIN
    FOR i IN 1..40 LOOP
        EXECUTE format('CREATE VIEW level%s AS TABLE level%s UNION TABLE level%2$s', i, i - 1);
    END LOOP;
END $$;
SELECT try('TABLE level40');

-- Stored views may be stacked to any depth, in diamonds too
DO $$ BEGIN
    PERFORM helios.create_view('left0', 'TABLE items', refresh => 'immediate', real_time => false),
            helios.create_view('right0', 'TABLE items', refresh => 'immediate', real_time => false);
    FOR i IN 1..30 LOOP
        PERFORM helios.create_view(side || i, format('TABLE left%s UNION TABLE right%1$s', i - 1),
                                   refresh => 'immediate', real_time => false)
        FROM unnest('{left,right}'::text[]) side;
    END LOOP;
END $$;
UPDATE items SET n = 0;
TABLE left30;

DROP SCHEMA trial CASCADE;
