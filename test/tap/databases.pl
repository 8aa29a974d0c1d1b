# One launcher serves every database, and its workers never stand in the way of a statement on a whole database.
use strict;
use warnings;

use HeliosTest;
use Test::More;

my $node = start_node('allow_in_place_tablespaces = on');
run("CREATE ROLE keeper LOGIN CREATEDB; CREATE ROLE stranger LOGIN; CREATE TABLESPACE other LOCATION ''");
run('CREATE DATABASE shop OWNER keeper');
install('shop');
create_view('total', 'SELECT sum(slow(n)) FROM items', undef, 'shop');

# This slow() heeds a gate in another database, so that the one under test has no session in it.
run(q{
	CREATE OR REPLACE FUNCTION slow(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
	BEGIN
		WHILE EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 1) LOOP PERFORM pg_sleep(0.01); END LOOP;
		RETURN n;
	END $$;
	SELECT helios.refresh_view('total');
}, 'shop');

# Runs the statement while a worker is in the middle of a refresh in the database.
sub beside_worker
{
	my ($database, $statement) = @_;
	my $gate = close_gate();
	run('INSERT INTO items VALUES (1)', $database);
	my $pid = wait_for("SELECT pid FROM $WORKERS AND datname = '$database' AND wait_event = 'PgSleep'");
	my (undef, undef, $error) = $node->psql('postgres', $statement);
	my $stayed = run("SELECT count(*) FROM $WORKERS AND pid = $pid");
	open_gate($gate);
	return ($error, $stayed);
}

my ($error, $stayed) = beside_worker('shop', 'SET ROLE stranger; DROP DATABASE shop');
like($error, qr/must be owner/, 'a stranger cannot drop the database');
is($stayed, 1, 'nor send its worker away');
eventually('TABLE total', 1, 'the worker finishes', 'shop');

is((beside_worker('shop', 'CREATE DATABASE copy TEMPLATE shop'))[0], '', 'a database with a worker serves as a template');
eventually('TABLE total', 2, 'the template catches up', 'shop');
eventually('TABLE total', 2, 'so does the copy, with no commit in it', 'copy');

is((beside_worker('copy', 'ALTER DATABASE copy RENAME TO twin'))[0], '', 'a database with a worker is renamed');
eventually('TABLE total', 3, 'and catches up', 'twin');
is((beside_worker('twin', 'ALTER DATABASE twin SET TABLESPACE other'))[0], '', 'a database with a worker is moved');
eventually('TABLE total', 4, 'and catches up', 'twin');
is(run('SELECT failure_count FROM helios.views', 'twin'), 0, 'none of which counts as a failure');

run('GRANT SELECT ON total TO stranger', 'twin');
run('ALTER DATABASE twin SET default_transaction_isolation = serializable; ALTER DATABASE twin SET role = stranger');
set_setting('max_concurrent_refreshes', 1);
for my $total (1 .. 2)
{
	run('SET ROLE NONE; INSERT INTO items VALUES (10)', $_) for qw(shop twin);
	eventually('TABLE total', 2 + 10 * $total, 'one worker at a time serves the first database', 'shop');
	eventually('TABLE total', 4 + 10 * $total, 'and the second, whatever its settings', 'twin');
}
run('ALTER DATABASE twin RESET ALL');

is((beside_worker('twin', 'DROP DATABASE twin'))[0], '', 'a database with a worker is dropped');
is((beside_worker('shop', 'SET ROLE keeper; DROP DATABASE shop (FORCE)'))[0], '', 'also by force, by a plain owner');
run("CREATE DATABASE brief; DROP DATABASE brief;" x 5);
unlike(PostgreSQL::Test::Utils::slurp_file($node->logfile), qr/FATAL|WARNING|exit code/, 'all of it quietly');

done_testing();
