-- The standard statements, on views that have a helios option.
CREATE SCHEMA statements;
SET search_path = statements;
\pset tuples_only on
\pset format unaligned
\set SHOW_CONTEXT never
CREATE TABLE sale (id int PRIMARY KEY, shop text NOT NULL, amount int);
INSERT INTO sale VALUES (1, 'north', 10), (2, 'north', 20), (3, 'south', 5), (4, 'east', 1);
CREATE VIEW columns AS
SELECT attrelid::regclass AS view, string_agg(attname || ' ' || format_type(atttypid, atttypmod), ', ' ORDER BY attnum)
FROM pg_attribute GROUP BY 1;

-- CREATE
CREATE MATERIALIZED VIEW takings (shop, total) WITH (helios.refresh = manual, fillfactor = 70) AS
SELECT shop, sum(amount), avg(amount)::numeric(6, 1) AS mean FROM sale GROUP BY shop;
SELECT * FROM takings ORDER BY shop;
SELECT * FROM columns WHERE view = 'takings'::regclass;
SELECT refresh, state, reloptions FROM helios.views JOIN pg_class ON oid = storage_table WHERE view = 'takings'::regclass;
CREATE MATERIALIZED VIEW takings WITH (helios.refresh = manual) AS SELECT 1;
CREATE MATERIALIZED VIEW IF NOT EXISTS takings WITH (helios.refresh = manual) AS SELECT 1;
CREATE MATERIALIZED VIEW bad (a, b) WITH (helios.refresh = manual) AS SELECT 1;
CREATE MATERIALIZED VIEW bad WITH (helios.refersh = manual) AS SELECT 1;
CREATE MATERIALIZED VIEW bad WITH (helios.refresh = manual, fill = 1) AS SELECT 1;
CREATE MATERIALIZED VIEW bad WITH (helios.refresh = manual, helios.refresh = immediate) AS SELECT 1;
CREATE UNLOGGED MATERIALIZED VIEW bad WITH (helios.refresh = manual) AS SELECT 1;
CREATE MATERIALIZED VIEW nightly WITH (HELIOS.Schedule = '0 3 1 1 *', helios.timezone = 'asia/tokyo', helios.real_time) AS
TABLE sale;
SELECT refresh, schedule, timezone, real_time FROM helios.views WHERE view = 'nightly'::regclass;

-- In a function, with quoted options. It reports its rows, as the built-in statement does.
DO $$
DECLARE rows int;
BEGIN
    CREATE MATERIALIZED VIEW busy WITH ("helios.refresh" = 'manual') AS SELECT shop FROM sale GROUP BY shop HAVING sum(amount) > 1;
    GET DIAGNOSTICS rows = ROW_COUNT;
    RAISE NOTICE '% rows', rows;
    DROP MATERIALIZED VIEW busy;
END$$;

-- Without an option of ours it stays PostgreSQL's own.
CREATE MATERIALIZED VIEW builtin AS TABLE sale;
SELECT matviewname FROM pg_matviews WHERE schemaname = 'statements';

-- WITH NO DATA, and REFRESH
CREATE MATERIALIZED VIEW later WITH (helios.refresh = manual) AS SELECT count(*) FROM sale WITH NO DATA;
SELECT * FROM later;
REFRESH MATERIALIZED VIEW later;
SELECT * FROM later;
INSERT INTO sale VALUES (5, 'west', 7);
REFRESH MATERIALIZED VIEW CONCURRENTLY later;
SELECT * FROM later;
REFRESH MATERIALIZED VIEW later WITH NO DATA;
BEGIN READ ONLY;
REFRESH MATERIALIZED VIEW later;
ROLLBACK;

-- Writing
INSERT INTO takings VALUES ('x');
UPDATE takings SET total = 0;
WITH gone AS (DELETE FROM takings RETURNING *) TABLE gone;
TRUNCATE takings;
COPY takings FROM '/dev/null';
CREATE OR REPLACE VIEW takings AS SELECT 1;
CREATE RULE r AS ON INSERT TO takings DO INSTEAD NOTHING;
CREATE TRIGGER t INSTEAD OF INSERT ON takings FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
COPY later TO stdout;
COPY later (count) TO stdout;

-- Indexes
CREATE UNIQUE INDEX ON takings (shop);
CREATE INDEX CONCURRENTLY by_mean ON takings (mean DESC);
CREATE INDEX IF NOT EXISTS by_mean ON takings (mean);
CREATE INDEX large ON takings (upper(shop)) INCLUDE (mean) WHERE total > 10;
CREATE INDEX ON takings (helios_hash);
CREATE INDEX shop_helios ON takings (shop);
CREATE INDEX ON takings ((takings.*));
-- Its indexes share their names with the rest of its schema.
CREATE INDEX sale_pkey ON takings (shop);
CREATE INDEX IF NOT EXISTS sale_pkey ON takings (shop);
CREATE INDEX by_mean ON sale (amount);
ALTER INDEX by_mean RENAME TO sale;
CREATE MATERIALIZED VIEW public.takings WITH (helios.refresh = manual) AS SELECT 1 AS mean;
CREATE INDEX by_mean ON public.takings (mean);
DROP INDEX public.by_mean;
DROP MATERIALIZED VIEW public.takings;
COMMENT ON INDEX by_mean IS 'for the ranking';
ALTER INDEX by_mean RENAME TO ranking;
ALTER INDEX ranking SET (fillfactor = 50);
REINDEX INDEX ranking;
REINDEX TABLE takings;
CLUSTER takings USING ranking;
DROP INDEX large;
SELECT view, index, indisunique, indisvalid, indisclustered, obj_description(index)
FROM helios.indexes JOIN pg_index ON indexrelid = index WHERE view = 'takings'::regclass AND NOT automatic ORDER BY index::text;
REFRESH MATERIALIZED VIEW takings;
SET enable_seqscan = off;
EXPLAIN (COSTS OFF) SELECT shop FROM takings ORDER BY mean DESC LIMIT 1;
RESET enable_seqscan;

-- A unique index may see two rows swap their values, but not share one.
CREATE UNIQUE INDEX one_total ON takings (total);
UPDATE sale SET amount = 6 - amount WHERE shop IN ('south', 'east');
SELECT method FROM helios.refresh_view('takings', 'incremental');
UPDATE sale SET amount = 7 WHERE shop = 'east';
REFRESH MATERIALIZED VIEW takings;
DROP INDEX CONCURRENTLY one_total;
REFRESH MATERIALIZED VIEW takings;

-- ALTER
ALTER MATERIALIZED VIEW takings SET (helios.schedule = '1 day', helios.rewrite = off, autovacuum_enabled = off);
SELECT refresh, schedule, rewrite, reloptions
FROM helios.views JOIN pg_class ON oid = storage_table WHERE view = 'takings'::regclass;
ALTER MATERIALIZED VIEW takings RESET (helios.rewrite, fillfactor), SET (helios.refresh = manual);
SELECT refresh, schedule, rewrite, reloptions
FROM helios.views JOIN pg_class ON oid = storage_table WHERE view = 'takings'::regclass;
ALTER MATERIALIZED VIEW takings SET (helios.refresh = sometimes);
ALTER MATERIALIZED VIEW takings ALTER total SET STATISTICS 10;
ALTER MATERIALIZED VIEW takings ALTER helios_hash SET STATISTICS 10;
ALTER MATERIALIZED VIEW takings RENAME COLUMN total TO helios_hash;
ALTER MATERIALIZED VIEW takings RENAME COLUMN helios_hash TO "Sum Total";
ALTER MATERIALIZED VIEW takings RENAME TO "Shop Takings";
ALTER MATERIALIZED VIEW "Shop Takings" SET SCHEMA public;
SELECT view, storage_table FROM helios.views WHERE view = 'public."Shop Takings"'::regclass;
ALTER MATERIALIZED VIEW public."Shop Takings" SET SCHEMA statements;
ALTER MATERIALIZED VIEW "Shop Takings" RENAME TO takings;
ALTER MATERIALIZED VIEW IF EXISTS missing RENAME TO takings;
SET allow_in_place_tablespaces = on;
CREATE TABLESPACE regress_statements LOCATION '';
ALTER MATERIALIZED VIEW takings SET TABLESPACE regress_statements;
CREATE MATERIALIZED VIEW placed WITH (helios.refresh = manual) TABLESPACE regress_statements AS TABLE sale;
SELECT view, spcname FROM helios.views JOIN pg_class c ON c.oid = storage_table JOIN pg_tablespace t ON t.oid = reltablespace
ORDER BY view::text;
INSERT INTO sale VALUES (6, 'west', 3);
SELECT method FROM helios.refresh_view('takings', 'incremental');
SELECT shop, "Sum Total" FROM takings ORDER BY 1;

-- COMMENT, VACUUM and ANALYZE
COMMENT ON MATERIALIZED VIEW takings IS 'by shop';
COMMENT ON COLUMN takings.mean IS 'per sale';
SELECT obj_description('takings'::regclass), col_description('takings'::regclass, 3);
VACUUM takings;
VACUUM (FULL, ANALYZE) takings;
ANALYZE takings (shop);
SELECT reltuples FROM helios.views JOIN pg_class ON oid = storage_table WHERE view = 'takings'::regclass;

-- The server's errors name the view, and not what is behind it.
CLUSTER later;
CLUSTER takings USING missing;
ANALYZE takings (helios_hash);
SELECT shop FROM takings FOR UPDATE;
EXPLAIN ANALYZE CREATE MATERIALIZED VIEW bad WITH (helios.refresh = manual) AS SELECT 1;
EXPLAIN (ANALYZE off, COSTS off) CREATE MATERIALIZED VIEW bad WITH (helios.refresh = manual) AS SELECT 1;
\set ON_ERROR_ROLLBACK on
BEGIN;
DECLARE reading CURSOR FOR TABLE later;
CREATE INDEX ON later (count);
SELECT helios.alter_view('later', query => 'SELECT 1');
DROP MATERIALIZED VIEW later;
CREATE DOMAIN positive AS int;
CREATE TABLE note (n int);
INSERT INTO note VALUES (0);
CREATE MATERIALIZED VIEW notes WITH (helios.refresh = manual) AS SELECT note, n::positive FROM note;
ALTER TABLE note ADD m int DEFAULT 1;
ALTER DOMAIN positive ADD CHECK (VALUE > 0);
ROLLBACK;
\set ON_ERROR_ROLLBACK off

-- GRANT and OWNER TO
CREATE ROLE regress_statements;
GRANT USAGE, CREATE ON SCHEMA statements TO regress_statements;
SET ROLE regress_statements;
SELECT count(*) FROM takings;
RESET ROLE;
GRANT SELECT ON takings TO regress_statements;
SET ROLE regress_statements;
SELECT count(*) FROM takings;
REFRESH MATERIALIZED VIEW takings;
ALTER MATERIALIZED VIEW takings SET (helios.rewrite = off);
CREATE INDEX ON takings (mean);
DROP INDEX ranking;
CLUSTER takings;
REINDEX TABLE takings;
DROP MATERIALIZED VIEW takings;
RESET ROLE;
GRANT SELECT, TRIGGER ON sale TO regress_statements;
ALTER MATERIALIZED VIEW takings OWNER TO regress_statements;
SET ROLE regress_statements;
REFRESH MATERIALIZED VIEW takings;
CREATE INDEX ON takings (mean);
SELECT helios.verify_view('takings');
RESET ROLE;

-- Event triggers see the statements as they were written.
CREATE FUNCTION tell() RETURNS event_trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE NOTICE '%: %', tg_tag, (SELECT array_agg(object_identity) FROM pg_event_trigger_ddl_commands() WHERE schema_name = 'statements');
END$$;
CREATE EVENT TRIGGER tell ON ddl_command_end EXECUTE FUNCTION tell();
CREATE MATERIALIZED VIEW watched WITH (helios.refresh = manual, fillfactor = 50) AS TABLE sale;
REFRESH MATERIALIZED VIEW watched;
ALTER MATERIALIZED VIEW watched SET (helios.rewrite = off);
DROP EVENT TRIGGER tell;
DROP MATERIALIZED VIEW watched;

-- DROP
CREATE MATERIALIZED VIEW best WITH (helios.refresh = manual) AS SELECT max(mean) FROM takings;
\set VERBOSITY sqlstate
DROP MATERIALIZED VIEW takings;
DROP TABLE sale;
\set VERBOSITY default
DROP MATERIALIZED VIEW IF EXISTS takings, missing, builtin, best, later, nightly, placed;
SELECT count(*) FROM pg_trigger WHERE tgrelid = 'sale'::regclass;
SELECT count(*) FROM pg_class WHERE relname ~ '^(takings|best|later|nightly|placed)';

SET client_min_messages = warning;
DROP SCHEMA statements CASCADE;
DROP TABLESPACE regress_statements;
DROP ROLE regress_statements;
