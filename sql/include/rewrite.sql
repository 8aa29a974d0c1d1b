-- A small shop, and a check that a query keeps its answer when it is rewritten.
SET client_min_messages = warning;
SET timezone = 'UTC';
SET datestyle = 'ISO, YMD';
CREATE SCHEMA rewriting;
SET search_path = rewriting;
\pset format unaligned
\pset tuples_only on

CREATE TABLE city (id int PRIMARY KEY, name text NOT NULL);
CREATE TABLE buyer (id int PRIMARY KEY, city_id int REFERENCES city, name text NOT NULL, tier int);
CREATE TABLE sale (
    id int PRIMARY KEY, buyer_id int NOT NULL CONSTRAINT sale_buyer REFERENCES buyer, kind text NOT NULL,
    units int NOT NULL, price numeric(8, 2), weight numeric, sold_at timestamp NOT NULL);
INSERT INTO city SELECT i, 'city ' || i FROM generate_series(1, 5) i;
INSERT INTO buyer SELECT i, nullif(i % 5, 0), 'buyer ' || i % 17, nullif(i % 4, 0) FROM generate_series(1, 40) i;
INSERT INTO sale
SELECT i, 1 + i * 7 % 33, (ARRAY['web', 'shop', 'phone'])[1 + i % 3], 1 + i % 10, nullif(i * 37 % 500, 0) + 0.25,
       round(i % 3, i % 2), timestamp '2024-01-01' + i * interval '53 minutes'
FROM generate_series(1, 3000) i;
ANALYZE city, buyer, sale;

CREATE FUNCTION answer(query text, rewrite text) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
    rows text[] := '{}';
    one record;
    before text := current_setting('helios.rewrite');
BEGIN
    PERFORM set_config('helios.rewrite', rewrite, true);
    FOR one IN EXECUTE query LOOP
        rows := rows || row_to_json(one)::text;
    END LOOP;
    PERFORM set_config('helios.rewrite', before, true);
    RETURN ARRAY(SELECT unnest(rows) ORDER BY 1);
END $$;

CREATE FUNCTION hits() RETURNS numeric LANGUAGE sql RETURN (SELECT sum(query_hits) FROM helios.views);

-- How the query is answered, or why no view is. Fails if the rows differ, or if the explanation is not what ran.
CREATE FUNCTION verdict(query text) RETURNS text LANGUAGE plpgsql SET helios.rewrite = force AS $$
DECLARE
    before numeric := hits();
    explained record;
BEGIN
    ASSERT answer(query, 'force') = answer(query, 'off'), 'the answers differ';
    SELECT string_agg(concat_ws(': ', view, strategy), '; ') FILTER (WHERE used) AS uses,
           string_agg(concat_ws(': ', view, reason), '; ') AS reasons
    INTO explained FROM helios.explain_rewrite(query);
    ASSERT (hits() > before) = (explained.uses IS NOT NULL), 'the explanation is not what ran';
    RETURN coalesce(explained.uses, 'NOT REWRITTEN, ' || explained.reasons);
END $$;

-- Makes this the only view, named v.
CREATE PROCEDURE only_view(query text) LANGUAGE plpgsql AS $$
BEGIN
    IF to_regclass('v') IS NOT NULL THEN
        PERFORM helios.drop_view(to_regclass('v'));
    END IF;
    PERFORM helios.create_view('v', query, refresh => 'manual');
END $$;
