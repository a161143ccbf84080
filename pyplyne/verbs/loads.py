"""Reads the options that say how a writer's rows join the stored ones."""

import datetime
from collections.abc import Mapping
from typing import Any

import polars as pl

from pyplyne.diagnostics import with_hint
from pyplyne.expressions.comparison import truth
from pyplyne.expressions.draft import Draft, project
from pyplyne.expressions.recording import RecordedCall
from pyplyne.formats.modes import Load
from pyplyne.plan.frames import as_table
from pyplyne.plan.lowering import Root, lower
from pyplyne.plan.operations import column
from pyplyne.plan.polars_internals import columns_of, is_volatile
from pyplyne.plan.properties import is_row_local
from pyplyne.plan.table import Table
from pyplyne.stores.locations import Location
from pyplyne.verbs.tables.arguments import evaluate, listed

OPTIONS = ("on", "replace_where", "as_of", "close_missing", "add_columns")
_MODES_OF = {
    "on": ("merge", "history"),
    "as_of": ("history",),
    "close_missing": ("history",),
    "replace_where": ("replace",),
    "remake": ("replace",),
}


class SliceCondition:
    """`replace_where`. The program's code runs once, and what it did is applied again to the stored values."""

    def __init__(self, table: Table, argument: Any) -> None:
        self.table = self.subject = table
        self.columns: list[str] = []
        self.call = RecordedCall(self._build, (argument,), {}, [table])
        self.call.build()

    def _build(self, argument: Any) -> Table:
        draft = Draft(self.subject)
        passes = draft.per_row(draft.wrap(truth(draft.lift(evaluate(draft, argument)), "replace_where")))
        if draft.uses_window or is_volatile(passes) or not is_row_local([passes], draft.schema):
            error = ValueError("replace_where judges each row alone, so it takes no aggregate, window or random value")
            raise with_hint(error, "work the value out first, and use its variable")
        if self.subject is self.table:
            read = [*(draft.visible[name] for name in draft.read), *columns_of(passes)]
            self.columns = [name for name in dict.fromkeys(read) if name in draft.visible.values()]
        any_column = column(draft.schema.names()[0])  # gives even a constant its rows
        return project(draft.table, {"passes": passes.fill_null(False), "row": any_column})

    def __call__(self, rows: pl.DataFrame) -> pl.Series:
        if rows.is_empty():
            return pl.Series(dtype=pl.Boolean)
        if self.call.certain and self.table.schema:  # its code may have depended on the types that it saw
            for name in self.columns:
                if (held := rows.schema[name]) != (given := self.table.schema[name]):
                    error = TypeError(f"replace_where was given {name} as {given}, but the table has it as {held}")
                    raise with_hint(error, "convert the column first")
        return self._query(rows).collect()["passes"]

    def identity(self) -> object:
        types = {name: self.table.schema.get(name, pl.Null()) for name in self.columns or ["any"]}
        query = self._query(pl.DataFrame(schema=types))
        try:
            return query.serialize()
        except pl.exceptions.PolarsError:  # it calls Python, which may do anything
            return object()

    def _query(self, rows: pl.DataFrame) -> pl.LazyFrame:
        self.subject = as_table(rows)
        (query,) = lower([Root.whole(self.call.attempt())])
        return query


def load_of(table: Table, location: Location, mode: str, options: Mapping[str, Any]) -> Load:
    mode = {"overwrite": "replace", "error": "fail"}.get(mode, mode)  # Polars' names for Delta
    if mode not in location.modes:
        *others, last = (f'"{each}"' for each in location.modes)
        raise ValueError(f"mode= is {', '.join(others)} or {last}, not {mode!r}")
    flags = {name: options.get(name, False) for name in ("close_missing", "add_columns", "remake")}
    for name, flag in flags.items():
        if not isinstance(flag, bool):
            raise TypeError(f"{name}= is True or False")
    for name, modes in _MODES_OF.items():
        if mode not in modes and flags.get(name, options.get(name) is not None):
            raise ValueError(f"{name}= goes with " + " or ".join(f'mode="{each}"' for each in modes))
    keys, condition = list(dict.fromkeys(column_names(table, options.get("on"), "on"))), options.get("replace_where")
    if mode in _MODES_OF["on"] and not keys:
        raise with_hint(ValueError(f'mode="{mode}" needs the columns that identify a row'), "add on=id or on=[a, b]")
    if condition is not None and flags["remake"]:
        raise with_hint(ValueError("remake=True would drop the rows that replace_where leaves"), "leave one out")
    test = None if condition is None else SliceCondition(table, condition)
    return Load(mode, keys, test, _moment(options.get("as_of")), **flags)


def column_names(subject: object, columns: object, option: str) -> list[str]:
    columns = listed(subject, columns, option)
    if isinstance(columns, list | tuple):
        return [name for each in columns for name in column_names(subject, each, option)]
    if columns is not None and not isinstance(columns, str):
        raise with_hint(TypeError(f"{option}= takes column names"), "compute the key with mutate first")
    return [] if columns is None else [columns]


def _moment(as_of: object) -> datetime.date | None:
    if isinstance(as_of, str):
        try:
            return (datetime.datetime if len(as_of) > len("2024-01-31") else datetime.date).fromisoformat(as_of)
        except ValueError:
            pass
    if as_of is None or isinstance(as_of, datetime.date):
        return as_of
    raise TypeError(f"as_of= is a date or a datetime, not {as_of!r}")
