# A hot standby rewrites and merges as its primary does, and keeps the views once it is promoted.
use strict;
use warnings;

use HeliosTest;
use Test::More;

my $primary = start_node();
run("$SHOP $SHOP_WRITES");
$primary->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'base', has_streaming => 1);
$standby->start;

# One session throughout, whose caches and plans have to follow what is replayed.
my $reader = $standby->background_psql('postgres');
$reader->query_safe('SET helios.rewrite = force; PREPARE total AS SELECT sum(amount) FROM sales; EXECUTE total');

sub reads_alike
{
	my ($change, $branch, $name) = @_;
	run($change);
	$primary->wait_for_catchup($standby);
	my $total = run('SELECT sum(amount + 0) FROM sales');
	is($reader->query_safe('EXECUTE total'), $total, "$name: a query gets the primary's answer");
	is($reader->query_safe('TABLE by_hand'), $total, "$name: so does the view");
	like($reader->query_safe('EXPLAIN ANALYZE EXECUTE total'), qr/Branch: $branch/, "$name: from the $branch branch");
}

reads_alike("SELECT helios.create_view('by_hand', 'SELECT sum(amount) FROM sales', refresh => 'manual', real_time => true)",
	'storage', 'a new view');
reads_alike($SHOP_WRITES, 'merged', 'changes pending');
reads_alike('DELETE FROM sales WHERE id = 100', 'merged', 'more changes');
reads_alike("SELECT helios.refresh_view('by_hand')", 'storage', 'refreshed');
reads_alike('TRUNCATE sales_1', 'original', 'stale');
is($reader->query_safe(status('by_hand', 'state')), 'stale', 'the monitoring views work');
like(($standby->psql('postgres', "SELECT helios.refresh_view('by_hand')"))[2], qr/read-only/, 'a refresh is refused');

run(q{
	CREATE TABLE kinds (n int PRIMARY KEY);
	CREATE TABLE parts (n int NOT NULL REFERENCES kinds);
	INSERT INTO kinds VALUES (1);
	INSERT INTO parts VALUES (1);
	SELECT helios.create_view('known', 'SELECT count(*) FROM parts JOIN kinds USING (n)', refresh => 'immediate')});
$primary->wait_for_catchup($standby);
like($reader->query_safe('EXPLAIN ANALYZE SELECT count(*) FROM parts'), qr/Branch: storage/, 'a foreign key is relied on');
run('SET session_replication_role = replica; INSERT INTO parts VALUES (2)');
$primary->wait_for_catchup($standby);
is($reader->query_safe('SELECT count(*) FROM parts'), 2, 'until the primary writes past it');

run("DROP MATERIALIZED VIEW by_hand; $SHOP_VIEWS");
stop_workers();
run($SHOP_WRITES);
$primary->wait_for_catchup($standby);
is($reader->query_safe($VERIFIED), 't', 'views of every kind are right on the standby');

$standby->promote;
ok($standby->poll_query_until('postgres', $STATES, 'fresh'), 'after promotion, workers apply the backlog');
$reader->query_safe($SHOP_WRITES);
is($reader->query_safe($VERIFIED), 't', 'and the same session writes to maintained views');
$reader->quit;

done_testing();
