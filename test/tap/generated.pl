# Generated columns that are virtual, or are given a new expression, on the servers that have those.
use strict;
use warnings;

use HeliosTest;
use Test::More;

my $node = start_node();
plan skip_all => 'this server has no virtual columns' if run('SHOW server_version_num') < 180000;

for my $kind (qw(STORED VIRTUAL))
{
	run("CREATE TABLE prices (net int, gross int GENERATED ALWAYS AS (net * 2) $kind)");
	create_view('total', 'SELECT sum(gross) FROM prices', "refresh => 'immediate'");
	is(run('INSERT INTO prices VALUES (1), (2); TABLE total'), 6, "a $kind column is maintained");
	is(run('ALTER TABLE prices ALTER gross SET EXPRESSION AS (net * 5); TABLE total'), 15, 'its new expression counts at once');
	is(run('UPDATE prices SET net = net + 1; TABLE total'), 25, 'and in later changes');
	run('DROP TABLE prices CASCADE');
}

done_testing();
