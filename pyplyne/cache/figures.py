"""The figure that pyplot draws on when it isn't told which."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakSet

_of_stored_calls: WeakSet[Any] = WeakSet()  # a later run won't have them


def _current() -> Any:
    pyplot = sys.modules.get("matplotlib.pyplot")
    return pyplot.gcf() if pyplot and pyplot.get_fignums() else None


def _drawn_on(figure: Any) -> set[object]:
    parts = ((*axes.lines, *axes.patches, *axes.collections, *axes.images, *axes.texts) for axes in figure.axes)
    return set().union(*parts)


class FigureUse:
    """By one call."""

    def __init__(self) -> None:
        self._found = _current()
        self._drawn = _drawn_on(self._found) if self._found else set()
        self.uses_drawing = False  # it has added to one that it found, or saved it

    @property
    def uses_stored_drawing(self) -> bool:
        return self.uses_drawing and self._found in _of_stored_calls

    @property
    def leaves_drawing(self) -> bool:
        return bool((figure := _current()) and _drawn_on(figure) - self._drawn)

    def note_stored(self) -> None:
        if self.leaves_drawing:
            _of_stored_calls.add(_current())

    @contextmanager
    def watching(self) -> Iterator[None]:
        if not self._drawn:
            yield
            return
        figure = self._found
        was_stale, figure.stale = figure.stale, False  # any change sets this
        connection = figure.canvas.mpl_connect("draw_event", self._note_use)
        try:
            yield
        finally:
            figure.canvas.mpl_disconnect(connection)
            if figure.stale:
                self._note_use()
            figure.stale |= was_stale

    def _note_use(self, event: object = None) -> None:
        self.uses_drawing |= not self._drawn.isdisjoint(_drawn_on(self._found))
