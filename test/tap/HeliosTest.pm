# What the TAP tests share: a server with one table in it, and ways to watch and to hold up its workers.
package HeliosTest;

use strict;
use warnings;

use Exporter 'import';
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes 'usleep';

our @EXPORT = qw(configure start_node install run wait_for eventually status create_view set_setting without_workers
  stop_workers close_gate open_gate start_load stop_load $WORKERS $CLIENTS $SHOP $SHOP_VIEWS $SHOP_WRITES $VERIFIED $STATES);

our $WORKERS = "pg_stat_activity WHERE backend_type = 'helios_mv worker'";
our $CLIENTS = "pg_stat_activity WHERE backend_type = 'client backend' AND application_name = 'load'";

# Two tables, views of several shapes and every mode on them, and writes that change each view.
our $SHOP = q{
	CREATE TABLE shops (id int PRIMARY KEY, town text);
	CREATE TABLE sales (id int PRIMARY KEY, shop int, amount numeric) PARTITION BY HASH (id);
	CREATE TABLE sales_0 PARTITION OF sales FOR VALUES WITH (MODULUS 2, REMAINDER 0);
	CREATE TABLE sales_1 PARTITION OF sales FOR VALUES WITH (MODULUS 2, REMAINDER 1);
	CREATE INDEX ON sales (shop);
};
our $SHOP_VIEWS = q{
	SELECT helios.create_view('by_shop', 'SELECT shop, sum(amount), min(amount) FROM sales GROUP BY 1',
		refresh => 'immediate', real_time => false);
	SELECT helios.create_view('joined', 'SELECT town, amount FROM sales JOIN shops ON shop = shops.id',
		refresh => 'immediate');
	SELECT helios.create_view('by_town', 'SELECT town, count(*), sum(amount) FROM sales JOIN shops ON shop = shops.id GROUP BY 1');
	SELECT helios.create_view('best', 'SELECT * FROM by_shop WHERE sum > (SELECT avg(sum) FROM by_shop)');
	SELECT helios.create_view('ticking', 'SELECT count(*), max(amount) FROM sales', schedule => '1 second');
	SELECT helios.create_view('by_hand', 'SELECT sum(amount) FROM sales', refresh => 'manual', real_time => true);
};
our $SHOP_WRITES = q{
	INSERT INTO shops SELECT n, 'town ' || n % 3 FROM generate_series(1, 10) n ON CONFLICT DO NOTHING;
	INSERT INTO sales SELECT n, n % 10 + 1, n FROM generate_series(1, 500) n ON CONFLICT DO NOTHING;
	UPDATE sales SET amount = amount + 1 WHERE id < 20;
	UPDATE shops SET town = town || '!' WHERE id = 1;
};

# True if the stored rows and pending changes of every view add up to its query.
our $VERIFIED = 'SELECT bool_and(helios.verify_view(view) = 0) FROM helios.views';
our $STATES = "SELECT string_agg(DISTINCT state, ',') FROM helios.views WHERE refresh <> 'manual'";

my $node;

# Returns a new server that has yet to be started. `settings` is a list of lines; the rest is for Cluster.
sub configure
{
	my ($name, $settings, %parameters) = @_;
	my $server = PostgreSQL::Test::Cluster->new($name, %parameters);
	$server->init(allows_streaming => 'logical', extra => [ '--encoding=UTF8', '--data-checksums' ]);
	$server->append_conf('postgresql.conf', join("\n",
		'autovacuum = off', "timezone = 'UTC'", 'log_statement = none', 'max_connections = 30',
		'shared_buffers = 32MB', 'helios.min_refresh_interval = 0', @$settings));
	return $server;
}

# Starts the server that the other functions use, with these lines in its configuration.
sub start_node
{
	$node = configure('main', [@_]);
	$node->start;
	install('postgres');
	return $node;
}

# While a session holds the gate, a refresh stalls in slow() and fails in fragile().
sub install
{
	my ($database) = @_;
	run(q{
		CREATE EXTENSION helios_mv;
		CREATE TABLE items (n int);
		INSERT INTO items SELECT 0 FROM generate_series(1, 1000);
		ANALYZE items;
		CREATE FUNCTION slow(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
		BEGIN
			WHILE NOT pg_try_advisory_xact_lock_shared(1) LOOP PERFORM pg_sleep(0.01); END LOOP;
			RETURN n;
		END $$;
		CREATE FUNCTION fragile(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
		BEGIN
			IF NOT pg_try_advisory_xact_lock_shared(1) THEN RAISE 'the gate is closed'; END IF;
			RETURN n;
		END $$;
	}, $database);
}

# Returns the session that holds the gate.
sub close_gate
{
	my ($database) = @_;
	my $session = $node->background_psql($database // 'postgres');
	$session->query_safe('SELECT pg_advisory_lock(1)');
	return $session;
}

# A backend keeps its locks for a moment after its client has gone.
sub open_gate
{
	my ($session) = @_;
	$session->query_safe('SELECT pg_advisory_unlock(1)');
	$session->quit;
}

my $load_script = <<'END';
\set id random(1, 600)
\set choice random(1, 20)
BEGIN;
\if :choice = 1
UPDATE shops SET town = 'town ' || :id % 3 WHERE id = :id % 10 + 1;
\elif :choice = 2
SELECT helios.refresh_view('by_hand', 'incremental');
\elif :choice < 6
DELETE FROM sales WHERE id = :id;
\else
INSERT INTO sales VALUES (:id, :choice % 10 + 1, :id) ON CONFLICT (id) DO UPDATE SET amount = sales.amount + 1, shop = excluded.shop;
\endif
COMMIT;
SELECT nextval('progress');
END

# Starts three clients that change the shop, and returns their IPC::Run harness once they have done some work.
sub start_load
{
	my $goal = run("CREATE SEQUENCE IF NOT EXISTS progress; SELECT nextval('progress')") + 60;
	my $script = PostgreSQL::Test::Utils::tempdir . '/load';
	append_to_file($script, $load_script);
	my $load = IPC::Run::start(
		[ 'pgbench', '-n', '-c3', '-T600', "--random-seed=$goal", '-f', $script,
			$node->connstr('postgres') . ' application_name=load' ],
		'>', '/dev/null', '2>&1');
	wait_for("SELECT last_value FROM progress WHERE last_value > $goal");
	return $load;
}

sub stop_load
{
	my ($load) = @_;
	$load->kill_kill;
	wait_for("SELECT true WHERE NOT EXISTS (SELECT FROM $CLIENTS)");
}

sub run
{
	my ($sql, $database) = @_;
	return $node->safe_psql($database // 'postgres', $sql);
}

# Returns the first answer of the query that is not empty. What made it so may be over by the next query.
sub wait_for
{
	my ($query) = @_;
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;
	while (time < $deadline)
	{
		my $answer = run($query);
		return $answer if $answer ne '';
		usleep 20_000;
	}
	die "timed out waiting for an answer to $query";
}

# A test that the query comes to return `expected`.
sub eventually
{
	my ($query, $expected, $name, $database) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return ok($node->poll_query_until($database // 'postgres', $query, $expected), $name);
}

# A query for these columns of the view's row in helios.views.
sub status
{
	my ($view, $columns) = @_;
	return "SELECT $columns FROM helios.views WHERE view = '$view'::regclass";
}

# Reading the view shows only its stored rows.
sub create_view
{
	my ($name, $query, $options, $database) = @_;
	$options = $options ? ", $options" : '';
	run("SELECT helios.create_view('$name', \$query\$$query\$query\$, real_time => false$options)", $database);
}

sub set_setting
{
	my ($name, $value) = @_;
	run("ALTER SYSTEM SET helios.$name = '$value'");
	$node->reload;
	$node->poll_query_until('postgres', "SHOW helios.$name", $value) or die "helios.$name did not become $value";
}

sub stop_workers
{
	set_setting('max_concurrent_refreshes', 0);
	wait_for("SELECT true WHERE NOT EXISTS (SELECT FROM $WORKERS)");
}

# Workers see what the function does all at once, and from the start of a round.
sub without_workers(&)
{
	my ($work) = @_;
	stop_workers();
	$work->();
	set_setting('max_concurrent_refreshes', 4);
}

1;
