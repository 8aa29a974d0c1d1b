# Views on a subscriber follow logical replication, and views on a publisher stay out of it.
use strict;
use warnings;

use HeliosTest;
use Test::More;

my $node = start_node('wal_retrieve_retry_interval = 50ms', "logical_decoding_work_mem = '64kB'");
run("$SHOP $SHOP_WRITES $SHOP_VIEWS ALTER TABLE items REPLICA IDENTITY FULL; CREATE PUBLICATION everything FOR ALL TABLES");
is(run("SELECT count(*) FROM pg_publication_tables WHERE schemaname ~ 'helios'"), 0, 'nothing of ours is published');

my $subscriber = configure('subscriber', [ 'wal_retrieve_retry_interval = 50ms', 'max_logical_replication_workers = 8' ]);
$subscriber->start;
$subscriber->safe_psql('postgres', 'CREATE DATABASE bare');
$subscriber->safe_psql($_, "$SHOP CREATE TABLE items (n int)") for qw(postgres bare);
$subscriber->safe_psql('postgres', "CREATE EXTENSION helios_mv; $SHOP_VIEWS");
$subscriber->safe_psql('postgres', q{
	SELECT helios.create_view('recomputed', 'SELECT count(*) FROM sales', refresh => 'immediate', method => 'full', real_time => false)});
my $source = $node->connstr('postgres');
$subscriber->safe_psql($_, "CREATE SUBSCRIPTION to_$_ CONNECTION \$\$$source\$\$ PUBLICATION everything WITH (streaming, two_phase)")
  for qw(postgres bare);
$subscriber->wait_for_subscription_sync($node, "to_$_", $_) for qw(postgres bare);

sub follows
{
	my ($name, $change) = @_;
	run($change);
	my $totals = run('SELECT sum(amount + 0), count(*) FROM sales');
	$node->wait_for_catchup('to_postgres');
	is($subscriber->safe_psql('postgres', 'SELECT (SELECT sum(sum) FROM by_shop), (TABLE recomputed)'),
		$totals, "$name: immediate views change with the tables");
	is($subscriber->safe_psql('postgres', "SELECT helios.refresh_view('by_hand'); TABLE by_hand") =~ s/.*\n//r,
		$totals =~ s/\|.*//r, "$name: a manual view catches up");
	ok($subscriber->poll_query_until('postgres', $STATES, 'fresh'), "$name: so do the others");
	is($subscriber->safe_psql('postgres', $VERIFIED), 't', "$name: all are right");
}

follows('the initial copy', 'SELECT');
follows('the stream', "$SHOP_WRITES DELETE FROM sales WHERE id > 490; UPDATE sales SET id = -id WHERE id < 5");
follows('a streamed transaction', q{
	BEGIN;
	INSERT INTO sales SELECT n, 1, 1 FROM generate_series(1000, 2000) n;
	SAVEPOINT s;
	DELETE FROM sales;
	ROLLBACK TO s;
	COMMIT;
});
follows('two-phase commit', "BEGIN; $SHOP_WRITES PREPARE TRANSACTION 'p'; COMMIT PREPARED 'p'");
follows('TRUNCATE', "BEGIN; TRUNCATE sales; $SHOP_WRITES COMMIT");

# Only the subscriber has this foreign key, and replication does not check it.
$subscriber->safe_psql('postgres', q{
	CREATE TABLE kinds (n int PRIMARY KEY);
	INSERT INTO kinds VALUES (0);
	ALTER TABLE items ALTER n SET NOT NULL, ADD FOREIGN KEY (n) REFERENCES kinds;
	SELECT helios.create_view('known', 'SELECT count(*) FROM items JOIN kinds USING (n)', refresh => 'immediate')});
sub count_items { return $subscriber->safe_psql('postgres', "SET helios.rewrite = force; @_ SELECT count(*) FROM items") }
like(count_items('EXPLAIN ANALYZE'), qr/Branch: storage/, 'a foreign key that holds is relied on');
run('INSERT INTO items VALUES (2)');
$node->wait_for_catchup('to_postgres');
is(count_items(), run('SELECT count(*) FROM items'), 'a row that was replicated past it is counted');

$node->wait_for_catchup('to_bare');
is($subscriber->safe_psql('bare', 'SELECT sum(amount) FROM sales'), run('TABLE by_hand'), 'a subscriber needs no extension');

done_testing();
