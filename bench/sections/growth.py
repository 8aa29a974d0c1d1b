"""Whether time and memory grow faster than the job."""

from collections.abc import Iterator
from statistics import median

from database import Database, WrongAnswer
from harness import Bench, seconds_and_megabytes
from report import at_most, milliseconds
from sections import accounts

FACTOR = 10
# Sorts and indexes take a little more than linear time.
IN_STEP = at_most(FACTOR * 1.25)
LEAST_MEGABYTES = 1
VIEWS = {
    "join": accounts.JOIN.format(schema="bank"),
    "aggregate": "SELECT id / 10 AS family, count(*), sum(balance), max(balance) FROM bank.accounts GROUP BY 1",
}
QUERIES = {
    "join": "SELECT count(name), sum(balance) FROM bank.accounts a JOIN bank.branches b ON b.id = a.branch",
    "aggregate": "SELECT count(*), sum(balance) FROM bank.accounts",
}

Costs = dict[str, tuple[float, float]]


def update(one_in: int) -> str:
    return f"UPDATE bank.accounts SET balance = balance + 1 WHERE hashint4(id) % {one_in} = 0"


def steps(shape: str, rows: int) -> Iterator[tuple[str, list[str], str]]:
    """Each step's label, what comes before it, and the statement to measure."""
    create = f"CREATE MATERIALIZED VIEW kept WITH (helios.refresh = manual, helios.real_time = true) AS {VIEWS[shape]}"
    refresh = "SELECT helios.refresh_view('kept', '{}')"
    full, incremental = refresh.format("full"), refresh.format("incremental")
    yield "create", ["DROP MATERIALIZED VIEW IF EXISTS kept"], create
    yield "rewritten query", ["VACUUM ANALYZE"], QUERIES[shape]
    yield "read with 0.1% pending", [incremental, update(1000)], "SELECT count(kept) FROM kept"
    yield "incremental refresh of 0.1%", [incremental, update(1000)], incremental
    yield "incremental refresh of 10%", [update(10), "VACUUM"], incremental
    yield "full refresh, 10% changed", [update(10), "VACUUM"], full
    yield "full refresh, all changed", [update(1), "VACUUM"], full
    yield "bulk load", ["TRUNCATE bank.accounts", full], accounts.insert_statement("bank", rows)


def cost_of(db: Database, before: list[str], statement: str) -> tuple[float, float]:
    db.run(*before)
    with db.connect_again() as fresh:
        fresh.run("SELECT count(*) FROM helios.views")
        return seconds_and_megabytes(fresh, statement)


def costs_at(bench: Bench, shape: str, rows: int, rounds: int) -> Costs:
    costs: Costs = {}
    with bench.database() as db:
        accounts.create(db, "bank", rows)
        db.run(f"ALTER DATABASE {db.name} SET helios.rewrite = force", "SET helios.rewrite = force")
        for label, before, statement in steps(shape, rows):
            seconds, megabytes = zip(*(cost_of(db, before, statement) for _ in range(rounds)))
            costs[label] = median(seconds), max(*megabytes, LEAST_MEGABYTES)
            if statement == QUERIES[shape] and not db.uses_view(statement, "kept"):
                raise WrongAnswer(f"the {shape} view does not serve its query")
        db.run("SELECT helios.refresh_view('kept')", "SET helios.rewrite = off")
        if db.rows(f"(TABLE kept EXCEPT ALL {VIEWS[shape]}) UNION ALL ({VIEWS[shape]} EXCEPT ALL TABLE kept) LIMIT 1"):
            raise WrongAnswer(f"wrong rows in the {shape} view")
    return costs


def tenfold(bench: Bench) -> None:
    """how time and a backend's memory grow with ten times the rows"""
    rows = bench.size(300_000)
    bench.report.note(f"{rows * FACTOR:,} rows against {rows:,}, each statement on a new connection")
    for shape in VIEWS:
        small, large = costs_at(bench, shape, rows, rounds=3), costs_at(bench, shape, rows * FACTOR, rounds=1)
        for label, (seconds, megabytes) in large.items():
            few_seconds, few_megabytes = small[label]
            bench.report.figure(f"{shape}: {label}", seconds / few_seconds, IN_STEP, milliseconds(seconds, few_seconds))
            sizes = f"{megabytes:,.0f} / {few_megabytes:,.0f} MB"
            bench.report.figure("  memory", megabytes / few_megabytes, IN_STEP, sizes)
