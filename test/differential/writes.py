"""Random writes. None can break a constraint, and none depends on the order in which rows are scanned."""

from collections.abc import Callable, Sequence
from random import Random

from schema import DDL, ID, PARTITIONS, READING, TABLES, Column, Table
from sqltypes import Type, literal, null
from steps import Run, Step, Write

NULL_SHARE = 0.15


def value(rng: Random, table: Table, column: Column) -> str:
    if column.nullable and rng.random() < NULL_SHARE:
        return null(column.type)
    if column == ID or column.references:
        return str(rng.randint(1, (column.references or table).rows))
    return literal(rng, column.type)


def new_rows(rng: Random, table: Table, count: int) -> str:
    """A query for rows whose parents exist: with distinct ids if the table has a key, else with duplicates."""
    rows = [[value(rng, table, column) for column in table.columns] for _ in range(count)]
    if table.has_key:
        for row, key in zip(rows, rng.sample(range(1, table.rows + 1), count), strict=True):
            row[0] = str(key)
    else:
        rows += [row for row in rows if rng.random() < 0.2]
    values = ", ".join(f"({', '.join(row)})" for row in rows)
    checks = [f"({c.name} IS NULL OR {c.name} IN (SELECT id FROM {c.references.name}))"
              for c in table.columns if c.references]
    where = f" WHERE {' AND '.join(checks)}" if checks else ""
    return f"SELECT * FROM (VALUES {values}) new ({', '.join(column.name for column in table.columns)}){where}"


def some_rows(rng: Random, table: Table) -> str:
    column = ID if table.has_key and rng.random() < 0.6 else rng.choice(table.columns)
    return f"{column.name} IS NOT DISTINCT FROM {value(rng, table, column)}"


def insert(rng: Random, table: Table, count: int = 0) -> str:
    rows = new_rows(rng, table, count or rng.randint(1, 4))
    return f"INSERT INTO {table.name} {rows}{' ON CONFLICT DO NOTHING' if table.has_key else ''}"


def fill(rng: Random, table: Table) -> list[str]:
    """Several statements, so that a failing case can shrink to fewer rows."""
    if table.has_key:
        return [insert(rng, table, count) for count in (3, table.rows // 2, table.rows - 1)]
    return [insert(rng, table, table.rows // 4) for _ in range(4)]


def update(rng: Random, table: Table) -> str:
    assignments, conditions = [], [some_rows(rng, table)] if rng.random() < 0.93 else ["true"]
    for column in rng.sample([c for c in table.columns if c != ID], rng.randint(1, 2)):
        new = value(rng, table, column)
        if column.references:
            conditions.append(f"({new} IS NULL OR {new} IN (SELECT id FROM {column.references.name}))")
        elif column.type in (Type.INT, Type.FIXED, Type.NUMERIC) and rng.random() < 0.3:
            new = f"{column.name} + {rng.choice(['1', '-1', '0.0'])}"  # adding 0.0 changes at most the scale
        assignments.append(f"{column.name} = {new}")
    return f"UPDATE {table.name} SET {', '.join(assignments)} WHERE {' AND '.join(conditions)}"


def delete(rng: Random, table: Table) -> str:
    return f"DELETE FROM {table.name} WHERE {some_rows(rng, table)}"


def upsert(rng: Random, table: Table) -> str:
    column = rng.choice(table.columns[1:]).name
    rows = new_rows(rng, table, 3)
    return f"INSERT INTO {table.name} {rows} ON CONFLICT (id) DO UPDATE SET {column} = excluded.{column}"


def merge(rng: Random, table: Table) -> str:
    column = rng.choice(table.columns[1:]).name
    return (f"MERGE INTO {table.name} t USING ({new_rows(rng, table, 2)}) s ON s.id = t.id"
            f" WHEN MATCHED AND t.id % 4 = 0 THEN DELETE WHEN MATCHED THEN UPDATE SET {column} = s.{column}"
            f" WHEN NOT MATCHED THEN INSERT VALUES ({', '.join(f's.{c.name}' for c in table.columns)})")


def change_key(rng: Random, table: Table) -> str:
    old, new = value(rng, table, ID), value(rng, table, ID)
    return f"UPDATE {table.name} SET id = {new} WHERE id = {old} AND {new} NOT IN (SELECT id FROM {table.name})"


def delete_and_put_back(rng: Random, table: Table) -> str:
    copies = f"generate_series(1, {rng.randint(1, 2)})"
    return f"WITH gone AS ({delete(rng, table)} RETURNING *) INSERT INTO {table.name} SELECT gone.* FROM gone, {copies}"


def delete_from_partition(rng: Random, table: Table) -> str:
    return f"DELETE FROM {rng.choice(PARTITIONS)} WHERE {some_rows(rng, table)}"


def statement(rng: Random, tables: Sequence[Table]) -> str:
    table = rng.choice(tables if rng.random() < 0.9 else TABLES)
    kinds: list[Callable[[Random, Table], str]] = [insert, insert, update, update, update, delete, delete]
    kinds += [upsert, upsert, merge, change_key] if table.has_key else [insert, delete_and_put_back]
    return rng.choice(kinds + [delete_from_partition] * (table is READING))(rng, table)


def truncate(rng: Random, tables: Sequence[Table]) -> list[Write]:
    table = rng.choice(tables)
    name = rng.choice((table.name, *PARTITIONS)) if table is READING else table.name
    refilled = [t for t in TABLES[TABLES.index(table):] if t is table or table.has_key and t.has_key]
    refills = [Write(sql) for t in refilled for sql in fill(rng, t)]
    return [Write(f"TRUNCATE {name} CASCADE"), *(refills if rng.random() < 0.8 else [])]


def savepoint(rng: Random, tables: Sequence[Table]) -> Write:
    inside = [statement(rng, tables) for _ in range(rng.randint(1, 2))]
    if rng.random() < 0.3:
        inside.append(savepoint(rng, tables).sql)
    ending = rng.choice(["ROLLBACK TO s; RELEASE s", "ROLLBACK TO s; RELEASE s", "RELEASE s"])
    return Write("; ".join(["SAVEPOINT s", *inside, ending]))


def batch(rng: Random, tables: Sequence[Table], size: int) -> list[Write]:
    """The writes of one transaction, mostly to `tables`."""
    writes = [savepoint(rng, tables) if rng.random() < 0.15 else Write(statement(rng, tables)) for _ in range(size)]
    if rng.random() < 0.05:
        at = rng.randint(0, size)
        writes[at:at] = truncate(rng, tables)
    return writes


def populated_schema(rng: Random) -> list[Step]:
    steps: list[Step] = [Run(";\n".join(DDL))]
    steps += [Write(sql) for table in TABLES for sql in fill(rng, table)]
    return steps + [Write(f"ANALYZE {', '.join(table.name for table in TABLES)}")] * (rng.random() < 0.7)
