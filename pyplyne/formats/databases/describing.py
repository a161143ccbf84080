"""What a read will give, without running its query."""

import os
import re
from collections.abc import Collection, Mapping
from contextlib import suppress

import polars as pl

from pyplyne.dag.places import may_be_one_table
from pyplyne.formats.absence import may_be_missing
from pyplyne.formats.databases.source import connected, is_one_word, sql_of, table_named
from pyplyne.formats.databases.tables import label_of
from pyplyne.formats.errors import naming
from pyplyne.stores.locations import DatabaseTable, Location


class MistakenQuery(ValueError):
    """SQL that the database refuses, where another error could be that of a database or table that isn't there."""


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
        refuse_mistaken("read", query, uri, written, reshaped)
        if _mentions(query, written):  # which may be made by then
            return None
        raise
    # A repeated name, or an expression that has none, is only named for certain by running the query.
    is_sure = len(dict(columns)) == len(columns) and not any(re.search(r":\d+$|\bNULL\b", name) for name, _ in columns)
    return dict(columns) if is_sure else None


def refuse_mistaken(action: str, sql: str, uri: str, written: Collection[str], reshaped: Collection[str]) -> None:
    """Raises MistakenQuery if the SQL must fail, also once these tables are written."""
    label, mistake = label_of(sql, uri), None
    with suppress(OSError, ValueError, ImportError), connected(label, uri) as database:
        unsettled = [*reshaped, *(table for table in written if not database.has_table(table))]
        is_settled = not (unsettled and _mentions(sql, [*unsettled, *(each.name for each in database.definitions())]))
        mistake = database.mistake_in(sql) if is_settled and table_named(sql, database) is None else None
    if mistake:
        try:
            with naming(action, label):
                raise mistake
        except ValueError as worded:
            raise MistakenQuery(str(worded)) from None


def is_unaffected(query: str, uri: str, options: Mapping[str, object], written: Location) -> bool:
    """Whether the read is proved to give the same with and without this write."""
    label, read = label_of(query, uri), DatabaseTable(uri)
    if not (isinstance(written, DatabaseTable) and written.table) or may_be_one_table(query.strip(), written.table):
        return False
    if (read.engine, read.identity) != (written.engine, DatabaseTable(written.name).identity):
        return False
    if read.local_path and not os.path.exists(read.local_path):
        return is_one_word(query) and may_be_missing(options)
    with connected(label, uri) as database:
        if (name := table_named(query, database)) is None:
            return False
        if database.has_table(written.table) and (
            not database.is_ordinary(written.table) or database.has_side_effects(written.table)
        ):
            return False
        return database.is_ordinary(name) if database.has_table(name) else may_be_missing(options)


def _mentions(query: str, tables: Collection[str]) -> bool:
    """A query can only reach a table that it names, or through a view that it names."""
    words = set(re.findall(r"\w+", query.casefold()))
    return any(words.issuperset(re.findall(r"\w+", table.rpartition(".")[2].casefold())) for table in tables)
