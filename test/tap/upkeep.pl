# What workers do besides applying changes: healing stale views, capping backlogs and vacuuming.
use strict;
use warnings;

use HeliosTest;
use Test::More;

my $node = start_node();

my $sum = 'SELECT sum(n) FROM items';
create_view('clock', 'SELECT sum(n), now() FROM items');
create_view('by_hand', $sum, "refresh => 'manual'");
create_view('switched_off', $sum, 'enabled => false');
create_view('unfilled', $sum, 'with_data => false');
create_view('at_once', $sum, "refresh => 'immediate'");
create_view('soon', $sum);

run('TRUNCATE items; INSERT INTO items VALUES (7)');
eventually('SELECT * FROM at_once, soon', '7|7', 'stale views are healed');
eventually('SELECT sum FROM clock', 7, 'a view that is always stale follows its table');
is(run('SELECT * FROM by_hand, switched_off'), '0|0', 'manual and disabled views are left alone');
is(run(status('unfilled', 'state')), 'unpopulated', 'so is an unpopulated one');
run("SELECT helios.alter_view('switched_off', enabled => true)");
eventually('TABLE switched_off', 7, 'enabling a view wakes a worker');
run("SELECT helios.drop_view(view) FROM unnest('{by_hand,switched_off,unfilled,at_once}'::regclass[]) AS view");

without_workers { set_setting('min_refresh_interval', '1h') };
run('INSERT INTO items SELECT 0 FROM generate_series(1, 1000); ANALYZE items');
run("SELECT helios.refresh_view('soon'); INSERT INTO items VALUES (1)");
eventually('TABLE soon', 8, 'min_refresh_interval does not delay incremental refreshes');
is(run('SELECT sum FROM clock'), 7, 'it delays full ones');
set_setting('min_refresh_interval', 0);
eventually('SELECT sum FROM clock', 8, 'until it is over');

run('CREATE TABLE events AS SELECT 1 AS n FROM generate_series(1, 1000); ANALYZE events');
create_view('neglected', 'SELECT sum(n) FROM events', "refresh => 'manual'");
create_view('nightly', 'SELECT sum(n) FROM events', "schedule => '1 day'");
run('BEGIN; INSERT INTO events VALUES (1);' . 'UPDATE events SET n = n + 1;' x 50 . 'COMMIT');
eventually(status('neglected', 'state'), 'stale', 'a backlog larger than its table is given up');
eventually("SELECT batches FROM helios.change_logs WHERE source = 'events'::regclass", 0, 'and leaves the log');
is(run("SELECT method, (TABLE neglected) FROM helios.refresh_view('neglected')"), 'full|1000', 'the next refresh is full');
is(run('TABLE neglected'), 51051, 'and right');

run('INSERT INTO items VALUES (0);' x 500);
eventually("SELECT vacuum_count > 0 AND analyze_count > 0 FROM pg_stat_all_tables WHERE relname = 'change_log'",
	't', 'the log is vacuumed and analyzed');
eventually("SELECT count(*) FROM $WORKERS", 0, 'a view that is always stale keeps no worker busy');
is(run('TABLE nightly'), 1000, 'a scheduled view whose backlog was given up keeps to its schedule');

done_testing();
