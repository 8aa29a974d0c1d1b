# Views over tables on another server, through postgres_fdw: a single table, and one that is sharded by partitions.
use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

sub start
{
	my ($name, @settings) = @_;
	my $node = PostgreSQL::Test::Cluster->new($name);
	$node->init;
	$node->append_conf('postgresql.conf', join("\n", 'autovacuum = off', 'shared_buffers = 16MB', @settings));
	$node->start;
	return $node;
}

my $remote = start('remote', 'log_statement = all');
my $local = start('local', 'helios.retry_delay = 1s', 'helios.max_retries = 1000');
sub here { return $local->safe_psql('postgres', $_[0]); }
sub there { return $remote->safe_psql('postgres', $_[0]); }

# The queries that reach the other server while a statement runs here.
sub sent_by
{
	my $start = -s $remote->logfile;
	here($_[0]);
	return join "\n", slurp_file($remote->logfile, $start) =~ /^\s*(SELECT .*)$/mg;
}

there(q{
	CREATE TABLE sale_1 AS SELECT 1 AS shop, n % 3 AS product, n AS amount FROM generate_series(1, 100) n;
	CREATE TABLE sale_2 AS SELECT 2 AS shop, n % 3 AS product, n AS amount FROM generate_series(1, 10) n;
	CREATE ROLE clerk LOGIN;
	GRANT SELECT ON sale_1 TO clerk;
	ALTER TABLE sale_1 ENABLE ROW LEVEL SECURITY;
	CREATE POLICY small ON sale_1 TO clerk USING (amount <= 2);
});
my ($host, $port) = ($remote->host, $remote->port);
here(qq{
	CREATE EXTENSION helios_mv;
	CREATE EXTENSION postgres_fdw;
	CREATE SERVER there FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '$host', port '$port', dbname 'postgres');
	CREATE USER MAPPING FOR CURRENT_USER SERVER there;
	CREATE FOREIGN TABLE one (shop int, product int, amount int) SERVER there OPTIONS (table_name 'sale_1');
	CREATE TABLE sale (shop int, product int, amount int) PARTITION BY LIST (shop);
	CREATE FOREIGN TABLE sale_1 PARTITION OF sale FOR VALUES IN (1) SERVER there;
	CREATE FOREIGN TABLE sale_2 PARTITION OF sale FOR VALUES IN (2) SERVER there;
	CREATE ROLE clerk;
	CREATE USER MAPPING FOR clerk SERVER there OPTIONS (user 'clerk', password_required 'false');
	GRANT SELECT ON one TO clerk;
	GRANT CREATE ON SCHEMA public TO clerk;
});

here(q{SELECT helios.create_view('cached', 'SELECT product, sum(amount) FROM one GROUP BY 1',
                                 refresh => 'manual', max_staleness => '1 hour')});
my $total = 'SET helios.rewrite = force; SELECT sum(amount) FROM one';
is(sent_by($total), '', 'a rewrite within max_staleness leaves the other server alone');
is(here("SET ROLE clerk; $total"), '3', 'a role that is another user there gets its own answer');
is( here(q{SET ROLE clerk;
	SELECT FROM helios.create_view('own', 'SELECT sum(amount) FROM one', refresh => 'manual');
	TABLE own}), '3', "a view reads with its owner's user mapping");

here('INSERT INTO one VALUES (1, 0, 1000)');
is( sent_by(q{SELECT helios.record_change('one', NULL, (1, 0, 1000)::one);
	SELECT helios.refresh_view('cached', 'incremental')}), '', 'a declared change is applied without asking');
is(here(q{SELECT helios.verify_view('cached')}), '0', 'and the view is right');

my $sent = sent_by(q{SELECT helios.create_view('by_shop', 'SELECT shop, avg(amount), max(amount) FROM sale GROUP BY 1',
                                               refresh => 'manual', max_staleness => '1 hour')});
like($sent, qr/sum\(amount\).* FROM public\.$_ .*GROUP BY/, "shard $_ aggregates its own rows") for qw(sale_1 sale_2);
$sent = sent_by(q{SELECT helios.create_view('by_product', 'SELECT product, avg(amount), min(amount) FROM sale WHERE amount > 1 GROUP BY 1',
                                            refresh => 'manual', rewrite => false)});
like($sent, qr/min\(amount\).* FROM public\.$_ WHERE .*GROUP BY/, "shard $_ gives its part of groups that span shards") for qw(sale_1 sale_2);
is(here(q{SELECT helios.verify_view('by_product')}), '0', 'which add up');
there('UPDATE sale_1 SET amount = -1; UPDATE sale_2 SET amount = 7');
like(
	sent_by(q{SELECT helios.refresh_view('by_shop', partitions => '{sale_2}')}),
	qr/\ASELECT .*max\(amount\).* FROM public\.sale_2 GROUP BY 1\z/,
	'a refresh of one partition asks only that shard');
is(here('SELECT shop, max FROM by_shop ORDER BY 1'), "1|1000\n2|7", 'and changes only its rows');
is(here('SET helios.rewrite = force; SELECT max(amount) FROM sale'), '1000', 'rewrites roll the shards up');

here(q{SELECT helios.create_view('polled', 'SELECT count(*) FROM one', schedule => '1 second')});
$remote->stop;
ok( $local->poll_query_until('postgres',
		q{SELECT state = 'failed' AND last_error LIKE 'could not connect%' FROM helios.views WHERE view = 'polled'::regclass}),
	'an unreachable server is a recorded failure');
is(here('TABLE polled'), '101', 'which leaves the last good contents');
isnt($local->psql('postgres', q{SELECT helios.refresh_view('cached')}, stderr => \my $error), 0, 'a refresh by hand fails too');
ok( $local->poll_query_until('postgres',
		q{SELECT count(*) = 1 FROM helios.refresh_history WHERE view = 'cached'::regclass AND error IS NOT NULL}),
	'and is recorded');
$remote->start;
there('INSERT INTO sale_1 VALUES (1, 0, 0)');
ok($local->poll_query_until('postgres', 'TABLE polled', '102'), 'the view catches up once the server is back');

done_testing();
