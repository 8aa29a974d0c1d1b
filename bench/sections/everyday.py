"""What the plain uses of a view cost, against the nearest thing that PostgreSQL has by itself."""

import os
import subprocess
import time
from functools import partial

from database import Database
from harness import Bench, Pgbench, interleave
from report import at_least, at_most, milliseconds

SHAPES = {
    "select": ("SELECT o_orderkey, o_custkey, o_totalprice FROM orders WHERE o_orderstatus <> 'P'", "o_orderkey"),
    "join": (
        "SELECT o_orderkey, c_name, c_nationkey, o_totalprice FROM orders JOIN customer ON c_custkey = o_custkey",
        "o_orderkey",
    ),
    "aggregate": (
        "SELECT l_partkey, count(*) AS lines, sum(l_quantity) AS quantity FROM lineitem GROUP BY l_partkey",
        "l_partkey",
    ),
}
DASHBOARDS = [
    "SELECT bid, count(*), sum(abalance) FROM pgbench_accounts GROUP BY bid",
    "SELECT b.bid, sum(a.abalance) FROM pgbench_accounts a JOIN pgbench_branches b USING (bid) GROUP BY b.bid",
    "SELECT count(*), sum(abalance) FROM pgbench_accounts WHERE abalance < 0",
]


def create_ours(db: Database, query: str) -> float:
    db.run("DROP MATERIALIZED VIEW IF EXISTS ours")
    return db.seconds(f"CREATE MATERIALIZED VIEW ours WITH (helios.refresh = manual, helios.rewrite = off) AS {query}")


def create_builtin(db: Database, query: str, key: str) -> float:
    db.run("DROP MATERIALIZED VIEW IF EXISTS builtin")
    return db.seconds(f"CREATE MATERIALIZED VIEW builtin AS {query}", f"CREATE INDEX ON builtin ({key})")


def filling(bench: Bench) -> None:
    """time to create and to recompute a view, against a built-in one with the same index"""
    with bench.tpch_database() as db:
        for shape, (query, key) in SHAPES.items():
            runs = {"ours": partial(create_ours, db, query), "builtin": partial(create_builtin, db, query, key)}
            bench.report_times(f"create: {shape}", interleave(bench.rounds(5), runs), "ours", "builtin", at_most(1.3))
            runs = {
                "ours": partial(db.seconds, "SELECT helios.refresh_view('ours', 'full')"),
                "builtin": partial(db.seconds, "REFRESH MATERIALIZED VIEW builtin"),
            }
            bench.report_times(
                f"recompute: {shape}", interleave(bench.rounds(5), runs), "ours", "builtin", at_most(1.3)
            )
            db.require_same_rows("TABLE ours", "TABLE builtin")


def reading(bench: Bench) -> None:
    """time to read a fresh on_commit view by name, against a table of its rows"""
    with bench.tpch_database() as db:
        for shape, (query, key) in SHAPES.items():
            db.create_view(f"ours_{shape}", query, "on_commit")
            db.run(f"CREATE TABLE plain_{shape} AS {query}", f"CREATE INDEX ON plain_{shape} ({key})", "VACUUM ANALYZE")
            names = {"ours": f"ours_{shape}", "plain": f"plain_{shape}"}
            for name in names.values():
                db.run(f"PREPARE {name} AS SELECT * FROM {name} WHERE {key} = $1")
            reads = {
                "scan": lambda name: [f"SELECT * FROM {name}"],
                "key lookup": lambda name: [f"SELECT * FROM {name} WHERE {key} = {n * 97}" for n in range(200)],
                "prepared key lookup": lambda name: [f"EXECUTE {name}({n * 97})" for n in range(200)],
            }
            for label, statements in reads.items():
                runs = {side: partial(db.seconds_each, statements(name)) for side, name in names.items()}
                samples = interleave(bench.rounds(15), runs)
                bench.report_times(f"{label}: {shape}", samples, "ours", "plain", at_most(1.2))
        runs = {
            "refresh": partial(db.seconds_each, ["SELECT helios.refresh_view('ours_join')"] * 200),
            "select": partial(db.seconds_each, ["SELECT 1"] * 200),
        }
        samples = interleave(bench.rounds(15), runs)
        bench.report_times("refresh with nothing pending, against SELECT 1", samples, "refresh", "select", at_most(5))


def load_tpcb(bench: Bench, name: str, *options: str) -> None:
    subprocess.run(["pgbench", "-iq", f"--scale={bench.size(10)}", *options, name], check=True, capture_output=True)


def tpcb(db: Database, seconds: int, *options: str) -> Pgbench:
    return Pgbench(db, None, 2, seconds, *options)


def no_views(bench: Bench) -> None:
    """pgbench's TPC-B with the extension and no views, against a server without the library"""
    plain = f"--port={os.environ['PLAIN_PORT']}"
    with bench.database() as db:
        subprocess.run(["createdb", plain, db.name], check=True)
        load_tpcb(bench, db.name)
        load_tpcb(bench, db.name, plain)
        runs = {"loaded": lambda: tpcb(db, 1).throughput(), "plain": lambda: tpcb(db, 1, plain).throughput()}
        samples = interleave(bench.rounds(15), runs)
        subprocess.run(["dropdb", plain, db.name], check=True)
    detail = f"{samples.median('loaded'):,.0f} / {samples.median('plain'):,.0f} per second"
    bench.report.figure("throughput", samples.ratio("loaded", "plain"), at_least(0.98), detail)


def watch_dashboards(db: Database, load: Pgbench, times: list[float]) -> float:
    while load.is_running():
        times.append(db.seconds(DASHBOARDS[len(times) % len(DASHBOARDS)]))
        time.sleep(0.1)
    return load.throughput()


def dashboards(bench: Bench) -> None:
    """pgbench's TPC-B under three on_commit views, with a reader of unchanged SQL ten times a second"""
    with bench.database() as db, bench.database(name="bare") as bare:
        load_tpcb(bench, db.name)
        load_tpcb(bench, bare.name)
        for number, query in enumerate(DASHBOARDS):
            db.create_view(f"dashboard_{number}", query, "on_commit")
        times: list[float] = []
        runs = {
            "views": lambda: watch_dashboards(db, tpcb(db, 3), times),
            "bare": lambda: tpcb(bare, 3).throughput(),
        }
        samples = interleave(bench.rounds(5), runs)
        detail = f"{samples.median('views'):,.0f} / {samples.median('bare'):,.0f} per second"
        bench.report.figure("writers' throughput", samples.ratio("views", "bare"), at_least(0.6), detail)

        load = tpcb(db, 3)
        plain, rewritten = db.seconds_each(DASHBOARDS, rewrite="off"), sum(times) / len(times)
        db.run("BEGIN ISOLATION LEVEL REPEATABLE READ")
        for query in DASHBOARDS:
            db.require_same_rows(query, query)
        db.run("COMMIT")
        load.throughput()
        bench.report.figure("dashboards' speed-up", plain / rewritten, at_least(50), milliseconds(plain, rewritten))
