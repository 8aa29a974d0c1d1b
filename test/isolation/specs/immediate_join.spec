# Writers on the two sides of an immediate join, neither of which sees the other's rows before it commits.
# A second view, kept after it, holds a writer between its upkeep and its commit.

setup
{
    CREATE TABLE customers (id int PRIMARY KEY, name text);
    CREATE TABLE orders (customer int, total int);
    INSERT INTO customers VALUES (1, 'ann');
    INSERT INTO orders VALUES (1, 5);
    DO $$ BEGIN PERFORM helios.create_view('spent',
        'SELECT name, sum(total) FROM customers JOIN orders ON customer = id GROUP BY name',
        refresh => 'immediate'); END $$;
    CREATE TABLE pauses (n int);
    CREATE FUNCTION wait_point(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql
        AS $$ BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN n; END $$;
    DO $$ BEGIN PERFORM helios.create_view('paused', 'SELECT 1 / wait_point(n) FROM pauses', refresh => 'immediate'); END $$;
}

teardown { SET client_min_messages = warning; DROP TABLE customers, orders, pauses CASCADE; DROP FUNCTION wait_point; }

session one
step begin1          { BEGIN; }
step add_customer    { INSERT INTO customers VALUES (2, 'bob'); }
step rename_customer { UPDATE customers SET name = 'amy' WHERE id = 1; }
step pause_commit1   { INSERT INTO pauses VALUES (1); COMMIT; }
step commit1         { COMMIT; }

session two
step read_committed  { BEGIN; }
step repeatable_read { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step serializable    { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step add_orders      { INSERT INTO orders VALUES (1, 1), (2, 7); }
step read2           { SELECT * FROM spent ORDER BY name; }
step commit2         { COMMIT; }

session observer
step hold           { DO $$ BEGIN PERFORM pg_advisory_lock(1); END $$; }
step release        { DO $$ BEGIN PERFORM pg_advisory_unlock(1); END $$; }
step begin_refresh  { BEGIN; SELECT method FROM helios.refresh_view('spent', 'full'); }
step commit_refresh { COMMIT; }
step check          { SELECT *, helios.verify_view('spent') FROM spent ORDER BY name; }

permutation begin1 read_committed add_customer add_orders commit2 commit1 check
permutation begin1 read_committed add_customer rename_customer add_orders commit1 read2 commit2 check
permutation begin1 repeatable_read add_customer rename_customer add_orders commit1 read2 commit2 check
permutation begin1 serializable add_customer rename_customer add_orders commit1 commit2 check

# The second commit waits for the first, and then sees its rows.
permutation hold begin1 repeatable_read add_customer add_orders pause_commit1 commit2(pause_commit1) release check

# A writer commits during a full refresh.
permutation begin_refresh add_orders commit_refresh check
