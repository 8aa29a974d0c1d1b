# Workers beside slow views, busy views and DDL.
use strict;
use warnings;

use HeliosTest;
use Test::More;

my $node = start_node();
my $stalled = "SELECT count(*) FROM $WORKERS AND wait_event = 'PgSleep'";

create_view('sluggish', 'SELECT sum(slow(n)) FROM items');
create_view('quick', 'SELECT sum(n) FROM items');
create_view('both_sums', 'SELECT sluggish.sum AS one, quick.sum AS other FROM sluggish, quick');

my $gate = close_gate();
without_workers { run('INSERT INTO items VALUES (1)') };
eventually('TABLE quick', 1, 'a slow view holds up no other');
run('INSERT INTO items VALUES (1)');
eventually('TABLE quick', 2, 'at later commits either');
is(run('TABLE both_sums'), '0|0', 'a view on both waits for the slow one');

for my $statement ('ALTER TABLE items ADD COLUMN note text', 'CREATE INDEX CONCURRENTLY ON items (n)')
{
	eventually($stalled, 1, 'a worker is in the middle of a refresh');
	is($node->psql('postgres', "SET statement_timeout = '${PostgreSQL::Test::Utils::timeout_default}s'; $statement"), 0, "it yields to $statement");
}
open_gate($gate);
eventually('TABLE both_sums', '2|2', 'afterwards the whole chain catches up');

my $session = $node->background_psql('postgres');
$session->query_safe("BEGIN; SELECT helios.refresh_view('sluggish', method => 'full')");
run('INSERT INTO items VALUES (1)');
eventually('TABLE quick', 3, 'a view that a user is refreshing is passed over');
$session->query_safe('ROLLBACK');
eventually('TABLE sluggish', 3, 'and come back to');

# The worker holds the parent and wants the partition; the session holds the partition and wants the parent.
run(q{
	CREATE TABLE parts (n int) PARTITION BY LIST (n);
	CREATE TABLE part PARTITION OF parts DEFAULT;
	INSERT INTO parts VALUES (1);
});
create_view('pairs', 'SELECT count(*) FROM items JOIN parts USING (n)');
$session->query_safe('BEGIN; LOCK part');
run('INSERT INTO items VALUES (1)');
eventually("SELECT count(*) > 0 FROM $WORKERS AND wait_event_type = 'Lock'", 't', 'a worker waits for a locked table');
$session->query_safe('LOCK parts, items; COMMIT');
eventually('TABLE pairs', 4, 'it gives way in a deadlock, and tries again');

# The creator of a view gets one table, and waits for a writer that then wants that one.
my $creator = $node->background_psql('postgres');
$session->query_safe("BEGIN; SET LOCAL deadlock_timeout = '1min'; INSERT INTO parts VALUES (2)");
$creator->query_until(qr/started/,
	"\\echo started\nSELECT helios.create_view('late', 'SELECT count(*) FROM items JOIN parts USING (n)');\n");
eventually("SELECT count(*) FROM pg_locks WHERE mode = 'ShareRowExclusiveLock' AND NOT granted", 1, 'a creator waits for a writer');
$session->query_safe('INSERT INTO items VALUES (2); DELETE FROM items WHERE n = 2; COMMIT');
is($creator->query_safe('TABLE late') =~ s/.*\n//sr, 4, 'and lets go of what it has, so that neither fails');
$_->quit for $session, $creator;

$gate = close_gate();
run('INSERT INTO items VALUES (1)');
eventually($stalled, 1, 'a worker is in the middle of a refresh');
is(run('SELECT sum(failure_count) FROM helios.views'), 0, 'yielding is not failing');
run("SET statement_timeout = '${PostgreSQL::Test::Utils::timeout_default}s'; SELECT helios.alter_view('sluggish', rewrite => false)");
eventually($stalled, 1, 'it yields to a change of the view, and starts again');
is($node->psql('postgres', "SET statement_timeout = '${PostgreSQL::Test::Utils::timeout_default}s'; SELECT helios.drop_view('sluggish', cascade => true)"),
	0, 'it yields to the dropping of the view');
open_gate($gate);

done_testing();
