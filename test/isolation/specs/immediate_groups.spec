# Writers of an immediate view on one table. A second view, kept after it, holds a writer at the point where it has
# changed the stored rows and has yet to commit.

setup
{
    CREATE TABLE items (kind text, n int);
    INSERT INTO items VALUES ('a', 1), ('a', 2), ('b', 3);
    DO $$ BEGIN PERFORM helios.create_view('totals', 'SELECT kind, count(*), sum(n), min(n) FROM items GROUP BY kind',
        refresh => 'immediate'); END $$;
    CREATE TABLE pauses (n int);
    CREATE FUNCTION wait_point(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql
        AS $$ BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN n; END $$;
    DO $$ BEGIN PERFORM helios.create_view('paused', 'SELECT 1 / wait_point(n) FROM pauses', refresh => 'immediate'); END $$;
}

teardown { SET client_min_messages = warning; DROP TABLE items, pauses CASCADE; DROP FUNCTION wait_point; }

session one
step begin1          { BEGIN; }
step add_a1          { INSERT INTO items VALUES ('a', 10); }
step add_b1          { INSERT INTO items VALUES ('b', 10); }
step add_new1        { INSERT INTO items VALUES ('c', 10); }
step delete_a1       { DELETE FROM items WHERE n = 1; }
step savepoint1      { SAVEPOINT s; }
step undo1           { ROLLBACK TO s; }
step read1           { SELECT * FROM totals ORDER BY kind; }
step prepare1        { PREPARE TRANSACTION 'one'; }
step commit1         { COMMIT; }
step pause_commit1   { INSERT INTO pauses VALUES (1); COMMIT; }
step pause_fail1     { INSERT INTO pauses VALUES (0); COMMIT; }
step commit_prepared { COMMIT PREPARED 'one'; }
step abort_prepared  { ROLLBACK PREPARED 'one'; }

session two
step begin2           { BEGIN; }
step repeatable_read2 { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS snapshot; }
step serializable2    { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT 1 AS snapshot; }
step add_a2           { INSERT INTO items VALUES ('a', 20); }
step add_b2           { INSERT INTO items VALUES ('b', 20); }
step add_new2         { INSERT INTO items VALUES ('c', 20); }
step delete_a2        { DELETE FROM items WHERE n = 2; }
step read2            { SELECT * FROM totals ORDER BY kind; }
step commit2          { COMMIT; }

session observer
step hold    { DO $$ BEGIN PERFORM pg_advisory_lock(1); END $$; }
step release { DO $$ BEGIN PERFORM pg_advisory_unlock(1); END $$; }
step check   { SELECT * FROM totals ORDER BY kind; }

# Different groups never wait, and neither do readers.
permutation hold begin1 add_a1 pause_commit1 add_b2 add_new2 check release check

# A prepared transaction has changed the stored rows, for whoever commits it.
permutation begin1 add_a1 prepare1 add_b2 check commit_prepared check
permutation begin1 add_a1 prepare1 abort_prepared add_a2 check

# Before commit, not even the same groups do, so taking them in opposite orders is no deadlock.
permutation begin1 begin2 add_a1 add_b2 add_b1 add_a2 read1 read2 commit1 commit2 check

# Both make the same new group.
permutation hold begin1 add_new1 pause_commit1 add_new2(pause_commit1) release check
permutation hold begin1 add_new1 pause_fail1 add_new2(pause_fail1) release check

# Each removes one of a group's two rows.
permutation hold begin1 delete_a1 pause_commit1 delete_a2(pause_commit1) release check

# A group that changed after the snapshot is no serialization failure, and the snapshot does not see the change.
permutation repeatable_read2 add_a1 add_new1 add_a2 add_new2 read2 commit2 check
permutation repeatable_read2 delete_a1 delete_a2 read2 commit2 check
permutation serializable2 add_a1 add_a2 commit2 check

permutation begin1 add_a1 savepoint1 delete_a1 add_new1 read1 undo1 add_a2 commit1 check
