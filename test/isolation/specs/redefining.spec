# After a new query, adoption or a first refresh, an older snapshot sees no rows in the storage of a view.
# Such a reader must not take the view to be empty.

setup
{
    CREATE TABLE number (n int);
    INSERT INTO number VALUES (1), (2);
    CREATE MATERIALIZED VIEW stored WITH (helios.refresh = manual) AS SELECT sum(n) FROM number;
    CREATE MATERIALIZED VIEW live WITH (helios.refresh = manual, helios.real_time) AS SELECT sum(n) FROM number;
    CREATE MATERIALIZED VIEW later WITH (helios.refresh = manual) AS SELECT sum(n) FROM number WITH NO DATA;
    CREATE MATERIALIZED VIEW builtin AS SELECT sum(n) FROM number;
}
teardown { DROP TABLE number CASCADE; }

session owner
step write { INSERT INTO number VALUES (4); }
step redefine_stored { SELECT FROM helios.alter_view('stored', query => 'SELECT sum(n * 10) FROM number'); }
step redefine_live { SELECT FROM helios.alter_view('live', query => 'SELECT sum(n * 10) FROM number'); }
step adopt { ALTER MATERIALIZED VIEW builtin SET (helios.refresh = manual); }
step refresh { SELECT method FROM helios.refresh_view('stored', 'full'); }
step fill { REFRESH MATERIALIZED VIEW later; }
step begin_ddl { BEGIN; }
step commit_ddl { COMMIT; }

session reader
step begin { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS snapshot; }
step read_stored { TABLE stored; }
step read_live { TABLE live; }
step read_builtin { TABLE builtin; }
step read_later { TABLE later; }
step fill_own { REFRESH MATERIALIZED VIEW later; }
step end { COMMIT; }

permutation begin write redefine_live read_live end read_live
permutation begin write redefine_stored read_stored end read_stored
permutation begin write adopt read_builtin end read_builtin
permutation begin fill read_later end read_later
permutation begin fill_own read_later end
permutation begin write refresh read_stored end read_stored
permutation begin_ddl redefine_stored read_stored commit_ddl
