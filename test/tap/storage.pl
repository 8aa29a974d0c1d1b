# The storage backends through a crash, on a standby, in a dump, and under the worker's compaction.
use strict;
use warnings;

use HeliosTest;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node();

my $has_citus = run(q{SELECT count(*) FROM pg_available_extensions WHERE name = 'citus_columnar'});
note 'Citus is not installed, so a second heap stands in for its columnar' unless $has_citus;
run($has_citus ? 'CREATE EXTENSION citus_columnar' : 'CREATE ACCESS METHOD columnar TYPE TABLE HANDLER heap_tableam_handler');
run(q{
	CREATE TABLE item AS SELECT n AS id, n % 10 AS kind FROM generate_series(1, 1000) n;
	SELECT helios.create_view(storage, 'SELECT kind FROM item', refresh => 'manual', storage => storage, max_staleness => '1 day')
	FROM unnest('{memory, columnar, hybrid}'::text[]) storage;
	SELECT helios.create_view('lsm', 'SELECT kind, count(*) FROM item GROUP BY 1', refresh => 'immediate', storage => 'lsm', rewrite => false);
});
my $totals = join ' UNION ALL ', (map { "SELECT sum(kind) FROM $_" } qw(memory columnar hybrid)), 'SELECT sum(kind * count) FROM lsm';
my $refresh = q{SELECT helios.refresh_view(view) FROM helios.views WHERE refresh = 'manual'};
sub all_are { return join "\n", ($_[0]) x 4; }
sub runs_of { return "SELECT count(*) FROM pg_matviews WHERE matviewname LIKE '$_[0]_rows_run%'"; }

# Compaction, under a snapshot that is older than it.
my $reader = $node->background_psql('postgres');
$reader->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
run('DELETE FROM item WHERE id IN (9, 19)');
eventually("SELECT count(*) FROM $WORKERS", 0, 'no worker stays for manual views');
run($refresh);
eventually('SELECT count(*) FROM helios_store.hybrid_rows WHERE helios_mark = 1', '0', 'one comes after their refresh, and settles a few tombstones');
is(run(runs_of('hybrid')), '1', 'and leaves the run as it is');
is(run($totals), all_are(4482), 'the duplicates of a removed row stay');
run("DELETE FROM item WHERE id = 29 OR id > 500; $refresh");
eventually('SELECT count(*) FROM helios_store.hybrid_rows', '0', 'the worker compacts many changes into a new run');
is(run($totals), all_are(2223), 'which has the right rows');
is($reader->query_safe($totals), all_are(4500), 'an older snapshot reads the runs of its time');
$reader->query_safe('COMMIT');
$reader->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM pg_extension');
run("DELETE FROM item WHERE id = 1; $refresh");
is($reader->query_safe("SELECT bool_and(pg_get_viewdef(oid) <> '') FROM pg_class WHERE relkind = 'm'"), 't',
	'no run is dropped under a transaction that reads the catalogs as pg_dump does');
$reader->query_safe('COMMIT');
$reader->quit;
run("DELETE FROM item WHERE id = 10; $refresh");
eventually(runs_of('columnar'), '1', 'old runs are dropped once no snapshot needs them');

# A prepared transaction would hold the lock on a group of any other immediate view.
run(q{BEGIN; INSERT INTO item VALUES (0, 1); PREPARE TRANSACTION 'first'});
is(run(q{SET lock_timeout = '10s'; INSERT INTO item VALUES (0, 1); SELECT count FROM lsm WHERE kind = 1}),
	'50', 'writers of one group of lsm storage do not wait for each other');
run(q{COMMIT PREPARED 'first'});
eventually('SELECT count FROM helios_store.lsm_rows WHERE kind = 1', '51', 'the worker compacts what they appended');
run($refresh);

run('CREATE DATABASE restored');
my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump';
# A worker that is already dropping an old run as pg_dump starts would make it fail.
without_workers { $node->command_ok(['pg_dump', '--format=custom', "--file=$dump", 'postgres'], 'a dump') };
$node->command_ok(['pg_restore', '--exit-on-error', '--dbname=restored', $dump], 'is restored');
is(run("INSERT INTO item VALUES (0, 6); $refresh \\g /dev/null\n$totals", 'restored'), all_are(2230), 'with views that work');
$node->command_ok(['pg_restore', '--exit-on-error', '--clean', '--dbname=restored', $dump], 'and restored over itself');

$node->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->start;
is($standby->safe_psql('postgres', $totals), all_are(2224), 'a standby reads every storage');
my $rewritten = 'SET helios.rewrite = force; SELECT sum(kind) FROM item';
run('SELECT helios.drop_view(view) FROM unnest(\'{columnar, hybrid}\'::regclass[]) view');
$node->wait_for_catchup($standby);
is($standby->safe_psql('postgres', $rewritten), '2224', 'and does not rewrite to memory storage');
is($standby->safe_psql('postgres', q{SELECT state, state_reason FROM helios.views WHERE storage = 'memory'}),
	'stale|a standby has no memory storage', 'but says why');
$standby->promote;
ok($standby->poll_query_until('postgres', 'SELECT sum(kind) FROM helios_store.memory_rows', '2224'), 'and fills it once promoted');
$standby->stop;

# The worker cannot rebuild the view until the prepared transaction lets go of it.
run(q{BEGIN; SELECT helios.refresh_view('memory'); PREPARE TRANSACTION 'refresh'; CHECKPOINT});
$node->stop('immediate');
$node->start;
is(run('SELECT count(*) FROM helios_store.memory_rows'), '0', 'a crash empties memory storage');
is(run("SELECT sum(kind) FROM memory; $rewritten"), "2224\n2224", 'which is never read as empty');
run(q{ROLLBACK PREPARED 'refresh'});
eventually('SELECT sum(kind) FROM helios_store.memory_rows', '2224', 'and rebuilds itself');

done_testing();
