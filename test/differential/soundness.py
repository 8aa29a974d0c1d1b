"""Cases that test the generators themselves, on plain PostgreSQL: a query must have one answer under any plan."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from random import Random

import maintenance
import rewriting
from cases import Case
from session import Answer, Session
from steps import Compare, Run, Step

PLANNER_SETTINGS = [
    (("enable_hashjoin", "off"), ("enable_hashagg", "off"), ("enable_seqscan", "off")),
    (("enable_nestloop", "off"), ("enable_sort", "off"), ("join_collapse_limit", "1")),
]
# Storing the rows in another order exposes any dependence on the order of a scan.
SHUFFLE = "; ".join(f"CREATE INDEX shuffle ON {table} (hashtext({column}::text) DESC); CLUSTER {table} USING shuffle;"
                    " DROP INDEX shuffle"
                    for table, column in [("region", "id"), ("customer", "id"), ("purchase", "id"), ("note", "qty"),
                                          ("reading_january", "qty"), ("edge", "dst")])


@dataclass(eq=False)
class Observe(Step):
    """Collects a query's answers; the last observation tallies whether the query was worth testing."""

    query: str
    answers: list[Answer] = field(default_factory=list)
    last: bool = False

    def execute(self, session: Session) -> None:
        self.answers.append(session.plain_answer(self.query))
        if self.last:
            session.tally["returned rows", any(answer.rows for answer in self.answers)] += 1
            session.tally["changed", any(a.difference(self.answers[0], ordered=False) for a in self.answers)] += 1
            session.tally["stayed small", all(len(answer.rows) <= 5000 for answer in self.answers)] += 1

    def script(self) -> str:
        return f"{self.query};"


def case(rng: Random, _modes: Sequence[str], _storage: str) -> Case:
    work = maintenance.workload(rng)
    answers: list[Answer] = []
    steps = [*work.setup, Observe(work.query, answers)]
    for transaction in work.transactions:
        steps += [Run("BEGIN"), *transaction.writes, Run(transaction.ending), Observe(work.query, answers)]
    steps.append(Observe(work.query, answers, last=True))
    view, probes = rewriting.view_and_probes(rng)
    for query in [work.query, view, *(probe.sql for probe in probes)]:
        steps += [Compare("another plan", query, query, settings) for settings in PLANNER_SETTINGS]
    return Case([*steps, Compare("rows stored in another order", f"{SHUFFLE}; {work.query}", work.query)])
