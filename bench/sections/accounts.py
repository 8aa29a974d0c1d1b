"""The table that the write benchmarks change, and the views on it. Each copy lives in a schema of its own."""

from database import Database
from keepers import Buckets

GROUPS = 200
SUMS = "SELECT branch, count(*) AS accounts, sum(balance) AS total FROM {schema}.accounts GROUP BY 1"
EXTREMES = "SELECT branch, min(balance) AS lowest, max(balance) AS highest FROM {schema}.accounts GROUP BY 1"
JOIN = """SELECT a.id, a.balance, b.id AS branch, b.name
          FROM {schema}.accounts a JOIN {schema}.branches b ON b.id = a.branch"""


def generated(rows: int) -> str:
    return f"SELECT id, id % {GROUPS}, hashint4(id) & 1048575 FROM generate_series(1, {rows}) AS id"


def insert_statement(schema: str, rows: int) -> str:
    return f"INSERT INTO {schema}.accounts {generated(rows)}"


def create(db: Database, schema: str, rows: int) -> None:
    db.run(
        f"CREATE SCHEMA {schema}",
        f"CREATE TABLE {schema}.branches (id integer PRIMARY KEY, name text NOT NULL)",
        f"INSERT INTO {schema}.branches SELECT id, 'branch ' || id FROM generate_series(0, {GROUPS - 1}) AS id",
        f"CREATE TABLE {schema}.accounts (id integer PRIMARY KEY, branch integer NOT NULL, balance integer NOT NULL)",
        insert_statement(schema, rows),
        f"CREATE INDEX ON {schema}.accounts (branch)",
        f"VACUUM ANALYZE {schema}.accounts, {schema}.branches",
    )


def buckets(schema: str) -> Buckets:
    """One chunk, since an account is looked up without its branch."""
    return Buckets(f"{schema}.accounts", "branch", "1", str(GROUPS), "id, branch")


def update_script(schema: str, rows: int, balance: str = ":balance") -> str:
    """A pgbench script that changes one account's balance, by default to a random one."""
    return (
        f"\\set id random(1, {rows})\n"
        "\\set balance random(0, 1048575)\n"
        f"UPDATE {schema}.accounts SET balance = {balance} WHERE id = :id;\n"
    )
