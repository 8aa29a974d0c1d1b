-- The standard statements and monitoring work alike on every kind of storage.
SET client_min_messages = warning;
SET helios.rewrite = off;
SELECT no_plan();

CREATE ACCESS METHOD second_heap TYPE TABLE HANDLER heap_tableam_handler;
CREATE ROLE regress_owner;
CREATE SCHEMA elsewhere;
GRANT ALL ON SCHEMA public, elsewhere TO regress_owner;
SET allow_in_place_tablespaces = on;
CREATE TABLESPACE regress_space LOCATION '';
GRANT CREATE ON TABLESPACE regress_space TO regress_owner;
CREATE TABLE sale (id serial PRIMARY KEY, amount int);
INSERT INTO sale (amount) SELECT generate_series(1, 20);
GRANT ALL ON sale TO regress_owner;
CREATE FUNCTION internal_relations() RETURNS SETOF pg_class
BEGIN ATOMIC
    SELECT * FROM pg_class c
    WHERE relnamespace = 'helios_store'::regnamespace AND relkind <> 'i'
      AND NOT EXISTS (SELECT FROM pg_depend WHERE objid = c.oid AND deptype = 'e');
END;

CREATE FUNCTION exercise(kind text, options text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    statement text;
BEGIN
    CREATE MATERIALIZED VIEW v AS TABLE sale;
    FOREACH statement IN ARRAY ARRAY[
        format('ALTER MATERIALIZED VIEW v SET (helios.refresh = manual, helios.storage = %s%s)', kind, options),
        'ALTER MATERIALIZED VIEW v RENAME amount TO price',
        'ALTER MATERIALIZED VIEW v RENAME TO w; ALTER MATERIALIZED VIEW w RENAME TO v',
        'ALTER MATERIALIZED VIEW v SET SCHEMA elsewhere; ALTER MATERIALIZED VIEW elsewhere.v SET SCHEMA public',
        'ALTER MATERIALIZED VIEW v SET (fillfactor = 50), ALTER price SET STATISTICS 5',
        'ALTER MATERIALIZED VIEW v OWNER TO regress_owner',
        'ANALYZE v',
        'SELECT helios.alter_view(''v'', query => ''SELECT id, amount AS price FROM sale WHERE id > 0'')',
        'ALTER MATERIALIZED VIEW v SET TABLESPACE regress_space']
    LOOP
        EXECUTE statement;
        INSERT INTO sale (amount) VALUES (0);
        DELETE FROM sale WHERE id = (SELECT min(id) FROM sale);
        REFRESH MATERIALIZED VIEW v;
        RETURN NEXT is_empty('(TABLE v EXCEPT ALL TABLE sale) UNION ALL (TABLE sale EXCEPT ALL TABLE v)', kind || ': ' || statement);
    END LOOP;
    RETURN NEXT is(array_agg(DISTINCT relowner::regrole), '{regress_owner}', kind || ': all has the new owner') FROM internal_relations();
    RETURN NEXT is(concat_ws('|', storage, state, row_count, size_bytes > 0, spcname), kind || '|fresh|20|t|regress_space', kind || ': helios.views')
        FROM helios.views JOIN pg_class c ON c.oid = storage_table LEFT JOIN pg_tablespace t ON t.oid = reltablespace;
    RETURN NEXT is(access_method, substring(options FROM 'second_heap'), kind || ': access_method') FROM helios.views;
    RETURN NEXT throws_ok('DELETE FROM v', '42809', NULL, kind || ': writing is refused');
    DROP MATERIALIZED VIEW v;
    RETURN NEXT is_empty('SELECT relname FROM internal_relations()', kind || ': DROP leaves nothing');
END$$;

SELECT exercise('heap', '');
SELECT exercise('memory', '');
SELECT exercise('lsm', '');
SELECT exercise('columnar', ', helios.access_method = second_heap');
SELECT exercise('hybrid', ', helios.access_method = second_heap');

DROP TABLESPACE regress_space;
DROP OWNED BY regress_owner;
DROP ROLE regress_owner;
SELECT * FROM finish();
