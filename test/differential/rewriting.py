"""Rewriting cases: queries derived from a random view must keep their answers, with the view fresh and behind."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

import writes
from blocks import Block, random_view
from cases import Case
from mutations import MATCHING, NEAR_MISSES, Mutation, fewer_columns
from schema import tables_in
from steps import FORCE_REWRITE, Compare, CountedRewrite, CreateView, Run, Step, Write

PROBES_OF_EACH_KIND = 5
SURROUNDINGS = [
    "SELECT * FROM ({0}) q WHERE c1 IS NOT NULL",
    "WITH q AS MATERIALIZED ({0}) SELECT count(*) FROM q a, q b WHERE a.c1 = b.c1",
    "({0}) UNION ALL ({0})",
    "SELECT src, (SELECT count(*) FROM ({0}) q WHERE length(q.c1::text) >= src) FROM edge",
]


@dataclass(frozen=True)
class Probe:
    mutation: str
    sql: str
    should_match: bool
    ordered: bool = False


def probe(rng: Random, mutation: str, block: Block, should_match: bool) -> Probe:
    """Spells a block in one of several ways, alone or inside a larger statement."""
    sql = block.sql(joins_in_where=rng.random() < 0.3)
    if rng.random() < 0.15:
        return Probe(mutation, rng.choice(SURROUNDINGS).format(sql), should_match)
    if all(output.is_key for output in block.outputs) and rng.random() < 0.3:
        order = ", ".join(f"{i}{rng.choice(['', ' DESC'])}" for i in range(1, len(block.outputs) + 1))
        return Probe(mutation, f"{sql} ORDER BY {order} LIMIT 7", should_match, ordered=True)
    return Probe(mutation, sql, should_match)


def mutants(rng: Random, view: Block, mutations: list[Mutation], should_match: bool) -> list[Probe]:
    probes = []
    for mutation in rng.sample(mutations, len(mutations)):
        if block := mutation(rng, view):
            block = (fewer_columns(rng, block) if rng.random() < 0.4 else None) or block
            probes.append(probe(rng, mutation.__name__, block, should_match))
    return probes[:PROBES_OF_EACH_KIND]


def compounds(rng: Random, view: Block) -> list[Probe]:
    """Several mutations, one after the other."""
    probes = []
    for _ in range(PROBES_OF_EACH_KIND):
        block, names = view, []
        for mutation in rng.sample(MATCHING * 2 + NEAR_MISSES, 7):
            if len(names) < 3 and (mutant := mutation(rng, block)):
                block, names = mutant, [*names, mutation.__name__]
        probes.append(probe(rng, " + ".join(names), block, should_match=False))
    return probes


def view_and_probes(rng: Random) -> tuple[str, list[Probe]]:
    view = random_view(rng)
    matching = mutants(rng, view, MATCHING, should_match=True)
    others = [*mutants(rng, view, NEAR_MISSES, False), *compounds(rng, view)]
    return view.sql(), [probe(rng, "same", view, True), *matching, *others]


def checks(probes: list[Probe], when: str, counted: bool = False) -> list[Step]:
    return [CountedRewrite(each.mutation, each.sql, each.sql, FORCE_REWRITE, each.ordered)
            if counted and each.should_match
            else Compare(f"{each.mutation}, {when}", each.sql, each.sql, FORCE_REWRITE, each.ordered)
            for each in probes]


def generic_plan(each: Probe) -> Step:
    """The query with parameters for its typed constants."""
    numbers: dict[str, int] = {}

    def parameter(constant: re.Match[str]) -> str:
        return f"{constant[1]}${numbers.setdefault(constant[2], len(numbers) + 1)}::{constant[3] or 'int'}"

    sql = re.sub(r"([<>=] )('[^']*'::(\w+)|\d\b(?!\.))", parameter, each.sql)
    arguments = f"({', '.join(numbers)})" if numbers else ""
    settings = (*FORCE_REWRITE, ("plan_cache_mode", "force_generic_plan"))
    statements = f"DEALLOCATE ALL; PREPARE probe AS {sql}; EXECUTE probe{arguments}"
    return Compare(f"{each.mutation}, generic plan", statements, each.sql, settings, each.ordered)


def case(rng: Random, _modes: Sequence[str], storage: str) -> Case:
    view, probes = view_and_probes(rng)
    tables = tables_in(view)
    steps = [Run("CREATE EXTENSION helios_mv"), *writes.populated_schema(rng)]
    steps += [CreateView("v", view, "refresh => 'manual', method => 'incremental'", storage)]
    steps += checks(probes, "fresh", True)
    steps += [generic_plan(each) for each in probes]
    # Two of the queries become views, which compete with the first and combine with it.
    steps += [CreateView(f"rival_{i}", each.sql, "refresh => 'manual'") for i, each in enumerate(rng.sample(probes, 2))]
    for size in (2, 8):
        steps += [Run("BEGIN"), *writes.batch(rng, tables, size)]
        steps += checks(probes, "before commit") if size == 2 else []
        steps += [Run("COMMIT"), *checks(probes, "behind")]
    return Case([*steps, Write("SELECT helios.refresh_view('v')"), *checks(probes, "refreshed")])
