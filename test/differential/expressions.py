"""Random scalar expressions, conditions and the subqueries in them. None can raise an error."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import count
from random import Random

from schema import CUSTOMER, PURCHASE, REGION
from scope import Query, Scope
from sqltypes import DOMAINS, NUMBERS, Expr, Type, literal

# <TYPE> stands for an operand. Floats are never negated or multiplied: -0 equals 0 but prints differently.
OPERATIONS = {
    Type.INT: ["(<INT> + <INT>)", "(<INT> - <INT>)", "(<INT> % 3)", "(<INT> / nullif(<INT>, 0))", "abs(<INT>)",
               "(<INT> * 2)", "length(<TEXT>)", "extract(month FROM <DATE>)::int", "(<DATE> - <DATE>)"],
    Type.BIGINT: ["(<BIGINT> + <INT>)", "(<BIGINT> / 2)", "(<BIGINT> - <BIGINT>)"],
    Type.FIXED: ["(<FIXED> + <FIXED>)", "(<FIXED> * <INT>)", "round(<NUMERIC>, 2)", "(- <FIXED>)"],
    Type.NUMERIC: ["(<NUMERIC> + <NUMERIC>)", "(<FIXED> * (1 - <NUMERIC>))", "(<FIXED> / nullif(<INT>, 0))"],
    Type.FLOAT: ["(<FLOAT> + <FLOAT>)", "(<FLOAT> - <INT>)", "abs(<FLOAT>)"],
    Type.RATIO: ["(<FLOAT> / 3)"],
    Type.TEXT: ["(<TEXT> || <TEXT>)", "upper(<TEXT>)", "left(<TEXT>, 1)", "(<NUMERIC>)::text"],
    Type.BOOL: ["(<TEXT> LIKE 'a%')", "(<BOOL> IS NOT TRUE)", "(<INT> % 2 = 0)"],
    Type.DATE: ["(<DATE> + <INT>)", "(<TIMESTAMP>)::date"],
    Type.TIMESTAMP: ["date_trunc('day', <TIMESTAMP>)", "date_trunc('month', <TIMESTAMP>)",
                     "date_bin('6 hours', <TIMESTAMP>, '2020-01-01')", "(<DATE> + interval '1 hour')"],
    Type.OPAQUE: ["ARRAY[<INT>, <INT>]", "to_json(<TEXT>)", "point(<INT>, <INT>)"],
}
OPERATIONS_ON_ANY = ["coalesce(<T>, <T>)", "nullif(<T>, <T>)", "CASE WHEN <BOOL> THEN <T> ELSE <T> END",
                     "CASE WHEN <BOOL> THEN <T> END"]
OPERAND = re.compile(r"<([A-Z]+)>")
COMPARISONS = ["=", "<>", "<", "<=", ">", ">="]
DIRECTIONS = ["", "", " DESC", " NULLS FIRST", " DESC NULLS LAST"]


class Expressions(ABC):
    """`fuel` is how many more nested queries and joins the statement may have."""

    def __init__(self, rng: Random, fuel: int) -> None:
        self.rng = rng
        self.fuel = fuel
        self.serial = count(1)

    @abstractmethod
    def query(self, scope: Scope, wanted: Sequence[Type] = ()) -> Query:
        """Any query, with columns of the `wanted` types if there are any."""

    @abstractmethod
    def one_row_query(self, scope: Scope, wanted: Type) -> Query:
        """A query of one column and at most one row."""

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def spend(self, probability: float) -> bool:
        if self.fuel <= 0 or not self.chance(probability):
            return False
        self.fuel -= 1
        return True

    def alias(self, prefix: str = "t") -> str:
        return f"{prefix}{next(self.serial)}"

    def some(self, exprs: Sequence[Expr], most: int) -> list[Expr]:
        return self.rng.sample(exprs, self.rng.randint(1, min(most, len(exprs))))

    def column(self, scope: Scope) -> Expr:
        return self.rng.choice(scope.local).as_scalar()

    def operand(self, scope: Scope, of: Type) -> str:
        visible = scope.local + (scope.outer if self.chance(0.3) else ())
        candidates = [expr for expr in visible if expr.type is of]
        if candidates and self.chance(0.7):
            return self.rng.choice(candidates).sql
        if of is Type.BOOL:
            return self.test(scope)
        return self.derived(scope).as_type(of).sql if self.chance(0.15) else literal(self.rng, of, 0.03)

    def derived(self, scope: Scope) -> Expr:
        """An operation on a column, so never a constant."""
        column = self.column(scope)
        slot = f"<{column.type.name}>"
        choices = [(of, form) for of, forms in OPERATIONS.items() for form in forms if slot in form]
        choices += [(column.type, form.replace("<T>", slot)) for form in OPERATIONS_ON_ANY]
        of, form = self.rng.choice(choices)
        pieces = [OPERAND.sub(lambda m: self.operand(scope, Type[m[1]]), piece) for piece in form.split(slot, 1)]
        return Expr(column.sql.join(pieces), of)

    def value(self, scope: Scope) -> Expr:
        if self.may_nest(scope, 0.07):
            return self.subquery_value(scope)
        if self.chance(0.7):
            return self.rng.choice(scope.local)
        return Expr(self.condition(scope), Type.BOOL) if self.chance(0.15) else self.derived(scope)

    def ordering(self, exprs: Sequence[Expr]) -> str:
        """An ORDER BY list under which rows tie only if they print the same in all of `exprs`."""
        keys = [expr.sql if expr.is_key else f"({expr.sql})::text" for expr in exprs]
        return ", ".join(key + self.rng.choice(DIRECTIONS) for key in keys)

    def comparable_pair(self, left: Sequence[Expr], right: Sequence[Expr]) -> tuple[str, str]:
        pairs = [(a, b) for a in left for b in right if a.type is b.type is not Type.OPAQUE]
        if not pairs or self.chance(0.1):
            a, b = self.rng.choice(left).as_scalar(), self.rng.choice(right)
            return a.sql, (b if a.type in NUMBERS and b.type in NUMBERS else b.as_type(a.type)).sql
        foreign_keys = [(a, b) for a, b in pairs if a.sql.endswith("id") and b.sql.endswith("id")]
        a, b = self.rng.choice(foreign_keys if foreign_keys and self.chance(0.5) else pairs)
        return a.sql, b.sql

    def link(self, left: Sequence[Expr], right: Sequence[Expr], operator: str = "=") -> str:
        return "({1} {0} {2})".format(operator, *self.comparable_pair(left, right))

    def loose_link(self, left: Sequence[Expr], right: Sequence[Expr]) -> str:
        if self.chance(0.25):
            return f"({self.link(left, right)} OR {self.link(left, right)})"
        return self.link(left, right, self.rng.choice([*COMPARISONS[1:], "IS NOT DISTINCT FROM"]))

    def test(self, scope: Scope) -> str:
        subject = self.derived(scope).as_scalar() if self.chance(0.15) else self.column(scope)
        low, high = literal(self.rng, subject.type), literal(self.rng, subject.type, 0.05)
        if subject.type is Type.BOOL and self.chance(0.7):
            return subject.sql
        others = [e.sql for e in scope.local + scope.outer if e.type is subject.type and e.sql != subject.sql]
        other = self.rng.choice(others) if others and self.chance(0.3) else low
        comparisons = [f"{operator} {other}" for operator in [*COMPARISONS, "IS DISTINCT FROM"]]
        tests = ["IS NULL", "IS NOT NULL", f"IN ({low}, {high})", f"NOT IN ({low}, {high})",
                 f"BETWEEN SYMMETRIC {low} AND {high}"]
        mostly_true = ["IS NOT NULL", f"<> {low}", f"IS DISTINCT FROM {low}"]  # or most results would be empty
        return f"({subject.sql} {self.rng.choice(mostly_true if self.chance(0.25) else comparisons + tests)})"

    def condition(self, scope: Scope) -> str:
        if self.may_nest(scope, 0.35):
            return self.subquery_test(scope)
        if self.chance(0.25):
            return f"({self.condition(scope)} {self.rng.choice(['AND', 'OR', 'OR'])} {self.condition(scope)})"
        return f"(NOT {self.condition(scope)})" if self.chance(0.07) else self.test(scope)

    def may_nest(self, scope: Scope, probability: float) -> bool:
        return scope.spare_rows >= 1 and self.spend(probability)

    def subquery_scope(self, scope: Scope, correlated_share: float) -> Scope:
        return scope.nested() if scope.spare_rows >= 5 and self.chance(correlated_share) else scope.uncorrelated()

    def scalar_subquery(self, scope: Scope, of: Type) -> Expr:
        keys = [expr for expr in scope.local if expr.is_column and expr.type is Type.INT]
        if keys and self.chance(0.2):
            table, alias = self.rng.choice([REGION, CUSTOMER, PURCHASE]), self.alias()
            output = self.fit(table.exprs(alias), [of])[0]
            where = f"{alias}.id = {self.rng.choice(keys).sql}"
            return Expr(f"(SELECT {output.sql} FROM {table.name} {alias} WHERE {where})", of)
        return Expr(f"({self.one_row_query(self.subquery_scope(scope, 0.7), of).sql})", of)

    def subquery_value(self, scope: Scope) -> Expr:
        of = self.rng.choice(list(DOMAINS))
        if self.chance(0.7):
            return self.scalar_subquery(scope, of)
        elements, alias = self.query(self.subquery_scope(scope, 0.7), [of]), self.alias()
        order = self.ordering(elements.exprs(alias))
        return Expr(f"ARRAY(SELECT {alias}.c1 FROM ({elements.sql}) {alias} ORDER BY {order})", Type.OPAQUE)

    def subquery_test(self, scope: Scope) -> str:
        subject, operator = self.column(scope), self.rng.choice(COMPARISONS)
        kind = self.rng.choice(["exists", "exists", "in", "in", "quantified", "scalar", "row"])
        negation = self.rng.choice(["", "NOT "])
        if kind == "exists":
            return f"({negation}EXISTS ({self.query(self.subquery_scope(scope, 0.95)).sql}))"
        if kind == "scalar":
            return f"({subject.sql} {operator} {self.scalar_subquery(scope, subject.type).sql})"
        subjects = [subject, self.column(scope)] if kind == "row" else [subject]
        inner = self.query(self.subquery_scope(scope, 0.4), [s.type for s in subjects])
        test = f"{operator} {self.rng.choice(['ANY', 'ALL'])}" if kind == "quantified" else f"{negation}IN"
        return f"(({', '.join(s.sql for s in subjects)}) {test} ({inner.sql}))"

    def fit(self, exprs: Sequence[Expr], wanted: Sequence[Type]) -> list[Expr]:
        """One of `exprs` for each wanted type, converted if none has that type."""
        return [self.rng.choice([e for e in exprs if e.type is of] or exprs).as_type(of) for of in wanted]
