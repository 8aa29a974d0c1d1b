"""A refresh against REFRESH MATERIALIZED VIEW of the same query. Reading the result counts on both sides."""

import os
import re
from collections.abc import Callable, Iterable
from functools import partial
from statistics import geometric_mean

from database import Database
from harness import TPCH_QUERIES, Bench, Samples, seconds_and_megabytes
from report import Target, at_least, at_most, milliseconds

HOURLY = """SELECT date_trunc('hour', at) AS hour, count(*) AS readings, avg(value) AS mean,
                   min(value) AS lowest, max(value) AS highest
            FROM readings GROUP BY 1"""
LAST_METHOD = "SELECT method FROM helios.refresh_history WHERE view = %s::regclass ORDER BY started_at DESC LIMIT 1"
ORDER_TABLES = ("orders", "lineitem")
SMALL_TABLE_UPDATES = {
    "customer": "c_nationkey = (c_nationkey + 1) % 25, c_acctbal = c_acctbal + 1, c_mktsegment = 'BUILDING'",
    "supplier": "s_nationkey = (s_nationkey + 1) % 25, s_acctbal = s_acctbal + 1",
    "part": "p_size = p_size % 50 + 1, p_brand = 'Brand#23', p_type = 'PROMO PLATED BRASS'",
    "partsupp": "ps_supplycost = ps_supplycost + 1, ps_availqty = ps_availqty + 1",
}


class Rivals:
    """One query as a helios view and as a built-in materialized view."""

    def __init__(self, db: Database, name: str, query: str) -> None:
        self.name = name
        self._db = db
        self._samples = Samples()
        self._methods: set[str] = set()
        db.create_view(f"ours_{name}", query, rewrite=False)
        db.run(f"CREATE MATERIALIZED VIEW builtin_{name} AS {query}")

    def refresh(self, by_function: bool) -> None:
        ours, builtin = f"ours_{self.name}", f"builtin_{self.name}"
        statement = f"SELECT helios.refresh_view('{ours}')" if by_function else f"REFRESH MATERIALIZED VIEW {ours}"
        refresh_ours = partial(self._db.seconds, statement, f"TABLE {ours}")
        refresh_builtin = partial(self._db.seconds, f"REFRESH MATERIALIZED VIEW {builtin}", f"TABLE {builtin}")
        self._samples.take_round({"builtin": refresh_builtin, "ours": refresh_ours})
        self._methods.add(self._db.value(LAST_METHOD, ours))
        self._db.require_same_rows(f"TABLE {ours}", f"TABLE {builtin}")

    def report(self, bench: Bench, label: str, target: Target | None = None) -> float:
        """Prints and gives the speed-up over the refreshes since the last report."""
        speed_up = self._samples.ratio("builtin", "ours")
        times = milliseconds(self._samples.median("builtin"), self._samples.median("ours"))
        bench.report.figure(label, speed_up, target, f"{times}, {' and '.join(sorted(self._methods))}")
        self._samples, self._methods = Samples(), set()
        return speed_up


def race(rounds: int, change: Callable[[], None], all_rivals: list[Rivals], by_function: bool = False) -> None:
    for _ in range(rounds):
        change()
        for rivals in all_rivals:
            rivals.refresh(by_function)


def reads_any(query: str, tables: Iterable[str]) -> bool:
    return any(re.search(rf"\b{table}\b", query) for table in tables)


def race_tpch(bench: Bench, db: Database, tables: Iterable[str], change: Callable[[], None]) -> list[float]:
    """Gives the speed-up of each query that reads one of the tables."""
    affected = [Rivals(db, name, query) for name, query in TPCH_QUERIES.items() if reads_any(query, tables)]
    race(bench.rounds(5), change, affected)
    return [rivals.report(bench, rivals.name) for rivals in affected]


def report_overall(bench: Bench, speed_ups: list[float], mean: Target | None, worst: Target | None) -> None:
    bench.report.figure(f"geometric mean of {len(speed_ups)}", geometric_mean(speed_ups), mean)
    bench.report.figure("worst", min(speed_ups), worst)


def change_orders(db: Database) -> list[str]:
    count = db.value("SELECT count(*) / 1000 FROM orders")
    db.run(f"CALL tpch.stage_orders({count})")
    inserts = [f"INSERT INTO {table} TABLE staged.{table}" for table in ORDER_TABLES]
    return [*inserts, f"CALL tpch.remove_orders({count})"]


def change_small_tables(db: Database) -> list[str]:
    """Updates 0.1% of each table's rows, and at least one."""
    statements = []
    for table, assignments in SMALL_TABLE_UPDATES.items():
        chosen = db.value(f"""SELECT ARRAY(SELECT ctid FROM {table} ORDER BY random()
                                           LIMIT (SELECT ceil(count(*) / 1000.0) FROM {table}))::text""")
        statements.append(f"UPDATE {table} SET {assignments} WHERE ctid = ANY ('{chosen}')")
    return statements


def tpch_orders(bench: Bench) -> None:
    """refresh speed-up of the TPC-H queries, with 0.1% of orders added and 0.1% removed"""
    with bench.tpch_database() as db:
        speed_ups = race_tpch(bench, db, ORDER_TABLES, lambda: db.run(*change_orders(db)))
        report_overall(bench, speed_ups, at_least(50), at_least(4))


def tpch_small_tables(bench: Bench) -> None:
    """refresh speed-up of the TPC-H queries, with 0.1% of customer, supplier, part and partsupp updated"""
    with bench.tpch_database() as db:
        db.run("SELECT setseed(0)")
        speed_ups = race_tpch(bench, db, SMALL_TABLE_UPDATES, lambda: db.run(*change_small_tables(db)))
        report_overall(bench, speed_ups, None, None)


def append_readings(count: int) -> str:
    return f"""INSERT INTO readings
               SELECT (SELECT coalesce(max(at), '2024-01-01') FROM readings) + n * interval '1 second', random() * 1e6
               FROM generate_series(1, {count}) AS n"""


def update_readings(db: Database, percent: float) -> None:
    db.run(f"UPDATE readings SET value = random() * 1e6 WHERE random() * 100 < {percent}", "VACUUM readings")


def load_readings(db: Database, rows: int) -> None:
    db.run(
        "SELECT setseed(0)",
        "CREATE TABLE readings (at timestamp NOT NULL, value integer NOT NULL)",
        append_readings(rows),
        "ALTER TABLE readings ADD PRIMARY KEY (at)",
        "CREATE INDEX ON readings (date_trunc('hour', at))",
        "VACUUM ANALYZE readings",
    )


def create_readings(bench: Bench, db: Database, rows: int) -> Rivals:
    bench.report.note(f"{rows:,} readings, one a second, indexed by time and by hour; count, avg, min and max")
    load_readings(db, rows)
    rivals = Rivals(db, "hourly", HOURLY)
    # Or the load would still be on its way to the disk while refreshes of under a millisecond are timed.
    db.run("CHECKPOINT")
    os.sync()
    return rivals


def rollup(bench: Bench) -> None:
    """refresh speed-up of an hourly roll-up"""
    rows = bench.size(2_000_000)
    with bench.database() as db:
        rivals = create_readings(bench, db, rows)
        race(bench.rounds(15), partial(db.run, append_readings(rows // 1000)), [rivals])
        rivals.report(bench, "0.1% appended", at_least(200))
        race(bench.rounds(15), partial(db.run, append_readings(rows // 1000)), [rivals], by_function=True)
        rivals.report(bench, "the same, through refresh_view()")
        race(bench.rounds(9), partial(update_readings, db, 0.1), [rivals])
        rivals.report(bench, "0.1% updated at random", at_least(25))


def any_share(bench: Bench) -> None:
    """refresh speed-up with method auto, as more and more of the source changes"""
    with bench.database() as db:
        rivals = create_readings(bench, db, bench.size(1_000_000))
        for percent in (1, 5, 10, 20, 30, 50, 100):
            race(bench.rounds(7), partial(update_readings, db, percent), [rivals])
            rivals.report(bench, f"{percent}% updated", at_least(0.75))


def memory(bench: Bench) -> None:
    """a backend's memory while it refreshes ten million pending changes"""
    changes, work_mem = bench.size(10_000_000), 32
    with bench.database() as db:
        db.run("CREATE TABLE visits (page integer NOT NULL, seconds integer NOT NULL)")
        db.create_view("per_page", "SELECT page, count(*) AS visits, sum(seconds) AS seconds FROM visits GROUP BY page")
        db.run(f"INSERT INTO visits SELECT n % {changes // 10}, n % 61 FROM generate_series(1, {changes}) AS n")
        with db.connect_again(f"-c work_mem={work_mem}MB") as refresher:
            _, growth = seconds_and_megabytes(refresher, "SELECT helios.refresh_view('per_page', 'incremental')")
        bench.report.note(f"{changes:,} changes to {changes // 10:,} groups")
        bench.report.figure("peak growth against work_mem", growth / work_mem, at_most(4), f"{growth:,.0f} MB")
