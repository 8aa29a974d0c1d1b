"""Scratch databases, and connections that return every value as text."""

import os
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

import psycopg2
import psycopg2.extensions

Row = tuple[str | None, ...]
SETTINGS = "SET helios.rewrite = off; SET jit = off; SET statement_timeout = '60s'; SET client_min_messages = warning"
RECOVERY_SECONDS = 30


@dataclass(frozen=True)
class Answer:
    columns: list[tuple[str, int]]  # name and type
    rows: list[Row]

    def difference(self, wanted: "Answer", ordered: bool) -> str:
        """Describes how this differs from `wanted`; empty if it does not."""
        if self.columns != wanted.columns:
            return f"columns {self.columns} instead of {wanted.columns}"
        ours, theirs = Counter(self.rows), Counter(wanted.rows)
        parts = [f"{rows.total()} {what}, such as {str(list(rows)[:3])[:400]}"
                 for what, rows in (("extra", ours - theirs), ("missing", theirs - ours)) if rows]
        return "; ".join(parts) or ("rows in another order" if ordered and self.rows != wanted.rows else "")


class Session:
    """Also remembers what the steps of a case have to tell each other."""

    def __init__(self, database: str | None = None) -> None:
        self.connection = psycopg2.connect(dbname=database, client_encoding="UTF8", dsn="")
        self.connection.autocommit = True
        self.cursor = self.connection.cursor()
        every_type = tuple(psycopg2.extensions.string_types)
        psycopg2.extensions.register_type(psycopg2.extensions.new_type(every_type, "text", lambda v, _: v), self.cursor)
        self.truncated_since_refresh = False
        self.tally: Counter[tuple[str, bool]] = Counter()
        self.known_answers: dict[str, Answer] = {}  # plain PostgreSQL's, since the last write

    def run(self, sql: str) -> Answer:
        self.cursor.execute(sql)
        if self.cursor.description is None:
            return Answer([], [])
        return Answer([(column.name, column.type_code) for column in self.cursor.description], self.cursor.fetchall())

    def value(self, sql: str) -> str | None:
        return self.run(sql).rows[0][0]

    def plain_answer(self, query: str) -> Answer:
        if query not in self.known_answers:
            self.known_answers[query] = self.run(query)
        return self.known_answers[query]

    def close(self) -> None:
        self.connection.close()


def administer(sql: str) -> None:
    """Waits out crash recovery, so that the run goes on after a case that brought the server down."""
    deadline = time.monotonic() + RECOVERY_SECONDS
    while True:
        try:
            with closing(Session()) as session:
                session.run(sql)
            return
        except psycopg2.OperationalError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.5)


@contextmanager
def scratch_session() -> Iterator[Session]:
    name = f"helios_differential_{os.getpid()}"
    administer(f"CREATE DATABASE {name} TEMPLATE template0 ENCODING 'UTF8'")
    administer(f"ALTER DATABASE {name} SET track_counts = on")  # for scans of views, and the workers' vacuuming
    try:
        with closing(Session(name)) as session:
            session.run(SETTINGS)
            yield session
    finally:
        administer(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")
