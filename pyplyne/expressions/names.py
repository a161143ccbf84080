"""Finds the column that a program names."""

from collections.abc import Collection

import polars as pl

from pyplyne.catalogue import columns as rules


class ColumnNotFoundError(pl.exceptions.ColumnNotFoundError, NameError):
    pass


def resolve(name: str, columns: Collection[str], where: str = "") -> str:
    spelling = rules.spelling_of(name, columns)
    if spelling is None:
        raise rules.unknown(name, columns, where, ColumnNotFoundError)
    return spelling
