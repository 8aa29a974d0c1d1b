# Processes die under load, and no change is lost or counted twice. FAULT_ROUNDS says how often.
use strict;
use warnings;

use HeliosTest;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('restart_after_crash = on', "helios.retry_delay = '50ms'", "wal_writer_delay = '20ms'");
run("$SHOP $SHOP_WRITES $SHOP_VIEWS");

sub one_of { return wait_for("SELECT pid FROM $_[0] LIMIT 1"); }

sub crash
{
	my $log_offset = -s $node->logfile;
	kill 'KILL', one_of(@_) or die "could not kill one of @_";
	$node->wait_for_log(qr/ready to accept connections/, $log_offset);
}

# An idle worker could leave before the signal comes.
my $refreshing = "$WORKERS AND state = 'active' AND query LIKE 'refresh %'";
my @faults = (
	[ 'a backend is terminated', sub { kill 'TERM', one_of($CLIENTS) } ],
	[ 'a backend is killed',     sub { crash($CLIENTS) } ],
	[ 'a worker is cancelled',   sub { kill 'INT', one_of($refreshing) } ],
	[ 'a worker is terminated',  sub { kill 'TERM', one_of($refreshing) } ],
	[ 'a worker is killed',      sub { crash($refreshing) } ],
	[ 'the server is killed',    sub { $node->stop('immediate'); $node->start } ]);

for my $round (0 .. ($ENV{FAULT_ROUNDS} // @faults) - 1)
{
	my ($name, $fault) = @{ $faults[ $round % @faults ] };
	my $load = start_load();
	$fault->();
	stop_load($load);
	is(run($VERIFIED), 't', "round $round: $name");
}
eventually($STATES, 'fresh', 'the views catch up');
is(run("$VERIFIED; SELECT count(*) FROM helios.refresh_history WHERE reason ~ 'did not match'"), "t\n0", 'with no repair needed');
unlike(slurp_file($node->logfile), qr/signal (6|11)|deadlock detected/, 'nothing crashed or deadlocked by itself');

done_testing();
