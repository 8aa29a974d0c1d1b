"""The types that generated SQL uses, their few values, and how to get from one type to another.

Types are finer than PostgreSQL's, so that an answer never depends on a choice that SQL leaves open.
"""

from dataclasses import dataclass
from enum import Enum, auto
from random import Random


class Type(Enum):
    INT = auto()
    BIGINT = auto()
    FIXED = auto()  # numeric of scale 2
    NUMERIC = auto()  # numeric of any scale: 1.5 equals 1.50 but prints differently, so it is never a key
    FLOAT = auto()  # float8 in quarters, whose sums are exact in any order
    RATIO = auto()  # any float8: never summed
    TEXT = auto()
    BOOL = auto()
    DATE = auto()
    TIMESTAMP = auto()
    OPAQUE = auto()  # arrays and JSON: only passed along or printed


@dataclass(frozen=True)
class Domain:
    sql_type: str
    values: tuple[str, ...]  # ascending
    to_int: str
    from_int: str
    rare_values: tuple[str, ...] = ()


NOT_FINITE = ("NaN", "Infinity", "-Infinity")
NUMBER_TO_INT = "least(greatest({}, -2), 9)::int"
DAYS = ("2023-12-31", "2024-01-01", "2024-01-02", "2024-01-31", "2024-02-01", "2024-02-29", "2024-03-01")
TIMES = ("2023-12-31 23:59:59", "2024-01-01 00:00", "2024-01-01 00:30", "2024-01-01 13:00", "2024-01-02 00:00",
         "2024-01-31 09:15", "2024-02-01 00:00", "2024-02-29 18:45")
DOMAINS = {
    Type.INT: Domain("int", ("-1", "0", "1", "2", "3", "4", "5", "6"), "{}", "{}"),
    Type.BIGINT: Domain("bigint", ("-2", "0", "1", "2", "3", "5", "5000000000"), "({} % 7)::int", "({})::bigint"),
    Type.FIXED: Domain("numeric", ("-2.50", "0.00", "1.00", "1.50", "2.25", "4.00", "19.99"), NUMBER_TO_INT,
                       "({} * 0.50)"),
    Type.NUMERIC: Domain("numeric", ("-1.5", "0", "0.000", "1", "1.0", "1.5", "1.50", "2.125", "7.00001"),
                         NUMBER_TO_INT, "({})::numeric", NOT_FINITE),
    Type.FLOAT: Domain("float8", ("-1.25", "0", "0.25", "1", "1.5", "3", "1024.75"), NUMBER_TO_INT, "({})::float8",
                       NOT_FINITE),
    Type.RATIO: Domain("float8", ("0", "0.1", "0.5", "1", "2.7"), NUMBER_TO_INT, "({} / 3::float8)"),
    Type.TEXT: Domain("text", ("", "A", "a", "ab", "b", "it's", "é"), "(length({}) % 7)", "({})::text"),
    Type.BOOL: Domain("bool", ("false", "true"), "({})::int", "({} > 1)"),
    Type.DATE: Domain("date", DAYS, "(extract(day FROM {})::int % 7)", "(date '2024-01-01' + {})"),
    Type.TIMESTAMP: Domain("timestamp", TIMES, "(extract(hour FROM {})::int % 7)",
                           "(timestamp '2024-01-01' + {} * interval '12 hours')"),
}
NUMBERS = (Type.INT, Type.BIGINT, Type.FIXED, Type.NUMERIC, Type.FLOAT, Type.RATIO)


@dataclass(frozen=True)
class Expr:
    sql: str
    type: Type
    is_column: bool = False  # only a bare column may be mentioned in a subquery: `count(*)` would change its meaning
    determines: tuple["Expr", ...] = ()  # for a primary key, the rest of its row

    @property
    def is_key(self) -> bool:
        """Whether equal values always print the same."""
        return self.type not in (Type.NUMERIC, Type.OPAQUE)

    def as_key(self) -> "Expr":
        if self.type is Type.NUMERIC:
            return Expr(f"round({self.sql}, 2)", Type.FIXED)
        return self.as_scalar()

    def as_scalar(self) -> "Expr":
        return Expr(f"({self.sql})::text", Type.TEXT) if self.type is Type.OPAQUE else self

    def as_type(self, wanted: Type) -> "Expr":
        source = self.as_scalar()
        if source.type is wanted:
            return source
        return Expr(DOMAINS[wanted].from_int.format(DOMAINS[source.type].to_int.format(source.sql)), wanted)


def constant(value: str, of: Type) -> str:
    if of is Type.INT and value.isdigit():
        return value
    quoted = value.replace("'", "''")
    return f"'{quoted}'::{DOMAINS[of].sql_type}"


def null(of: Type) -> str:
    return f"NULL::{DOMAINS[of].sql_type}"


def literal(rng: Random, of: Type, null_share: float = 0.0) -> str:
    domain = DOMAINS[of]
    if rng.random() < null_share:
        return null(of)
    rare = domain.rare_values and rng.random() < 0.03
    return constant(rng.choice(domain.rare_values if rare else domain.values), of)
