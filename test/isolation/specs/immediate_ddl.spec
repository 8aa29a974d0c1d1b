# A migration holds one table of an immediate view and waits for a writer of the other. The writer's commit gives up
# on the view instead of deadlocking, and the view is right afterwards.

setup
{
    CREATE TABLE parents (id int PRIMARY KEY);
    CREATE TABLE children (parent int);
    INSERT INTO parents VALUES (5), (6);
    INSERT INTO children VALUES (5);
    SELECT helios.create_view('families', 'SELECT id FROM parents JOIN children ON parent = id', refresh => 'immediate');
}

teardown { SET client_min_messages = warning; DROP TABLE parents, children CASCADE; }

session writer
setup { SET deadlock_timeout = '20ms'; }
step write { BEGIN; UPDATE children SET parent = 6; }
step commit { COMMIT; }
step read { TABLE families; }
step insert { BEGIN; INSERT INTO children VALUES (7); }
step truncate { BEGIN; TRUNCATE children; }
step leftovers { SELECT count(*) FROM helios_store.invalidations; }

session migration
step migrate { BEGIN; ALTER TABLE parents ADD note text; ALTER TABLE children ADD note text; COMMIT; }
step one_table { SELECT FROM helios.alter_view('families', query => 'TABLE children'); }
step recomputed { SELECT FROM helios.alter_view('families', method => 'full'); }
step drop { DROP MATERIALIZED VIEW families; }

permutation write migrate commit read

# The same when DDL holds the view, which the writer has to recompute. In the first, it has its program cached.
permutation one_table recomputed write commit insert drop commit leftovers
permutation one_table truncate drop commit leftovers
