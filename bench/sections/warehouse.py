"""Partition refresh, external tables and the storage backends."""

import os
import time
from functools import partial
from itertools import product

from database import Database, Server, WrongAnswer
from harness import TWICE_THE_BETTER_PEER, Bench, Pgbench, Samples, interleave, with_fsync
from keepers import PgIvm
from report import at_least, at_most

PARTITIONS = 100
DAILY = "SELECT date(at) AS day, page, count(*), avg(ms), max(ms) FROM {} GROUP BY 1, 2"
LINES = """
    CREATE TABLE line AS
    SELECT n AS id, n / 4 AS order_id, '2024-01-01'::date + n / 3000 AS shipped, (hashint4(n) & 1023) AS product,
           (hashint4(n + 1) & 31) + 1 AS quantity, ((hashint4(n) & 1023) * 1.37)::numeric(9, 2) AS price,
           ((hashint4(n + 2) & 7) / 100.0)::numeric(3, 2) AS discount,
           (ARRAY['delivered', 'returned', 'in transit'])[abs(hashint4(n / 4)) % 3 + 1] AS status,
           (ARRAY['road', 'rail', 'air', 'sea'])[(hashint4(n / 4 + 1) & 3) + 1] AS carrier,
           'Customer number ' || (hashint4(n / 4) & 4095) AS customer, 'Region ' || (hashint4(n / 4) & 15) AS region,
           'A product of the series ' || (hashint4(n) & 1023) AS description
    FROM generate_series(1, {rows}) n;
    ALTER TABLE line ADD PRIMARY KEY (id);
    ANALYZE line"""


def create_hits(db: Database, name: str) -> None:
    db.run(
        f"DROP TABLE IF EXISTS {name} CASCADE",
        f"CREATE TABLE {name} (at timestamp, page int, ms int) PARTITION BY RANGE (at)",
    )
    db.run(
        *(
            f"CREATE TABLE {name}_{day} PARTITION OF {name} FOR VALUES FROM ('2024-01-01'::date + {day}) "
            f"TO ('2024-01-02'::date + {day})"
            for day in range(PARTITIONS)
        )
    )


def load_hits(name: str, rows: int) -> str:
    return (
        f"INSERT INTO {name} SELECT '2024-01-01'::timestamp + n * interval '{PARTITIONS} days' / {rows}, "
        f"n % 50, n % 997 FROM generate_series(0, {rows - 1}) n"
    )


def create_loaded_hits(db: Database, rows: int) -> None:
    create_hits(db, "hit")
    db.run(load_hits("hit", rows), "VACUUM ANALYZE hit")


def refresh_time(db: Database, view: str, method: str, expected: str, *changes: str) -> float:
    db.run(*changes)
    started = time.perf_counter()
    used = db.value("SELECT method FROM helios.refresh_view(%s, %s)", view, method)
    if used != expected:
        raise WrongAnswer(f"the refresh of {view} was {used}, not {expected}")
    return time.perf_counter() - started


def compare_rewriting(bench: Bench, db: Database, label: str, query: str) -> None:
    db.require_same_rows(query, query)
    runs = {mode: partial(db.seconds_each, [query], rewrite=mode) for mode in ("off", "on")}
    bench.report_times(label, interleave(bench.rounds(3), runs), "off", "on")


def load_time(db: Database, rows: int, method: str | None) -> float:
    create_hits(db, "loaded")
    if method:
        db.create_view("loaded_daily", DAILY.format("loaded"), method=method)
    return db.seconds(load_hits("loaded", rows))


def partitions(bench: Bench) -> None:
    """refreshing one changed partition of 100 against all, and what capture adds to a load"""
    rows = bench.size(4_000_000)
    bench.report.note(f"{rows:,} rows in {PARTITIONS} partitions")
    with bench.database() as db:
        create_loaded_hits(db, rows)
        db.create_view("daily", DAILY.format("hit"), method="partition")
        change = "UPDATE hit_50 SET ms = ms + 1 WHERE page = 7"
        samples = interleave(
            bench.rounds(5),
            {
                "full": partial(refresh_time, db, "daily", "full", "full", change),
                "one": partial(refresh_time, db, "daily", "auto", "partition", change),
            },
        )
        bench.report_times("full refresh against one partition", samples, "full", "one", at_least(40))

        total = "SELECT page, count(*), max(ms) FROM hit GROUP BY 1"
        db.run(change)
        compare_rewriting(bench, db, "query against its rewrite, one partition changed", total)

        db.run("SELECT helios.alter_view('daily', method => 'incremental')")
        days = iter(range(PARTITIONS))
        samples = interleave(
            bench.rounds(3),
            {
                "full": partial(refresh_time, db, "daily", "full", "full"),
                "drop": lambda: refresh_time(db, "daily", "auto", "partition", f"DROP TABLE hit_{next(days)}"),
            },
        )
        bench.report_times("incremental view: full refresh against a DROP", samples, "full", "drop")
        db.require_same_rows("TABLE daily", DAILY.format("hit"))

        samples = interleave(
            bench.rounds(5), {str(method): partial(load_time, db, rows // 10, method) for method in (None, "partition")}
        )
        bench.report_times("load under a partition view against none", samples, "partition", "None")


def external(bench: Bench) -> None:
    """a view of a file against the file, and declared changes against reading it again"""
    rows = bench.size(1_000_000)
    bench.report.note(f"a file of {rows:,} rows")
    with bench.database() as db:
        path = db.value("SELECT current_setting('data_directory') || '/bench.csv'")
        db.run(
            "CREATE EXTENSION file_fdw",
            "CREATE SERVER lake FOREIGN DATA WRAPPER file_fdw",
            f"COPY (SELECT n % 1000, n FROM generate_series(1, {rows}) n) TO '{path}'",
            f"CREATE FOREIGN TABLE sale (shop int, amount int) SERVER lake OPTIONS (filename '{path}')",
        )
        db.create_view("takings", "SELECT shop, sum(amount) FROM sale GROUP BY 1", max_staleness="1 hour")
        compare_rewriting(bench, db, "query against its rewrite", "SELECT sum(amount) FROM sale WHERE shop < 100")
        declare = "SELECT helios.record_change('sale', NULL, (n, n)::sale) FROM generate_series(1, 100) n"
        samples = interleave(
            bench.rounds(3),
            {
                "full": partial(refresh_time, db, "takings", "full", "full"),
                "declared": partial(refresh_time, db, "takings", "incremental", "incremental", declare),
            },
        )
        bench.report_times("full refresh against 100 declared changes", samples, "full", "declared")


def create_shards(db: Database, remote: Database, shards: int, rows: int) -> None:
    db.run(
        "CREATE EXTENSION postgres_fdw",
        f"""CREATE SERVER there FOREIGN DATA WRAPPER postgres_fdw
            OPTIONS (host '{os.environ["PGHOST"]}', port '{remote.server:d}', dbname '{remote.name}')""",
        "CREATE USER MAPPING FOR CURRENT_USER SERVER there",
        "CREATE TABLE sale (shop int, product int, amount int) PARTITION BY LIST (shop)",
    )
    for shop in range(shards):
        remote.run(f"""CREATE TABLE sale_{shop} AS SELECT {shop} AS shop, n % 100 AS product, n AS amount
                       FROM generate_series(1, {rows // shards}) n""")
        db.run(f"CREATE FOREIGN TABLE sale_{shop} PARTITION OF sale FOR VALUES IN ({shop}) SERVER there")
    db.run("ANALYZE sale")


def sharded(bench: Bench) -> None:
    """a view over eight postgres_fdw shards, against a built-in one"""
    rows = bench.size(2_000_000)
    query = "SELECT shop, product, count(*), avg(amount) FROM sale GROUP BY 1, 2"
    with bench.database(server=Server.PLAIN) as remote, bench.database() as db:
        create_shards(db, remote, 8, rows)
        db.create_view("ours", query, method="partition", max_staleness="1 hour")
        db.run(f"CREATE MATERIALIZED VIEW builtin AS {query}")
        runs = {
            "builtin": partial(db.seconds, "REFRESH MATERIALIZED VIEW builtin"),
            "full": partial(refresh_time, db, "ours", "full", "full"),
            "one": partial(db.seconds, "SELECT helios.refresh_view('ours', partitions => '{sale_0}')"),
        }
        samples = interleave(bench.rounds(3), runs)
        db.require_same_rows("TABLE ours", "TABLE builtin")
        bench.report_times("built-in refresh against a full one", samples, "builtin", "full")
        bench.report_times("full refresh against one shard's", samples, "full", "one")


def scattered_update(rows: int) -> str:
    chosen = f"SELECT ceil(random() * {rows})::int FROM generate_series(1, 1000)"
    return f"UPDATE line SET quantity = quantity + 1 WHERE id IN ({chosen})"


def compare_refreshes(bench: Bench, db: Database, storage: str, rows: int, target: float) -> None:
    measurements = {view: partial(refresh_time, db, view, "incremental", "incremental") for view in ("heap", storage)}
    samples = Samples()
    for _ in range(bench.rounds(5)):
        db.run(scattered_update(rows))
        samples.take_round(measurements)
    bench.report_times(f"{storage}: refresh of 1,000 updates, against heap", samples, storage, "heap", at_most(target))
    db.require_same_rows(f"SELECT count(*), sum(quantity) FROM {storage}", "SELECT count(*), sum(quantity) FROM line")


def wal_bytes(db: Database, view: str) -> float:
    start = db.value("SELECT pg_current_wal_insert_lsn()")
    db.run(f"SELECT helios.refresh_view('{view}', 'incremental')")
    return float(db.value("SELECT pg_current_wal_insert_lsn() - %s", start))


def memory_storage(bench: Bench, db: Database, rows: int) -> None:
    db.create_view("memory", "TABLE line", storage="memory")
    compare_refreshes(bench, db, "memory", rows, 1)
    db.run(scattered_update(rows))
    bench.report.figure(
        "memory: WAL of that refresh, against heap", wal_bytes(db, "memory") / wal_bytes(db, "heap"), at_most(1)
    )
    db.run("DROP MATERIALIZED VIEW memory")


def columnar_storage(bench: Bench, db: Database, rows: int) -> None:
    if not db.has_available("citus_columnar"):
        bench.report.note("citus_columnar is not installed, so columnar and hybrid storage are left out")
        return
    db.run(
        "CREATE EXTENSION citus_columnar",
        "RESET search_path",
        "SELECT helios.alter_view('heap', query => 'TABLE line')",
    )
    size = partial(db.value, "SELECT size_bytes FROM helios.views WHERE view_name = %s")

    def report_scan(label: str, view: str) -> None:
        samples = interleave(
            bench.rounds(5),
            {
                name: partial(db.seconds, f"SELECT status, sum(quantity) FROM {name} GROUP BY 1")
                for name in ("heap", view)
            },
        )
        bench.report_times(label, samples, view, "heap")

    db.create_view("columnar", "TABLE line", storage="columnar")
    columnar_size = size("columnar")
    bench.report.figure(
        "columnar: size of heap against it",
        size("heap") / columnar_size,
        at_least(3),
        f"{columnar_size / 2**20:,.0f} MB",
    )
    report_scan("columnar: scan of two columns, against heap", "columnar")
    db.run("DROP MATERIALIZED VIEW columnar")

    db.create_view("hybrid", "TABLE line", storage="hybrid")
    compare_refreshes(bench, db, "hybrid", rows, 1.25)
    while db.rows("SELECT FROM helios_store.hybrid_rows WHERE helios_mark = 1 LIMIT 1"):
        time.sleep(0.2)
    bench.report.figure("hybrid: size after that, against columnar", size("hybrid") / columnar_size, at_most(1.25))
    report_scan("hybrid: scan of two columns, against heap", "hybrid")


def storage(bench: Bench) -> None:
    """memory, columnar and hybrid storage against heap, on a wide detail view"""
    rows = bench.size(1_000_000)
    bench.report.note(f"{rows:,} rows of 12 columns")
    with bench.database() as db:
        db.run(LINES.format(rows=rows), "SET helios.rewrite = off", "SET max_parallel_workers_per_gather = 0")
        db.create_view("heap", "TABLE line")
        memory_storage(bench, db, rows)
        columnar_storage(bench, db, rows)


def vote_rate(db: Database, view: str) -> float:
    return Pgbench(db, f"INSERT INTO {view}_votes VALUES (1, 2)", 8, 2).throughput()


def hot_group(bench: Bench) -> None:
    """lsm storage against heap: 8 writers on one group of an immediate view, fsync on"""
    with with_fsync(), bench.keepers(bench.installed((PgIvm,))) as (ours, *peers):
        views = {"heap": ours, "lsm": ours, **{peer.name: peer for peer in peers}}
        for name, keeper in views.items():
            keeper.db.run(f"CREATE TABLE {name}_votes (choice int, weight int)")
            query = f"SELECT choice, count(*), sum(weight) FROM {name}_votes GROUP BY 1"
            keeper.create_view(name, query, refresh="immediate", storage=name)
        runs = {name: partial(vote_rate, keeper.db, name) for name, keeper in views.items()}
        samples = interleave(bench.rounds(3), runs)
        for name, keeper in views.items():
            keeper.check(name)
        bench.report_rates("throughput of lsm against heap", samples, "lsm", "heap", at_least(2))
        for peer, storage in product(peers, ("heap", "lsm")):
            bench.report_rates(f"{storage} against {peer.name}", samples, storage, peer.name, TWICE_THE_BETTER_PEER)
