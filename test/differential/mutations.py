"""Ways to turn a view's definition into a query. Each gives None where it does not apply.

The view can answer what MATCHING makes. NEAR_MISSES make queries that it seems to answer, but usually cannot.
"""

from collections.abc import Callable
from dataclasses import replace
from random import Random

from blocks import (BUCKETS, COUNT, JOIN_KINDS, JOIN_PATHS, Block, Join, bucket, call, random_aggregates,
                    random_filter)
from schema import EDGE
from sqltypes import Expr, Type, literal

Mutation = Callable[[Random, Block], Block | None]


def shown_columns(block: Block) -> list[Expr]:
    return [column for column in block.columns if column.is_column]


def hidden_columns(block: Block) -> list[Expr]:
    return [column for column in block.available if column not in block.columns and column.is_key]


def bucket_unit(block: Block) -> str | None:
    return next((unit for unit in BUCKETS if bucket(unit) in block.columns), None)


def summed(block: Block) -> Expr | None:
    return next((column for column in block.available if call("sum", column) in block.aggregates), None)


def with_filter_on(rng: Random, block: Block, columns: list[Expr]) -> Block | None:
    return replace(block, filters=(*block.filters, random_filter(rng, rng.choice(columns)))) if columns else None


def with_filter_widened(rng: Random, block: Block, columns: list[Expr], by: int) -> Block | None:
    if not (candidates := [each for each in block.filters if each.column in columns]):
        return None
    chosen = rng.choice(candidates)
    return replace(block, filters=tuple(each.widened(by) if each is chosen else each for each in block.filters))


def with_aggregate(block: Block, aggregate: Expr) -> Block | None:
    return replace(block, aggregates=(*block.aggregates, aggregate)) if block.aggregates else None


def with_bucket(block: Block, unit: str, new: Expr) -> Block:
    return replace(block, columns=tuple(new if column == bucket(unit) else column for column in block.columns))


def with_last_join(block: Block, was: str, kind: str) -> Block | None:
    if not block.joins or block.joins[-1].kind != was:
        return None
    return replace(block, joins=(*block.joins[:-1], replace(block.joins[-1], kind=kind)))


def without_last_table(block: Block) -> Block | None:
    prefix = f"{block.joins[-1].table.name}."
    columns = tuple(column for column in block.columns if prefix not in column.sql)
    aggregates = tuple(aggregate for aggregate in block.aggregates if prefix not in aggregate.sql)
    filters = tuple(each for each in block.filters if prefix not in each.column.sql)
    result = replace(block, joins=block.joins[:-1], columns=columns, aggregates=aggregates, filters=filters)
    return result if result.outputs and prefix not in result.sql() else None


def fewer_columns(rng: Random, block: Block) -> Block | None:
    """For a grouped view, coarser groups, down to none."""
    size = rng.randint(0 if block.aggregates else 1, max(len(block.columns) - 1, 1))
    return replace(block, columns=tuple(rng.sample(block.columns, size))) if block.columns else None


def residual_filter(rng: Random, block: Block) -> Block | None:
    return with_filter_on(rng, block, shown_columns(block))


def residual_or(rng: Random, block: Block) -> Block | None:
    if not (columns := shown_columns(block)):
        return None
    condition = f"({random_filter(rng, rng.choice(columns)).sql()} OR {rng.choice(columns).sql} IS NULL)"
    return replace(block, conditions=(*block.conditions, condition))


def narrower_filter(rng: Random, block: Block) -> Block | None:
    return with_filter_widened(rng, block, shown_columns(block), -rng.randint(1, 2))


def computed_column(rng: Random, block: Block) -> Block | None:
    if not block.columns:
        return None
    chosen = rng.choice(block.columns)
    computed = chosen.as_type(Type.BOOL if chosen.type is Type.INT else Type.INT)
    return replace(block, columns=tuple(computed if column == chosen else column for column in block.columns))


def distinct_rows(rng: Random, block: Block) -> Block | None:
    keys = [column for column in block.columns if column.is_key]
    columns = tuple(rng.sample(keys, min(len(keys), 2)))
    return replace(block, columns=columns, aggregates=(), having="", distinct=True) if keys else None


def aggregate_details(rng: Random, block: Block) -> Block | None:
    numbers = [column for column in block.columns if column.type is Type.INT]
    if block.aggregates or not numbers:
        return None
    keys = [column for column in block.columns if column.is_key]
    return replace(block, columns=(rng.choice(keys),), aggregates=random_aggregates(rng, list(block.columns)))


def average(_rng: Random, block: Block) -> Block | None:
    return with_aggregate(block, call("avg", measure)) if (measure := summed(block)) else None


def aggregate_of_key(rng: Random, block: Block) -> Block | None:
    if not (keys := [column for column in shown_columns(block) if column.type is Type.INT]):
        return None
    form = rng.choice(["count(DISTINCT {})", "max({})", "sum({})", "count({})", "count(*) FILTER (WHERE {} > 2)"])
    return with_aggregate(block, Expr(form.format(rng.choice(keys).sql), Type.BIGINT))


def aggregate_by_key(rng: Random, block: Block) -> Block | None:
    measure = summed(block)
    keys = [column for column in shown_columns(block) if column.type is Type.INT]
    if not measure or not keys or measure.type is Type.FLOAT:
        return None
    form = rng.choice(["sum(CASE WHEN {key} > 2 THEN {x} ELSE 0 END)", "avg(CASE {key} WHEN 1 THEN {x} END)",
                       "sum({x} * {key})", "avg({key} * 0.5 * {x})", "count({x} * {key})",
                       "sum({x}) FILTER (WHERE {key} IS NULL)"])
    return with_aggregate(block, Expr(form.format(key=rng.choice(keys).sql, x=measure.sql), Type.NUMERIC))


def having(rng: Random, block: Block) -> Block | None:
    return replace(block, having=f"count(*) > {rng.randint(1, 2)}") if block.aggregates else None


def grouping_sets(rng: Random, block: Block) -> Block | None:
    return replace(block, group_by=rng.choice(["ROLLUP ({})", "CUBE ({})"])) if block.aggregates else None


def coarser_bucket(rng: Random, block: Block) -> Block | None:
    if not (unit := bucket_unit(block)):
        return None
    coarser = [bucket(other) for other in BUCKETS[BUCKETS.index(unit) + 1:]]
    coarser.append(Expr("extract(year FROM purchase.placed_at)", Type.INT))
    coarser += [Expr("purchase.placed_at::date", Type.DATE)] * (unit != "month")
    return with_bucket(block, unit, rng.choice(coarser))


def aligned_range(rng: Random, block: Block) -> Block | None:
    condition = f"purchase.placed_at {rng.choice(['>=', '<'])} '2024-0{rng.randint(1, 2)}-01'"
    return replace(block, conditions=(*block.conditions, condition)) if bucket_unit(block) else None


def drop_lossless_join(_rng: Random, block: Block) -> Block | None:
    if not block.joins or not (last := block.joins[-1]).to_one or not (last.lossless or last.kind == "LEFT JOIN"):
        return None
    result = without_last_table(block)
    return result if result and result.filters == block.filters else None


def extra_table(rng: Random, block: Block) -> Block | None:
    shown = [column.sql for column in block.columns]
    joins = [join for _, path in JOIN_PATHS for join in path if join.via in shown and join.table not in block.tables]
    if not joins:
        return None
    join = rng.choice(joins)
    column = rng.choice([column for column in join.table.exprs(join.table.name) if column.is_key])
    return replace(block, joins=(*block.joins, join), columns=(*block.columns, column))


def on_optional_side(rng: Random, block: Block) -> Block | None:
    """Another table is left-joined to the view's only one."""
    keys = [column for column in shown_columns(block) if column.type is Type.INT]
    if block.joins or not keys or block.root is EDGE:
        return None
    conditions = [f"{rng.choice(keys).sql} = edge.src", *(each.sql() for each in block.filters), *block.conditions]
    fixed = [each.column for each in block.filters]
    columns = tuple(column for column in block.columns if column not in fixed or rng.random() < 0.5)
    return replace(block, root=EDGE, joins=(Join(block.root, " AND ".join(conditions), "edge.src", "LEFT JOIN"),),
                   filters=(), conditions=(), columns=(*columns, rng.choice(EDGE.exprs("edge"))))


def inner_from_outer_join(_rng: Random, block: Block) -> Block | None:
    shows_key = any(column.sql == f"{block.tables[-1].name}.id" for column in block.columns)
    return with_last_join(block, "LEFT JOIN", "JOIN") if shows_key else None


def anti_from_outer_join(rng: Random, block: Block) -> Block | None:
    if not inner_from_outer_join(rng, block):
        return None
    return replace(block, conditions=(*block.conditions, f"{block.tables[-1].name}.id IS NULL"))


def join_back(rng: Random, block: Block) -> Block | None:
    missing = [other for key in block.columns for other in key.determines if other in hidden_columns(block)]
    return replace(block, columns=(*block.columns, rng.choice(missing))) if missing else None


def not_exists(_rng: Random, block: Block) -> Block | None:
    if not block.joins or not (result := without_last_table(block)):
        return None
    last = block.joins[-1]
    condition = f"NOT EXISTS (SELECT FROM {last.table.name} WHERE {last.on})"
    return replace(result, conditions=(*result.conditions, condition))


def null_test(rng: Random, block: Block) -> Block | None:
    condition = f"{rng.choice(block.available).sql} IS {rng.choice(['', 'NOT '])}NULL"
    return replace(block, conditions=(*block.conditions, condition))


def equal_columns(rng: Random, block: Block) -> Block | None:
    left = rng.choice(block.available)
    right = rng.choice([column for column in block.available if column.type is left.type])
    return replace(block, conditions=(*block.conditions, f"{left.sql} = {right.sql}"))


def fixed_column(rng: Random, block: Block) -> Block | None:
    column = rng.choice(block.available)
    return replace(block, conditions=(*block.conditions, f"{column.sql} = {literal(rng, column.type)}"))


def wider_filter(rng: Random, block: Block) -> Block | None:
    return with_filter_widened(rng, block, block.available, rng.randint(1, 2))


def other_comparison(rng: Random, block: Block) -> Block | None:
    if not block.filters or (first := block.filters[0]).operator == "IN":
        return None
    operator = rng.choice([other for other in ("<", "<=", ">", ">=", "=", "<>") if other != first.operator])
    return replace(block, filters=(replace(first, operator=operator), *block.filters[1:]))


def missing_filter(_rng: Random, block: Block) -> Block | None:
    return replace(block, filters=block.filters[1:]) if block.filters else None


def filter_or_null(_rng: Random, block: Block) -> Block | None:
    if not block.filters:
        return None
    condition = f"({block.filters[0].sql()} OR {block.filters[0].column.sql} IS NULL)"
    return replace(block, filters=block.filters[1:], conditions=(*block.conditions, condition))


def filter_in_join_condition(_rng: Random, block: Block) -> Block | None:
    if not block.filters or not block.joins or (last := block.joins[-1]).kind != "LEFT JOIN":
        return None
    joins = (*block.joins[:-1], replace(last, on=f"{last.on} AND {block.filters[0].sql()}"))
    return replace(block, joins=joins, filters=block.filters[1:])


def filter_on_hidden_column(rng: Random, block: Block) -> Block | None:
    return with_filter_on(rng, block, hidden_columns(block))


def hidden_column(rng: Random, block: Block) -> Block | None:
    return replace(block, columns=(*block.columns, rng.choice(hidden))) if (hidden := hidden_columns(block)) else None


def other_aggregate(rng: Random, block: Block) -> Block | None:
    if not (measure := summed(block)):
        return None
    forms = ["sum(DISTINCT {})", "count(DISTINCT {})", "sum({} + 1)", "sum(abs({}))", "sum(coalesce({}, 1))", "max({})"]
    forms += ["sum({0} + {0})", "count({} IS NULL)", "sum(CASE WHEN {} > 1 THEN 1 END)"]
    return with_aggregate(block, Expr(rng.choice(forms).format(measure.as_key().sql), Type.NUMERIC))


def details_of_groups(_rng: Random, block: Block) -> Block | None:
    return replace(block, aggregates=(), having="") if block.aggregates and block.columns else None


def missing_having(_rng: Random, block: Block) -> Block | None:
    return replace(block, having="", aggregates=(COUNT,)) if block.having else None


def finer_bucket(_rng: Random, block: Block) -> Block | None:
    unit = bucket_unit(block)
    return with_bucket(block, unit, bucket("week" if unit == "month" else "minute")) if unit else None


def unaligned_range(rng: Random, block: Block) -> Block | None:
    bound = rng.choice(["> '2024-01-01'", "<= '2024-01-01'", ">= '2024-01-01 00:10'", "< '2024-01-31 09:10'",
                        ">= timestamptz '2024-01-01 03:00+03'", "< timestamptz '2024-02-29 20:00Z'"])
    return replace(block, conditions=(*block.conditions, f"purchase.placed_at {bound}")) if bucket_unit(block) else None


def drop_any_join(_rng: Random, block: Block) -> Block | None:
    return without_last_table(block) if block.joins else None


def other_join_kind(rng: Random, block: Block) -> Block | None:
    """A full join needs an equality."""
    joins = tuple(replace(join, kind=rng.choice(JOIN_KINDS)) if "<=" not in join.on and rng.random() < 0.7 else join
                  for join in block.joins)
    return replace(block, joins=joins) if joins != block.joins else None


def other_join_condition(_rng: Random, block: Block) -> Block | None:
    if not block.joins or (last := block.joins[-1]).kind == "FULL JOIN":
        return None
    return replace(block, joins=(*block.joins[:-1], replace(last, on=last.on.replace(" = ", " <= ", 1))))


MATCHING: list[Mutation] = [
    fewer_columns, residual_filter, residual_or, narrower_filter, computed_column, distinct_rows, aggregate_details,
    average, aggregate_of_key, having, grouping_sets, coarser_bucket, aligned_range, drop_lossless_join, extra_table,
    inner_from_outer_join, anti_from_outer_join, join_back, aggregate_by_key, on_optional_side,
]
NEAR_MISSES: list[Mutation] = [
    wider_filter, other_comparison, missing_filter, filter_or_null, filter_in_join_condition, filter_on_hidden_column,
    hidden_column, other_aggregate, details_of_groups, missing_having, finer_bucket, unaligned_range, drop_any_join,
    other_join_kind, other_join_condition, not_exists, null_test, equal_columns, fixed_column,
]
