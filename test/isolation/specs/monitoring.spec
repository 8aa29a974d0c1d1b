# Monitoring shows another session's work as it goes, and waits neither for a refresh nor for DDL on a source.

setup
{
    CREATE TABLE watched (n int);
    INSERT INTO watched VALUES (1), (2);
    CREATE FUNCTION gate(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
    BEGIN
        IF n = 3 THEN PERFORM pg_advisory_xact_lock(3); END IF;
        RETURN n;
    END$$;
    CREATE MATERIALIZED VIEW gated WITH (helios.refresh = manual) AS SELECT gate(n) FROM watched;
    INSERT INTO watched VALUES (3);
}
teardown { DROP TABLE watched CASCADE; DROP FUNCTION gate; }

session owner
step create { CREATE MATERIALIZED VIEW newcomer WITH (helios.refresh = manual) AS SELECT gate(n) FROM watched; }
step refresh { SELECT method FROM helios.refresh_view('gated', 'incremental'); }
step lock { BEGIN; LOCK watched; }
step commit { COMMIT; }

session watcher
step shut { SELECT pg_advisory_lock(3); }
step open { SELECT pg_advisory_unlock(3); }
step progress { SELECT view_name, trigger, phase, rows_done FROM helios.refresh_progress; }
step state { SELECT state, pending_changes, row_count, size_bytes > 0 AS has_size FROM helios.views WHERE view_name = 'gated'; }
step rest { SELECT count(*) AS errors, (SELECT changes FROM helios.change_logs WHERE source = 'watched'::regclass) FROM helios.health() WHERE severity = 'error'; }

permutation shut create progress open progress
permutation shut refresh progress state rest open state
permutation lock state rest commit
