"""What a view costs the writers of its source."""

from dataclasses import dataclass
from functools import partial

from psycopg2.errors import FeatureNotSupported

from database import Database
from harness import Bench, Pgbench, interleave, with_fsync
from report import Target, at_least, at_most
from sections import accounts


@dataclass(frozen=True)
class Case:
    schema: str
    label: str
    mode: str = ""  # a refresh mode, or "pg_ivm"
    queries: tuple[str, ...] = ()
    target: Target | None = None
    baseline: str = "bare"

    def views(self) -> dict[str, str]:
        return {f"{self.schema}.view_{n}": query.format(schema=self.schema) for n, query in enumerate(self.queries)}

    def helios_views(self) -> dict[str, str]:
        return {} if self.mode == "pg_ivm" else self.views()


SUMS, EXTREMES, JOIN = (accounts.SUMS,), (accounts.EXTREMES,), (accounts.JOIN,)
TEN_SUMS = tuple(f"{accounts.SUMS} HAVING count(*) > {n}" for n in range(10))
BARE = Case("bare", "no view")
UPDATE_CASES = [
    Case("manual", "manual, count and sum", "manual", SUMS, at_least(0.8)),
    # No dearer than one view, to within the noise of a run.
    Case("ten", "ten manual views, against one", "manual", TEN_SUMS, at_least(0.95), baseline="manual"),
    Case("on_commit_sums", "on_commit, count and sum", "on_commit", SUMS, at_least(0.7)),
    Case("on_commit_join", "on_commit, two-table join", "on_commit", JOIN, at_least(0.6)),
    Case("immediate_sums", "immediate, count and sum", "immediate", SUMS, at_least(0.7)),
    Case("immediate_extremes", "immediate, min and max", "immediate", EXTREMES, at_least(0.6)),
    Case("immediate_join", "immediate, two-table join", "immediate", JOIN, at_least(0.4)),
    Case("ivm_sums", "pg_ivm, count and sum", "pg_ivm", SUMS),
    Case("ivm_extremes", "pg_ivm, min and max", "pg_ivm", EXTREMES),
    Case("ivm_join", "pg_ivm, two-table join", "pg_ivm", JOIN),
]
INSERT_CASES = [
    *(Case(mode, mode, mode, SUMS, at_most(1.25)) for mode in ("manual", "scheduled", "on_commit", "immediate")),
    Case("ivm", "pg_ivm", "pg_ivm", SUMS),
]


def set_up(db: Database, case: Case, rows: int) -> None:
    db.run(f"DROP SCHEMA IF EXISTS {case.schema} CASCADE")
    accounts.create(db, case.schema, rows)
    for name, query in case.views().items():
        if case.mode == "pg_ivm":
            db.rows("SELECT pgivm.create_immv(%s, %s)", name, query)
        elif case.mode == "scheduled":
            db.create_view(name, query, case.mode, schedule="1 hour")
        else:
            db.create_view(name, query, case.mode)


def set_up_available(bench: Bench, db: Database, cases: list[Case], rows: int) -> list[Case]:
    """Sets up the bare table and the cases that this server can run, and gives those cases."""
    set_up(db, BARE, rows)
    if db.rows("SELECT FROM pg_available_extensions WHERE name = 'pg_ivm'"):
        db.run("CREATE EXTENSION pg_ivm")
    else:
        bench.report.note("pg_ivm is skipped: this installation does not have it.")
        cases = [case for case in cases if case.mode != "pg_ivm"]
    available = []
    for case in cases:
        try:
            set_up(db, case, rows)
            available.append(case)
        except FeatureNotSupported as error:
            bench.report.note(f"Skipped {case.label}: {error.diag.message_primary}")
    return available


def update_throughput(db: Database, case: Case, rows: int, clients: int) -> float:
    throughput = Pgbench(db, accounts.update_script(case.schema, rows), clients, seconds=1).throughput()
    # Leave no work that would slow the next measurement.
    for name in case.helios_views():
        db.rows("SELECT helios.refresh_view(%s)", name)
    db.run(f"VACUUM {case.schema}.accounts")
    return throughput


def compare_updates(bench: Bench, rounds: int, with_targets: bool) -> None:
    rows = bench.size(200_000)
    bench.report.note(f"{rows:,} rows in {accounts.GROUPS} groups")
    with bench.database() as db:
        cases = set_up_available(bench, db, UPDATE_CASES, rows)
        db.run("CHECKPOINT")
        for clients in (1, 4):
            runs = {case.schema: partial(update_throughput, db, case, rows, clients) for case in (BARE, *cases)}
            samples = interleave(rounds, runs)
            for case in cases:
                bench.report.figure(
                    f"{clients} client{'s' if clients > 1 else ''}: {case.label}",
                    samples.ratio(case.schema, case.baseline),
                    case.target if with_targets else None,
                    f"{samples.median(case.schema):,.0f} / {samples.median(case.baseline):,.0f} per second",
                )
        for case in cases:
            for name, query in case.helios_views().items():
                db.require_same_rows(f"SELECT * FROM {name}", query)


def updates(bench: Bench) -> None:
    """one-row UPDATE throughput against a bare table, fsync off"""
    compare_updates(bench, bench.rounds(5), with_targets=True)


def durable_updates(bench: Bench) -> None:
    """one-row UPDATE throughput against a bare table, fsync on"""
    with with_fsync():
        compare_updates(bench, bench.rounds(3), with_targets=False)


def insert_time(db: Database, case: Case, rows: int) -> float:
    set_up(db, case, rows=0)
    elapsed = db.seconds(accounts.insert_statement(case.schema, rows))
    db.run(f"DROP SCHEMA {case.schema} CASCADE")
    return elapsed


def bulk_insert(bench: Bench) -> None:
    """time of a bulk INSERT and its commit under an aggregate view, against a bare table"""
    rows = bench.size(300_000)
    bench.report.note(f"{rows:,} rows in {accounts.GROUPS} groups")
    with bench.database() as db:
        cases = set_up_available(bench, db, INSERT_CASES, rows=0)
        runs = {case.schema: partial(insert_time, db, case, rows) for case in (BARE, *cases)}
        samples = interleave(bench.rounds(9), runs)
        for case in cases:
            bench.report_times(case.label, samples, case.schema, case.baseline, case.target)
