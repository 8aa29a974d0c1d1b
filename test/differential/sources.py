"""Random FROM clauses."""

from dataclasses import dataclass, replace

from expressions import Expressions
from schema import PLAIN_VIEWS, TABLES
from scope import Query, Scope
from sqltypes import DOMAINS, Expr, Type, literal

JOINS = ["JOIN", "JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"]
EQUALITY_KEEPS_ONE_IN = 7


@dataclass(frozen=True)
class Source:
    sql: str
    columns: tuple[Expr, ...]
    rows: int
    is_join: bool = False


def named(sql: str, query: Query, alias: str) -> Source:
    return Source(f"{sql} {alias}", query.exprs(alias), query.rows)


class Sources(Expressions):
    def source(self, scope: Scope) -> Source:
        result = self.single_source(scope)
        while result.rows * 3 <= scope.spare_rows and self.spend(0.35):
            result = self.lateral_join(scope, result) if self.chance(0.22) else self.join(scope, result)
        return result

    def single_source(self, scope: Scope) -> Source:
        alias = self.alias()
        if scope.ctes and self.chance(0.65):
            return named(*self.rng.choice(scope.ctes), alias)
        if self.spend(0.3):
            query = self.query(scope if self.chance(0.3) else scope.uncorrelated())
            return named(f"({query.sql})", query, alias)
        table = self.rng.choice(PLAIN_VIEWS if self.chance(0.08) else TABLES)
        return Source(f"{table.name} {alias}", tuple(table.exprs(alias)), table.rows)

    def constant_source(self) -> Source:
        alias = self.alias()
        if self.chance(0.3):
            return Source(f"generate_series(0, 4) {alias} (c1)", Query("", (Type.INT,), 5).exprs(alias), 5)
        types = (Type.INT, self.rng.choice(list(DOMAINS)))
        rows = ", ".join(f"({', '.join(literal(self.rng, of, 0.1) for of in types)})" for _ in range(4))
        return Source(f"(VALUES {rows}) {alias} (c1, c2)", Query("", types, 4).exprs(alias), 4)

    def join(self, scope: Scope, left: Source) -> Source:
        if self.chance(0.1):
            right = self.constant_source()
        else:
            right = self.source(scope.over((), 4)) if self.chance(0.25) else self.single_source(scope)
        kind, columns, pairs = self.rng.choice(JOINS), left.columns + right.columns, left.rows * right.rows
        start = f"{left.sql} {kind} {f'({right.sql})' if right.is_join else right.sql}"
        rows = max(pairs // EQUALITY_KEEPS_ONE_IN, left.rows, right.rows)
        if self.chance(0.15) and (common := self.common_column(left, right)):
            alias = self.alias()
            merged = Expr(f"{alias}.{common.sql}", common.type, is_column=True)
            return Source(f"{start} USING ({common.sql}) AS {alias}", (merged, *columns), rows, is_join=True)
        if pairs <= scope.spare_rows and self.chance(0.05):
            return Source(f"{start} ON true", columns, pairs, is_join=True)
        # PostgreSQL cannot run a FULL JOIN without an equality.
        if kind != "FULL JOIN" and pairs <= scope.spare_rows and self.chance(0.3):
            condition, rows = self.loose_link(left.columns, right.columns), max(pairs // 2, 1)
        else:
            condition = self.link(left.columns, right.columns)
        if self.chance(0.3):
            condition += f" AND {self.condition(scope.over(columns, rows))}"
        return Source(f"{start} ON {condition}", columns, rows, is_join=True)

    def common_column(self, left: Source, right: Source) -> Expr | None:
        if left.is_join or right.is_join:
            return None
        ours, theirs = ([Expr(c.sql.split(".")[1], c.type) for c in side.columns] for side in (left, right))
        common = [column for column in ours if column in theirs and column.is_key]
        return self.rng.choice(common) if common else None

    def lateral_join(self, scope: Scope, left: Source) -> Source:
        around = scope.over(left.columns, left.rows)
        if around.spare_rows >= 5 and self.chance(0.6):
            query = self.query(around.nested())
            right = named(f"({query.sql})", query, self.alias())
        else:
            right = self.function_source(around)
        on = self.loose_link(left.columns, right.columns) if self.chance(0.2) else "true"
        sql = self.rng.choice([f"CROSS JOIN LATERAL {right.sql}", f"LEFT JOIN LATERAL {right.sql} ON {on}"])
        return Source(f"{left.sql} {sql}", left.columns + right.columns, left.rows * right.rows, is_join=True)

    def function_source(self, scope: Scope) -> Source:
        alias = self.alias()
        if self.chance(0.25):
            first = self.column(scope)
            call, types = f"(VALUES ({first.sql}, 1), ({self.operand(scope, first.type)}, 2))", [first.type, Type.INT]
        else:
            function = self.set_returning_call(scope)
            call, types = function.sql, [function.type]
            if self.chance(0.4):
                call, types = f"{call} WITH ORDINALITY", [*types, Type.BIGINT]
        names = ", ".join(f"c{i}" for i in range(1, len(types) + 1))
        source = named(call, Query("", tuple(types), 2), alias)
        return replace(source, sql=f"{source.sql} ({names})")

    def set_returning_call(self, scope: Scope) -> Expr:
        item = self.column(scope)
        return self.rng.choice([
            Expr(f"generate_series(1, {item.as_type(Type.INT).sql} % 4)", Type.INT),
            Expr(f"unnest(ARRAY[{item.sql}, {self.operand(scope, item.type)}])", item.type),
            Expr(f"string_to_table(left({item.as_type(Type.TEXT).sql}, 3), NULL)", Type.TEXT),
        ])
