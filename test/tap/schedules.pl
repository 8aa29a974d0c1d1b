# Intervals, cron schedules and their windows, as the workers run them.
use strict;
use warnings;

use HeliosTest;
use Test::More;

my $node = start_node();
my $sum = 'SELECT sum(n) FROM items';

for (
	[ '61 * * * *',        qr/minute field, 61 is not between 0 and 59/ ],
	[ '0 0 30 2 *',        qr/day of month field/ ],
	[ '0 0 1 1 someday',   qr/day of week field/ ],
	[ '* * *',             qr/invalid schedule/ ],
	[ '@reboot',           qr/is not \@hourly/ ],
	[ 'now and then',      qr/neither an interval nor five cron fields/ ],
	[ '500 ms',            qr/at least one second/ ],
	[ '1 day 2 hours ago', qr/must not be negative/ ])
{
	my ($schedule, $message) = @$_;
	like(($node->psql('postgres', "SELECT helios.create_view('bad', '$sum', schedule => '$schedule')"))[2],
		$message, "'$schedule' is refused");
}
like(
	($node->psql('postgres', "SELECT helios.create_view('bad', '$sum', schedule => '\@yearly',
		starts_at => '2100-02-01', ends_at => '2100-03-01')"))[2],
	qr/never fires/, 'so is a window with no run in it');

create_view('future', $sum, "schedule => '30 9 * * mon', timezone => 'Asia/Tokyo', starts_at => '2100-01-01'");
is(run(status('future', 'next_refresh')), '2100-01-04 00:30:00+00', "cron keeps the view's time zone");
create_view('hourly', $sum, "schedule => ' 1  HOUR '");
is(run(status('hourly', 'next_refresh - last_refresh')), '01:00:00', 'an interval counts from the last refresh');
create_view('over', $sum, "schedule => '1 second', ends_at => '2001-01-01'");
create_view('paused', $sum, "schedule => '1 second', enabled => false");
is(run(status($_, 'next_refresh')), '', "a schedule that is $_ has no next run") for qw(over paused);

create_view('ticking', $sum, "schedule => '1 second'");
for my $total (1 .. 2)
{
	run('INSERT INTO items VALUES (1)');
	eventually('TABLE ticking', $total, 'an interval keeps firing');
}
is(run("SELECT DISTINCT trigger FROM helios.refresh_history WHERE changes > 0"), 'schedule', 'the history says why');
my $last = run(status('ticking', 'last_refresh'));
eventually(status('ticking', "last_refresh > '$last'"), 't', 'a run that finds nothing to do counts as a run');
is(run('SELECT * FROM future, hourly, over, paused'), '0|0|0|0', 'the other views were not due');
run("SELECT helios.alter_view('paused', enabled => true)");
eventually('TABLE paused', 2, 'an enabled schedule resumes');
run("SELECT helios.drop_view('ticking'), helios.drop_view('paused')");

run("SELECT helios.alter_view('future', schedule => '1 day', starts_at => now() + interval '4.5 s')");
eventually("SELECT count(*) FROM $WORKERS", 0, 'no worker stays for a later run');
eventually('TABLE future', 2, 'the launcher remembers it');

create_view('clock', 'SELECT now()', "schedule => '1 hour'");
stop_workers();
my $start = run("SELECT now() + interval '1 s'");
run("SELECT helios.alter_view('clock', schedule => '1 s', starts_at => '$start', ends_at => timestamptz '$start' + '1 s')");
wait_for("SELECT true WHERE now() > timestamptz '$start' + '1 s'");
run('ALTER SYSTEM RESET helios.max_concurrent_refreshes');
$node->restart;
eventually(status('clock', 'next_refresh IS NULL'), 't', 'runs that were missed during downtime are made up');
is(run("SELECT count(*) FROM helios.refresh_history WHERE view = 'clock'::regclass AND started_at > pg_postmaster_start_time()"),
	1, 'once');

done_testing();
