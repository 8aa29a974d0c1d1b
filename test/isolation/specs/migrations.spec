# Changes to the schema beside readers, writers and new views.

setup
{
    CREATE TABLE events (day int, n int) PARTITION BY LIST (day);
    CREATE TABLE first PARTITION OF events FOR VALUES IN (1);
    CREATE TABLE second PARTITION OF events FOR VALUES IN (2);
    INSERT INTO events VALUES (1, 1), (2, 10);
    CREATE FUNCTION scaled(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN n; END';
    DO $$ BEGIN PERFORM helios.create_view('total', 'SELECT sum(n) FROM events', refresh => 'manual', real_time => true),
        helios.create_view('at_once', 'SELECT count(*) FROM events', refresh => 'immediate'); END $$;
}

teardown { SET client_min_messages = warning; DROP TABLE IF EXISTS events, second CASCADE; DROP FUNCTION scaled; }

session admin
step admin_begin  { BEGIN; }
step detach       { ALTER TABLE events DETACH PARTITION second CONCURRENTLY; }
step replace      { CREATE OR REPLACE FUNCTION scaled(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN 2 * n; END'; }
step admin_commit { COMMIT; }

session holder
step begin        { BEGIN; }
step hold         { SELECT count(day) FROM events; }
step create       { DO $$ BEGIN PERFORM helios.create_view('doubled', 'SELECT sum(scaled(n)) FROM events', refresh => 'manual', real_time => true); END $$; }
step commit       { COMMIT; }

session other
setup             { SET helios.rewrite = force; }
step write_second { INSERT INTO second VALUES (2, 1000); }
step refresh      { SELECT method FROM helios.refresh_view('total'); }
step read         { SELECT (TABLE total) AS by_name, (SELECT sum(n) FROM events) AS by_query, (TABLE at_once) AS rows; }
step read_doubled { TABLE doubled; }

# Half way through DETACH CONCURRENTLY, the partition has left its parent for new queries.
permutation begin hold detach read refresh write_second read commit read refresh write_second read

# A function is replaced while a view that calls it is being created, in either order.
permutation begin create replace commit read_doubled
permutation admin_begin replace create admin_commit read_doubled
