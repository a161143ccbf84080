"""Large results through ADBC, which makes no Python object of a value.

That driver converts values that differ in kind from the rest of their column, so its rows count only if none does.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import polars as pl

from pyplyne.formats.databases.batches import Batch, BatchColumn, FetchedRows, gather
from pyplyne.formats.databases.sqlite import values
from pyplyne.plan import thresholds
from pyplyne.stores.extras import require


class _Converted(Exception):
    """The driver may have changed a value."""


def is_installed() -> bool:
    return bool(find_spec("adbc_driver_sqlite") and find_spec("pyarrow"))


def fetch(path: str, query: str, params: Sequence[Any], first: Batch, declared: list[str]) -> FetchedRows | None:
    """None where Python's driver has to do it. `first` is how that one began the result."""
    if _may_be_open(path):
        return None
    driver, arrow = require("adbc_driver_sqlite.dbapi", "database"), require("pyarrow", "database")
    is_text = [_is_text(column, kind) for column, kind in zip(first, declared, strict=True)]
    aliases = [f"c{position}" for position in range(len(first))]
    # Numbers sort below all text, and bytes above it.
    strays = [f"WHEN +{c} < '' OR +{c} >= x'' THEN 1" for c, text in zip(aliases, is_text, strict=True) if text]
    flag = f"CASE {' '.join(strays)} END" if strays else "NULL"
    body = query.strip().rstrip("; \n\t")
    flagged = f"WITH pyplyne_rows ({', '.join(aliases)}) AS ({body}\n) SELECT *, {flag} FROM pyplyne_rows"

    def batches(reader: Any) -> Iterator[Batch]:
        for batch in reader:
            batch.validate(full=True)  # that text is UTF-8
            *columns, flags = map(pl.Series, batch.columns)
            if flags.count():
                raise _Converted
            yield list(map(_column, (each.name for each in first), columns, is_text, declared))

    with (
        suppress(_Converted, driver.Error, OSError, arrow.ArrowException),  # a value of another kind, mostly
        driver.connect(f"{Path(path).as_uri()}?mode=ro", autocommit=True) as connection,
        connection.cursor() as cursor,
    ):
        cursor.adbc_statement.set_options(**{"adbc.sqlite.query.batch_rows": str(thresholds.FETCHED_ROWS)})
        cursor.execute(flagged, tuple(params) or None)
        return gather(batches(cursor.fetch_record_batch()))
    return None


def _is_text(first: BatchColumn, declared: str) -> bool:
    dtype = first.values.dtype if first.values.count() else values.declared_type(declared)
    return dtype == pl.String or dtype.is_temporal()


def _column(name: str, found: pl.Series, is_text: bool, declared: str) -> BatchColumn:
    if not found.count():
        return values.column(name, [None] * len(found), declared)
    if found.dtype == pl.Float64 and (found.abs() >= values.EXACT_FLOATS).any():  # it may have been an integer
        raise _Converted
    if found.dtype not in ((pl.String,) if is_text else (pl.Int64, pl.Float64)):
        raise _Converted
    return values.uniform_column(name, found, declared)


def _may_be_open(path: str) -> bool:
    """The driver has its own copy of SQLite, and to close a file drops every lock that this process has on it."""
    if not os.path.isdir("/dev/fd"):
        return os.name == "posix"
    file = os.stat(path)
    for descriptor in os.listdir("/dev/fd"):
        with suppress(OSError):  # the listing's own
            if os.path.samestat(os.fstat(int(descriptor)), file):
                return True
    return False
