"""How much faster unchanged queries run through a view."""

from functools import partial

from database import Database
from harness import TPCH, TPCH_QUERIES, Bench, interleave
from report import at_least, at_most

Q1 = TPCH_QUERIES["q01"]
DAILY_PRICING = (TPCH / "daily_pricing.sql").read_text()
Q1_BY_HAND = """
    SELECT l_returnflag, l_linestatus, sum(quantity), sum(base_price), sum(discounted_price), sum(charge),
           sum(quantity) / sum(lines), sum(base_price) / sum(lines), sum(discount) / sum(lines), sum(lines)
    FROM summary WHERE l_shipdate <= date '1998-12-01' - interval '90' day
    GROUP BY 1, 2 ORDER BY 1, 2"""


def change_lines(db: Database, first: int, count: int) -> None:
    """Changes the first line of consecutive orders, whose ship dates are scattered."""
    db.run(f"""UPDATE lineitem SET l_quantity = l_quantity % 50 + 1
               WHERE l_orderkey BETWEEN {first} AND {first + count - 1} AND l_linenumber = 1""")


def q1(bench: Bench) -> None:
    """Q1 through a view by day, against the base table and a summary table queried by hand"""
    with bench.tpch_database() as db, db.connect_again() as writer:
        db.run(f"CREATE TABLE summary AS {DAILY_PRICING}", "VACUUM ANALYZE summary")
        db.create_view("daily_pricing", DAILY_PRICING)
        db.require_same_rows(Q1, Q1)
        if not db.uses_view(Q1, "daily_pricing"):
            bench.report.note("Q1 does not use the view.")
        reads = {"view": partial(db.seconds_each, [Q1] * 10), "hand": partial(db.seconds_each, [Q1_BY_HAND] * 10)}

        samples = interleave(bench.rounds(7), {"base": partial(db.seconds_each, [Q1], rewrite="off"), **reads})
        bench.report_times("speed-up through the view", samples, "base", "view", at_least(200))
        bench.report_times("speed-up by hand", samples, "base", "hand")

        rounds = bench.rounds(31)
        bench.report_times("time against by hand: fresh", interleave(rounds, reads), "view", "hand", at_most(1.15))

        change_lines(writer, first=1, count=1000)
        db.require_same_rows(Q1, Q1)
        samples = interleave(rounds, reads)
        bench.report_times("1,000 rows pending, repeated reads", samples, "view", "hand", at_most(2.5))

        def read_after_change(query: str) -> float:
            change_lines(writer, first=1, count=1)
            return db.seconds(query)

        first_reads = {"view": partial(read_after_change, Q1), "hand": partial(read_after_change, Q1_BY_HAND)}
        samples = interleave(rounds, first_reads)
        bench.report_times("1,000 rows pending, first read after a new change", samples, "view", "hand", at_most(2.5))
        db.require_same_rows(Q1, Q1)


def all_tpch(bench: Bench) -> None:
    """speed-up of each TPC-H query, with one view for each"""
    with bench.tpch_database() as db:
        for name, query in TPCH_QUERIES.items():
            db.create_view(f"view_{name}", query)
        for name, query in TPCH_QUERIES.items():
            db.require_same_rows(query, query)
            runs = {mode: partial(db.seconds_each, [query], rewrite=mode) for mode in ("off", "on")}
            label = name if db.uses_view(query, f"view_{name}") else f"{name} (not from its view)"
            bench.report_times(label, interleave(bench.rounds(3), runs), "off", "on", at_least(1))
