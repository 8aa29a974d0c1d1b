# Nothing depends on a session, so clients may share connections transaction by transaction.
use strict;
use warnings;

use HeliosTest;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node();
my $directory = PostgreSQL::Test::Utils::tempdir_short;
my ($host, $port, $user) = ($node->host, $node->port, run('SELECT current_user'));
append_to_file("$directory/users", qq{"$user" ""\n});
append_to_file("$directory/pgbouncer.ini", <<"END");
[databases]
postgres = host=$host port=$port
[pgbouncer]
unix_socket_dir = $directory
listen_port = $port
logfile = $directory/log
auth_type = trust
auth_file = $directory/users
pool_mode = transaction
default_pool_size = 2
server_round_robin = 1
END
my $pooler = IPC::Run::start([ 'pgbouncer', '--quiet', "$directory/pgbouncer.ini" ]);
END { local $?; $pooler->kill_kill if $pooler; }

my $pooled = "host=$directory port=$port dbname=postgres";
wait_for("SELECT true WHERE pg_read_file('$directory/log', 0, 100000, true) ~ 'process up'");
$node->safe_psql('postgres', "$SHOP $SHOP_WRITES $SHOP_VIEWS", connstr => $pooled);

# Each client checks, inside its transaction and after it, that the view agrees with the table.
my $check = 'SELECT 1 / ((TABLE by_hand) = (SELECT sum(amount + 0) FROM sales))::int;';
append_to_file("$directory/script", <<"END");
\\set id random(1, 500)
BEGIN;
UPDATE sales SET amount = amount + 1 WHERE id = :id;
$check
COMMIT;
SELECT helios.refresh_view('by_hand');
$check
END
command_ok([ 'pgbench', '-n', '-c6', '-t20', '-f', "$directory/script", $pooled ], 'six clients share two connections');
eventually($STATES, 'fresh', 'the workers keep up');
is(run($VERIFIED), 't', 'every view is right');
eventually("SELECT count(*) FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE state = 'idle' AND backend_type = 'client backend'",
	0, 'no lock outlives a transaction');

done_testing();
