# Processes die at random under load, and no change is lost or counted twice. FAULT_ROUNDS says how often.
use strict;
use warnings;

use HeliosTest;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('restart_after_crash = on', "helios.retry_delay = '50ms'", "wal_writer_delay = '20ms'");
run("$SHOP $SHOP_WRITES $SHOP_VIEWS");

sub one_of
{
	my ($processes) = @_;
	$node->poll_query_until('postgres', "SELECT count(*) > 0 FROM $processes") or die "none of $processes";
	return run("SELECT pid FROM $processes ORDER BY random() LIMIT 1");
}

sub crash
{
	my $log_offset = -s $node->logfile;
	$node->wait_for_log(qr/ready to accept connections/, $log_offset) if kill 'KILL', one_of(@_);
}

my $clients = "pg_stat_activity WHERE application_name = 'load'";
my @faults = (
	[ 'a backend is terminated', sub { kill 'TERM', one_of($clients) } ],
	[ 'a backend is killed',     sub { crash($clients) } ],
	[ 'a worker is cancelled',   sub { kill 'INT', one_of($WORKERS) } ],
	[ 'a worker is terminated',  sub { kill 'TERM', one_of($WORKERS) } ],
	[ 'a worker is killed',      sub { crash($WORKERS) } ],
	[ 'the server is killed',    sub { $node->stop('immediate'); $node->start } ]);

for my $round (0 .. ($ENV{FAULT_ROUNDS} // @faults) - 1)
{
	my ($name, $fault) = @{ $faults[ $round < @faults ? $round : rand @faults ] };
	my $load = start_load();
	$fault->();
	$load->kill_kill;
	is(run($VERIFIED), 't', "round $round: $name");
}
eventually($STATES, 'fresh', 'the views catch up');
is(run("$VERIFIED; SELECT count(*) FROM helios.refresh_history WHERE reason ~ 'did not match'"), "t\n0", 'with no repair needed');
unlike(slurp_file($node->logfile), qr/signal (6|11)|deadlock detected/, 'nothing crashed or deadlocked by itself');

done_testing();
