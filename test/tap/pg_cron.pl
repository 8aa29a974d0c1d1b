# scheduler => 'pg_cron' keeps one job in step with the view.
use strict;
use warnings;

use HeliosTest;
use Test::More;

my $node = start_node();

sub refusal
{
	my ($options) = @_;
	return ($node->psql('postgres', "SELECT helios.create_view('bad', 'TABLE items', scheduler => 'pg_cron', $options)"))[2];
}

like(refusal("schedule => '\@daily'"), qr/pg_cron is not installed/, 'pg_cron has to be installed');

SKIP:
{
	skip 'this server has no pg_cron', 1 unless run('SHOW shared_preload_libraries') =~ /pg_cron/;
	run('CREATE EXTENSION pg_cron');
	like(refusal("schedule => '7 minutes'"), qr/whole minutes that divide an hour/, 'an uneven interval is refused');
	like(refusal("schedule => '\@daily', timezone => 'Asia/Tokyo'"), qr/keeps time in GMT/, 'so is another time zone');
	like(refusal("schedule => '\@daily', starts_at => '2100-01-01'"), qr/no starts_at/, 'and a window');

	run('CREATE ROLE ann LOGIN; CREATE ROLE bob LOGIN; GRANT ALL ON items TO ann, bob; GRANT ALL ON SCHEMA public TO ann, bob');
	run("SET ROLE ann; SELECT helios.create_view('total', 'SELECT sum(n) FROM items', schedule => '\@yearly', scheduler => 'pg_cron')");
	my $jobs = 'SELECT schedule, command, username, active FROM cron.job';
	is(run($jobs), "0 0 1 1 *|SELECT helios.refresh_view('public.total')|ann|t", "the job runs as the view's owner");

	# No job may fire while the test runs.
	run("SELECT helios.alter_view('total', enabled => false)");
	for (
		[ '15 minutes',              '*/15 * * * *' ],
		[ '6 hours',                 '0 */6 * * *' ],
		[ '5/20 9 - 17 * * Fri-Sun', '5,25,45 9-17 * * 0,5-6' ],
		[ '0 0 1-31 1 1',            '0 0 1-31 1 1' ])
	{
		my ($schedule, $translated) = @$_;
		run("SELECT helios.alter_view('total', schedule => '$schedule')");
		is(run('SELECT schedule FROM cron.job'), $translated, "'$schedule' becomes '$translated'");
	}

	run(q{
		ALTER MATERIALIZED VIEW total OWNER TO bob;
		ALTER MATERIALIZED VIEW total RENAME TO "it's";
	});
	is(run($jobs), qq{0 0 1-31 1 1|SELECT helios.refresh_view('public."it''s"')|bob|f},
		'the job follows the switch, the owner and the name');
	run('ALTER SCHEMA public RENAME TO shop');
	like(run('SELECT command FROM cron.job'), qr/'shop\./, "and the schema's name");
	run('ALTER SCHEMA shop RENAME TO public; INSERT INTO items VALUES (1)');
	run('SET ROLE bob; ' . run('SELECT command FROM cron.job'));
	is(run(q{TABLE "it's"}), 1, 'its command refreshes the view');

	run(q{ALTER MATERIALIZED VIEW "it's" RENAME TO total; SELECT helios.alter_view('total', scheduler => 'worker')});
	is(run($jobs), '', 'changing the scheduler removes the job');
	run("SELECT helios.alter_view('total', scheduler => 'pg_cron'); BEGIN; DROP TABLE items CASCADE; ROLLBACK");
	is(run('SELECT count(*) FROM cron.job'), 1, 'a drop that is rolled back keeps it');
	run('DROP TABLE items CASCADE');
	is(run($jobs), '', 'dropping the view removes it');
}

done_testing();
