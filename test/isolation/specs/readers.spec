# Readers and writers never wait for a refresh, and a snapshot sees one answer throughout, by name or by rewriting.

setup
{
    CREATE TABLE items (n int);
    INSERT INTO items SELECT 1 FROM generate_series(1, 100);
    DO $$ BEGIN PERFORM helios.create_view('total', 'SELECT sum(n) FROM items', refresh => 'manual', real_time => true); END $$;
}

teardown { SET client_min_messages = warning; DROP TABLE items CASCADE; }

session reader
setup                { SET helios.rewrite = force; }
step repeatable_read { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS snapshot; }
step serializable    { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT 1 AS snapshot; }
step read            { SELECT sum AS by_name, (SELECT sum(n) FROM items) AS by_query FROM total; }
step own_write       { INSERT INTO items VALUES (1000); }
step own_refresh     { SELECT method FROM helios.refresh_view('total', 'incremental'); }
step finish          { COMMIT; }

session writer
step write    { INSERT INTO items VALUES (10); }
step truncate { TRUNCATE items; INSERT INTO items VALUES (7); }

session refresher
step begin       { BEGIN; }
step incremental { SELECT method FROM helios.refresh_view('total', 'incremental'); }
step full        { SELECT method FROM helios.refresh_view('total', 'full'); }
step commit      { COMMIT; }

permutation write begin full read write read commit read
permutation write begin incremental read write read commit read

# The refresh prunes changes that the older snapshot still has to merge.
permutation write repeatable_read write incremental read full read own_write read finish read
permutation write serializable write incremental read finish read

# A refresh under an old snapshot loses nothing that committed since.
permutation write repeatable_read write own_refresh finish read incremental read
permutation repeatable_read write incremental write own_refresh finish read

permutation read truncate read incremental read
