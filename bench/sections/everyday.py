"""What the plain uses of a view cost, against the nearest thing that PostgreSQL has by itself."""

import subprocess
import time
from functools import partial

from database import Database, Server
from harness import TWICE_THE_BETTER_PEER, Bench, Pgbench, Samples, interleave
from keepers import Keeper, PgIvm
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
CHANGE_ORDERS = "UPDATE orders SET o_totalprice = o_totalprice + 1"
CHANGE_LINES = "UPDATE lineitem SET l_quantity = l_quantity + 1 WHERE l_orderkey % 12 = 0"
CHANGES = {"select": CHANGE_ORDERS, "join": CHANGE_ORDERS, "aggregate": CHANGE_LINES}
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


def compare_recomputing(bench: Bench, db: Database, label: str, rounds: int, *changes: str) -> None:
    runs = {
        "ours": partial(db.seconds, "SELECT helios.refresh_view('ours', 'full')"),
        "builtin": partial(db.seconds, "REFRESH MATERIALIZED VIEW builtin"),
    }
    samples = Samples()
    for _ in range(bench.rounds(rounds)):
        db.run(*changes)
        samples.take_round(runs)
    bench.report_times(label, samples, "ours", "builtin", at_most(1.3))
    db.require_same_rows("TABLE ours", "TABLE builtin")


def filling(bench: Bench) -> None:
    """time to create and to recompute a view, against a built-in one with the same index"""
    with bench.tpch_database() as db:
        for shape, (query, key) in SHAPES.items():
            runs = {"ours": partial(create_ours, db, query), "builtin": partial(create_builtin, db, query, key)}
            bench.report_times(f"create: {shape}", interleave(bench.rounds(5), runs), "ours", "builtin", at_most(1.3))
            compare_recomputing(bench, db, f"recompute: {shape}, no row differs", 5)
            compare_recomputing(bench, db, f"recompute: {shape}, most rows differ", 3, CHANGES[shape], "VACUUM")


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


def load_tpcb(bench: Bench, db: Database) -> None:
    subprocess.run(["pgbench", "-iq", f"--scale={bench.size(10)}", db.address], check=True, capture_output=True)


def tpcb(db: Database, seconds: int) -> Pgbench:
    return Pgbench(db, None, 2, seconds)


def no_views(bench: Bench) -> None:
    """pgbench's TPC-B with the extension and no views, against a server without the library"""
    with bench.database() as db, bench.database(server=Server.PLAIN) as plain:
        load_tpcb(bench, db)
        load_tpcb(bench, plain)
        runs = {"loaded": lambda: tpcb(db, 1).throughput(), "plain": lambda: tpcb(plain, 1).throughput()}
        bench.report_rates("throughput", interleave(bench.rounds(15), runs), "loaded", "plain", at_least(0.98))


def watch_dashboards(db: Database, reads: list[str], times: list[float]) -> float:
    load = tpcb(db, 3)
    while load.is_running():
        times.append(db.seconds(reads[len(times) % len(reads)]))
        time.sleep(0.1)
    return load.throughput()


def create_dashboards(bench: Bench, keeper: Keeper) -> list[str]:
    load_tpcb(bench, keeper.db)
    views = [f"dashboard_{number}" for number in range(len(DASHBOARDS))]
    for view, query in zip(views, DASHBOARDS):
        keeper.create_view(view, query, refresh="on_commit")
    return views


def dashboards(bench: Bench) -> None:
    """pgbench's TPC-B under three on_commit views, with a reader of unchanged SQL ten times a second"""
    with bench.keepers(bench.installed((PgIvm,))) as (ours, *peers), bench.database() as bare:
        db = ours.db
        load_tpcb(bench, bare)
        views = create_dashboards(bench, ours)
        times: list[float] = []
        runs = {"views": partial(watch_dashboards, db, DASHBOARDS, times), "bare": lambda: tpcb(bare, 3).throughput()}
        for peer in peers:
            by_name = [peer.read_of(view) for view in create_dashboards(bench, peer)]
            runs[peer.name] = partial(watch_dashboards, peer.db, by_name, [])
        samples = interleave(bench.rounds(5), runs)
        bench.report_rates("writers' throughput", samples, "views", "bare", at_least(0.6))
        for peer in peers:
            for view in views:
                peer.check(view)
            bench.report_rates(f"the same against {peer.name}", samples, "views", peer.name, TWICE_THE_BETTER_PEER)

        load = tpcb(db, 3)
        plain, rewritten = db.seconds_each(DASHBOARDS, rewrite="off"), sum(times) / len(times)
        db.run("BEGIN ISOLATION LEVEL REPEATABLE READ")
        for query in DASHBOARDS:
            db.require_same_rows(query, query)
        db.run("COMMIT")
        load.throughput()
        bench.report.figure("dashboards' speed-up", plain / rewritten, at_least(50), milliseconds(plain, rewritten))
