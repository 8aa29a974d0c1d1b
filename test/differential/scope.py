"""What the parts of the query generator pass to each other."""

from dataclasses import dataclass, replace

from sqltypes import Expr, Type

MAX_WORK = 1200  # estimated rows of a FROM clause, times how often it is evaluated


@dataclass(frozen=True)
class Query:
    """A SELECT whose columns are named c1, c2, ..."""

    sql: str
    types: tuple[Type, ...]
    rows: int  # a rough estimate

    def exprs(self, alias: str) -> tuple[Expr, ...]:
        return tuple(Expr(f"{alias}.c{i}", of, is_column=True) for i, of in enumerate(self.types, 1))


@dataclass(frozen=True)
class Scope:
    """What an expression may mention, and roughly how many times it is evaluated."""

    local: tuple[Expr, ...] = ()
    outer: tuple[Expr, ...] = ()
    ctes: tuple[tuple[str, Query], ...] = ()
    evaluations: int = 1

    def over(self, local: tuple[Expr, ...], rows: int = 1) -> "Scope":
        return replace(self, local=local, evaluations=self.evaluations * rows)

    def nested(self) -> "Scope":
        """The scope around a correlated subquery."""
        return replace(self, local=(), outer=self.outer + tuple(e for e in self.local if e.is_column))

    def uncorrelated(self) -> "Scope":
        return Scope(ctes=self.ctes)

    @property
    def spare_rows(self) -> int:
        return MAX_WORK // self.evaluations


def select_list(outputs: list[Expr]) -> str:
    return ", ".join(f"{output.sql} AS c{i}" for i, output in enumerate(outputs, 1))


def comma(exprs: list[Expr] | tuple[Expr, ...]) -> str:
    return ", ".join(expr.sql for expr in exprs)
