"""Finds the column that a program names."""

from collections.abc import Collection

import polars as pl

from pyplyne.diagnostics import did_you_mean, with_hint

SHOWN_COLUMNS = 20


class ColumnNotFoundError(pl.exceptions.ColumnNotFoundError, NameError):
    pass


def resolve(name: str, columns: Collection[str], where: str = "") -> str:
    """The column of exactly this name, else the only one that differs in case."""
    if name in columns:
        return name
    alike = [known for known in columns if known.casefold() == name.casefold()]
    if len(alike) != 1:
        raise unknown_column(name, columns, where)
    return alike[0]


def unknown_column(name: str, columns: Collection[str], where: str = "") -> ColumnNotFoundError:
    listed = ", ".join(list(columns)[:SHOWN_COLUMNS]) + (", ..." if len(columns) > SHOWN_COLUMNS else "")
    hint = did_you_mean(name, columns) or (f"the columns are {listed}" if columns else "the table has no columns")
    return with_hint(ColumnNotFoundError(f"there is no column `{name}`{where}"), hint)
