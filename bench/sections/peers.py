"""The refresh cases that a peer can run too. pg_ivm works while rows are written and TimescaleDB when it is asked,
so what counts is the time from the start of the write until the view's rows have been read."""

import random
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import partial

from database import Database
from harness import TPCH_QUERIES, TWICE_THE_BETTER_PEER, Bench, Samples
from keepers import PEERS, Buckets, Keeper, Nobody, PgIvm, Refused
from report import milliseconds
from sections import awkward, refresh, warehouse

# Gives the statements to time. Choosing their rows is not timed.
Change = Callable[[Database], list[str]]
PARTS = ("write", "refresh and read")


def write(keeper: Keeper, change: Change) -> float:
    return keeper.db.seconds("BEGIN", *change(keeper.db), "COMMIT")


def write_and_read(keeper: Keeper, change: Change, samples: Samples) -> float:
    writing = write(keeper, change)
    started = time.perf_counter()
    keeper.refresh("kept")
    keeper.db.run(keeper.read_of("kept"))
    parts = writing, time.perf_counter() - started
    for part, seconds in zip(PARTS, parts):
        samples.add(f"{keeper.name} {part}", seconds)
    return sum(parts)


def race(bench: Bench, label: str, keepers: list[Keeper], bare: Keeper, change: Change) -> None:
    """A short race is a noisy one, so it gets more rounds."""
    samples, deadline = Samples(), time.monotonic() + 1.5
    runs = {keeper.name: partial(write_and_read, keeper, change, samples) for keeper in keepers}
    for done in range(bench.rounds(15)):
        if done >= 3 and time.monotonic() > deadline:
            break
        samples.take_round({**runs, "bare": partial(write, bare, change)})
    ours, *peers = runs
    times = [f"{name} {milliseconds(*(samples.median(f'{name} {part}') for part in PARTS))}" for name in runs]
    speed_up, limit = (min(samples.ratio(peer, base) for peer in peers) for base in (ours, "bare"))
    bench.report.figure(label, speed_up, TWICE_THE_BETTER_PEER, f"limit {limit:.1f}x; {', '.join(times)}")


def compare(
    bench: Bench,
    keepers: list[Keeper],
    query: str,
    changes: Mapping[str, Change],
    buckets: Buckets | None = None,
    **options: object,
) -> bool:
    """Races one view at a time, since the writers would otherwise keep them all. Gives whether a peer accepted it."""
    ours, bare, *peers = keepers
    willing = []
    for peer in peers:
        with suppress(Refused):
            peer.create_view("kept", query, buckets)
            willing.append(peer)
    if not willing:
        return False
    ours.create_view("kept", query, rewrite=False, **options)
    for label, change in changes.items():
        race(bench, label, [ours, *willing], bare, change)
    for keeper in (ours, *willing):
        keeper.check("kept")
        keeper.drop_view("kept")
    return True


def load_all(keepers: list[Keeper], load: Callable[[Database], None], buckets: Buckets | None) -> None:
    for keeper in keepers:
        load(keeper.db)
        keeper.adapt_table(buckets)


def available(bench: Bench, *kinds: type[Keeper]) -> tuple[type[Keeper], ...]:
    if peers := bench.installed(kinds):
        bench.report.note("Each extension's times are those of the write, and of the refresh and read.")
        bench.report.note("The limit is the speed-up of the same write to a bare table, with nothing read.")
    return peers


def tpch(bench: Bench) -> None:
    """speed-up over pg_ivm, from write to read, of the TPC-H queries that it accepts"""
    if not (peers := available(bench, PgIvm)):
        return
    kinds = {
        "0.1% of orders added and removed": (refresh.ORDER_TABLES, refresh.change_orders),
        "0.1% of the small tables updated": (refresh.SMALL_TABLE_UPDATES, refresh.change_small_tables),
    }
    with bench.keepers((Nobody, *peers), tpch=True) as keepers:
        refused = []
        for name, query in TPCH_QUERIES.items():
            changes = {
                f"{name}, {label}": change
                for label, (tables, change) in kinds.items()
                if refresh.reads_any(query, tables)
            }
            if not compare(bench, keepers, query, changes):
                refused.append(name)
        bench.report.note(f"pg_ivm refuses {', '.join(refused)}.")


def update_readings(rows: int, percent: float, db: Database) -> list[str]:
    db.run("VACUUM readings")
    update = "UPDATE readings SET value = random() * 1e6"
    if percent >= 10:
        return [f"{update} WHERE random() * 100 < {percent}"]
    start = db.value("SELECT min(at) FROM readings")
    chosen = ",".join(str(start + timedelta(seconds=n)) for n in random.sample(range(rows), int(rows * percent / 100)))
    return [f"{update} WHERE at = ANY ('{{{chosen}}}')"]


def rollups(bench: Bench) -> None:
    """speed-up over the better peer, from write to read, of roll-ups by time"""
    if not (peers := available(bench, *PEERS)):
        return
    random.seed(0)
    rows = bench.size(2_000_000)
    with bench.keepers((Nobody, *peers)) as keepers:
        hours = Buckets("readings", "at", "interval '1 hour'", "interval '7 days'", "at")
        load_all(keepers, partial(refresh.load_readings, rows=rows), hours)
        changes: dict[str, Change] = {
            "hourly, 0.1% appended": lambda _: [refresh.append_readings(rows // 1000)],
            "hourly, 0.1% updated at random": partial(update_readings, rows, 0.1),
            "hourly, 1% updated at random": partial(update_readings, rows, 1),
            "hourly, 10% updated at random": partial(update_readings, rows, 10),
        }
        compare(bench, keepers, refresh.HOURLY, changes, hours)

    with bench.keepers((Nobody, *peers)) as keepers:
        days = Buckets("hit", "at", "interval '1 day'", "interval '1 day'")
        load_all(keepers, partial(warehouse.create_loaded_hits, rows=rows), days)
        update = "UPDATE hit SET ms = ms + 1 WHERE page = 7 AND at >= '2024-02-20' AND at < '2024-02-21'"
        for method in ("auto", "partition"):
            changes = {f"daily, one partition of 100, method {method}": lambda _: [update]}
            compare(bench, keepers, warehouse.DAILY.format("hit"), changes, days, method=method)


def awkward_data(bench: Bench) -> None:
    """speed-up over the better peer, from write to read, on the awkward data that one accepts"""
    if not (peers := available(bench, *PEERS)):
        return
    for case in awkward.CASES:
        rows = bench.size(case.rows)
        if not (able := tuple(peer for peer in peers if peer in case.peers)):
            continue
        # The peers go back to the rows of a group for its maximum, which takes an index. All sides get it.
        index = [f"CREATE INDEX ON facts ({case.group})"] if case.group else []
        indexed = replace(case, setup=(*case.setup, *index))
        buckets = Buckets("facts", "key", "1", str(rows + 1), "id, key")
        with bench.keepers((Nobody, *able)) as keepers:
            load_all(keepers, partial(awkward.create_facts, case=indexed, rows=rows), buckets)
            compare(bench, keepers, case.query, {case.label: lambda _: [case.change.format(rows=rows)]}, buckets)
