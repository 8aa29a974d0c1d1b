# Statements that go through all of a view's stores, while its runs are replaced and dropped.
use strict;
use warnings;

use HeliosTest;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node();
run(q{
	CREATE ACCESS METHOD columnar TYPE TABLE HANDLER heap_tableam_handler;
	CREATE TABLE stock AS SELECT n AS id, 0 AS amount FROM generate_series(1, 100) n;
	SELECT helios.create_view('stocks', 'TABLE stock', refresh => 'on_commit', storage => 'columnar');
});
my $change = PostgreSQL::Test::Utils::tempdir() . '/change.sql';
append_to_file($change, "UPDATE stock SET amount = amount + 1 WHERE id = 1;\nSELECT helios.refresh_view('stocks');\n");
my $load = IPC::Run::start([ 'pgbench', '-n', '-T600', '-f', $change, $node->connstr('postgres') . ' application_name=load' ],
	'>', '/dev/null', '2>&1');
wait_for('SELECT amount FROM stock WHERE amount > 0');

for my $statement (
	'VACUUM stocks',
	'ANALYZE stocks',
	'ALTER MATERIALIZED VIEW stocks SET TABLESPACE pg_default',
	'ALTER MATERIALIZED VIEW stocks OWNER TO CURRENT_USER',
	'ALTER MATERIALIZED VIEW stocks RENAME TO goods; ALTER MATERIALIZED VIEW goods RENAME TO stocks',
	'TABLE helios.views',
	"SELECT helios.verify_view('stocks')")
{
	my $repeated = $statement =~ /RENAME/ ? "BEGIN; $statement; COMMIT;\n" : "$statement;\n";
	my ($status, undef, $errors) = $node->psql('postgres', "SET client_min_messages = error;\n" . $repeated x 100);
	is("$status $errors", '0 ', $statement);
}
my $before = run('SELECT max(amount) FROM stock');
eventually("SELECT max(amount) > $before FROM stock", 't', 'the refreshes have not failed either');
stop_load($load);

done_testing();
