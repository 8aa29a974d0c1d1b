"""The tables under test. They hold tens of rows over few values, so that most writes make or break a join or group."""

import re
from dataclasses import dataclass

from sqltypes import DOMAINS, Expr, Type


@dataclass(frozen=True)
class Column:
    name: str
    type: Type
    nullable: bool = True
    references: "Table | None" = None

    def ddl(self) -> str:
        sql_type = "numeric(12, 2)" if self.type is Type.FIXED else DOMAINS[self.type].sql_type
        text = f"{self.name} {sql_type}{'' if self.nullable else ' NOT NULL'}"
        if self.references:
            on_delete = "SET NULL" if self.nullable else "CASCADE"
            text += f" REFERENCES {self.references.name} ON UPDATE CASCADE ON DELETE {on_delete}"
        return text


@dataclass(frozen=True)
class Table:
    name: str
    rows: int  # the usual number; ids run from 1 to this
    columns: tuple[Column, ...]
    partitioning: str = ""

    @property
    def has_key(self) -> bool:
        return self.columns[0] == ID

    def ddl(self) -> str:
        parts = [column.ddl() for column in self.columns] + ["PRIMARY KEY (id)"] * self.has_key
        return f"CREATE TABLE {self.name} ({', '.join(parts)}) {self.partitioning}".strip()

    def exprs(self, alias: str) -> list[Expr]:
        exprs = [Expr(f"{alias}.{column.name}", column.type, is_column=True) for column in self.columns]
        if self.has_key:
            exprs[0] = Expr(exprs[0].sql, Type.INT, is_column=True, determines=tuple(exprs[1:]))
        return exprs


ID = Column("id", Type.INT, nullable=False)
REGION = Table("region", 5, (ID, Column("name", Type.TEXT, nullable=False), Column("rate", Type.FLOAT)))
CUSTOMER = Table("customer", 10, (
    ID, Column("region_id", Type.INT, nullable=False, references=REGION), Column("name", Type.TEXT),
    Column("tier", Type.INT), Column("balance", Type.FIXED), Column("active", Type.BOOL),
))
PURCHASE = Table("purchase", 24, (
    ID, Column("customer_id", Type.INT, nullable=False, references=CUSTOMER),
    Column("region_id", Type.INT, references=REGION), Column("qty", Type.INT), Column("price", Type.FIXED),
    Column("weight", Type.NUMERIC), Column("tag", Type.TEXT), Column("placed_at", Type.TIMESTAMP),
))
NOTE = Table("note", 16, (
    Column("customer_id", Type.INT), Column("tag", Type.TEXT), Column("qty", Type.INT), Column("score", Type.FLOAT),
    Column("views", Type.BIGINT), Column("due", Type.DATE),
))
READING = Table("reading", 18, (
    Column("due", Type.DATE), Column("customer_id", Type.INT), Column("qty", Type.INT, nullable=False),
    Column("weight", Type.NUMERIC), Column("active", Type.BOOL),
), "PARTITION BY RANGE (due)")
EDGE = Table("edge", 10, (Column("src", Type.INT), Column("dst", Type.INT)))
TABLES = (REGION, CUSTOMER, PURCHASE, NOTE, READING, EDGE)  # parents first
PARTITIONS = ("reading_january", "reading_february", "reading_other")

TAG_TOTAL = Table("tag_total", 8, (Column("tag", Type.TEXT), Column("n", Type.BIGINT), Column("price", Type.FIXED)))
SALE = Table("sale", 18, (Column("tier", Type.INT), Column("qty", Type.INT), Column("placed_at", Type.TIMESTAMP)))
PLAIN_VIEWS = (TAG_TOTAL, SALE)

DDL = [
    *(table.ddl() for table in TABLES),
    "CREATE TABLE reading_january PARTITION OF reading FOR VALUES FROM ('2024-01-01') TO ('2024-02-01')",
    # This partition's columns are in another order than its parent's.
    f"CREATE TABLE reading_february ({', '.join(column.ddl() for column in reversed(READING.columns))})",
    "ALTER TABLE reading ATTACH PARTITION reading_february FOR VALUES FROM ('2024-02-01') TO ('2024-03-01')",
    "CREATE TABLE reading_other PARTITION OF reading DEFAULT",
    "CREATE INDEX ON purchase (customer_id, price)",
    "CREATE VIEW tag_total AS SELECT tag, count(*) AS n, sum(price) AS price FROM purchase GROUP BY tag",
    "CREATE VIEW sale AS SELECT tier, qty, placed_at FROM purchase JOIN customer c ON c.id = customer_id WHERE qty > 0",
    "CREATE FUNCTION add_square(bigint, int) RETURNS bigint IMMUTABLE STRICT RETURN $1 + ($2 % 100) * ($2 % 100)",
    "CREATE AGGREGATE sum_squares(int) (sfunc = add_square, stype = bigint, initcond = 0)",
]


def tables_in(query: str) -> list[Table]:
    words = set(re.findall(r"\w+", query))
    behind_views = [PURCHASE, CUSTOMER] if any(view.name in words for view in PLAIN_VIEWS) else []
    return [table for table in TABLES if table.name in words or table in behind_views]
