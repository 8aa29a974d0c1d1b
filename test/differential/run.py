#!/usr/bin/python3
"""Compares helios_mv with plain PostgreSQL on random views, queries and writes.

Connects by the libpq environment variables and gives each case a scratch database. A seed and a case's number
determine the case. A failure is printed as a SQL script that reproduces it.
"""

import argparse
import itertools
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from random import Random

import psycopg2

import maintenance
import rewriting
import soundness
from cases import Case, execute, shrink
from session import Session

MODES = ("manual", "immediate", "on_commit")
STORAGES = ("heap", "memory", "lsm", "columnar", "hybrid")
FEWEST_FOR_A_SHARE = 20


@dataclass(frozen=True)
class Kind:
    case: Callable[[Random, Sequence[str], str], Case]
    default_cases: int
    tally: str = ""  # what the cases count
    floor: float = 0.0  # the least share of it that must hold


KINDS = {
    "maintenance": Kind(maintenance.case, 80),
    "rewriting": Kind(rewriting.case, 40, "queries that should match read a view", 0.85),
    "generator": Kind(soundness.case, 30, "checks that a query is worth testing held", 0.7),
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", default="1")
    parser.add_argument("--cases", type=int, help="cases of each kind")
    parser.add_argument("--seconds", type=float, help="start no case after this long; alone, run until then")
    parser.add_argument("--only", choices=KINDS, nargs="+", default=list(KINDS), help="generator needs no extension")
    parser.add_argument("--first", type=int, default=1, help="the number of the first case")
    parser.add_argument("--refresh", choices=MODES, nargs="+", default=MODES, help="modes of the maintenance cases")
    parser.add_argument("--storage", choices=STORAGES, nargs="+", default=("heap", "heap", *STORAGES),
                        help="storages that the cases take in turn")
    parser.add_argument("--shrink", type=float, default=15, metavar="SECONDS", help="time to spend on each failure")
    parser.add_argument("--max-failures", type=int, default=5, help="stop after this many")
    return parser.parse_args()


def schedule(options: argparse.Namespace) -> Iterator[tuple[str, int]]:
    """The kinds take turns, so that a time limit cuts all alike."""
    deadline = time.monotonic() + (options.seconds or float("inf"))
    for done in itertools.count():
        unlimited = options.seconds and not options.cases
        names = [name for name in options.only if unlimited or done < (options.cases or KINDS[name].default_cases)]
        if not names or time.monotonic() > deadline:
            return
        yield from ((name, options.first + done) for name in names)


def run_case(name: str, number: int, options: argparse.Namespace, tally: Counter[tuple[str, bool]]) -> bool:
    storage = options.storage[number % len(options.storage)]
    case = KINDS[name].case(Random(f"{options.seed}/{name}/{number}"), options.refresh, storage)
    outcome = execute(case.steps)
    tally.update(outcome.tally)
    if outcome.failure:
        again = f"--only {name} --seed {options.seed} --first {number} --cases 1 --storage {storage}"
        again += f" --refresh {' '.join(options.refresh)}"
        print(f"-- FAILED: {again}\n{shrink(case, outcome.failure, options.shrink).script()}\n", flush=True)
    return outcome.failure is None


def meets_floor(kind: Kind, tally: Counter[tuple[str, bool]]) -> bool:
    misses = {what: count for (what, held), count in tally.most_common() if not held}
    held = tally.total() - sum(misses.values())
    enough = held >= kind.floor * tally.total()
    print(f"{'' if enough else 'FAILED: only '}{held} of {tally.total()} {kind.tally} (floor {kind.floor:.0%})")
    for what, count in misses.items():
        print(f"    {what}: {tally[what, True]} of {count + tally[what, True]}")
    return enough


def main() -> int:
    options = parse_arguments()
    try:
        Session().close()
    except psycopg2.OperationalError as error:
        sys.exit(f"cannot reach the server (set PGHOST, PGPORT and PGUSER): {error}")
    results: Counter[bool] = Counter()
    tallies: dict[str, Counter[tuple[str, bool]]] = {name: Counter() for name in options.only}
    for name, number in schedule(options):
        results[run_case(name, number, options, tallies[name])] += 1
        if results[False] >= options.max_failures:
            break
    for name, tally in tallies.items():
        if tally.total() >= FEWEST_FOR_A_SHARE:
            results[meets_floor(KINDS[name], tally)] += 1
    print(f"{results[True]} passed, {results[False]} failed")
    return 1 if results[False] else 0


if __name__ == "__main__":
    sys.exit(main())
