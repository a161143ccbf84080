"""Lets a verb be built again for other types, while the program's code in its arguments runs only once.

A large text file's types are a guess until it has been read. So each argument is recorded as it runs: which of the
language's primitives were applied to which values. Code that looks inside a column can't be recorded, so the types
are made certain before it sees anything.
"""

import datetime
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any, NamedTuple

import polars as pl

from pyplyne.expressions.column import Column, Descending, NamedColumns, Unfinished
from pyplyne.expressions.draft import Draft
from pyplyne.expressions.scalars.time import Months
from pyplyne.expressions.scope import Scope
from pyplyne.plan import retype
from pyplyne.plan.frames import as_table
from pyplyne.plan.polars_internals import may_select_by_type
from pyplyne.plan.table import Table, tick

_UNCHANGING = (
    *(type(None), int, float, str, bytes, Decimal, datetime.date, datetime.time, datetime.timedelta, Months),
    *(range, slice, type, pl.DataType, Column, Descending, Unfinished),
)


class _Retyped(BaseException):
    """The verb has been working with types that have since changed."""


class _Reached(BaseException):
    """A second build of the verb has come to the argument that is still running."""

    def __init__(self, draft: Draft) -> None:
        self.draft = draft


class RecordedCall:
    """A verb's call on tables whose types may yet change."""

    def __init__(
        self, verb: Callable[..., Any], arguments: tuple[Any, ...], options: dict[str, Any], tables: list[Table]
    ) -> None:
        self.verb, self.tables = verb, tables
        self.certain = False
        self.broken = False  # an argument has failed, and there is no running it again
        self.arguments = self._prepared(arguments)
        self.options = {name: self._prepared(option) for name, option in options.items()}

    def _prepared(self, argument: Any) -> Any:
        if type(argument) in (tuple, list):
            return type(argument)(map(self._prepared, argument))
        if isinstance(argument, Table | pl.DataFrame | pl.LazyFrame):
            return as_table(argument)
        return RecordedArgument(argument, self) if callable(argument) else _captured(argument, self.settle)

    def build(self) -> Any:
        while True:
            started = tick()
            try:
                result = self.attempt()
                if not self.changed_since(started):  # as it may have, where the verb itself reads rows
                    return result
            except _Retyped:
                pass
            except Exception as error:  # the mistake may be our guess at a type rather than the program's
                if not isinstance(error, NameError):
                    self.settle()
                if self.broken or not self.changed_since(started):
                    raise

    def attempt(self) -> Any:
        return self.verb(*self.arguments, **self.options)

    def settle(self) -> bool:
        """Makes the types certain. False if they were already."""
        guessed, self.certain = not self.certain, True
        if guessed:
            retype.settle(self.tables)
        return guessed

    def changed_since(self, moment: int) -> bool:
        return any(table.built > moment for table in self.tables)


class _Application(NamedTuple):
    primitive: Callable[..., Any]
    operands: tuple[Any, ...]
    result: Column | Unfinished | None  # later operands are these same objects, so a replay updates them in place


class RecordedArgument:
    """Runs the program's code the first time that it is evaluated, and is replayed after that."""

    def __init__(self, code: Callable[[Scope], Any], call: RecordedCall) -> None:
        self._code: Callable[[Scope], Any] | None = code
        self._call = call
        self._applications: list[_Application] = []
        self._running: tuple[Draft, int] | None = None  # with the moment at which it began
        self._value: Any = None

    def __call__(self, scope: Scope, several: bool = False) -> Any:
        """With `several`, an iterator stands for its items."""
        draft, code, started = scope.draft, self._code, tick()
        if self._running:
            raise _Reached(draft)
        if code is None:
            self._replay(draft)
            return self._value
        self._code, self._running, draft.recording = None, (draft, started), self
        try:
            value = code(scope)
            self._value = _captured(list(value) if several and isinstance(value, Iterator) else value, self.settle)
        except Exception:
            self._call.certain = self._call.broken = True  # had the guess been at fault, `apply` would have found out
            raise
        finally:
            self._running = draft.recording = None
        if self._call.changed_since(started):
            raise _Retyped
        return self._value

    def apply(self, primitive: Callable[..., Any], operands: tuple[Any, ...]) -> Any:
        assert self._running
        draft, operands = self._running[0], _captured(operands, self.settle)
        while True:
            draft.recording = None  # what a primitive does follows from its operands
            try:
                result = primitive(draft, *operands)
            except Exception as error:
                if isinstance(error, NameError) or not self.settle():
                    raise
                continue
            finally:
                draft.recording = self
            if isinstance(result, Column):  # it may be one of the operands, but only for these types
                result = result.duplicate()
            typed = _typed_part(result)
            if typed is not None or result is None or any(result is each for each in operands) or not self.settle():
                self._applications.append(_Application(primitive, operands, typed))
                return result

    def settle(self) -> bool:
        """Makes the types certain while the program's code is running. True if its columns have changed."""
        assert self._running
        draft, started = self._running
        if not (self._call.settle() and self._call.changed_since(started)):
            return False
        try:
            self._call.attempt()
        except _Reached as reached:
            draft.__dict__ = vars(reached.draft)
        self._replay(draft)
        draft.recording = self
        return True

    def _replay(self, draft: Draft) -> None:
        for primitive, operands, result in self._applications:
            fresh = _typed_part(primitive(draft, *operands))
            if result is not None:
                result.__dict__ = dict(vars(fresh))


def _typed_part(value: Any) -> Column | Unfinished | None:
    part = value.key if isinstance(value, Descending) else value.count if isinstance(value, Months) else value
    return part if isinstance(part, Column | Unfinished) else None


def _captured(value: Any, settle: Callable[[], object]) -> Any:
    """The value as it is now, whatever the program does to it later. If we can't copy it, we won't need it later."""
    kind = type(value)
    if isinstance(value, _UNCHANGING):
        return value
    # Reading a file proves the types of the chosen columns only.
    if isinstance(value, pl.Expr) and not may_select_by_type(value):
        return value
    if kind in (list, tuple, set, frozenset):
        return kind(_captured(item, settle) for item in value)
    if kind is NamedColumns:
        return NamedColumns(_captured(value.values, settle), value.stands_for_each)
    if kind is dict:
        return {key: _captured(item, settle) for key, item in value.items()}
    if isinstance(value, pl.Series):
        return value.clone()
    if kind.__module__ == "numpy" and hasattr(value, "copy"):
        return value.copy()
    settle()
    return value
