"""A connection, with the few operations that the benchmarks need."""

import time
from collections import Counter
from enum import IntEnum
from typing import Any, Self

import psycopg2


class Server(IntEnum):
    """The ports of the servers that bench/run starts."""

    OURS = 5432
    PLAIN = 5433
    PEERS = 5434


class WrongAnswer(Exception):
    """A fast result that differs from PostgreSQL's own is not worth reporting."""


class Database:
    def __init__(self, name: str, options: str = "", server: Server = Server.OURS) -> None:
        self.name = name
        self.server = server
        self.address = f"dbname={name} port={server:d}"
        self._connection = psycopg2.connect(self.address, options=options)
        self._connection.autocommit = True
        self._cursor = self._connection.cursor()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()

    def connect_again(self, options: str = "") -> "Database":
        return Database(self.name, options, self.server)

    def has_available(self, extension: str) -> bool:
        return bool(self.rows("SELECT FROM pg_available_extensions WHERE name = %s", extension))

    def run(self, *statements: str) -> None:
        for statement in statements:
            self._cursor.execute(statement)

    def rows(self, query: str, *parameters: object) -> list[tuple[Any, ...]]:
        self._cursor.execute(query, parameters or None)
        return list(self._cursor)

    def value(self, query: str, *parameters: object) -> Any:
        return self.rows(query, *parameters)[0][0]

    def seconds(self, *statements: str) -> float:
        """Time until the last row has arrived, without converting the rows to Python's types."""
        started = time.perf_counter()
        self.run(*statements)
        return time.perf_counter() - started

    def first_seconds(self, statement: str, options: str = "") -> float:
        """Time of the statement as the first on a new connection."""
        with self.connect_again(options) as newcomer:
            return newcomer.seconds(statement)

    def seconds_each(self, statements: list[str], **settings: str) -> float:
        """Mean time of the statements, with the given helios settings."""
        self.run(*(f"SET helios.{name} = {value}" for name, value in settings.items()))
        elapsed = self.seconds(*statements)
        self.run(*(f"RESET helios.{name}" for name in settings))
        return elapsed / len(statements)

    def create_view(self, name: str, query: str, refresh: str = "manual", **options: object) -> None:
        named = "".join(f", {option} => %s" for option in options)
        self.rows(f"SELECT helios.create_view(%s, %s, refresh => %s{named})", name, query, refresh, *options.values())

    def uses_view(self, query: str, view: str) -> bool:
        return any(view in line for (line,) in self.rows(f"EXPLAIN {query}"))

    def require_same_rows(self, query: str, reference: str) -> None:
        """The reference runs without rewriting."""
        actual = Counter(self.rows(query))
        self.run("SET helios.rewrite = off")
        expected = Counter(self.rows(reference))
        self.run("RESET helios.rewrite")
        if actual != expected:
            raise WrongAnswer(f"wrong rows from: {query}")
