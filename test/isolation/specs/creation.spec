# A view that is created beside a writer has that writer's rows exactly once.

setup
{
    CREATE TABLE items (n int, weight int);
    INSERT INTO items VALUES (1, 1);
    CREATE PROCEDURE make_view(name text, expression text, mode text) LANGUAGE sql
        AS $$ SELECT helios.create_view(name, format('SELECT sum(%s) FROM items', expression), refresh => mode) $$;
}

teardown { SET client_min_messages = warning; DROP TABLE items CASCADE; DROP PROCEDURE make_view; }

session writer
step writer_begin    { BEGIN; }
step writer_snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS snapshot; }
step write           { INSERT INTO items VALUES (10, 10); }
step writer_read     { TABLE total; }
step writer_commit   { COMMIT; }

session creator
step begin            { BEGIN; }
step snapshot         { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS snapshot; }
step create_other     { CALL make_view('other', 'weight', 'manual'); }
step create_manual    { CALL make_view('total', 'n', 'manual'); }
step create_immediate { CALL make_view('total', 'n', 'immediate'); }
step to_immediate     { DO $$ BEGIN PERFORM helios.alter_view('total', refresh => 'immediate'); END $$; }
step to_manual        { DO $$ BEGIN PERFORM helios.alter_view('total', refresh => 'manual'); END $$; }
step commit           { COMMIT; }
step refresh          { SELECT method FROM helios.refresh_view('total', 'incremental'); }
step check            { SELECT sum, helios.verify_view('total') FROM total; }

# The creator waits for a writer, and a writer for the creator.
permutation writer_begin write create_manual writer_commit refresh check
permutation begin create_manual write commit refresh check
permutation begin create_immediate write commit check

# The table is captured already, but not this column.
permutation create_other writer_begin write create_manual writer_commit write refresh check

# Either of them has a snapshot from before the other.
permutation snapshot write create_manual commit refresh check
permutation writer_snapshot create_immediate write writer_read writer_commit check

# The mode changes under a writer.
permutation create_manual writer_begin write to_immediate writer_commit write check
permutation create_immediate writer_begin write to_manual writer_commit write refresh check
