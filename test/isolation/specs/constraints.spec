# A rewrite that rests on a constraint is right for every snapshot that sees the constraint broken.

setup
{
    CREATE TABLE parent (id int PRIMARY KEY);
    CREATE TABLE child (id int PRIMARY KEY, parent int NOT NULL REFERENCES parent);
    CREATE TABLE box (size int);
    INSERT INTO parent VALUES (1), (2);
    INSERT INTO child VALUES (1, 1), (2, 1);
    INSERT INTO box VALUES (NULL), (5);
    DO $$ BEGIN
        PERFORM helios.create_view('joined', 'SELECT c.id FROM child c JOIN parent p ON p.id = c.parent', refresh => 'manual');
        PERFORM helios.create_view('boxes', 'SELECT count(*) FROM box', refresh => 'manual');
    END $$;
}

teardown { SET client_min_messages = warning; DROP TABLE child, parent, box CASCADE; }

session reader
setup             { SET helios.rewrite = force; }
step snapshot     { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS snapshot; }
step read         { SELECT count(*) AS children FROM child; }
step read_sized   { SELECT count(size) AS sized FROM box; }
step drop_parents { DELETE FROM parent; }
step finish       { COMMIT; }

session other
setup              { SET helios.rewrite = force; }
step prove         { SELECT count(*) AS children FROM child; }
step drop_children { DELETE FROM child; }
step drop_orphan   { DELETE FROM child WHERE id = 3; }
step require_size  { DELETE FROM box WHERE size IS NULL; ALTER TABLE box ALTER size SET NOT NULL; }

session deleter
step begin_delete { BEGIN; DELETE FROM parent WHERE id = 2; }
step commit       { COMMIT; }

session replica
setup       { SET session_replication_role = replica; }
step orphan { INSERT INTO child VALUES (3, 9); }
step adopt  { INSERT INTO child VALUES (3, 2); }

# A proof says nothing about earlier snapshots.
permutation orphan snapshot drop_orphan prove read finish

# The key holds until a deletion commits whose check came before the child.
permutation begin_delete adopt prove commit read

# The snapshot still sees the children whose deletion let the parents go.
permutation prove snapshot drop_children drop_parents read finish

# It also sees the rows that had to go before a constraint could be added.
permutation snapshot require_size read_sized finish
