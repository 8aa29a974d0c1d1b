-- The advisor.

-- pg_stat_statements puts parameters also where the grammar takes only a literal, which `repaired` undoes.
CREATE FUNCTION helios_store.recorded_statements()
RETURNS TABLE (query text, calls float8, role oid, repaired text, with_integer_cases text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET standard_conforming_strings = on AS $$
DECLARE
    home regnamespace := (SELECT extnamespace FROM pg_extension WHERE extname = 'pg_stat_statements');
BEGIN
    IF home IS NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'extension "pg_stat_statements" is not installed in this database',
            HINT = 'Run CREATE EXTENSION pg_stat_statements, or pass the queries as an array.';
    END IF;
    RETURN QUERY EXECUTE format($sql$
        SELECT query, calls::float8, userid, repaired,
               regexp_replace(repaired, '\m(then|else)\s+\$\d+', '\&::int', 'gi')
        FROM %s.pg_stat_statements,
             regexp_replace(query, '\m(date|time|timestamp(?:tz)?(?:\s+with(?:out)?\s+time\s+zone)?|interval)\s+(\$\d+)'
                                   '(?:\s+(?:year|month|day|hour|minute|second)\M)?', '\2::\1', 'gi') literals,
             regexp_replace(literals, '\mextract\s*\(\s*(\$\d+)\s+from\M', 'pg_catalog.extract(\1,', 'gi') repaired
        WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
          AND query ~* '\m(select|table)\M' AND query !~* '^\s*(insert|update|delete|merge|create|explain)\M'
        ORDER BY total_exec_time DESC LIMIT 200$sql$, home);
END $$;
COMMENT ON FUNCTION helios_store.recorded_statements IS 'The queries of this database that have taken the most time.';

CREATE FUNCTION helios.recommend_views(queries text[] = NULL)
RETURNS TABLE (definition text, queries text[], estimated_saving float8, estimated_rows bigint, estimated_bytes bigint,
               write_cost float8, statement text)
LANGUAGE c AS 'MODULE_PATHNAME', 'helios_recommend_views';
COMMENT ON FUNCTION helios.recommend_views IS
    'Views that would pay for the given queries, or for those that pg_stat_statements has recorded.';

