# A refresh that is cancelled, times out, fills the disk or meets a damaged log leaves the last good contents.
use strict;
use warnings;

use HeliosTest;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node("wal_buffers = '16MB'", "helios.retry_delay = '50ms'");
create_view('copies', 'SELECT slow(n) AS n, repeat(n::text, 100) AS padding FROM items', "refresh => 'manual'");
run('INSERT INTO items SELECT generate_series(1, 2000)');

my $session = $node->background_psql('postgres', on_error_stop => 0);
my $pid = $session->query_safe('SELECT pg_backend_pid()');

sub fails
{
	my ($name, $message, %with) = @_;
	for my $method (qw(incremental full))
	{
		my $setup = $with{setting} ? "SET LOCAL $with{setting} \\;" : '';
		$session->query_until(qr/started/, "\\echo started\n$setup SELECT helios.refresh_view('copies', '$method');\n");
		wait_for($with{meanwhile}) if $with{meanwhile};
		like(($session->query('\echo :LAST_ERROR_MESSAGE'))[0], $message, "$name stops a refresh ($method)");
		is(run('SELECT count(*), sum(n) FROM copies'), '1000|0', 'and leaves the rows as they were');
	}
}

my $gate = close_gate();
my $cancel = "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE pid = $pid AND wait_event = 'PgSleep'";
fails('cancellation', qr/user request/, meanwhile => $cancel);
fails('a timeout', qr/statement timeout/, setting => 'statement_timeout = 200');
open_gate($gate);

# To a process that may not make a file any longer, the disk is full.
$session->query('SET synchronous_commit = off');
system_or_bail('prlimit', "--pid=$pid", '--fsize=8192:');
fails('a full disk', qr/could not (extend|write)/);
$session->quit;
eventually(status('copies', 'state, failure_count'), 'failed|2', 'those failures are recorded');
is(run("SELECT helios.refresh_view('copies', 'incremental'); SELECT count(*), sum(n) FROM copies") =~ s/.*\n//r,
	'3000|2001000', 'the next refresh has every change');
run('DROP MATERIALIZED VIEW copies');

# A worker cannot record a failure while another refresh has the view.
create_view('brittle', 'SELECT sum(fragile(n)) FROM items', "refresh => 'manual'");
$session = $node->background_psql('postgres');
without_workers {
	$gate = close_gate();
	$node->psql('postgres', "SELECT helios.refresh_view('brittle', 'full')");
	open_gate($gate);
	$session->query_safe("BEGIN; SELECT helios.refresh_view('brittle', 'full')");
};
my $waiting = "pg_locks WHERE locktype = 'advisory' AND NOT granted";
my $first_try = wait_for("SELECT virtualtransaction FROM $waiting");
wait_for("SELECT true WHERE '$first_try' NOT IN (SELECT virtualtransaction FROM pg_locks)");
$session->query_safe('ROLLBACK');
$session->quit;
eventually(status('brittle', 'failure_count, last_error'), '1|the gate is closed', 'a failure waits until it can be recorded');
run('DROP MATERIALIZED VIEW brittle');

# SQL can write to the log only while it passes for a table.
create_view('total', 'SELECT sum(n) FROM items', 'enabled => false');
run(q{
	SELECT helios.alter_view('total', real_time => true);
	INSERT INTO items VALUES (1);
	BEGIN;
	UPDATE pg_class SET relkind = 'r', relhasrules = false WHERE oid = 'helios_store.change_log'::regclass;
	UPDATE helios_store.change_log SET batch = set_byte(batch, length(batch) - 1, 64);
	UPDATE pg_class SET relkind = 'm', relhasrules = true WHERE oid = 'helios_store.change_log'::regclass;
	COMMIT;
});
is(run('TABLE total'), 2001001, 'a reader does not merge a damaged batch');
run("SELECT helios.alter_view('total', enabled => true, real_time => false)");
eventually('TABLE total', 2001001, 'and the view is recomputed past it');

done_testing();
