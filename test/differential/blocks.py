"""Select-project-join-group blocks, kept in pieces so that they can be mutated, and random views made of them."""

from dataclasses import dataclass, replace
from random import Random

from schema import CUSTOMER, NOTE, PURCHASE, READING, REGION, Table
from scope import comma, select_list
from sqltypes import DOMAINS, Expr, Type, constant

SUMMABLE = (Type.INT, Type.BIGINT, Type.FIXED, Type.NUMERIC, Type.FLOAT)
BUCKETS = ("hour", "day", "month", "year")


@dataclass(frozen=True)
class Join:
    table: Table
    on: str
    via: str  # the column of an earlier table that `on` mentions
    kind: str = "JOIN"
    lossless: bool = False  # as an inner join: through a NOT NULL foreign key

    @property
    def to_one(self) -> bool:
        return self.on.startswith(f"{self.table.name}.id ")


def lookup(table: Table, via: str, lossless: bool) -> Join:
    return Join(table, f"{table.name}.id = {via}", via, lossless=lossless)


CUSTOMERS_REGION = lookup(REGION, "customer.region_id", lossless=True)
JOIN_PATHS = [
    (PURCHASE, [lookup(CUSTOMER, "purchase.customer_id", lossless=True), CUSTOMERS_REGION]),
    (PURCHASE, [lookup(CUSTOMER, "purchase.customer_id", lossless=True)]),
    (PURCHASE, [lookup(REGION, "purchase.region_id", lossless=False)]),
    (NOTE, [lookup(CUSTOMER, "note.customer_id", lossless=False), CUSTOMERS_REGION]),
    (READING, [lookup(CUSTOMER, "reading.customer_id", lossless=False)]),
    (CUSTOMER, [Join(PURCHASE, "purchase.customer_id = customer.id", "customer.id")]),
    (REGION, [Join(CUSTOMER, "customer.region_id = region.id", "region.id"),
              Join(PURCHASE, "purchase.customer_id = customer.id", "customer.id")]),
    (CUSTOMER, [Join(NOTE, "note.customer_id = customer.id", "customer.id"), CUSTOMERS_REGION]),
]
JOIN_KINDS = ("JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN")


@dataclass(frozen=True)
class Filter:
    """A bound on a column or a list of its values, as positions in the ascending values of its type."""

    column: Expr
    operator: str
    positions: tuple[int, ...]

    def sql(self) -> str:
        values = ", ".join(constant(DOMAINS[self.column.type].values[i], self.column.type) for i in self.positions)
        return f"{self.column.sql} {self.operator} {f'({values})' if self.operator == 'IN' else values}"

    def widened(self, by: int) -> "Filter":
        """Lets more values through, or fewer if `by` is negative."""
        last = len(DOMAINS[self.column.type].values) - 1
        if self.operator == "IN":
            others = [i for i in range(last + 1) if i not in self.positions]
            return replace(self, positions=(*self.positions, *others)[:max(len(self.positions) + by, 1)])
        moved = self.positions[0] + (by if self.operator.startswith("<") else -by)
        return replace(self, positions=(min(max(moved, 0), last),))


def random_filter(rng: Random, column: Expr) -> Filter:
    size = len(DOMAINS[column.type].values)
    operator = rng.choice(["<", "<=", ">", ">=", "IN"])
    if operator == "IN" or column.type is Type.BOOL:
        return Filter(column, "IN", tuple(rng.sample(range(size), (size + 1) // 2)))
    margin = rng.randint(1, 2)
    return Filter(column, operator, (size - 1 - margin if operator.startswith("<") else margin,))


@dataclass(frozen=True)
class Block:
    root: Table
    joins: tuple[Join, ...]
    filters: tuple[Filter, ...]
    columns: tuple[Expr, ...]  # the group keys, if there are aggregates
    aggregates: tuple[Expr, ...] = ()
    conditions: tuple[str, ...] = ()
    having: str = ""
    group_by: str = "{}"
    distinct: bool = False

    @property
    def tables(self) -> list[Table]:
        return [self.root, *(join.table for join in self.joins)]

    @property
    def available(self) -> list[Expr]:
        return [expr for table in self.tables for expr in table.exprs(table.name)]

    @property
    def outputs(self) -> list[Expr]:
        return [*self.columns, *self.aggregates]

    def sql(self, joins_in_where: bool = False) -> str:
        conditions = [*(each.sql() for each in self.filters), *self.conditions]
        source = self.root.name + "".join(f" {join.kind} {join.table.name} ON {join.on}" for join in self.joins)
        if joins_in_where and all(join.kind == "JOIN" for join in self.joins):
            source = ", ".join(table.name for table in reversed(self.tables))
            conditions = [*reversed(conditions), *(join.on for join in self.joins)]
        clauses = [
            ("SELECT DISTINCT" if self.distinct else "SELECT", select_list(self.outputs)),
            ("FROM", source),
            ("WHERE", " AND ".join(conditions)),
            ("GROUP BY", self.group_by.format(comma(self.columns)) if self.aggregates and self.columns else ""),
            ("HAVING", self.having),
        ]
        return " ".join(f"{keyword} {text}" for keyword, text in clauses if text)


COUNT = Expr("count(*)", Type.BIGINT)


def call(function: str, argument: Expr) -> Expr:
    """Only whether the result can be a key is taken from its type."""
    return Expr(f"{function}({argument.sql})", argument.type if function in ("min", "max") else Type.NUMERIC)


def bucket(unit: str) -> Expr:
    return Expr(f"date_trunc('{unit}', purchase.placed_at)", Type.TIMESTAMP)


def random_aggregates(rng: Random, available: list[Expr]) -> tuple[Expr, ...]:
    measure = rng.choice([column for column in available if column.type in SUMMABLE])
    extreme = rng.choice([column for column in available if column.is_key and column.type is not Type.BOOL])
    distinct = [Expr(f"count(DISTINCT {extreme.sql})", Type.BIGINT)] * (rng.random() < 0.15)
    return call("sum", measure), COUNT, call("count", measure), call(rng.choice(["min", "max"]), extreme), *distinct


def random_view(rng: Random) -> Block:
    root, path = rng.choice(JOIN_PATHS)
    joins = path[:rng.randint(0, len(path))]
    if joins and rng.random() < 0.3:
        joins[-1] = replace(joins[-1], kind="LEFT JOIN")
    elif rng.random() < 0.2:
        joins = [replace(join, kind=rng.choice(JOIN_KINDS)) for join in joins]
    view = Block(root, tuple(joins), (), ())
    keys = [column for column in view.available if column.is_key]
    view = replace(view, filters=tuple(random_filter(rng, c) for c in rng.sample(keys, rng.choice([0, 1, 1, 2]))))
    if rng.random() < 0.4:
        return replace(view, columns=tuple(c for c in view.available if c == keys[0] or rng.random() < 0.75))
    columns = rng.sample(keys, rng.randint(1, 3))
    columns += [each.column for each in view.filters if each.column not in columns and rng.random() < 0.5]
    if PURCHASE in view.tables and rng.random() < 0.4:
        columns.append(bucket(rng.choice(BUCKETS[:3])))
    having = "count(*) > 1" if rng.random() < 0.1 else ""
    return replace(view, columns=tuple(columns), aggregates=random_aggregates(rng, view.available), having=having)
