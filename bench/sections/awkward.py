"""Data that nothing was tuned to. These cases have no targets; they show where the cliffs are."""

from dataclasses import dataclass
from functools import partial

from database import Database
from harness import Bench
from keepers import PEERS, Keeper, PgIvm, Timescale
from sections.refresh import Rivals, race

BY_KEY = "SELECT key, count(*), sum(value), max(value) FROM facts GROUP BY 1"
DIMENSIONS = range(1, 6)
STAR = (
    "SELECT d1.label AS first, d2.label AS second, sum(value * d3.label + d4.label + d5.label) FROM facts "
    + " ".join(f"JOIN dimension_{n} d{n} ON d{n}.id = key % {n * 1000}" for n in DIMENSIONS)
    + " GROUP BY 1, 2"
)
UPDATE_FACTS = """UPDATE facts SET value = value + 1
                  WHERE id = ANY (ARRAY(SELECT (random() * {rows})::int FROM generate_series(1, {rows} / 1000)))"""


@dataclass(frozen=True)
class Case:
    label: str
    rows: int
    key: str  # over id
    query: str = BY_KEY
    setup: tuple[str, ...] = ()
    change: str = UPDATE_FACTS
    partitions: int = 0
    peers: tuple[type[Keeper], ...] = ()  # those that can keep the view
    group: str = ""  # what it groups by, where it has a maximum


CASES = [
    Case("skewed keys", 1_000_000, "(100000 * random() ^ 8)::int", peers=PEERS, group="key"),
    Case("wide text keys", 300_000, "repeat(md5((id % 5000)::text), 8)", peers=(PgIvm,), group="key"),
    Case(
        "TOASTed values",
        10_000,
        "(SELECT string_agg(md5(id || '.' || n), '') FROM generate_series(1, 200) n)",
        "SELECT value % 100 AS bucket, sum(length(key)), max(key) FROM facts GROUP BY 1",
        peers=(PgIvm,),
        group="(value % 100)",
    ),
    # TimescaleDB can keep this too, but takes over ten times as long as pg_ivm.
    Case("a million groups", 1_000_000, "id", peers=(PgIvm,), group="key"),
    Case("1,000 partitions", 1_000_000, "id % 200", partitions=1000),
    Case(
        "six tables, one row of a dimension changed",
        1_000_000,
        "id",
        STAR,
        (
            *(
                f"""CREATE TABLE dimension_{n} AS SELECT id, id % 7 AS label FROM generate_series(0, {n * 1000}) id;
                    ALTER TABLE dimension_{n} ADD PRIMARY KEY (id)"""
                for n in DIMENSIONS
            ),
            "CREATE INDEX ON facts ((key % 2000))",
        ),
        "UPDATE dimension_2 SET label = label + 1 WHERE id = 5",
        peers=(PgIvm,),
    ),
    Case(
        "users left join orders",
        1_000_000,
        "id % 50000",
        "SELECT u.id, count(key), sum(value), max(value) FROM users u LEFT JOIN facts ON key = u.id GROUP BY u.id",
        (
            "CREATE TABLE users AS SELECT generate_series(1, 60000) AS id",
            "ALTER TABLE users ADD PRIMARY KEY (id)",
            "CREATE INDEX ON facts (key)",
        ),
    ),
    Case("a window", 500_000, "id % 50000", "SELECT id, rank() OVER (PARTITION BY key ORDER BY value) FROM facts"),
    Case(
        "the top three of each",
        1_000_000,
        "id % 10000",
        "SELECT * FROM (SELECT id, rank() OVER (PARTITION BY key ORDER BY value) FROM facts) r WHERE rank <= 3",
    ),
    Case(
        "count(DISTINCT)",
        1_000_000,
        "id % 1000",
        "SELECT key, count(DISTINCT value) FROM facts GROUP BY 1",
        peers=(Timescale,),
    ),
]


def create_facts(db: Database, case: Case, rows: int) -> None:
    select = f"SELECT id, {case.key} AS key, hashint4(id) & 65535 AS value FROM generate_series(1, {rows}) id"
    db.run(f"CREATE TEMPORARY VIEW rows AS {select}")
    db.run(f"CREATE TABLE facts (LIKE rows) {'PARTITION BY HASH (id)' if case.partitions else ''}")
    for n in range(case.partitions):
        db.run(f"CREATE TABLE facts_{n} PARTITION OF facts FOR VALUES WITH (MODULUS {case.partitions}, REMAINDER {n})")
    db.run("INSERT INTO facts TABLE rows", "ALTER TABLE facts ADD PRIMARY KEY (id)", *case.setup, "VACUUM ANALYZE")


def data(bench: Bench) -> None:
    """refresh speed-up on awkward data, with 0.1% of the rows updated"""
    for case in CASES:
        rows = bench.size(case.rows)
        with bench.database() as db:
            create_facts(db, case, rows)
            rivals = Rivals(db, "view", case.query)
            race(bench.rounds(3), partial(db.run, case.change.format(rows=rows)), [rivals])
            rivals.report(bench, case.label)
