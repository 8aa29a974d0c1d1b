"""Maintenance cases: views of a random query must follow random writes, in every refresh mode."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

import writes
from cases import Case
from queries import Queries
from schema import TABLES, Table, tables_in
from scope import Scope
from steps import FORCE_REWRITE, AwaitWorker, Compare, CreateView, Refresh, Run, Step, Verify, Write

BATCH_SIZES = (1, 2, 12, 1, 3, 6, 1)
CLAIMED_ROWS = (5_000, 100_000, 2_000_000)
FUEL = (0, 1, 1, 2, 2, 3, 3, 4, 5, 6)


@dataclass(frozen=True)
class Transaction:
    writes: list[Write]
    ending: str
    read_at: int | None  # how many writes precede a read inside the transaction
    refreshed: bool  # otherwise its changes pile up with those of the next


@dataclass(frozen=True)
class Workload:
    setup: list[Step]
    query: str
    parts: list[str]
    transactions: list[Transaction]
    claimed_rows: dict[str, int]  # what the planner believes while the views are created


def transaction(rng: Random, tables: list[Table], size: int, refreshed: bool) -> Transaction:
    batch = writes.batch(rng, tables, size)
    read_at = rng.choice([None, len(batch), rng.randint(1, len(batch))])
    return Transaction(batch, "ROLLBACK" if rng.random() < 0.07 else "COMMIT", read_at, refreshed)


def workload(rng: Random) -> Workload:
    generator = Queries(rng, rng.choice(FUEL))
    query = generator.query(Scope()).sql
    refreshed_share = rng.choice([0.75, 0.75, 0.1])
    transactions = [transaction(rng, tables_in(query), size, i == len(BATCH_SIZES) or rng.random() < refreshed_share)
                    for i, size in enumerate(BATCH_SIZES, 1)]
    setup = writes.populated_schema(rng)
    claimed_rows = {table.name: rng.choice(CLAIMED_ROWS) for table in TABLES if not table.partitioning}
    parts = sorted(generator.parts[:-1], key=len)
    return Workload(setup, query, parts, transactions, claimed_rows if rng.random() < 0.5 else {})


@dataclass(frozen=True)
class View:
    refresh: str
    real_time: bool
    storage: str

    @property
    def name(self) -> str:
        return f"{self.refresh}_{'live' if self.real_time else 'stored'}"

    def create(self, query: str) -> Step:
        options = f"refresh => '{self.refresh}', method => 'incremental', real_time => {str(self.real_time).lower()}"
        return CreateView(self.name, query, options, self.storage)

    def compare(self, query: str, when: str, how: type[Compare] = Compare) -> Compare:
        return how(f"{self.name} {when}", f"TABLE {self.name}", query)


def transaction_steps(work: Transaction, views: list[View], query: str) -> list[Step]:
    rewritten = Compare("rewritten", query, query, FORCE_REWRITE)
    inside: list[Step] = list(work.writes)
    if work.read_at is not None:
        reads = [view.compare(query, "before commit") for view in views if view.real_time]
        inside[work.read_at:work.read_at] = [*reads, Compare("rewritten before commit", query, query, FORCE_REWRITE)]
    steps = [Run("BEGIN"), *inside, Run(work.ending), rewritten]
    steps += [view.compare(query, "after commit") for view in views if view.real_time or view.refresh == "immediate"]
    for view in views:
        if view.refresh == "manual" and work.refreshed:
            steps.append(Refresh(view.name, view.compare(query, "after refresh")))
    return steps


def steps_for(work: Workload, views: list[View], query: str) -> list[Step]:
    steps = [Run("CREATE EXTENSION helios_mv"), *work.setup]
    # Upkeep stores parts of a query only where it takes tables to be large.
    steps += [Write(f"UPDATE pg_class SET relpages = 1, reltuples = {rows} WHERE oid = '{name}'::regclass")
              for name, rows in work.claimed_rows.items()]
    for view in views:
        steps += [view.create(query), view.compare(query, "when created")]
    for each in work.transactions:
        steps += transaction_steps(each, views, query)
    if (lagging := View("on_commit", real_time=False, storage=views[0].storage)) in views:
        steps.append(lagging.compare(query, "once the worker has caught up", AwaitWorker))
    # Changes cannot be added to a stale view, which the worker may not have got to yet.
    steps.append(Run("SELECT helios.refresh_view(view) FROM helios.views WHERE state IN ('stale', 'refreshing')"))
    return steps + [Verify(view.name) for view in views]


def case(rng: Random, modes: Sequence[str], storage: str) -> Case:
    work = workload(rng)
    views = [View(mode, rng.random() < (0.3 if mode == "manual" else 0.65), storage) for mode in modes]
    return Case(steps_for(work, views, work.query), [steps_for(work, views, part) for part in work.parts])
