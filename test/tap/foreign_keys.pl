# The proof of a foreign key is shared, and the marks of the writes that go past it stay cheap and complete.
use strict;
use warnings;

use HeliosTest;
use Test::More;

my $node = start_node('track_counts = on');
run(q{
	CREATE TABLE parent (id int PRIMARY KEY);
	CREATE TABLE child (parent int NOT NULL REFERENCES parent);
	INSERT INTO parent VALUES (1);
	INSERT INTO child VALUES (1);
	SELECT helios.create_view('joined', 'SELECT count(*) FROM child JOIN parent ON id = parent', refresh => 'manual');
});
my $REPLICA = 'SET session_replication_role = replica';
my $COUNT = 'SET helios.rewrite = force; SELECT count(*) FROM child';

# What the statements add to a counter of their transaction.
sub counted
{
	my ($counter, $statements) = @_;
	my @lines = split /\n/, run("BEGIN; SELECT $counter; $statements; SELECT $counter; COMMIT");
	return $lines[-1] - $lines[0];
}

without_workers(
	sub {
		is(counted("pg_stat_get_xact_numscans('child'::regclass)", $COUNT), 1, 'the first reader searches the table');
		is(counted("pg_stat_get_xact_numscans('child'::regclass)", $COUNT), 0, 'and the next does not');

		my $old = $node->background_psql('postgres');
		$old->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_current_xact_id()');
		run("$REPLICA; " . 'INSERT INTO child VALUES (1); ' x 200);
		my $entries = q{(SELECT pg_stat_get_xact_tuples_returned(indexrelid) FROM pg_index
			WHERE indrelid = 'helios_store.bypasses'::regclass)};
		my $insert = 'INSERT INTO child VALUES (1)';
		cmp_ok(counted($entries, "$REPLICA; " . join('; ', ($insert) x 50)), '<', 10, 'a writer passes over dead marks');
		cmp_ok(counted($entries, $COUNT), '<', 20, 'and so does a reader');
		$old->query_safe('COMMIT');

		$old->query_safe("$REPLICA; BEGIN; INSERT INTO child VALUES (9)");
		run("$REPLICA; $insert; $insert");
		is(run($COUNT), 253, 'an orphan is not seen before its commit');
		$old->query_safe('COMMIT');
		is(run($COUNT), 254, 'and counts afterwards, though newer marks were committed first');
		$old->quit;
	});

done_testing();
