# A refresh takes in exactly the transactions that its snapshot sees, in whatever order they began.

setup
{
    CREATE TABLE items (n int);
    INSERT INTO items SELECT 0 FROM generate_series(1, 100);
    DO $$ BEGIN PERFORM helios.create_view('stored', 'SELECT sum(n) FROM items', refresh => 'manual'),
        helios.create_view('live', 'SELECT sum(n) FROM items', refresh => 'manual', real_time => true); END $$;
}

teardown { SET client_min_messages = warning; DROP TABLE items CASCADE; }

session early
step early_write     { BEGIN; INSERT INTO items VALUES (1); }
step early_commit    { COMMIT; }
step early_rollback  { ROLLBACK; }
step early_prepare   { PREPARE TRANSACTION 'early'; }
step early_refresh   { SELECT method, changes FROM helios.refresh_view('stored', 'incremental'); }
step early_savepoint { SAVEPOINT s; INSERT INTO items VALUES (100); }
step early_undo      { ROLLBACK TO s; }
step early_again     { INSERT INTO items VALUES (1000); }

session late
step late_write      { INSERT INTO items VALUES (10); }
step commit_prepared { COMMIT PREPARED 'early'; }
step abort_prepared  { ROLLBACK PREPARED 'early'; }

session refresher
step refresh { SELECT method, changes FROM helios.refresh_view('stored', 'incremental'); }
step check   { SELECT stored.sum AS stored, live.sum AS live, (SELECT sum(n + 0) FROM items) AS truth FROM stored, live; }

# The earlier transaction commits after a refresh that took in the later one.
permutation early_write late_write refresh check early_commit check refresh check

# The same, through two-phase commit.
permutation early_write early_prepare late_write refresh check commit_prepared refresh check
permutation early_write early_prepare late_write refresh abort_prepared refresh check

# A transaction writes on both sides of its own refresh, and a second refresh waits for it.
permutation early_write early_refresh early_again late_write refresh early_commit check
permutation early_write early_refresh late_write refresh early_rollback check

# A refresh is undone with its savepoint.
permutation early_write early_savepoint early_refresh early_undo early_again early_commit refresh check
