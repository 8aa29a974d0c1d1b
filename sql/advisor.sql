-- What the advisor recommends for a list of queries, and that the rewriter then uses it.
\set ECHO none
\getenv root PG_ABS_SRCDIR
\i :root/sql/include/rewrite.sql
\set ECHO all

-- Runs each recommended statement, checks the queries that it is said to serve, and undoes it all.
CREATE FUNCTION advice(VARIADIC queries text[]) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    advised record;
    query text;
    report text[];
BEGIN
    FOR advised IN SELECT * FROM helios.recommend_views(queries) LOOP
        EXECUTE advised.statement;
        ASSERT advised.estimated_saving > 0 AND advised.estimated_bytes > 0 AND advised.write_cost > 0;
        FOREACH query IN ARRAY advised.queries LOOP
            ASSERT EXISTS (SELECT FROM helios.explain_rewrite(query) WHERE used), 'not used for ' || query;
            ASSERT query LIKE '%$1%' OR answer(query, 'on') = answer(query, 'off');
        END LOOP;
        report := report || format('%s queries, %s rows: %s', cardinality(advised.queries), advised.estimated_rows,
                                   regexp_replace(advised.definition, '\s+', ' ', 'g'));
    END LOOP;
    ASSERT NOT EXISTS (SELECT FROM helios.recommend_views(queries)), 'the advice is repeated';
    RAISE raise_exception;
EXCEPTION WHEN raise_exception THEN
    RETURN coalesce(array_to_string(report, E'\n'), 'NOTHING');
END $$;

-- A constant stays in the view until it varies, and an average is split.
SELECT advice($$SELECT kind, avg(price) FROM sale WHERE units > 3 GROUP BY kind$$);
SELECT advice($$SELECT kind, avg(price) FROM sale WHERE units > 3 GROUP BY kind$$,
              $$select KIND, avg(s.price) from sale s where s.units > 7 group by 1; -- again$$);
SELECT advice($$SELECT sum(buyer_id * ($2 - units)) FROM sale WHERE upper(kind) = $1$$);

-- One view serves queries on the same join, however it is written; another join gets its own.
SELECT advice($$SELECT b.tier, sum(s.units) FROM sale s JOIN buyer b ON b.id = s.buyer_id GROUP BY 1$$,
              $$SELECT s.kind, max(s.price) FROM buyer b, sale s WHERE s.buyer_id = b.id GROUP BY 1$$,
              $$SELECT b.tier, count(s.id) FROM buyer b LEFT JOIN sale s ON b.id = s.buyer_id GROUP BY 1$$);

-- Times are kept in buckets.
SELECT advice($$SELECT date_trunc('month', sold_at), count(*) FROM sale WHERE sold_at >= '2024-02-01' GROUP BY 1$$,
              $$SELECT date_trunc('month', sold_at), count(*) FROM sale WHERE sold_at >= '2024-02-10' GROUP BY 1$$);
SELECT advice($$SELECT count(*) FROM sale WHERE sold_at > now() - interval '200 years'$$);
CREATE INDEX ON sale (sold_at);
SELECT advice($$SELECT count(*) FROM sale WHERE sold_at > '2024-01-20 10:30'$$, $$SELECT count(*) FROM sale WHERE sold_at > '2024-01-21 11:00'$$);

-- Blocks inside a statement, DISTINCT, and aggregates of keys.
SELECT advice($$SELECT name, (SELECT count(DISTINCT kind) FROM sale WHERE buyer_id = b.id) FROM buyer b$$);
SELECT advice($$SELECT DISTINCT kind, units FROM sale$$);

-- These would not pay, or cannot be combined from groups.
SELECT advice($$SELECT sold_at, count(*) FROM sale GROUP BY 1$$, $$SELECT count(*) FROM sale WHERE id = 7$$, $$TABLE sale$$,
              $$SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY price) FROM sale$$);

SELECT count(*) FROM helios.recommend_views('{}');
SELECT * FROM helios.recommend_views(ARRAY[NULL]);
SELECT * FROM helios.recommend_views(ARRAY['DELETE FROM sale']);
\set VERBOSITY sqlstate
SELECT * FROM helios.recommend_views(ARRAY['SELECT count(*) FROM nowhere']);
SELECT * FROM helios.recommend_views();
CREATE ROLE regress_advised;
GRANT USAGE ON SCHEMA rewriting TO regress_advised;
SET ROLE regress_advised;
SELECT * FROM helios.recommend_views(ARRAY['SELECT kind, count(*) FROM sale GROUP BY 1']);
RESET ROLE;
DROP OWNED BY regress_advised;
DROP ROLE regress_advised;

DROP SCHEMA rewriting CASCADE;
