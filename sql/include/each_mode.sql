-- Puts a test in a schema of its own, "trial", with ways to keep one query in every mode and to check the results.
\pset tuples_only on
\pset format unaligned
SET client_min_messages = warning;
DROP SCHEMA IF EXISTS trial CASCADE;
CREATE SCHEMA trial;
SET search_path = trial, public;

-- NAME is a plain view, and the oracle. NAME_immediate and NAME_manual show stored rows; NAME_live merges.
CREATE PROCEDURE keep(name text, query text) LANGUAGE plpgsql SET client_min_messages = warning AS $$
BEGIN
    EXECUTE format('CREATE VIEW %I AS %s', name, query);
    PERFORM helios.create_view(name || '_immediate', query, refresh => 'immediate', real_time => false),
            helios.create_view(name || '_manual', query, refresh => 'manual'),
            helios.create_view(name || '_live', query);
END $$;

CREATE FUNCTION rows_of(relation text, rewrite text = 'off') RETURNS text LANGUAGE plpgsql SET helios.rewrite = off AS $$
DECLARE result text;
BEGIN
    PERFORM set_config('helios.rewrite', rewrite, true);
    EXECUTE format('SELECT string_agg(r::text, '' '' ORDER BY r::text COLLATE "C") FROM %I r', relation) INTO result;
    RETURN coalesce(result, 'no rows');
END $$;

-- Raises an error unless every way to read gives the oracle's rows. Returns them, and how the manual view caught up.
CREATE FUNCTION agree(name text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    truth text = rows_of(name);
    method text;
BEGIN
    ASSERT rows_of(name, 'force') = truth, 'a rewrite gave ' || rows_of(name, 'force');
    ASSERT rows_of(name || '_live') = truth, 'the real-time view has ' || rows_of(name || '_live');
    ASSERT rows_of(name || '_immediate') = truth, 'the immediate view has ' || rows_of(name || '_immediate');
    method = (helios.refresh_view((name || '_manual')::regclass, 'incremental')).method;
    ASSERT rows_of(name || '_manual') = truth, 'the manual view has ' || rows_of(name || '_manual');
    RETURN method || ': ' || truth;
END $$;
RESET client_min_messages;
