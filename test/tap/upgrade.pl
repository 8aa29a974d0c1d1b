# pg_upgrade carries views over. OLD_INSTALLATION names an older server's prefix, with helios_mv installed in it.
use strict;
use warnings;

use HeliosTest;
use PostgreSQL::Test::Utils;
use Test::More;

plan skip_all => 'only one version of PostgreSQL is at hand; scripts/test --conda 18 has two' unless $ENV{OLD_INSTALLATION};

my $old = configure('old', [], install_path => $ENV{OLD_INSTALLATION});
$old->start;
$old->safe_psql('postgres', qq{
	CREATE EXTENSION helios_mv;
	$SHOP $SHOP_WRITES $SHOP_VIEWS
	CREATE UNIQUE INDEX towns ON by_town (town);
	CREATE ROLE reader;
	GRANT SELECT ON by_town TO reader;
	SELECT helios.add_rewrite_rule('cheap', 'SELECT count(*) FROM sales WHERE amount < 0', 'SELECT 0::bigint');
	$SHOP_WRITES
});
my $description = q{
	SELECT view, refresh, schedule, real_time, has_table_privilege('reader', view, 'SELECT'),
		ARRAY(SELECT indexrelid::regclass::text FROM pg_index WHERE indrelid = storage_table AND indisunique)
	FROM helios.views ORDER BY view::text;
	SELECT name FROM helios.rewrite_rules;
};
my $original = $old->safe_psql('postgres', $description);

# Recent minor releases give every column this option, which an earlier release of the new server cannot restore.
$old->safe_psql('postgres', "UPDATE pg_attribute SET attoptions = NULL WHERE attoptions::text ~ 'pg_attver'");
$old->stop;

my $new = configure('new', []);
chdir $PostgreSQL::Test::Utils::tmp_check;
command_ok(
	[ 'pg_upgrade', '--no-sync', '-b', "$ENV{OLD_INSTALLATION}/bin", '-d', $old->data_dir, '-D', $new->data_dir,
		'-s', $new->host, '-p', $old->port, '-P', $new->port ],
	'pg_upgrade succeeds');

$new->append_conf('postgresql.conf', 'helios.max_concurrent_refreshes = 0');
$new->start;
is($new->safe_psql('postgres', $description), $original, 'options, indexes, grants and rules are back');
$new->safe_psql('postgres', $SHOP_WRITES);
is($new->safe_psql('postgres', 'SELECT DISTINCT state FROM helios.views'), 'stale', 'until a worker comes, the views are stale');
is($new->safe_psql('postgres', 'SELECT sum = (SELECT sum(amount + 0) FROM sales) FROM by_hand'), 't', 'and read right');

$new->append_conf('postgresql.conf', 'helios.max_concurrent_refreshes = 4');
$new->reload;
ok($new->poll_query_until('postgres', $STATES, 'fresh'), 'workers heal them');
$new->safe_psql('postgres', "SELECT helios.refresh_view('by_hand'); $SHOP_WRITES");
is($new->safe_psql('postgres', $VERIFIED), 't', 'they are maintained again');

done_testing();
