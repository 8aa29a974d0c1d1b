"""Random aggregate calls, GROUP BY clauses and window functions."""

from dataclasses import dataclass, replace

from expressions import Expressions
from scope import Scope, comma
from sqltypes import Expr, Type

EXACT = (Type.INT, Type.BIGINT, Type.FIXED, Type.NUMERIC)
ORDERED = (Type.INT, Type.BIGINT, Type.FIXED, Type.FLOAT, Type.RATIO, Type.TEXT, Type.DATE, Type.TIMESTAMP)
SUMS = {Type.INT: Type.BIGINT, Type.BIGINT: Type.NUMERIC, Type.FIXED: Type.FIXED, Type.NUMERIC: Type.NUMERIC,
        Type.FLOAT: Type.FLOAT}
# Aggregates that ignore the order of their input, each with its result type by argument type.
UNORDERED: list[tuple[str, dict[Type, Type]]] = [
    *[("sum", SUMS)] * 5,
    *[("count", dict.fromkeys(Type, Type.BIGINT))] * 2,
    *[("avg", {**dict.fromkeys(EXACT, Type.NUMERIC), Type.FLOAT: Type.RATIO})] * 3,
    *[(name, {of: of for of in ORDERED}) for name in ("min", "max") * 2],
    *[(name, dict.fromkeys(EXACT, Type.NUMERIC)) for name in ("var_pop", "variance", "stddev_pop", "stddev")],
    *[(name, {Type.BOOL: Type.BOOL}) for name in ("bool_and", "bool_or", "every") * 2],
    *[(name, {Type.INT: Type.INT}) for name in ("bit_or", "bit_xor")],
    ("sum_squares", {Type.INT: Type.BIGINT}),
]
PEER_FRAMES = ["", "", " RANGE BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING",
               " GROUPS BETWEEN 1 PRECEDING AND 1 FOLLOWING", " GROUPS 2 PRECEDING EXCLUDE GROUP",
               " RANGE UNBOUNDED PRECEDING EXCLUDE TIES"]
ROW_FRAMES = ["", " ROWS 2 PRECEDING", " ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING EXCLUDE CURRENT ROW",
              " ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING"]
RANKS = [("rank", Type.BIGINT), ("dense_rank", Type.BIGINT), ("percent_rank", Type.RATIO), ("cume_dist", Type.RATIO)]


@dataclass(frozen=True)
class Grouping:
    clause: str
    outputs: list[Expr]
    operands: tuple[Expr, ...]  # what HAVING and further expressions may mention


class Aggregates(Expressions):
    def unordered_call(self, argument: Expr, distinct: bool = False) -> Expr:
        if self.chance(0.15):
            return Expr("count(*)", Type.BIGINT)
        argument = argument.as_key() if distinct else argument
        name, results = self.rng.choice([entry for entry in UNORDERED if argument.type in entry[1]])
        return Expr(f"{name}({'DISTINCT ' * distinct}{argument.sql})", results[argument.type])

    def ordered_call(self, scope: Scope) -> Expr:
        item, key = self.column(scope), self.column(scope).as_key()
        order, text = self.ordering([key, item]), item.as_type(Type.TEXT).sql
        number = item.as_type(Type.INT).sql
        return self.rng.choice([
            Expr(f"array_agg({item.sql} ORDER BY {order})", Type.OPAQUE),
            Expr(f"array_agg(DISTINCT {key.sql} ORDER BY {key.sql})", Type.OPAQUE),
            Expr(f"string_agg({text}, ',' ORDER BY {order})", Type.TEXT),
            Expr(f"{self.rng.choice(['json_agg', 'jsonb_agg'])}({item.sql} ORDER BY {order})", Type.OPAQUE),
            Expr(f"jsonb_object_agg(coalesce({text}, '-'), {key.sql} ORDER BY {order})", Type.OPAQUE),
            Expr(f"percentile_disc(0.5) WITHIN GROUP (ORDER BY {self.ordering([key])})", key.type),
            Expr(f"percentile_cont(0.25) WITHIN GROUP (ORDER BY {number})", Type.RATIO),
            Expr(f"mode() WITHIN GROUP (ORDER BY {key.sql})", key.type),
            Expr(f"rank(2) WITHIN GROUP (ORDER BY {number})", Type.BIGINT),
        ])

    def aggregate(self, scope: Scope) -> Expr:
        # An aggregate over outer columns alone would belong to the outer query.
        own = replace(scope, outer=())
        call = self.ordered_call(own) if self.chance(0.15) else self.unordered_call(self.value(own), self.chance(0.15))
        if not self.chance(0.18):
            return call
        condition = self.loose_link(scope.local, scope.outer) if scope.outer else self.condition(own)
        return Expr(f"{call.sql} FILTER (WHERE {condition})", call.type)

    def grouping(self, scope: Scope, one_row: bool) -> Grouping:
        calls = [self.aggregate(scope) for _ in range(self.rng.randint(1, 3))]
        if one_row:
            return Grouping("", calls, tuple(calls))
        columns = [column for column in scope.local if column.is_key]
        if columns and self.chance(0.18):
            return self.grouping_sets(self.some(columns, 3), calls)
        keys = [self.value(replace(scope, outer=())).as_key() for _ in range(self.rng.choice([1, 1, 2, 3]))]
        dependents = [self.rng.choice(key.determines) for key in keys if key.determines]
        shown = keys if self.chance(0.85) else keys[1:]
        outputs = shown + dependents + (calls if not shown or self.chance(0.93) else [])
        # The parser flattens nested AND and OR, and would then no longer recognise such a key.
        reusable = [key for key in keys if key.is_column or key.type is not Type.BOOL]
        return Grouping(f" GROUP BY {comma(keys)}", outputs, (*reusable, *calls))

    def grouping_sets(self, keys: list[Expr], calls: list[Expr]) -> Grouping:
        sets = ", ".join(f"({comma([key for key in keys if self.chance(0.5)])})" for _ in range(self.rng.randint(1, 2)))
        clause = self.rng.choice([
            f"ROLLUP ({comma(keys)})",
            f"CUBE ({comma(keys)})",
            f"GROUPING SETS (({comma(keys)}), {sets})",
            f"{self.rng.choice(['', 'DISTINCT '])}{keys[0].sql}, ROLLUP ({comma(keys)})",
        ])
        outputs = keys + calls + [Expr(f"GROUPING({comma(keys)})", Type.INT)] * self.chance(0.5)
        return Grouping(f" GROUP BY {clause}", outputs, tuple(outputs))

    def windows(self, shown: list[Expr]) -> list[Expr]:
        """Window functions to go beside `shown`, which must be all else that the query tells its rows apart by."""
        shared = self.partition(shown)
        # Identical rows may be numbered in either order, so functions that see that order all use one window.
        total = f"{shared}ORDER BY {self.ordering(self.rng.sample(shown, len(shown)))}{self.rng.choice(ROW_FRAMES)}"
        return [
            self.row_function(shown, total) if self.chance(0.5)
            else self.peer_function(shown, shared if self.chance(0.7) else self.partition(shown))
            for _ in range(self.rng.randint(1, 3))
        ]

    def partition(self, shown: list[Expr]) -> str:
        return f"PARTITION BY {comma([e.as_key() for e in self.some(shown, 2)])} " if self.chance(0.8) else ""

    def row_function(self, shown: list[Expr], window: str) -> Expr:
        item = self.rng.choice(shown).as_scalar()
        neighbours = ["lag({})", "lead({}, 2)", "first_value({})", "last_value({})", "nth_value({}, 2)"]
        call = self.rng.choice([
            *[Expr("row_number()", Type.BIGINT), Expr(self.rng.choice(neighbours).format(item.sql), item.type)] * 2,
            Expr("ntile(3)", Type.INT),
            Expr(f"array_agg({item.sql})", Type.OPAQUE),
            self.unordered_call(item),
        ])
        return Expr(f"{call.sql} OVER ({window})", call.type)

    def peer_function(self, shown: list[Expr], partition: str) -> Expr:
        """A function that treats tied rows alike, so any order will do."""
        key = self.rng.choice(shown).as_key()
        order = f"ORDER BY {self.ordering([key])}"
        if self.chance(0.35):
            name, of = self.rng.choice(RANKS)
            return Expr(f"{name}() OVER ({partition}{order})", of)
        frames = PEER_FRAMES + [" RANGE BETWEEN 1 PRECEDING AND 2 FOLLOWING"] * 2 * (key.type in EXACT)
        call = self.unordered_call(self.rng.choice(shown))
        columns = tuple(expr for expr in shown if expr.is_column)  # FILTER takes no aggregates
        only = f" FILTER (WHERE {self.test(Scope(columns))})" if columns and self.chance(0.2) else ""
        window = partition + (order + self.rng.choice(frames) if self.chance(0.6) else "")
        return Expr(f"{call.sql}{only} OVER ({window.strip()})", call.type)
