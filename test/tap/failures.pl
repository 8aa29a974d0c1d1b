# A failing view is recorded, retried with back-off, holds up nothing else, and recovers.
use strict;
use warnings;

use HeliosTest;
use Test::More;

my $node = start_node("helios.retry_delay = '100ms'", 'helios.max_retries = 2');

create_view('brittle', 'SELECT sum(fragile(n)) FROM items');
create_view('sound', 'SELECT sum(n) FROM items');

my $gate = close_gate();
without_workers { run('INSERT INTO items VALUES (1)') };
eventually('TABLE sound', 1, 'a failing view holds up no other');
eventually(status('brittle', 'state, failure_count, last_error'), 'failed|3|the gate is closed', 'it is tried three times');
is( run(q{
		SELECT trigger, started_at - lag(started_at) OVER w >= interval '100 ms' * 2 ^ (row_number() OVER w - 2)
		FROM helios.refresh_history WHERE error IS NOT NULL WINDOW w AS (ORDER BY started_at) ORDER BY started_at}),
	"commit|\nretry|t\nretry|t", 'each retry waits twice as long');
eventually("SELECT count(*) FROM $WORKERS", 0, 'then the worker leaves');
is(run(status('brittle', 'failure_count, next_refresh')), '3|', 'with no more attempts');

open_gate($gate);
run('INSERT INTO items VALUES (1)');
eventually('TABLE brittle', 2, 'the next commit brings a recovery');
is(run(status('brittle', 'state, failure_count')), 'fresh|3', 'which the state shows');
run("SELECT helios.drop_view('brittle')");

set_setting('max_retries', 100);
create_view('inverse', 'SELECT sum(12 / (3 - n)) FROM items WHERE n > 0');
run('INSERT INTO items VALUES (3)');
eventually(status('inverse', 'state, last_error'), 'failed|division by zero', 'a bad row fails the view, not the writer');
run('DELETE FROM items WHERE n = 3');
eventually(status('inverse', 'state, (TABLE inverse)'), 'fresh|12', 'deleting the row mends it');
run("SELECT helios.drop_view('inverse')");

create_view('sluggish', 'SELECT sum(slow(n)) FROM items');
set_setting('refresh_timeout', '200ms');
$gate = close_gate();
run('INSERT INTO items VALUES (1)');
eventually(status('sluggish', "state, last_error ~ 'helios.refresh_timeout'"), 'failed|t', 'a refresh times out');
set_setting('refresh_timeout', '1h');
open_gate($gate);
eventually('TABLE sluggish', 3, 'and a retry completes it');

done_testing();
