"""What a view costs the writers of its source."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain

from harness import TWICE_THE_BETTER_PEER, Bench, Pgbench, Samples, interleave, with_fsync
from keepers import Keeper, Refused
from report import Target, at_least, at_most
from sections import accounts

# A schema holds a copy of the table, and views with these queries.
SHAPES = {
    "bare": [],
    "sums": [accounts.SUMS],
    "extremes": [accounts.EXTREMES],
    "joined": [accounts.JOIN],
    "ten": [accounts.SUMS] * 10,
    "hundred": [accounts.SUMS] * 100,
}


@dataclass(frozen=True)
class Case:
    label: str
    mode: str
    shape: str
    target: Target | None = None
    baseline: "Case | None" = None  # the bare table, by default


BARE = Case("no view", "manual", "bare")
MANUAL = Case("manual, count and sum", "manual", "sums", at_least(0.8))
UPDATE_CASES = [
    MANUAL,
    # No dearer than one view, to within the noise of a run.
    Case("ten manual views, against one", "manual", "ten", at_least(0.95), MANUAL),
    Case("on_commit, count and sum", "on_commit", "sums", at_least(0.7)),
    Case("on_commit, two-table join", "on_commit", "joined", at_least(0.6)),
    Case("immediate, count and sum", "immediate", "sums", at_least(0.7)),
    Case("immediate, min and max", "immediate", "extremes", at_least(0.6)),
    Case("immediate, two-table join", "immediate", "joined", at_least(0.4)),
]
ONE_VIEW_CASES = [Case(f"{mode}, count and sum", mode, "sums") for mode in ("on_commit", "immediate")]
INSERT_CASES = [Case(mode, mode, "sums", at_most(1.25)) for mode in ("manual", "scheduled", "on_commit", "immediate")]


class Subject:
    """A copy of the table, under one extension's views."""

    def __init__(self, keeper: Keeper, schema: str, case: Case, rows: int) -> None:
        self.keeper = keeper
        self.name = f"{keeper.name}.{schema}"
        self._schema = schema
        self._case = case
        self._views = {f"{schema}.view_{n}": query.format(schema=schema) for n, query in enumerate(SHAPES[case.shape])}
        self.create(rows)

    def create(self, rows: int) -> None:
        self._rows = rows
        buckets = None if self._case.shape == "joined" else accounts.buckets(self._schema)
        schedule = {"schedule": "1 hour"} if self._case.mode == "scheduled" else {}
        accounts.create(self.keeper.db, self._schema, rows)
        self.keeper.adapt_table(buckets)
        for view, query in self._views.items():
            self.keeper.create_view(view, query, buckets, refresh=self._case.mode, **schedule)

    def _refresh_seconds(self) -> float:
        started = time.perf_counter()
        for view in self._views:
            self.keeper.refresh(view)
        return time.perf_counter() - started

    def update_rate(self, clients: int, samples: Samples) -> float:
        """Of a second of writes alone. The rate with the refresh that follows goes into the samples."""
        rate = Pgbench(self.keeper.db, accounts.update_script(self._schema, self._rows), clients, 1).throughput()
        samples.add(f"{self.name} refreshed", rate / (1 + self._refresh_seconds()))
        self.keeper.db.run(f"VACUUM {self._schema}.accounts")
        return rate

    def first_update_seconds(self) -> float:
        return self.keeper.db.first_seconds(f"UPDATE {self._schema}.accounts SET balance = balance + 1 WHERE id = 1")

    def load_seconds(self, statement: str) -> float:
        """Leaves the table empty again."""
        elapsed = self.keeper.db.seconds(statement.format(schema=self._schema))
        self.check()
        for view in self._views:
            self.keeper.drop_view(view)
        self.keeper.db.run(f"DROP SCHEMA {self._schema} CASCADE")
        self.create(rows=0)
        return elapsed

    def check(self) -> None:
        for view in list(self._views)[:2]:
            self.keeper.refresh(view)
            self.keeper.check(view)


class Field:
    """The subjects of some cases: one of ours for each, and one of each peer for each shape that it accepts."""

    def __init__(self, keepers: list[Keeper], cases: list[Case], rows: int) -> None:
        self.cases = cases
        self.ours = {case: Subject(keepers[0], f"{case.mode}_{case.shape}", case, rows) for case in (BARE, *cases)}
        self.theirs: dict[str, list[Subject]] = {}
        for shape, case in {case.shape: case for case in cases}.items():
            self.theirs[shape] = []
            for peer in keepers[1:]:
                if any(can_match(peer, other) for other in cases if other.shape == shape):
                    with suppress(Refused):
                        self.theirs[shape].append(Subject(peer, shape, case, rows))
        for keeper in keepers:
            keeper.db.run("CHECKPOINT")

    def subjects(self) -> list[Subject]:
        return [*self.ours.values(), *chain.from_iterable(self.theirs.values())]

    def rivals(self, case: Case) -> list[Subject]:
        return [subject for subject in self.theirs[case.shape] if can_match(subject.keeper, case)]

    def check(self) -> None:
        for subject in self.subjects():
            subject.check()


def can_match(peer: Keeper, case: Case) -> bool:
    return peer.is_exact or case.mode != "immediate"


def report_against_peers(bench: Bench, samples: Samples, ours: Subject, rivals: list[Subject], deferred: bool) -> None:
    """A deferred view is judged with its refresh, where most of a continuous aggregate's work is."""
    rows = [("writes alone", "", None), ("writes and refresh", " refreshed", TWICE_THE_BETTER_PEER)]
    for label, suffix, target in rows if deferred else [("writes", "", TWICE_THE_BETTER_PEER)]:
        rates = {subject.keeper.name: samples.median(subject.name + suffix) for subject in (ours, *rivals)}
        ratio = min(samples.ratio(ours.name + suffix, rival.name + suffix) for rival in rivals)
        detail = ", ".join(f"{name} {rate:,.0f}" for name, rate in rates.items())
        bench.report.figure(f"  {label}, against the better peer", ratio, target, detail)


def compare_updates(bench: Bench, field: Field, clients: int, rounds: int, with_targets: bool = True) -> None:
    samples = Samples()
    for _ in range(bench.rounds(rounds)):
        samples.take_round({each.name: partial(each.update_rate, clients, samples) for each in field.subjects()})
    for case in field.cases:
        ours, baseline = field.ours[case], field.ours[case.baseline or BARE]
        label = f"{clients} client{'s' if clients > 1 else ''}: {case.label}"
        bench.report_rates(label, samples, ours.name, baseline.name, case.target if with_targets else None)
        if rivals := field.rivals(case):
            report_against_peers(bench, samples, ours, rivals, case.mode != "immediate")


@contextmanager
def field_of(bench: Bench, cases: list[Case], rows: int) -> Iterator[Field]:
    with bench.keepers(bench.installed()) as keepers:
        field = Field(keepers, cases, rows)
        yield field
        field.check()


def compare_all_updates(bench: Bench, rounds: int, with_targets: bool) -> None:
    rows = bench.size(200_000)
    bench.report.note(f"{rows:,} rows in {accounts.GROUPS} groups; a deferred view is refreshed after each second")
    with field_of(bench, UPDATE_CASES, rows) as field:
        for clients in (1, 4):
            compare_updates(bench, field, clients, rounds, with_targets)


def updates(bench: Bench) -> None:
    """one-row UPDATE throughput against a bare table and the peers, fsync off"""
    compare_all_updates(bench, 5, with_targets=True)


def durable_updates(bench: Bench) -> None:
    """one-row UPDATE throughput against a bare table and the peers, fsync on"""
    with with_fsync():
        compare_all_updates(bench, 3, with_targets=False)


def report_times_against_bare(bench: Bench, field: Field, samples: Samples, prefix: str) -> None:
    bare = field.ours[BARE].name
    for case in field.cases:
        bench.report_times(f"{prefix}: {case.label}", samples, field.ours[case].name, bare, case.target)
    for subject in field.theirs["sums"]:
        bench.report_times(f"{prefix}: {subject.keeper.name}", samples, subject.name, bare)


def bulk_load(bench: Bench) -> None:
    """time of a bulk INSERT or COPY and its commit under an aggregate view, against a bare table"""
    rows = bench.size(300_000)
    bench.report.note(f"{rows:,} rows in {accounts.GROUPS} groups")
    with field_of(bench, INSERT_CASES, rows=0) as field:
        db = field.ours[BARE].keeper.db
        path = db.value("SELECT current_setting('data_directory') || '/accounts.copy'")
        db.run(f"COPY ({accounts.generated(rows)}) TO '{path}'")
        for label, statement, rounds in (
            ("INSERT", accounts.insert_statement("{schema}", rows), 5),
            ("COPY", f"COPY {{schema}}.accounts FROM '{path}'", 3),
        ):
            runs = {subject.name: partial(subject.load_seconds, statement) for subject in field.subjects()}
            report_times_against_bare(bench, field, interleave(bench.rounds(rounds), runs), label)


def circumstances(bench: Bench) -> None:
    """one-row UPDATEs against a bare table: under 100 views, on a new connection, and beside a long transaction"""
    rows = bench.size(200_000)
    with field_of(bench, [Case("100 on_commit views", "on_commit", "hundred")], rows) as field:
        compare_updates(bench, field, clients=1, rounds=2)
    with field_of(bench, ONE_VIEW_CASES, rows) as field, ExitStack() as stack:
        runs = {subject.name: subject.first_update_seconds for subject in field.subjects()}
        report_times_against_bare(bench, field, interleave(bench.rounds(15), runs), "first write's time")

        bench.report.note("Beside an open REPEATABLE READ transaction:")
        for keeper in {subject.keeper for subject in field.subjects()}:
            stack.enter_context(keeper.db.connect_again()).run("BEGIN ISOLATION LEVEL REPEATABLE READ", "SELECT 1")
        compare_updates(bench, field, clients=1, rounds=5)
        db = field.ours[BARE].keeper.db
        reads = {
            "view": partial(db.seconds, "TABLE on_commit_sums.view_0"),
            "table": partial(db.seconds, "TABLE on_commit_sums.branches"),
        }
        samples = interleave(bench.rounds(15), reads)
        bench.report_times("then reading 200 rows, against a table", samples, "view", "table")
