# The advisor on the statements that pg_stat_statements has recorded, whose constants are lost.
use strict;
use warnings;
use PostgreSQL::Test::Cluster;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('advisor');
$node->init;
$node->append_conf('postgresql.conf', "shared_preload_libraries = 'helios_mv, pg_stat_statements'");
$node->append_conf('postgresql.conf', 'default_statistics_target = 200');    # so that ANALYZE reads every row
$node->start;

sub run { return $node->safe_psql('postgres', shift); }

run(q{
    CREATE EXTENSION helios_mv;
    CREATE SCHEMA "Statistics";
    CREATE EXTENSION pg_stat_statements SCHEMA "Statistics";
    GRANT USAGE ON SCHEMA "Statistics" TO PUBLIC;
    CREATE TABLE line (
        flag text NOT NULL, shipped date NOT NULL, at timestamp NOT NULL,
        price numeric(8, 2) NOT NULL, discount numeric(3, 2) NOT NULL);
    INSERT INTO line
    SELECT chr(65 + i % 3), date '2024-01-01' + i % 200, timestamp '2024-01-01' + i * interval '1 minute', i % 977, i % 11 / 100.0
    FROM generate_series(1, 40000) i;
    CREATE TABLE busy AS SELECT i % 5 AS kind, i AS n FROM generate_series(1, 10000) i;
    ANALYZE;
    CREATE ROLE analyst;
    CREATE ROLE outsider IN ROLE pg_read_all_stats;
    GRANT SELECT ON line TO analyst, outsider;
    CREATE FUNCTION guarded(text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS $$
    BEGIN
        IF current_user <> 'analyst' THEN RAISE WARNING 'run as another role'; END IF;
        RETURN $1;
    END $$;
});

my @queries = (
    (   map {
            "SELECT flag, sum(price * (1 - discount)), avg(price) FROM line
             WHERE shipped <= date '2024-12-01' - interval '$_' day GROUP BY flag ORDER BY flag"
        } 160, 190),
    "SELECT date_trunc('day', at), extract(dow FROM at), sum(CASE WHEN flag = 'A' THEN 1 ELSE 0 END) FROM line
     GROUP BY date_trunc('day', at), 2 ORDER BY 1");
my @answers = map { run($_) } @queries;
run('SELECT kind, sum(n) FROM busy GROUP BY kind; UPDATE busy SET n = n + 1');
$node->poll_query_until('postgres', "SELECT n_tup_upd > 0 FROM pg_stat_user_tables WHERE relname = 'busy'")
  or die 'the update was never counted';

is(run("SELECT count(*) FROM helios.recommend_views() WHERE definition ~ 'GROUP BY flag, shipped'"),
    1, 'a constant that may vary becomes a key');
is(run("SELECT count(*) FROM helios.recommend_views() WHERE definition ~ 'busy'"),
    0, 'a view that would cost the writers more is left out');
is(run('SET ROLE outsider; SELECT count(*) FROM helios.recommend_views()'), 0, "other roles' statements are not read");

run("SELECT statement FROM helios.recommend_views() \\gexec");
for my $i (0 .. $#queries) {
    like(run("EXPLAIN $queries[$i]"), qr/Views: line_by_/, "query $i uses the recommended view");
    is(run($queries[$i]), $answers[$i], "query $i keeps its answer");
}

run('SET ROLE analyst; SELECT guarded(discount::text), count(*) FROM line GROUP BY 1');
my (undef, $found, $warnings) =
  $node->psql('postgres', "SELECT count(*) FROM helios.recommend_views() WHERE definition ~ 'guarded'");
is("$found$warnings", 1, 'a statement is examined with the rights of its own role');

done_testing();
