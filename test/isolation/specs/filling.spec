# CREATE MATERIALIZED VIEW, outside a transaction block, fills the view while writers go on.

setup
{
    CREATE TABLE items (n int);
    INSERT INTO items SELECT 1 FROM generate_series(1, 100);
    CREATE FUNCTION wait_point(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
    BEGIN
        IF current_setting('application_name') LIKE '%/creator' THEN PERFORM pg_advisory_xact_lock_shared(1); END IF;
        RETURN n;
    END $$;
}

teardown { SET client_min_messages = warning; DROP TABLE items CASCADE; DROP FUNCTION wait_point; }

session creator
step manual    { CREATE MATERIALIZED VIEW total WITH (helios.refresh = manual) AS SELECT sum(wait_point(n)) FROM items; }
step on_commit { CREATE MATERIALIZED VIEW total WITH (helios.refresh = on_commit) AS SELECT sum(wait_point(n)) FROM items; }
step immediate
{
    CREATE MATERIALIZED VIEW total WITH (helios.refresh = immediate, helios.real_time = false)
    AS SELECT sum(wait_point(n)) FROM items;
}
step created   { }

session other
setup        { DO $$ BEGIN PERFORM pg_advisory_lock(1); END $$; }
step write   { INSERT INTO items VALUES (10); }
step begin   { BEGIN; }
step commit  { COMMIT; }
step release { DO $$ BEGIN PERFORM pg_advisory_unlock(1); END $$; }
step cancel  { SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE application_name LIKE '%/creator'; }
step read    { TABLE total; }
step refresh { SELECT method, changes FROM helios.refresh_view('total'); }
step remains { SELECT to_regclass('total'), count(*) FROM pg_trigger WHERE tgrelid = 'items'::regclass; }

permutation manual write read release created refresh read
permutation on_commit write read release created read

# An immediate view then catches up, with writers held only for that.
permutation immediate write begin write release commit created read write read

# A creation that fails leaves nothing behind.
permutation on_commit(cancel) write cancel created remains release
