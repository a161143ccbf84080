"""Between Polars' frames, which Python code holds, and our tables."""

from collections.abc import Iterable
from typing import Generic, NamedTuple, TypeVar
from weakref import finalize

import polars as pl

from pyplyne.diagnostics import with_hint
from pyplyne.plan.conversion import as_df
from pyplyne.plan.notations import Notation
from pyplyne.plan.operations import Data
from pyplyne.plan.table import Table

Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)
Fact = TypeVar("Fact")


class _ByFrame(Generic[Fact]):
    """What we know of frames that we made, for as long as they live. Frames have no hash, so it goes by identity."""

    def __init__(self) -> None:
        self._facts: dict[int, Fact] = {}

    def get(self, frame: object) -> Fact | None:
        return self._facts.get(id(frame))

    def put(self, frame: Frame, fact: Fact) -> None:
        self._facts[id(frame)] = fact
        finalize(frame, self._facts.pop, id(frame), None)


class _Notated(NamedTuple):
    notations: dict[str, Notation]
    rows: pl.DataFrame | None  # as they were, since Python can change a DataFrame in place. They share its memory


_notated = _ByFrame[_Notated]()
_plans = _ByFrame[Table]()


def with_notations(frame: Frame, notations: dict[str, Notation]) -> Frame:
    if notations:
        _notated.put(frame, _Notated(notations, frame.clone() if isinstance(frame, pl.DataFrame) else None))
    return frame


def notations_in(frame: pl.DataFrame | pl.LazyFrame, columns: Iterable[str]) -> dict[str, Notation]:
    """Of those of these columns that still hold what we put there."""
    notations, rows = _notated.get(frame) or _Notated({}, None)
    names = [name for name in columns if name in notations]
    if rows is not None and isinstance(frame, pl.DataFrame):
        names = [name for name in names if frame.get_column(name).equals(rows.get_column(name), check_dtypes=True)]
    return {name: notations[name] for name in names}


def cloned(frame: pl.DataFrame) -> pl.DataFrame:
    """For wherever Python code could change a frame in place."""
    clone = frame.clone()
    if known := _notated.get(frame):
        _notated.put(clone, known)
    return clone


def with_plan(frame: pl.LazyFrame, table: Table) -> pl.LazyFrame:
    _plans.put(frame, table)
    return frame


def plan_behind(value: object) -> object:
    """Our own plan, for a `LazyFrame` that `defer` made. Any other value passes."""
    return _plans.get(value) or value


def as_table(value: object) -> Table:
    if isinstance(value, Table):
        return value
    if isinstance(value, pl.DataFrame):
        return Table(Data(cloned(value)), schema=value.schema)
    if isinstance(value, pl.LazyFrame):
        return _plans.get(value) or Table(Data(value))
    if hasattr(value, "__arrow_c_stream__"):  # a pandas or Arrow table from Python
        return as_table(as_df(value))
    raise with_hint(
        TypeError(f"a df verb expects a table, got {type(value).__name__}"), "put `df` before the value to convert it"
    )
