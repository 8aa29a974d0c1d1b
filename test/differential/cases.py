"""Running a case, and shrinking one that fails to a short script."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import psycopg2

from session import SETTINGS, scratch_session
from steps import Mismatch, Step


@dataclass(frozen=True)
class Case:
    steps: list[Step]
    simpler: Sequence[list[Step]] = ()  # the same test of smaller queries, smallest first


@dataclass(frozen=True)
class Failure:
    steps: list[Step]  # ending with the one that failed
    kind: str
    message: str

    def script(self) -> str:
        body = "\n".join(step.script() for step in self.steps).replace("BEGIN;\nCOMMIT;\n", "")
        comment = self.message.strip().replace("\n", "\n-- ")
        return f"-- Run in an empty database. The last step fails with:\n-- {comment}\n{SETTINGS};\n{body}"


@dataclass(frozen=True)
class Outcome:
    failure: Failure | None
    tally: Counter[tuple[str, bool]] = field(default_factory=Counter)


def execute(steps: list[Step]) -> Outcome:
    with scratch_session() as session:
        for done, step in enumerate(steps, 1):
            try:
                step.execute(session)
            except Mismatch as mismatch:
                return Outcome(Failure(steps[:done], mismatch.kind, str(mismatch)))
            except psycopg2.Error as error:
                kind = f"error {error.pgcode}" if error.pgcode else "connection lost"
                return Outcome(Failure(steps[:done], kind, f"{kind}: {error}"))
        return Outcome(None, session.tally)


def shrink(case: Case, failure: Failure, seconds: float) -> Failure:
    """Tries smaller queries, then drops ever shorter runs of steps, for as long as the same kind of failure stays."""
    deadline = time.monotonic() + seconds

    def still_fails(steps: list[Step]) -> Failure | None:
        found = execute(steps).failure if time.monotonic() < deadline else None
        return found if found and found.kind == failure.kind else None

    failure = next(filter(None, map(still_fails, case.simpler)), failure)
    candidates = [step for step in failure.steps[:-1] if step.removable]
    size = len(candidates)
    while size >= 1:
        for end in range(len(candidates), 0, -size):
            dropped = candidates[max(end - size, 0):end]
            kept = [step for step in failure.steps[:-1] if step not in dropped] + failure.steps[-1:]
            if len(kept) < len(failure.steps) and (smaller := still_fails(kept)) and smaller.steps == kept:
                failure = smaller
        candidates = [step for step in candidates if step in failure.steps]
        size //= 2
    return failure
