# Views on a Citus cluster: a coordinator and two workers on loopback.
use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my ($shared) = run_command(['pg_config', '--sharedir']);
plan skip_all => 'Citus is not installed' unless -e "$shared/extension/citus.control";

my ($coordinator, @workers) = map {
	my $node = PostgreSQL::Test::Cluster->new($_);
	$node->init;
	$node->append_conf('postgresql.conf', qq{
		shared_preload_libraries = 'citus, helios_mv'
		listen_addresses = '127.0.0.1'
		shared_buffers = 16MB
		wal_level = replica
		max_connections = 40
		log_statement = all
		citus.enable_statistics_collection = off
		citus.local_hostname = '127.0.0.1'
		citus.node_conninfo = 'sslmode=disable'
		citus.shard_count = 4
	});
	$node->start;
	$node->safe_psql('postgres', 'CREATE EXTENSION citus');
	$node;
} qw(coordinator first second);
sub run { return $coordinator->safe_psql('postgres', $_[0]); }

# The queries on shards that reach the first worker while a statement runs.
sub sent_by
{
	my $start = -s $workers[0]->logfile;
	run($_[0]);
	return join "\n", slurp_file($workers[0]->logfile, $start) =~ /(SELECT .* FROM public\.\w+_\d{6}.*)$/mg;
}

run("SELECT citus_set_coordinator_host('127.0.0.1', ${\ $coordinator->port})");
run("SELECT citus_add_node('127.0.0.1', ${\ $_->port})") for @workers;
run(q{
	CREATE EXTENSION helios_mv;
	CREATE TABLE sale (shop int, day date, amount numeric) PARTITION BY RANGE (day);
	CREATE TABLE sale_january PARTITION OF sale FOR VALUES FROM ('2024-01-01') TO ('2024-02-01');
	CREATE TABLE sale_february PARTITION OF sale FOR VALUES FROM ('2024-02-01') TO ('2024-03-01');
	SELECT create_distributed_table('sale', 'shop');
	INSERT INTO sale SELECT n % 20, '2024-01-01'::date + n % 60, n FROM generate_series(1, 1200) n;
	CREATE TABLE shop (shop int PRIMARY KEY, city text);
	SELECT create_reference_table('shop');
	INSERT INTO shop SELECT n, 'city ' || n % 3 FROM generate_series(0, 18) n;
});

like(
	sent_by(q{SELECT helios.create_view('monthly', $$SELECT date_trunc('month', day) AS month, shop, sum(amount), avg(amount)
	                                                 FROM sale GROUP BY 1, 2$$, refresh => 'manual', max_staleness => '1 hour')}),
	qr/sum\(\S*amount\).*GROUP BY/, 'the shards aggregate their own rows');
run('UPDATE sale SET amount = amount + 1');
my $total = 'SELECT sum(amount) FROM sale';
is(run($total), '720600', 'a rewrite is served within max_staleness');
my $sent = sent_by(q{SELECT helios.refresh_view('monthly', partitions => '{sale_february}')});
ok($sent =~ /sum\(.*sale_february.*GROUP BY/ && $sent !~ /january/, 'a refresh of one partition asks only its shards');
is(run($total), '721180', 'and changes only its rows');
run(q{SELECT helios.refresh_view('monthly'); SELECT helios.alter_view('monthly', max_staleness => '0')});
is(run(q{SELECT helios.verify_view('monthly')}), '0', 'a full refresh takes in the rest');
is(run("UPDATE sale SET amount = 1; $total"), '1200', 'with no staleness allowed, queries go to the shards');

my @queries = (
	'SELECT city, count(DISTINCT day), max(amount) FROM sale JOIN shop USING (shop) GROUP BY 1',
	'SELECT day, city FROM sale LEFT JOIN shop USING (shop) WHERE shop > 17',
	'SELECT shop, day, rank() OVER (PARTITION BY shop, day ORDER BY amount) FROM sale',
	'SELECT count(*) FROM sale WHERE shop IN (SELECT shop FROM shop WHERE city = \'city 1\')',
	'WITH best AS (SELECT shop FROM sale GROUP BY 1 ORDER BY sum(amount), 1 LIMIT 3) SELECT * FROM best JOIN shop USING (shop)');
for my $query (@queries)
{
	is( run(qq{SELECT FROM helios.create_view('tried', \$\$$query\$\$, refresh => 'manual');
		SELECT helios.verify_view('tried'), count(*) > 0 FROM tried; DROP MATERIALIZED VIEW tried}), '0|t', $query);
}

run(q{
	CREATE TABLE visit AS SELECT n AS id, n % 3 AS page FROM generate_series(1, 3000) n;
	SELECT helios.create_view('visits', 'SELECT page, count(*) FROM visit GROUP BY 1', refresh => 'manual', real_time => true);
	SELECT helios.create_view('visits_now', 'SELECT count(*) FROM visit', refresh => 'immediate', rewrite => false);
	INSERT INTO visit VALUES (0, 0);
});
my $count = 'SELECT count(*) FROM visit WHERE page = 0';
like(run("EXPLAIN ANALYZE $count"), qr/Branch: merged/, 'a view of a local table is merged and rewritten to');
is(run(q{SELECT method FROM helios.refresh_view('visits')}), 'incremental', 'and refreshed incrementally');
is(run('SELECT count FROM helios_store.visits_now_rows'), '3001', 'or at once');
is(run('SELECT count, city FROM visits JOIN shop ON shop = page WHERE page = 0'), '1001|city 0', 'and joins to distributed ones');

run(q{INSERT INTO visit VALUES (0, 0); SELECT create_distributed_table('visit', 'id'); INSERT INTO visit VALUES (0, 0)});
is(run("$count; SELECT count FROM visits WHERE page = 0; TABLE visits_now"), "1003\n1003\n3003",
	'a table that is distributed later is no longer taken to be captured');
is( run(q{SELECT method, reason FROM helios.refresh_view('visits'); SELECT count FROM helios_store.visits_rows WHERE page = 0}),
	"full|changes to distributed table public.visit cannot be seen\n1003", 'and its view is recomputed from the shards');

done_testing();
