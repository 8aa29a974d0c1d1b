# Workers come when there is work, go when there is none, and pick up after any kind of interruption.
use strict;
use warnings;

use HeliosTest;
use Test::More;

my $node = start_node('restart_after_crash = on');
my $launcher = "pg_stat_activity WHERE backend_type = 'helios_mv launcher'";

create_view('total', 'SELECT sum(slow(n)) FROM items');
run('INSERT INTO items VALUES (1)');
eventually('TABLE total', 1, 'a commit reaches the stored rows');
is(run("SELECT trigger, method FROM helios.refresh_history ORDER BY started_at DESC LIMIT 1"),
	'commit|incremental', 'the history says why');
eventually("SELECT count(*) FROM $WORKERS", 0, 'idle workers leave');

run("BEGIN; INSERT INTO items VALUES (1); PREPARE TRANSACTION 'later'");
run("COMMIT PREPARED 'later'");
eventually('TABLE total', 2, 'COMMIT PREPARED wakes a worker');

# Leaves a worker in the middle of applying one more row, and returns its pid and the gate that holds it.
sub stall_worker
{
	my $gate = close_gate();
	run('INSERT INTO items VALUES (1)');
	my $pid = wait_for("SELECT pid FROM $WORKERS AND wait_event = 'PgSleep'");
	is(run("SELECT state, query FROM $WORKERS AND pid = $pid"), 'active|refresh public.total', 'a worker shows its task');
	return ($pid, $gate);
}

my ($pid, $gate) = stall_worker();
run("SELECT pg_terminate_backend($pid, 60000)");
open_gate($gate);
eventually('TABLE total', 3, 'a terminated worker is replaced');

run("SELECT pg_terminate_backend(pid, 60000) FROM $launcher");
eventually("SELECT count(*) FROM $launcher", 1, 'a terminated launcher is replaced');

($pid, $gate) = stall_worker();
my $log_offset = -s $node->logfile;
kill 'KILL', $pid;
$node->wait_for_log(qr/ready to accept connections/, $log_offset);
$gate->{run}->kill_kill;
eventually('TABLE total', 4, 'after a crash, the interrupted change is applied once');

$gate = close_gate();
my $creator = $node->background_psql('postgres');
$creator->query_until(qr/started/, q{\echo started
	CREATE MATERIALIZED VIEW orphan WITH (helios.refresh = immediate, helios.real_time = false) AS SELECT sum(slow(n)) FROM items;
});
eventually("SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity
	WHERE backend_type = 'client backend' AND wait_event = 'PgSleep'", 't', 'a session dies while it fills a view');
$creator->{run}->kill_kill;
open_gate($gate);
eventually(status('orphan', 'state'), 'fresh', 'a worker finishes that');
is(run('INSERT INTO items VALUES (10); TABLE orphan; DELETE FROM items WHERE n = 10'),
	14, 'and the view is immediate');
run("DROP MATERIALIZED VIEW orphan; SELECT helios.refresh_view('total')");

create_view('ticking', 'SELECT 1', "schedule => '1 second'");
eventually("SELECT count(*) > 0 FROM $WORKERS", 't', 'a schedule keeps a worker busy');
set_setting('max_concurrent_refreshes', 0);
eventually("SELECT count(*) FROM $WORKERS", 0, 'it leaves when no worker is allowed');
run('DROP MATERIALIZED VIEW ticking');
$node->restart;
run('INSERT INTO items VALUES (1)');
is(run("SELECT state, pending_changes FROM helios.views"), 'pending|1', 'with no workers allowed, changes wait');
run('ALTER SYSTEM RESET helios.max_concurrent_refreshes');
$node->backup('base');
$node->restart;
eventually('TABLE total', 5, 'after a restart, a backlog is applied with no new commit');

my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'base');
$standby->set_standby_mode;
$standby->start;
is($standby->safe_psql('postgres', "SELECT (TABLE total), count(*) FROM $launcher"), '4|0', 'a standby runs no launcher');
$standby->promote;
ok($standby->poll_query_until('postgres', 'TABLE total', 5), 'a promoted standby applies the backlog');

done_testing();
