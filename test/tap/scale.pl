# Many partitions and many views. SCALE says how many of each; with prove --verbose, each step shows its time.
use strict;
use warnings;

use HeliosTest;
use Test::More;
use Time::HiRes 'time';

my $scale = $ENV{SCALE} // 50;
my $node = start_node('max_locks_per_transaction = 1024', "shared_buffers = '256MB'");
my $session = $node->background_psql('postgres');
$session->set_query_timer_restart;
$session->query_safe('SET client_min_messages = warning');

# Runs the statement `count` times in one session, with a number for each #. Returns the last result.
sub timed
{
	my ($name, $statement, $count) = @_;
	my $start = time;
	my $result;
	$result = $session->query_safe($statement =~ s/#/$_/gr) for 1 .. ($count //= 1);
	note sprintf 'time: %s: %.2f ms', $name, (time - $start) * 1000 / $count;
	return $result;
}

run('CREATE TABLE events (day int, n int) PARTITION BY LIST (day)');
create_view('daily', 'SELECT day, sum(n) FROM events GROUP BY day', "refresh => 'manual'");
timed('adding a partition', 'CREATE TABLE events_# PARTITION OF events FOR VALUES IN (#)', $scale);
run("INSERT INTO events SELECT day, 1 FROM generate_series(1, $scale) day, generate_series(1, 100); ANALYZE events");
timed('a view on all partitions', "SELECT helios.create_view('total', 'SELECT sum(n) FROM events', refresh => 'immediate')");
timed('writing a row', 'INSERT INTO events VALUES (#, 1)', 50);
is(timed('reading the view', 'TABLE total', 50), 100 * $scale + 50, 'an immediate view follows every partition');
is(timed('a large refresh', "SELECT method FROM helios.refresh_view('daily', 'incremental')"), 'incremental',
	'new partitions need no recomputation');
timed('writing and refreshing', "INSERT INTO events VALUES (#, 1); SELECT helios.refresh_view('daily')", 50);
is(run($VERIFIED), 't', 'both views are right');
timed('dropping it all', 'DROP TABLE events CASCADE');

timed('adding a view', "SELECT helios.create_view('view_#', 'SELECT count(*) FROM items WHERE n = #')", $scale);
timed('writing a row', 'INSERT INTO items VALUES (#)', 50);
my $start = time;
eventually($STATES, 'fresh', 'workers keep all the views');
note sprintf 'time: catching up: %.2f ms', (time - $start) * 1000;
is(timed('a query that one answers', 'SELECT count(*) FROM items WHERE n = #', 50), 1, 'a query finds its answer');
timed('a query on another table', 'SELECT count(*) FROM pg_am', 50);
timed('listing the views', 'SELECT count(state) FROM helios.views');
timed('adding a column', 'ALTER TABLE items ADD note text');
timed('TRUNCATE', 'TRUNCATE items');
$start = time;
eventually($STATES, 'fresh', 'and heal them all');
note sprintf 'time: healing: %.2f ms', (time - $start) * 1000;
is(run($VERIFIED), 't', 'all are right');
timed('dropping it all', 'DROP TABLE items CASCADE');
is(run("SELECT count(*) FROM pg_class WHERE relname ~ '^view_[0-9]'"), 0, 'nothing is left');
$session->quit;

done_testing();
