"""Reads a column that a reader has already made numbers or dates, as if it were still the file's text."""

import polars as pl

from pyplyne.diagnostics import with_hint
from pyplyne.expressions.column import Column
from pyplyne.expressions.scalars.text import not_text
from pyplyne.expressions.scalars.time import field_order, has_iso_order
from pyplyne.plan.notations import DateNotation, Notation, NoValues, NumberNotation
from pyplyne.plan.provenance import notations_of, why_unread
from pyplyne.plan.table import Table


def number_with_mark(x: Column, mark: str) -> pl.Expr:
    value, notation = x.to(pl.Float64), _notation(x)
    if notation == NoValues() or (isinstance(notation, NumberNotation) and notation.mark in ("", mark)):
        return value
    if not isinstance(notation, NumberNotation):
        raise _not_text(x, f'decimal="{mark}"', "numbers, and how they were written isn't known")
    if not notation.ambiguous:
        raise _not_text(x, f'decimal="{mark}"', f'numbers, read with the decimal mark "{notation.mark}"')
    if x.kind == "int":
        return pl.when(value.abs() >= 1000).then((value / 1000).round(3)).otherwise(value)
    had_mark = (value != value.round()) | value.is_in(pl.Series(notation.marked, dtype=pl.Float64).implode())
    return pl.when(had_mark).then((value * 1000).round()).otherwise(value)


def date_text(x: Column, format: str) -> Column:
    """Text to read with this format, or `x` itself where reading it could only give what it holds."""
    notation = _notation(x)
    if x.kind == "int":
        if isinstance(notation, NumberNotation) and notation.mark:
            raise _not_text(x, "the format", "numbers, which weren't written as plain digits")
        return x
    if isinstance(notation, DateNotation) and (
        not notation.shifted or field_order(format) == field_order(notation.format)
    ):
        offset = ("Z" if format.endswith("Z") else "+00:00") if notation.shifted else ""
        return x.draft.wrap(x.expr.dt.to_string(notation.format + offset))
    if notation == NoValues() or has_iso_order(format):
        return x
    raise _not_text(x, "the format", "dates, and how they were written isn't known")


def refuse_unread(x: Column) -> None:
    """For where its values are put in order."""
    if x.dtype == pl.String and x.expr.meta.is_column():
        refuse_unread_in(x.draft.table, x.expr.meta.output_name(), _name_of(x))


def refuse_unread_in(table: Table, stored: str, name: str | None) -> None:
    if reason := why_unread(table, stored):
        error = TypeError(f"{f'`{name}`' if name else 'the column'} is text and would sort wrongly, as {reason}")
        raise with_hint(error, f"to sort it as text, read it with schema_overrides={{{name or 'name'!r}: str}}")


def _notation(x: Column) -> Notation | None:
    if x.kind == "null":
        return NoValues()
    if not x.expr.meta.is_column():
        return None
    table, name = x.draft.table, x.expr.meta.output_name()
    return notations_of(table, [name]).get(name) if name in table.schema else None


def _name_of(x: Column) -> str | None:
    stored = x.expr.meta.output_name() if x.expr.meta.is_column() else None
    return next((name for name, known in x.draft.visible.items() if known == stored), None)


def _not_text(x: Column, option: str, holds: str) -> Exception:
    name = _name_of(x)
    return not_text(option, f"{f'`{name}`' if name else 'the column'} already holds {holds}", name or "name")
