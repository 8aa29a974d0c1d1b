# A rewrite that rests on a constraint is right for every snapshot that sees the constraint broken.

setup
{
    CREATE TABLE parent (id int PRIMARY KEY);
    CREATE TABLE child (id int PRIMARY KEY, parent int NOT NULL REFERENCES parent);
    CREATE TABLE box (size int);
    INSERT INTO parent VALUES (1), (2);
    INSERT INTO child VALUES (1, 1), (2, 1);
    INSERT INTO box VALUES (NULL), (5);
    CREATE FUNCTION sized() RETURNS int8 STABLE LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT count(size) FROM box); END';
    DO $$ BEGIN
        PERFORM helios.create_view('joined', 'SELECT c.id FROM child c JOIN parent p ON p.id = c.parent', refresh => 'manual');
        PERFORM helios.create_view('boxes', 'SELECT count(*) FROM box', refresh => 'manual');
    END $$;
}

teardown { SET client_min_messages = warning; DROP TABLE child, parent, box CASCADE; DROP FUNCTION sized; }

session reader
setup             { SET helios.rewrite = force; }
step snapshot     { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS snapshot; }
step read         { SELECT count(*) AS children FROM child; }
step read_sized   { SELECT count(size) AS sized FROM box; }
step read_late    { SELECT pg_advisory_xact_lock(1) IS NULL AS waited, sized(); }
step drop_parents { DELETE FROM parent; }
step finish       { COMMIT; }

session other
setup              { SET helios.rewrite = force; }
step prove         { SELECT count(*) AS children FROM child; }
step drop_children { DELETE FROM child; }
step drop_orphan   { DELETE FROM child WHERE id = 3; }
step require_size  { DELETE FROM box WHERE size IS NULL; ALTER TABLE box ALTER size SET NOT NULL; }
step hold          { DO 'BEGIN PERFORM pg_advisory_lock(1); END'; }
step release       { DO 'BEGIN PERFORM pg_advisory_unlock(1); END'; }

session deleter
step begin_delete { BEGIN; DELETE FROM parent WHERE id = 2; }
step reindex      { BEGIN; REINDEX TABLE parent; }
step reindex_view { BEGIN; REINDEX TABLE joined; }
step commit       { COMMIT; }

session replica
setup       { SET session_replication_role = replica; SET helios.rewrite = force; }
step orphan { INSERT INTO child VALUES (3, 9); }
step adopt  { INSERT INTO child VALUES (3, 2); }
step load   { BEGIN; INSERT INTO child VALUES (5, 1); SELECT count(*) AS children FROM child; }
step loaded { COMMIT; }

# A proof says nothing about earlier snapshots.
permutation orphan snapshot drop_orphan prove read finish

# The key holds until a deletion commits whose check came before the child.
permutation begin_delete adopt prove commit read

# So it does if the deletion began between two bypasses of one transaction.
permutation load begin_delete adopt loaded prove commit read

# The snapshot still sees the children whose deletion let the parents go.
permutation prove snapshot drop_children drop_parents read finish

# It also sees the rows that had to go before a constraint could be added.
permutation snapshot require_size read_sized finish

# So does a statement's snapshot, under which a stable function makes its plan later.
permutation hold read_late require_size release

# Neither the search nor a merge waits for the indexes of a table that the query does not name.
permutation reindex read commit
permutation prove drop_children reindex read commit

# Nor does planning wait for those of a view.
permutation reindex_view read commit
