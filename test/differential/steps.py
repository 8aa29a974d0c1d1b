"""A case is a list of steps. Each can run itself, and print itself as SQL that shows the same thing in psql."""

import time
from abc import ABC, abstractmethod
from dataclasses import dataclass

from session import Session

WORKER_SECONDS = 120
STORAGE_SCANS = """
    SELECT coalesce(sum(pg_stat_get_xact_numscans(c.oid)), 0) FROM helios.views v, pg_class c
    WHERE c.relnamespace = 'helios_store'::regnamespace AND c.relname LIKE v.view_name || '_rows%'"""
# A second heap stands in for Citus's columnar on a server that lacks it.
COLUMNAR = """DO $$ BEGIN
    IF EXISTS (SELECT FROM pg_available_extensions WHERE name = 'citus_columnar') THEN
        CREATE EXTENSION IF NOT EXISTS citus_columnar;
    ELSIF NOT EXISTS (SELECT FROM pg_am WHERE amname = 'columnar') THEN
        CREATE ACCESS METHOD columnar TYPE TABLE HANDLER heap_tableam_handler;
    END IF;
END $$;
"""


class Mismatch(Exception):
    """`kind` stays the same while a failing case shrinks; the message need not."""

    def __init__(self, kind: str, detail: str) -> None:
        super().__init__(f"{kind}: {detail}")
        self.kind = kind


class Step(ABC):
    removable = True

    @abstractmethod
    def execute(self, session: Session) -> None: ...

    @abstractmethod
    def script(self) -> str: ...


def quote(text: str) -> str:
    return f"$q${text}$q$"


@dataclass(eq=False)
class Run(Step):
    """A statement that the rest of the case needs."""

    sql: str
    removable = False

    def execute(self, session: Session) -> None:
        session.known_answers.clear()
        session.run(self.sql)
        session.truncated_since_refresh |= self.sql.startswith("TRUNCATE")

    def script(self) -> str:
        return f"{self.sql};"


class Write(Run):
    removable = True


class CreateView(Run):
    removable = True

    def __init__(self, name: str, query: str, options: str, storage: str = "heap") -> None:
        options += f", storage => '{storage}'"
        setup = COLUMNAR if storage in ("columnar", "hybrid") else ""
        super().__init__(f"{setup}SELECT helios.create_view('{name}', {quote(query)}, {options})")


@dataclass(eq=False)
class Compare(Step):
    """`probe`, under `settings`, must give what plain PostgreSQL gives for `query`."""

    what: str
    probe: str
    query: str
    settings: tuple[tuple[str, str], ...] = ()  # name and value
    ordered: bool = False

    def execute(self, session: Session) -> None:
        if difference := self.difference(session):
            raise Mismatch(self.what, difference)

    def difference(self, session: Session) -> str:
        wanted = session.plain_answer(self.query)
        got = session.run(f"{self.change_settings()}{self.probe}")
        if self.settings:
            session.run(self.restore_settings())
        return got.difference(wanted, self.ordered)

    def change_settings(self) -> str:
        return "".join(f"SET {name} = {value}; " for name, value in self.settings)

    def restore_settings(self) -> str:
        return "".join("SET helios.rewrite = off; " if name == "helios.rewrite" else f"RESET {name}; "
                       for name, _ in self.settings)

    def script(self) -> str:
        return (f"-- {self.what}: these two should agree\n"
                f"{self.change_settings()}{self.probe};\n{self.restore_settings()}{self.query};")


FORCE_REWRITE = (("helios.rewrite", "force"),)


class AwaitWorker(Compare):
    def execute(self, session: Session) -> None:
        deadline = time.monotonic() + WORKER_SECONDS
        while self.difference(session) and time.monotonic() < deadline:
            time.sleep(0.05)
        super().execute(session)

    def script(self) -> str:
        return f"SELECT pg_sleep(2);\n{super().script()}"


class CountedRewrite(Compare):
    """Also tallies, under `what`, whether the probe read a view."""

    def execute(self, session: Session) -> None:
        session.run("BEGIN")  # scan counts are flushed between transactions
        before = session.value(STORAGE_SCANS)
        super().execute(session)
        session.tally[self.what, session.value(STORAGE_SCANS) != before] += 1
        session.run("COMMIT")


@dataclass(eq=False)
class Refresh(Step):
    """An incremental refresh of a manual view, which only TRUNCATE may turn into a full one."""

    view: str
    then: Compare

    def sql(self) -> str:
        return f"SELECT method, reason FROM helios.refresh_view('{self.view}', method => 'incremental')"

    def execute(self, session: Session) -> None:
        method, reason = session.run(self.sql()).rows[0]
        if method not in ("incremental", "none") and not session.truncated_since_refresh:
            raise Mismatch("not incremental", f"the refresh was {method}: {reason}")
        session.truncated_since_refresh = False
        self.then.execute(session)

    def script(self) -> str:
        return f"{self.sql()};\n{self.then.script()}"


@dataclass(eq=False)
class Verify(Step):
    view: str

    def execute(self, session: Session) -> None:
        if (rows := session.value(self.script())) != "0":
            raise Mismatch(f"verify_view of {self.view}", f"{rows} rows differ")

    def script(self) -> str:
        return f"SELECT helios.verify_view('{self.view}'); -- should be 0"
