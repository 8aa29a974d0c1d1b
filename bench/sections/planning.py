"""What looking for a view costs, with many views to look through."""

import random
from functools import partial

from database import Database
from harness import Bench, interleave
from report import at_most

ROWS = 20_000
VIEWS = 500
SHAPES = (
    "SELECT product, count(*) AS sales, sum(amount) AS total FROM sales WHERE shop = {n} GROUP BY product",
    "SELECT day, min(amount) AS lowest, max(amount) AS highest FROM sales WHERE shop = {n} GROUP BY day",
    "SELECT shop, day, sum(amount) AS total FROM sales WHERE product = {n} GROUP BY shop, day",
    "SELECT id, product, amount FROM sales WHERE shop = {n}",
    "SELECT id, shop, amount FROM sales WHERE amount BETWEEN {n} * 10 AND {n} * 10 + 9",
)
MATCHING_QUERY = "SELECT sum(amount) FROM sales WHERE shop = 7 AND product < 50"


def create_tables_and_views(db: Database) -> None:
    for table in ("sales", "unwatched"):
        db.run(
            f"""CREATE TABLE {table} AS
                SELECT id, id % 101 AS shop, id % 103 AS product, date '2024-01-01' + id % 30 AS day, id % 997 AS amount
                FROM generate_series(1, {ROWS}) AS id""",
            f"ALTER TABLE {table} ADD PRIMARY KEY (id)",
        )
    for n in range(VIEWS):
        db.create_view(f"candidate_{n}", SHAPES[n % len(SHAPES)].format(n=n // len(SHAPES)))
    db.run("VACUUM ANALYZE")


def lookup(table: str) -> str:
    return f"SELECT amount FROM {table} WHERE id = {random.randint(1, ROWS)}"


def lookup_time(db: Database, table: str, rewrite: str) -> float:
    return db.seconds_each([lookup(table) for _ in range(200)], rewrite=rewrite)


def first_query_time(db: Database, table: str, rewrite: str) -> float:
    with Database(db.name, f"-c helios.rewrite={rewrite}") as newcomer:
        return newcomer.seconds(lookup(table))


def first_match_time(db: Database, rewrite: str) -> float:
    with Database(db.name, f"-c helios.rewrite={rewrite}") as newcomer:
        return newcomer.seconds(MATCHING_QUERY)


def overhead(bench: Bench) -> None:
    """time of queries planned each time, with 500 views, against helios.rewrite = off"""
    random.seed(0)
    with bench.database() as db:
        create_tables_and_views(db)
        # Short batches on one connection resolve a few percent, which separate pgbench runs do not.
        for label, measure, table, rounds, target in (
            ("key lookup, table with no views", lookup_time, "unwatched", 201, at_most(1.03)),
            ("key lookup, table with all the views", lookup_time, "sales", 201, at_most(1.15)),
            ("a connection's first query, table with no views", first_query_time, "unwatched", 31, None),
            ("a connection's first query, table with all the views", first_query_time, "sales", 31, None),
        ):
            runs = {mode: partial(measure, db, table, mode) for mode in ("on", "off")}
            bench.report_times(label, interleave(bench.rounds(rounds), runs), "on", "off", target)

        db.require_same_rows(MATCHING_QUERY, MATCHING_QUERY)
        if not db.uses_view(MATCHING_QUERY, "candidate_"):
            bench.report.note("The matching query does not use a view.")
        matching = partial(db.seconds_each, [MATCHING_QUERY] * 20)
        runs = {
            "off": partial(matching, rewrite="off"),
            "cached": partial(matching, rewrite_cache="on"),
            "uncached": partial(matching, rewrite_cache="off"),
        }
        samples = interleave(bench.rounds(31), runs)
        bench.report_times("a matching query, cache on", samples, "cached", "off")
        bench.report_times("a matching query, cache off", samples, "uncached", "off")
        runs = {mode: partial(first_match_time, db, mode) for mode in ("on", "off")}
        bench.report_times("a matching query, first on its connection", interleave(bench.rounds(11), runs), "on", "off")
