"""An on_commit view under a steady 1,000 commits a second."""

import tempfile
import time
from bisect import bisect_left
from pathlib import Path
from statistics import median, quantiles

from database import Database
from harness import Bench, Pgbench
from report import at_most
from sections import accounts

ROWS = 200_000
RATE = 1000
POLL_SECONDS = 0.005
PATIENCE_SECONDS = 10
# Everything in the database but the source: the log, the view's storage and its history, beside a constant rest.
OTHER_BYTES = "SELECT pg_database_size(current_database()) - pg_total_relation_size('bank.accounts')"


def create_view(db: Database, **options: object) -> None:
    db.create_view("totals", accounts.SUMS.format(schema="bank"), "on_commit", **options)


def start_load(db: Database, seconds: int, *options: str) -> Pgbench:
    """Each commit adds one to the sum of all balances, so that sum tells how many commits a view holds."""
    return Pgbench(db, accounts.update_script("bank", ROWS, "balance + 1"), 2, seconds, f"--rate={RATE}", *options)


def commit_times(log_directory: Path) -> list[float]:
    lines = [line.split() for log in log_directory.iterdir() for line in log.read_text().splitlines()]
    return sorted(int(fields[4]) + int(fields[5]) / 1e6 for fields in lines)


class StoredRows:
    """Watches how many commits have reached a view's stored rows."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._initial_total = self._total()
        self._times: list[float] = []
        self._commits: list[int] = []

    def _total(self) -> int:
        return int(self._db.value("SELECT sum(total) FROM totals"))

    def poll(self) -> int:
        time.sleep(POLL_SECONDS)
        self._commits.append(self._total() - self._initial_total)
        self._times.append(time.time())
        return self._commits[-1]

    def arrival(self, nth_commit: int) -> float:
        """When that commit was first seen, or when watching stopped if it never was."""
        return self._times[min(bisect_left(self._commits, nth_commit), len(self._times) - 1)]


def lag(bench: Bench) -> None:
    """time from a commit until the stored rows of an on_commit view hold it"""
    with bench.database() as db, tempfile.TemporaryDirectory() as logs:
        accounts.create(db, "bank", ROWS)
        create_view(db, real_time=False)
        stored = StoredRows(db)
        load = start_load(db, bench.size(30), "--log", f"--log-prefix={logs}/commits")
        while load.is_running():
            stored.poll()
        bench.report.note(f"{load.throughput():,.0f} commits a second; polled every {POLL_SECONDS * 1000:g} ms")

        commits = commit_times(Path(logs))
        deadline = time.monotonic() + PATIENCE_SECONDS
        while stored.poll() < len(commits):
            if time.monotonic() > deadline:
                bench.report.note("The view never caught up, so these are lower bounds.")
                break
        lags = [(stored.arrival(nth) - committed) * 1000 for nth, committed in enumerate(commits, start=1)]
        bench.report.figure("median", median(lags), unit=" ms")
        bench.report.figure("99th percentile", quantiles(lags, n=100)[98], at_most(100), unit=" ms")


def middle_and_end(values: list[float]) -> tuple[list[float], list[float]]:
    """The third and the last fifth of a run."""
    fifth = len(values) // 5
    return values[2 * fifth : 3 * fifth], values[-fifth:]


def soak(bench: Bench) -> None:
    """whether read time or log size still grows after ten minutes of commits"""
    with bench.database() as db:
        accounts.create(db, "bank", ROWS)
        db.run(f"CREATE TABLE constant AS {accounts.SUMS.format(schema='bank')}")
        bytes_before = db.value(OTHER_BYTES)
        create_view(db)
        reads, sizes = [], []
        load = start_load(db, 20 if bench.quick else 600)
        while load.is_running():
            # Relative to reading a table, so that a change in the machine's speed cancels out.
            reads.append(db.seconds("TABLE totals") / db.seconds("TABLE constant"))
            sizes.append(db.value(OTHER_BYTES) - bytes_before)
            time.sleep(0.2)
        bench.report.note(f"{load.throughput():,.0f} commits a second; the last fifth of the run against the third")

        middle, end = (median(part) for part in middle_and_end(reads))
        bench.report.figure("read time", end / middle, at_most(1.1), f"{end:.2f} / {middle:.2f} times a table's")
        middle, end = (max(part) for part in middle_and_end(sizes))
        sizes_in_kb = f"{end / 1024:,.0f} / {middle / 1024:,.0f} kB"
        bench.report.figure("peak size of log, storage and history", end / middle, at_most(1.1), sizes_in_kb)
