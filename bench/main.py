"""Runs benchmark sections against the server that the libpq variables name. bench/run provides that server."""

import argparse
import math
import os
import time
from collections.abc import Callable
from subprocess import CalledProcessError

import psycopg2

from database import Database, WrongAnswer
from harness import Bench
from keepers import Refused
from sections import awkward, everyday, freshness, growth, peers, planning, queries, refresh, warehouse, writes

SECTIONS: dict[str, Callable[[Bench], None]] = {
    "q1": queries.q1,
    "writes": writes.updates,
    "writes-fsync": writes.durable_updates,
    "bulk": writes.bulk_load,
    "lag": freshness.lag,
    "refresh-tpch": refresh.tpch_orders,
    "refresh-small-tables": refresh.tpch_small_tables,
    "refresh-rollup": refresh.rollup,
    "refresh-auto": refresh.any_share,
    "refresh-memory": refresh.memory,
    "peers-tpch": peers.tpch,
    "peers-rollups": peers.rollups,
    "peers-awkward": peers.awkward_data,
    "planning": planning.overhead,
    "limits": planning.limits,
    "rewrite-tpch": queries.all_tpch,
    "filling": everyday.filling,
    "reading": everyday.reading,
    "no-views": everyday.no_views,
    "dashboards": everyday.dashboards,
    "awkward-data": awkward.data,
    "awkward-writes": writes.circumstances,
    "partitions": warehouse.partitions,
    "external": warehouse.external,
    "sharded": warehouse.sharded,
    "storage": warehouse.storage,
    "hot-group": warehouse.hot_group,
    "soak": freshness.soak,
    "growth": growth.tenfold,
}
LONG_SECTIONS = ["soak", "growth"]
DEFAULT_SECTIONS = [name for name in SECTIONS if name not in LONG_SECTIONS]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bench/run",
        description="Prints ratios from one run beside their targets.",
        epilog="sections:\n" + "\n".join(f"  {name:22}{run.__doc__}" for name, run in SECTIONS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"default: all but {', '.join(LONG_SECTIONS)}")
    parser.add_argument("--quick", action="store_true", help="a tenth of the data, fewer rounds, no verdicts")
    parser.add_argument("--scale", type=float, help="TPC-H scale factor (default: 0.2, or 0.02 with --quick)")
    parser.add_argument("--check-arguments", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_intermixed_args()
    for name in arguments.sections:
        if name not in SECTIONS:
            parser.error(f"no section is named {name!r}; choose from {', '.join(SECTIONS)}")
    if arguments.scale is None:
        arguments.scale = 0.02 if arguments.quick else 0.2
    if not 0.01 <= arguments.scale < math.inf:
        parser.error("--scale must be at least 0.01")
    return arguments


def run_section(bench: Bench, name: str) -> bool:
    print(f"\n== {name}: {SECTIONS[name].__doc__}")
    started = time.monotonic()
    try:
        SECTIONS[name](bench)
    except (psycopg2.Error, CalledProcessError, Refused, WrongAnswer) as error:
        print(f"  FAILED: {error}")
        return False
    print(f"  ({time.monotonic() - started:.0f} s)")
    return True


def main() -> int:
    arguments = parse_arguments()
    if arguments.check_arguments:
        return 0
    with Database("postgres") as server:
        print(f"PostgreSQL {server.value('SHOW server_version')}, {os.cpu_count()} cores")
    print("Each ratio is the median over rounds that interleave the things compared.")

    bench = Bench(arguments.quick, arguments.scale)
    failed = [name for name in arguments.sections or DEFAULT_SECTIONS if not run_section(bench, name)]
    print(f"\n{bench.report.summary()}")
    if not arguments.sections:
        print(f"Further targets take long to measure: bench/run {' '.join(LONG_SECTIONS)}")
    if failed:
        print(f"Sections that failed: {', '.join(failed)}")
    return 1 if failed else 0


if __name__ == "__main__":
    raise SystemExit(main())
