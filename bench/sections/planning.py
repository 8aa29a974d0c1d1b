"""What looking for a view costs, with many views to look through."""

import random
from functools import partial

from database import Database
from harness import Bench, interleave, private_megabytes
from report import at_most

ROWS = 20_000
SHAPES = (
    "SELECT product, count(*) AS sales, sum(amount) AS total FROM sales WHERE shop = {n} GROUP BY product",
    "SELECT day, min(amount) AS lowest, max(amount) AS highest FROM sales WHERE shop = {n} GROUP BY day",
    "SELECT shop, day, sum(amount) AS total FROM sales WHERE product = {n} GROUP BY shop, day",
    "SELECT id, product, amount FROM sales WHERE shop = {n}",
    "SELECT id, shop, amount FROM sales WHERE amount BETWEEN {n} * 10 AND {n} * 10 + 9",
)
MATCHING_QUERY = "SELECT sum(amount) FROM sales WHERE shop = 7 AND product < 50"
SELF_JOIN = "SELECT count(*) FROM sales s0 " + " ".join(f"JOIN sales s{n} USING (id)" for n in range(1, 12))
LONG_LIST = f"SELECT sum(amount) FROM sales WHERE shop IN ({', '.join(map(str, range(10_000)))})"
ABOUT_THE_USUAL_TIME = at_most(1.5)


def create_tables_and_views(db: Database, views: int) -> None:
    for table in ("sales", "unwatched"):
        db.run(
            f"""CREATE TABLE {table} AS
                SELECT id, id % 101 AS shop, id % 103 AS product, date '2024-01-01' + id % 30 AS day, id % 997 AS amount
                FROM generate_series(1, {ROWS}) AS id""",
            f"ALTER TABLE {table} ADD PRIMARY KEY (id)",
        )
    for n in range(views):
        db.create_view(f"candidate_{n}", SHAPES[n % len(SHAPES)].format(n=n // len(SHAPES)))
    db.run("VACUUM ANALYZE")


def lookup(table: str) -> str:
    return f"SELECT amount FROM {table} WHERE id = {random.randint(1, ROWS)}"


def lookup_time(db: Database, table: str, rewrite: str) -> float:
    return db.seconds_each([lookup(table) for _ in range(200)], rewrite=rewrite)


def first_query_time(db: Database, table: str, rewrite: str) -> float:
    return db.first_seconds(lookup(table), f"-c helios.rewrite={rewrite}")


def overhead(bench: Bench) -> None:
    """time of queries planned each time, with 500 views, against helios.rewrite = off"""
    random.seed(0)
    with bench.database() as db:
        create_tables_and_views(db, 500)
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
        runs = {mode: partial(db.first_seconds, MATCHING_QUERY, f"-c helios.rewrite={mode}") for mode in ("on", "off")}
        bench.report_times("a matching query, first on its connection", interleave(bench.rounds(11), runs), "on", "off")


def limits(bench: Bench) -> None:
    """planning time with 1,000 views against helios.rewrite = off, and memory over a million statements"""
    with bench.database() as db:
        create_tables_and_views(db, bench.size(1000))
        for label, query, target in (
            ("a key lookup", lookup("sales"), None),
            ("a 12-way self-join", SELF_JOIN, ABOUT_THE_USUAL_TIME),
            ("an IN list of 10,000", LONG_LIST, ABOUT_THE_USUAL_TIME),
        ):
            plan = partial(db.seconds_each, [f"EXPLAIN {query}"] * 5, rewrite_cache="off")
            samples = interleave(bench.rounds(9), {mode: partial(plan, rewrite=mode) for mode in ("on", "off")})
            bench.report_times(label, samples, "on", "off", target)

    with bench.database() as db:
        db.run("CREATE TABLE pings (host integer, ms integer)")
        db.create_view("per_host", "SELECT host, count(*), sum(ms) FROM pings GROUP BY 1", "on_commit")
        statements = ["SELECT count(*) FROM pings", *(f"INSERT INTO pings VALUES ({host}, 1)" for host in range(99))]
        sizes = []
        for _ in range(10):
            db.run(*["; ".join(statements)] * bench.size(1000))
            sizes.append(private_megabytes(db.value("SELECT pg_backend_pid()")))
        detail = f"{sizes[-1]:.1f} / {sizes[0]:.1f} MB"
        bench.report.figure("memory at the end, against after a tenth", sizes[-1] / sizes[0], at_most(1.1), detail)
