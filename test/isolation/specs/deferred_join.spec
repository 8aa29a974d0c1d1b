# Two transactions each change one side of a join. The pair is counted once, wherever the refreshes fall.

setup
{
    CREATE TABLE customers (id int PRIMARY KEY, name text);
    CREATE TABLE orders (customer int, total int);
    INSERT INTO customers VALUES (1, 'ann');
    INSERT INTO orders VALUES (1, 5);
    DO $$ BEGIN PERFORM helios.create_view('spent',
        'SELECT name, sum(total) FROM customers LEFT JOIN orders ON customer = id GROUP BY name',
        refresh => 'manual', method => 'incremental'); END $$;
}

teardown { SET client_min_messages = warning; DROP TABLE customers, orders CASCADE; }

session one
setup           { BEGIN; INSERT INTO customers VALUES (2, 'bob'); UPDATE customers SET name = 'amy' WHERE id = 1; }
step customers  { COMMIT; }

session other
setup           { BEGIN; INSERT INTO orders VALUES (2, 7), (1, 1); }
step orders     { COMMIT; }

session refresher
step refresh    { SELECT method FROM helios.refresh_view('spent'); }
step check      { SELECT * FROM spent ORDER BY name; }

permutation customers orders refresh check
permutation customers refresh check orders refresh check
permutation orders refresh check customers refresh check
