"""In `summarize`, a name may be both an earlier summary and, inside an aggregate, an input column.

The compiler settles which where it can see the aggregate. A macro is given the summary, so whatever is calculated from
one keeps a way to calculate it from the input column instead, for the aggregate that it may yet come to.
"""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from pyplyne.expressions.column import Column, NamedColumns, Unfinished


class InputReadings:
    """For the values in one argument of a verb."""

    def __init__(self) -> None:
        # By the value's identity, which lasts as long as the value is kept here.
        self._readings: dict[int, tuple[object, Callable[[], Any]]] = {}
        self._is_calculating = False

    def note(self, value: Any, of_inputs: Callable[[], Any]) -> Any:
        if isinstance(value, Column) and not value.draft.recording:  # which has made a copy already
            value = value.duplicate()
        if any(isinstance(part, Column | Unfinished) for part in _parts(value)):
            self._readings[id(value)] = value, cache(lambda: self._untracked(of_inputs))
        return value

    def differ(self, value: Any) -> bool:
        """Whether it means something else inside an aggregate."""
        if not self._readings or self._is_calculating:
            return False
        return any(id(part) in self._readings for part in _parts(value))

    def of_inputs(self, value: Any) -> Any:
        if id(value) in self._readings:
            return self._readings[id(value)][1]()
        if not self._readings:
            return value
        if type(value) in (list, tuple):
            return type(value)(map(self.of_inputs, value))
        if type(value) is NamedColumns:
            return NamedColumns(self.of_inputs(value.values), value.stands_for_each)
        return {key: self.of_inputs(item) for key, item in value.items()} if type(value) is dict else value

    def both(self, operands: Any, of_summaries: Callable[[], Any], of_inputs: Callable[[], Any]) -> Any:
        """If only the inputs' types suit it, it has a value for each row, which nothing but an aggregate will take."""
        if not self.differ(operands):
            return of_summaries()
        try:
            return self.note(self._untracked(of_summaries), of_inputs)
        except (TypeError, ValueError, AttributeError) as error:
            try:
                return self._untracked(of_inputs)
            except (TypeError, ValueError, AttributeError):
                raise error from None

    def _untracked(self, calculate: Callable[[], Any]) -> Any:
        before, self._is_calculating = self._is_calculating, True
        try:
            return calculate()
        finally:
            self._is_calculating = before


def _parts(value: Any) -> Iterator[Any]:
    yield value
    value = value.values if isinstance(value, NamedColumns) else value
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ():
        yield from _parts(item)
