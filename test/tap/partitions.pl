# Partition refresh by the worker, and beside other transactions.
use strict;
use warnings;

use HeliosTest;
use Test::More;

my $node = start_node('helios.min_refresh_interval = 3600', 'max_prepared_transactions = 1');
my $query = 'SELECT day, sum(n) FROM tally GROUP BY 1';
run(q{
	CREATE TABLE tally (day int, n int) PARTITION BY LIST (day);
	CREATE TABLE tally_1 PARTITION OF tally FOR VALUES IN (1);
	CREATE TABLE tally_2 PARTITION OF tally FOR VALUES IN (2);
	CREATE TABLE tally_3 PARTITION OF tally FOR VALUES IN (3);
	INSERT INTO tally VALUES (1, 1), (2, 2), (3, 3);
});
create_view('committed', $query, "method => 'partition', rewrite => false");
create_view('timed', $query, "method => 'partition', rewrite => false, schedule => '1 second'");
create_view('manual', $query, "method => 'partition', refresh => 'manual'");

run('COPY tally FROM STDIN' . ";\n1\t10\n\\.\n");
eventually("SELECT sum FROM $_ WHERE day = 1", '11', "the worker refreshes the $_ view") for qw(committed timed);
is(run(q{SELECT DISTINCT method, reason FROM helios.refresh_history WHERE trigger <> 'create'}),
	'partition|read 1 partition of tally', 'by partition');

my $rewritten = 'SET helios.rewrite = force; SELECT sum(n) FROM tally';
run(q{BEGIN; INSERT INTO tally VALUES (2, 20); PREPARE TRANSACTION 'late'});
run(q{SELECT helios.refresh_view('manual')});
run(q{COMMIT PREPARED 'late'});
is(run($rewritten), '36', 'a write that commits after a refresh is still pending');

# TRUNCATE shows through every snapshot.
my $reader = $node->background_psql('postgres');
$reader->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
run("TRUNCATE $_; SELECT helios.refresh_view('manual')") for qw(tally_1 tally_3);
is($reader->query_safe($rewritten), '22', 'an old snapshot is not shown the rows of truncated partitions');
$reader->quit;

create_view('rows', 'SELECT sum(n) FROM tally', "refresh => 'manual'");
run(q{INSERT INTO tally VALUES (3, 100); SELECT helios.refresh_view('rows', 'incremental')});
is(run('TABLE rows'), '122', 'rows are captured again once a view needs them');

done_testing();
