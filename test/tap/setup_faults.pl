# What a server that is set up wrongly tells its administrator.
use strict;
use warnings;
use PostgreSQL::Test::Cluster;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('setup_faults');
$node->init;

sub restart_with {
    $node->append_conf('postgresql.conf', join("\n", @_));
    $node->restart;
}

sub becomes {
    my ($problems) = @_;
    return $node->poll_query_until('postgres',
        "SELECT coalesce(string_agg(problem, ', '), 'none') FROM helios.health() WHERE view IS NULL", $problems);
}

$node->append_conf('postgresql.conf', "shared_preload_libraries = ''");
$node->start;
my (undef, undef, $error) = $node->psql('postgres', 'CREATE EXTENSION helios_mv');
like($error, qr/HINT: .*shared_preload_libraries/, 'the library must be preloaded');

# The launcher takes the only slot.
restart_with("shared_preload_libraries = 'helios_mv'", 'max_worker_processes = 1', 'max_logical_replication_workers = 0');
(undef, undef, $error) = $node->psql('postgres', 'CREATE MATERIALIZED VIEW one WITH (helios.refresh = manual) AS SELECT 1');
like($error, qr/HINT: .*CREATE EXTENSION/, 'the extension must be created');
$node->safe_psql('postgres', 'CREATE EXTENSION helios_mv; CREATE MATERIALIZED VIEW one WITH (helios.refresh = manual) AS SELECT 1');
ok(becomes('none'), 'a manual view needs no worker');
$node->safe_psql('postgres', 'ALTER MATERIALIZED VIEW one SET (helios.refresh = on_commit)');
ok(becomes('no worker slot'), 'an on_commit view does');

restart_with('max_worker_processes = 2', 'helios.max_concurrent_refreshes = 0');
ok(becomes('workers off'), 'a slot is free, but workers are turned off');

$node->append_conf('postgresql.conf', 'helios.max_concurrent_refreshes = 1');
$node->reload;
ok(becomes('none'), 'the last slot is enough');

$node->stop;
done_testing();
