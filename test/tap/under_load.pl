# Views are created, altered and dropped, and their database is maintained, while clients write. No client fails.
use strict;
use warnings;

use HeliosTest;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node();
run("$SHOP $SHOP_WRITES $SHOP_VIEWS");
my $load = start_load();

my $query = 'SELECT town, count(*), sum(amount), max(sales.id) FROM sales JOIN shops ON shop = shops.id GROUP BY 1';
for my $change (
	map({ "CREATE MATERIALIZED VIEW new_$_ WITH (helios.refresh = $_) AS $query" } qw(immediate on_commit manual)),
	"SELECT helios.create_view('called', '$query', refresh => 'immediate')",
	"SELECT helios.alter_view('new_manual', refresh => 'immediate')",
	"SELECT helios.alter_view('new_immediate', refresh => 'on_commit')",
	"SELECT helios.alter_view('called', query => 'SELECT shop, avg(amount) FROM sales GROUP BY 1')",
	"SELECT helios.refresh_view('joined', 'full'); SELECT helios.refresh_view('best', 'full', cascade => true)",
	'CREATE INDEX CONCURRENTLY ON joined (town)',
	'ALTER TABLE sales ADD note text',
	'ALTER TABLE shops ADD noise float8 DEFAULT random()',
	'REINDEX SCHEMA CONCURRENTLY helios_store',
	'VACUUM FULL by_town, by_hand, helios_store.change_log, helios_store.states',
	'DROP MATERIALIZED VIEW called, new_manual, new_on_commit')
{
	is(($node->psql('postgres', "SET client_min_messages = warning; $change"))[2], '', $change =~ s/ AS SELECT.*//r);
	my $goal = run('SELECT last_value + 20 FROM progress');
	wait_for("SELECT last_value FROM progress WHERE last_value > $goal");
	is(run($VERIFIED), 't', 'every view is right');
}
is(run("SELECT count(*) FROM $CLIENTS"), 3, 'every client is still at work');
stop_load($load);
unlike(slurp_file($node->logfile), qr/ERROR/, 'and nothing has failed');

done_testing();
