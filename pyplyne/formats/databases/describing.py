"""What a read will give, without running its query."""

import os
import re
from collections.abc import Collection, Mapping

import polars as pl

from pyplyne.formats.absence import may_be_missing
from pyplyne.formats.databases.source import connected, sql_of, table_named
from pyplyne.formats.databases.tables import label_of
from pyplyne.stores.locations import DatabaseTable


def describe(
    query: str, uri: str, written: Collection[str], reshaped: Collection[str], options: Mapping[str, object]
) -> dict[str, pl.DataType | None] | None:
    """None where it can't be told before these tables are `written`, of which the `reshaped` may get other columns."""
    optional, file = may_be_missing(options), DatabaseTable(uri).local_path
    if file and not os.path.exists(file) and (optional or written):
        return None
    try:
        with connected(label_of(query, uri), uri) as database:
            if reshaped and _mentions(query, [*reshaped, *database.views()]):
                return None
            if optional and (name := table_named(query, database)) and not database.has_table(name):
                return None
            columns = database.describe(sql_of(query, database))
    except (OSError, ValueError):
        if _mentions(query, written):  # which may be made by then
            return None
        raise
    # A repeated name, or an expression that has none, is only named for certain by running the query.
    is_sure = len(dict(columns)) == len(columns) and not any(re.search(r":\d+$|\bNULL\b", name) for name, _ in columns)
    return dict(columns) if is_sure else None


def _mentions(query: str, tables: Collection[str]) -> bool:
    """A query can only reach a table that it names, or through a view that it names."""
    words = set(re.findall(r"\w+", query.casefold()))
    return any(words.issuperset(re.findall(r"\w+", table.rpartition(".")[2].casefold())) for table in tables)
