# pg_dump and pg_restore, in every form, bring views back whole and maintained, with no further call.
use strict;
use warnings;

use HeliosTest;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node();
my $directory = PostgreSQL::Test::Utils::tempdir;

run('CREATE ROLE keeper LOGIN; CREATE ROLE reader; CREATE DATABASE shop OWNER keeper');
run(qq{
	CREATE EXTENSION helios_mv;
	SET ROLE keeper;
	SET timezone = 'Asia/Tokyo';
	$SHOP
	ALTER TABLE sales DROP CONSTRAINT sales_pkey;    -- which pg_restore --clean cannot drop from a partition
	$SHOP_WRITES $SHOP_VIEWS
	CREATE MATERIALIZED VIEW unfilled WITH (helios.refresh = 'on_commit') AS TABLE shops WITH NO DATA;
	ALTER MATERIALIZED VIEW by_town SET (helios.max_staleness = '1 min', fillfactor = 70);
	ALTER MATERIALIZED VIEW by_town ALTER town SET STORAGE main, ALTER town SET COMPRESSION pglz, ALTER town SET (n_distinct = 3);
	CREATE UNIQUE INDEX towns ON by_town (town);
	CLUSTER by_town USING towns;
	COMMENT ON MATERIALIZED VIEW by_town IS 'by town';
	GRANT SELECT (town) ON by_town TO reader;
	ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO reader;
	$SHOP_WRITES
}, 'shop');
run("SELECT helios.add_rewrite_rule('cheap', 'SELECT count(*) FROM sales WHERE amount < 0', 'SELECT 0::bigint')", 'shop');

my $description = q{
	SELECT view, definition, refresh, schedule, timezone, real_time, max_staleness, obj_description(view),
		v.relowner::regrole, v.relacl, has_column_privilege('reader', view, 1::int2, 'SELECT'), s.relacl, s.reloptions,
		ARRAY(SELECT (attstorage, attcompression, attoptions::text ~ 'n_distinct') FROM pg_attribute WHERE attrelid = s.oid AND attname = 'town'),
		ARRAY(SELECT pg_get_indexdef(indexrelid) || indisclustered FROM pg_index WHERE indrelid = s.oid ORDER BY 1)
	FROM helios.views, pg_class v, pg_class s WHERE v.oid = view AND s.oid = storage_table ORDER BY view::text;
};
my $rules = 'SELECT name FROM helios.rewrite_rules;';
my $original = run($description, 'shop');
my $total = run('TABLE by_hand', 'shop');

sub quietly
{
	my ($name, @command) = @_;
	my ($output, $errors);
	my $succeeded = IPC::Run::run(\@command, '>', \$output, '2>', \$errors);
	is(($succeeded ? '' : 'failed: ') . $errors, '', "$name: $command[0] has nothing to say");
}

sub dump_to
{
	my ($file, @options) = @_;
	system_or_bail('pg_dump', '--no-sync', '-d', $node->connstr('shop'), '-f', "$directory/$file", @options);
	return "$directory/$file";
}

sub is_maintained
{
	my ($name, $database) = @_;
	run($SHOP_WRITES, $database);
	eventually("$STATES AND view <> 'unfilled'::regclass", 'fresh', "$name: the views catch up", $database);
	is(run("$VERIFIED WHERE state <> 'unpopulated'", $database), 't', "$name: they are right");
	is(run(status('unfilled', 'state'), $database), 'unpopulated', "$name: one without data stays so");
}

sub restores
{
	my ($name, $database, @command) = @_;
	run("CREATE DATABASE $database") unless run("SELECT 1 FROM pg_database WHERE datname = '$database'");
	quietly($name, @command, '-d', $node->connstr($database));
	is(run($description, $database), $original, "$name: options, indexes, grants and comments are back");
	is(run('TABLE by_hand', $database), $total, "$name: so are the rows");
	is_maintained($name, $database);
}

my @psql = ('psql', '-Xq', '-v', 'ON_ERROR_STOP=1', '-f');
my $archive = dump_to('archive', '-Fc');
restores('plain', 'plain', @psql, dump_to('script'));
is(run($rules, 'plain'), 'cheap', 'rewrite rules are back');
restores('custom', 'custom', 'pg_restore', $archive);
restores('parallel', 'parallel', 'pg_restore', '-j3', dump_to('directory', '-Fd', '-j2'));
restores('one transaction', 'single', 'pg_restore', '--single-transaction', $archive);
restores('clean', 'custom', 'pg_restore', '--clean', $archive);
restores('clean, in one transaction', 'single', 'pg_restore', '--clean', '--if-exists', '-1', $archive);

# An owner cannot create the extension, comment on it or have rules.
run("SELECT helios.drop_rewrite_rule('cheap')", 'shop');
run('CREATE DATABASE own OWNER keeper');
run('CREATE EXTENSION helios_mv', 'own');
my $own = dump_to('own', '-Fc', '-U', 'keeper');
my ($contents) = run_command([ 'pg_restore', '-l', $own ]);
append_to_file("$directory/list", $contents =~ s/.*COMMENT - EXTENSION.*//r);
restores('by the owner', 'own', 'pg_restore', '-U', 'keeper', '-L', "$directory/list", $own);

run('CREATE DATABASE bare');
quietly('schema only', @psql, dump_to('schema', '--schema-only'), '-d', $node->connstr('bare'));
is(run('SELECT count(*) FROM by_town', 'bare'), 0, 'schema only: a real-time view can be read at once');
is_maintained('schema only', 'bare');
run('TRUNCATE shops, sales', 'bare');
quietly('data only', 'pg_restore', '--data-only', '--disable-triggers', '-n', 'public', $archive, '-d', $node->connstr('bare'));
is(run('SELECT sum(sum) FROM by_shop', 'bare'), $total, 'data only: the rows reach an immediate view');

run('CREATE DATABASE elsewhere');
quietly('one table', @psql, dump_to('table', '-t', 'shops'), '-d', $node->connstr('elsewhere'));
is(run('UPDATE shops SET town = NULL; SELECT count(*) FROM shops', 'elsewhere'), 10, 'a table restores without the extension');

done_testing();
