"""The SQL for some columns and rows of a stored table."""

import datetime
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import polars as pl

from pyplyne.formats.databases.connection import StoredTable, quoted
from pyplyne.plan.conditions import ColumnTest, Condition, Junction, mapped

SURE_DIGITS = 15  # a float tells apart all decimals of this many


class Select(NamedTuple):
    sql: str
    params: Sequence[Any] = ()

    def __str__(self) -> str:
        return f"{self.sql}, with params={list(self.params)!r}" if self.params else self.sql


def supported(condition: Condition, table: StoredTable, schema: Mapping[str, pl.DataType]) -> Condition:
    """Without the tests whose meaning might differ in the database."""

    def keep(test: ColumnTest) -> Condition:
        if test.column not in schema or not _operand(test, table):
            return None
        return test if all(_compares_exactly(value, schema[test.column]) for value in test.values) else None

    return mapped(condition, keep)


def select(table: StoredTable, columns: Sequence[str], condition: Condition, mark: str, limit: int = 0) -> Select:
    """`condition` is `supported`. `mark` and a number make a placeholder. With a `limit`, any rows may be left out."""
    params: list[Any] = []

    def rendered(part: ColumnTest | Junction) -> str:
        if isinstance(part, Junction):
            return "(" + f" {part.word} ".join(map(rendered, part.parts)) + ")"
        marks = ", ".join(f"{mark}{number}" for number, _ in enumerate(part.values, len(params) + 1))
        params.extend(part.values)
        return f"{_operand(part, table)} {part.operator} {f'({marks})' if 'IN' in part.operator else marks}".strip()

    listed, source = ", ".join(map(quoted, columns)), table.sql
    if condition:
        # The rows that could change a column's type are fetched too, so that no type depends on the condition.
        fits = ((quoted(name), table.columns[name].fits) for name in columns)
        doubts = [f"(({sql}) IS NOT TRUE AND {name} IS NOT NULL)" for name, sql in fits if sql]
        source += f" WHERE {_any([rendered(condition), *doubts])}"
    if limit:
        source = f"(SELECT {table.order}, {listed} FROM {source} LIMIT {limit}) AS found"
    order = f" ORDER BY {table.order}" if condition or not table.scans_in_order else ""
    return Select(f"SELECT {listed} FROM {source}{order}", params)


def _any(terms: list[str]) -> str:
    """SQLite limits how deep an expression may be, and a wide table has many terms."""
    if len(terms) <= 32:
        return " OR ".join(terms)
    return f"({_any(terms[: len(terms) // 2])}) OR ({_any(terms[len(terms) // 2 :])})"


def _operand(test: ColumnTest, table: StoredTable) -> str | None:
    column = table.columns[test.column]
    return column.ordered if test.operator in ("<", "<=", ">", ">=") else column.equal


def _compares_exactly(value: object, dtype: pl.DataType) -> bool:
    """Whether neither side is rounded, cut or converted for the comparison, in Polars or in a database."""
    match value:
        case bool():
            return dtype == pl.Boolean
        case int() | Decimal() if isinstance(dtype, pl.Decimal):
            scaled = Decimal(value).scaleb(dtype.scale)
            is_short = len(Decimal(value).as_tuple().digits) <= SURE_DIGITS + 8
            return is_short and scaled == scaled.to_integral_value() and abs(scaled) < 10**SURE_DIGITS
        case int():
            return abs(value) < 2**63 if dtype.is_integer() else dtype == pl.Float64 and abs(value) < 2**53
        case float():
            return dtype == pl.Float64 and value == value  # SQLite binds NaN as null
        case str():
            return dtype == pl.String and "\0" not in value
        case datetime.datetime():
            return dtype == pl.Datetime("us", "UTC" if value.tzinfo else None) and (
                getattr(dtype, "time_zone", None) is None
            ) == (value.tzinfo is None)
        case datetime.date():
            return dtype == pl.Date
    return False
