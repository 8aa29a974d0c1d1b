"""The extensions that keep a view up to date: this one and its peers, behind one interface."""

import re
from dataclasses import dataclass

from psycopg2.errors import FeatureNotSupported

from database import Database


class Refused(Exception):
    """The extension cannot keep this view."""


@dataclass(frozen=True)
class Buckets:
    """How a query that groups by its first column becomes a continuous aggregate."""

    table: str
    column: str
    width: str
    chunk_width: str
    primary_key: str = ""  # a hypertable's has to include the column


class Keeper:
    """Keeps views in a database of its own."""

    name: str
    extension: str
    is_exact = True  # whether a read sees every commit, with no refresh before it

    def __init__(self, db: Database) -> None:
        self.db = db
        self._reads: dict[str, str] = {}
        self._queries: dict[str, str] = {}

    def adapt_table(self, buckets: Buckets | None) -> None:
        """Makes a loaded table fit to have views."""

    def create_view(self, view: str, query: str, buckets: Buckets | None = None, **options: object) -> None:
        """The options are those of helios.create_view, and mean nothing to the peers."""
        raise NotImplementedError

    def drop_view(self, view: str) -> None:
        self.db.run(f"DROP MATERIALIZED VIEW {view}")

    def refresh(self, view: str) -> None:
        raise NotImplementedError

    def read_of(self, view: str) -> str:
        """The statement that gives the query's rows from its view."""
        return self._reads.get(view, f"TABLE {view}")

    def check(self, view: str) -> None:
        self.db.require_same_rows(self.read_of(view), self._queries[view])


class Helios(Keeper):
    name = extension = "helios_mv"

    def create_view(self, view: str, query: str, buckets: Buckets | None = None, **options: object) -> None:
        self.db.create_view(view, query, **options)
        self._queries[view] = query

    def refresh(self, view: str) -> None:
        self.db.run(f"SELECT helios.refresh_view('{view}')")


class Nobody(Keeper):
    """Keeps no view. What a write takes here is the least that it can take under any of the others."""

    name, extension = "bare", "plpgsql"


class PgIvm(Keeper):
    """Indexes its views by itself. It takes no ORDER BY or LIMIT, so those move to the read."""

    name = extension = "pg_ivm"

    def create_view(self, view: str, query: str, buckets: Buckets | None = None, **options: object) -> None:
        ending = re.search(r"(\bORDER BY [^()]*)?\Z", query)
        try:
            self.db.rows("SELECT pgivm.create_immv(%s, %s)", view, query[: ending.start()])
        except FeatureNotSupported as error:
            raise Refused(error.diag.message_primary) from error
        self.db.run(f"ANALYZE {view}")
        columns = self.db.value(
            """SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) FROM pg_attribute
               WHERE attrelid = %s::regclass AND attnum > 0 AND attname !~ '^__ivm'""",
            view,
        )
        self._reads[view] = f"SELECT {columns} FROM {view} {ending[0]}"
        self._queries[view] = query

    def drop_view(self, view: str) -> None:
        self.db.run(f"DROP TABLE {view}")

    def refresh(self, view: str) -> None:
        """The writers have done it all."""


class Timescale(Keeper):
    """Continuous aggregates over a hypertable, with its default index on the bucketed column."""

    name, extension = "TimescaleDB", "timescaledb"
    is_exact = False

    def adapt_table(self, buckets: Buckets | None) -> None:
        if not buckets:
            return
        table = buckets.table
        self.db.run(
            f"CREATE TEMPORARY TABLE loaded AS TABLE {table}",
            f"DROP TABLE {table}",
            f"CREATE TABLE {table} (LIKE loaded)",
            f"SELECT create_hypertable('{table}', by_range('{buckets.column}', {buckets.chunk_width}))",
            f"INSERT INTO {table} TABLE loaded",
            "DROP TABLE loaded",
        )
        if buckets.primary_key:
            self.db.run(f"ALTER TABLE {table} ADD PRIMARY KEY ({buckets.primary_key})")
        if buckets.width.isdigit():
            self.db.run(
                f"CREATE FUNCTION {table}_now() RETURNS integer STABLE RETURN 0",
                f"SELECT set_integer_now_func('{table}', '{table}_now')",
            )
        self.db.run(f"VACUUM ANALYZE {table}")

    def create_view(self, view: str, query: str, buckets: Buckets | None = None, **options: object) -> None:
        if not buckets:
            raise Refused("a continuous aggregate groups by buckets of the one table whose changes it follows")
        bucket = f"time_bucket({buckets.width}, {buckets.column}) AS bucket"
        query = re.sub(r"^SELECT (\w+\(.*?\) AS )?\w+", f"SELECT {bucket}", query)
        self.db.run(f"CREATE MATERIALIZED VIEW {view} WITH (timescaledb.continuous) AS {query} WITH NO DATA")
        self.refresh(view)
        self.db.run(f"ANALYZE {view}")
        self._queries[view] = query

    def refresh(self, view: str) -> None:
        """In one transaction. The default, ten buckets in each, is slower after scattered changes."""
        options = '{"buckets_per_batch": 0}'
        self.db.run(f"CALL refresh_continuous_aggregate('{view}', NULL, NULL, options => '{options}')")


PEERS = (PgIvm, Timescale)
