# A backend's memory stays flat however many statements it runs. MEMORY_ROUNDS says how many rounds of ten.
use strict;
use warnings;

use HeliosTest;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node();
run("$SHOP $SHOP_WRITES $SHOP_VIEWS");
stop_workers();

my $round = q{
	UPDATE sales SET amount = amount + 1 WHERE id = 1 + #n % 500;
	BEGIN;
	INSERT INTO sales VALUES (-1, 1, #n);
	SELECT * FROM by_town;
	DELETE FROM sales WHERE id = -1;
	COMMIT;
	SELECT sum(amount) FROM sales;
	SELECT sum(amount) FROM sales WHERE shop = #n % 10;
	SELECT * FROM best;
	SELECT helios.refresh_view(view) FROM unnest('{by_town,best,ticking,by_hand}'::regclass[]) view;
};

# The caches of plans and rewrites fill up first. They have limits of their own.
my $rounds = $ENV{MEMORY_ROUNDS} // 200;
my $measure = "\\o\nSELECT sum(total_bytes - free_bytes) FROM pg_backend_memory_contexts;\n\\o /dev/null\n";
my $half = join '', map { ($round =~ s/#n/$_ % 50/ger) . ($_ % 500 ? '' : "VACUUM;\n") } 1 .. $rounds / 2;
my ($before, $after) = split /\n/, run("SET helios.rewrite = force;\n\\o /dev/null\n$half $measure $half $measure");
cmp_ok($after - $before, '<', 64 * 1024, "$before bytes are in use half way, and $after at the end");
is(run($VERIFIED), 't', 'the views are right');

done_testing();
