"""Random queries over the whole grammar of SELECT, each with exactly one right answer."""

from collections.abc import Sequence
from dataclasses import replace
from random import Random

from aggregates import Aggregates
from schema import CUSTOMER, EDGE, NOTE
from scope import Query, Scope, comma, select_list
from sources import Sources
from sqltypes import Expr, Type

SET_OPERATIONS = ["UNION ALL", "UNION ALL", "UNION", "INTERSECT", "INTERSECT ALL", "EXCEPT", "EXCEPT ALL"]
GRAPHS = [(EDGE, "src", "dst"), (EDGE, "dst", "src"), (CUSTOMER, "id", "tier"), (NOTE, "customer_id", "qty")]


class Queries(Sources, Aggregates):
    def __init__(self, rng: Random, fuel: int) -> None:
        super().__init__(rng, fuel)
        self.parts: list[str] = []  # nested queries that can stand alone: smaller suspects when the whole fails

    def query(self, scope: Scope, wanted: Sequence[Type] = ()) -> Query:
        if self.spend(0.08):
            result = self.with_query(scope, wanted)
        elif self.spend(0.05):
            result = self.recursive_query(scope, wanted)
        else:
            result = self.query_without_cte(scope, wanted)
        if not scope.outer and not scope.ctes:
            self.parts.append(result.sql)
        return result

    def query_without_cte(self, scope: Scope, wanted: Sequence[Type]) -> Query:
        return self.set_operation(scope, wanted) if self.spend(0.14) else self.select(scope, wanted)

    def one_row_query(self, scope: Scope, wanted: Type) -> Query:
        if self.chance(0.7):
            return self.select(scope, [wanted], one_row=True)
        inner, alias = self.query(scope, [wanted]), self.alias()
        order = self.ordering(inner.exprs(alias))
        return Query(f"SELECT {alias}.c1 FROM ({inner.sql}) {alias} ORDER BY {order} LIMIT 1", inner.types, 1)

    def with_query(self, scope: Scope, wanted: Sequence[Type]) -> Query:
        name, definition = self.alias("w"), self.query(scope.uncorrelated())
        self.fuel += 1  # so that the body often reads it twice
        body = self.query_without_cte(replace(scope, ctes=(*scope.ctes, (name, definition))), wanted)
        how = self.rng.choice(["", "", "MATERIALIZED ", "NOT MATERIALIZED "])
        return replace(body, sql=f"WITH {name} AS {how}({definition.sql}) {body.sql}")

    def recursive_query(self, scope: Scope, wanted: Sequence[Type]) -> Query:
        """A walk over a graph with cycles, ended by UNION or by a depth."""
        name, edge = self.alias("w"), self.alias()
        table, tail, head = self.rng.choice(GRAPHS)
        start = self.query(scope.uncorrelated().over((), 20), [Type.INT, Type.INT])
        only = f" AND {self.test(Scope(tuple(table.exprs(edge))))}" if self.chance(0.3) else ""
        step = f"FROM {name} JOIN {table.name} {edge} ON {edge}.{tail} = {name}.c1{only}"
        if self.chance(0.5):
            walk = f"({start.sql}) UNION SELECT {edge}.{head}, {name}.c2 {step}"
        else:
            union, origin = self.rng.choice(["UNION", "UNION ALL"]), self.alias()
            walk = (f"SELECT {origin}.c1, 0 FROM ({start.sql}) {origin} {union}"
                    f" SELECT {edge}.{head}, {name}.c2 + 1 {step} WHERE {name}.c2 < {self.rng.randint(1, 3)}")
        cte = Query(walk, start.types, start.rows * 3)
        body = self.query_without_cte(replace(scope, ctes=((name, cte),) * 3 + scope.ctes), wanted)
        return replace(body, sql=f"WITH RECURSIVE {name} (c1, c2) AS ({walk}) {body.sql}")

    def set_operation(self, scope: Scope, wanted: Sequence[Type]) -> Query:
        common = [Type.INT, Type.INT, Type.INT, Type.TEXT, Type.FIXED, Type.NUMERIC, Type.BOOL, Type.DATE, Type.FLOAT]
        types = tuple(wanted or self.rng.choices(common, k=self.rng.randint(1, 2)))
        operator = "UNION ALL" if Type.NUMERIC in types else self.rng.choice(SET_OPERATIONS)
        left, right = self.query(scope, types), self.query(scope, types)
        sql = f"({left.sql}) {operator} ({right.sql})"
        if Type.NUMERIC not in types and self.chance(0.15):
            positions = [Expr(str(i), of) for i, of in enumerate(types, 1)]
            sql += f" ORDER BY {self.ordering(positions)}{self.limit()}"
        return Query(sql, types, left.rows + right.rows)

    def select(self, around: Scope, wanted: Sequence[Type], one_row: bool = False) -> Query:
        source = self.source(around)
        scope, rows = around.over(source.columns, source.rows), source.rows
        body = f" FROM {source.sql}{self.where(scope)}"
        if around.outer:
            rows = max(rows // 4, 1)
        grouped = one_row or self.chance(0.38)
        if grouped:
            one_row = one_row or self.chance(0.15)
            grouping, rows = self.grouping(scope, one_row), 1 if one_row else min(rows, 12)
            scope, outputs = around.over(grouping.operands, rows), list(grouping.outputs)
            body += grouping.clause + (f" HAVING {self.condition(scope)}" if self.chance(0.22) else "")
            outputs += [self.value(scope) for _ in range(self.chance(0.3))]
        else:
            outputs = [self.value(scope) for _ in range(self.rng.randint(1, 4))]
        if not one_row and self.chance(0.15):
            windows = self.windows(outputs)
            outputs = self.fit(windows, wanted[:1]) + self.fit(outputs, wanted[1:]) if wanted else outputs + windows
        elif wanted:
            outputs = self.fit(outputs if grouped else outputs + list(scope.local), wanted)
        elif not one_row and self.chance(0.05):
            outputs.append(self.set_returning_call(scope))
            return Query(f"SELECT {select_list(outputs)}{body}", tuple(e.type for e in outputs), rows * 2)
        return self.finish(outputs, body, rows, may_convert=not wanted)

    def where(self, scope: Scope) -> str:
        conditions = [self.condition(scope)] if self.chance(0.55 if self.fuel else 0.2) else []
        if scope.outer and self.chance(0.9):
            sides = scope.local, scope.outer
            conditions.append(self.link(*sides) if self.chance(0.75) else self.loose_link(*sides))
        return f" WHERE {' AND '.join(conditions)}" if conditions else ""

    def finish(self, outputs: list[Expr], body: str, rows: int, may_convert: bool) -> Query:
        """Adds DISTINCT, DISTINCT ON, ORDER BY or a limit, or none of them."""
        prefix = suffix = ""
        if (may_convert or all(output.is_key for output in outputs)) and self.chance(0.12):
            prefix, outputs = "DISTINCT ", [output.as_key() for output in outputs]
        total = self.ordering(self.rng.sample(outputs, len(outputs)))
        lead = self.rng.choice(outputs).as_key()
        if not prefix and self.chance(0.06):
            prefix, suffix = f"DISTINCT ON ({comma([lead])}) ", f" ORDER BY {self.ordering([lead])}, {total}"
            suffix += self.limit() if self.chance(0.2) else ""
        elif self.chance(0.04):
            suffix = f" ORDER BY {self.ordering([lead])} FETCH FIRST {self.rng.randint(1, 5)} ROWS WITH TIES"
        elif self.chance(0.14):
            suffix = f" ORDER BY {total}{self.limit() if self.chance(0.8) else ''}"
        return Query(f"SELECT {prefix}{select_list(outputs)}{body}{suffix}", tuple(e.type for e in outputs), rows)

    def limit(self) -> str:
        limit, offset = self.rng.randint(1, 8), self.rng.randint(1, 3)
        return self.rng.choice([f" LIMIT {limit}", f" LIMIT {limit}", f" LIMIT {limit} OFFSET {offset}",
                                f" OFFSET {offset}", f" OFFSET {offset} FETCH FIRST {limit} ROWS WITH TIES"])
