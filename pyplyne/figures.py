"""The figures that pyplot keeps open, where one call can draw on what another has left."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakSet

_left_unsaved: WeakSet[Any] = WeakSet()


def _open_figures() -> list[Any]:
    """Asking pyplot for them would reorder them."""
    registry = sys.modules.get("matplotlib._pylab_helpers")
    return [manager.canvas.figure for manager in registry.Gcf.get_all_fig_managers()] if registry else []


def _is_unsaved(figure: Any) -> bool:
    """What is plotted stays stale until it is rendered."""
    plotted = [
        each
        for axes in figure.axes
        for each in (*axes.lines, *axes.patches, *axes.collections, *axes.images, *axes.texts)
    ]
    return bool(plotted) and all(each.stale for each in plotted)


def is_drawing_open() -> bool:
    """Whether some code has left one for later code to finish."""
    return any(figure in _left_unsaved for figure in _open_figures())


@contextmanager
def closing_finished() -> Iterator[None]:
    """Around a cached call, whether or not the cache is on: a stored result leaves no figure for the next plot."""
    before = _open_figures()
    try:
        yield
    finally:
        for figure in _open_figures():
            if figure not in before and not _is_unsaved(figure):
                sys.modules["matplotlib.pyplot"].close(figure)


class FigureUse:
    """By one call or statement."""

    def __init__(self) -> None:
        self._before = _open_figures()
        self.has_used_others = False  # figures that were open before it

    @contextmanager
    def watching(self) -> Iterator[None]:
        found = [(each, each.stale, each.canvas.mpl_connect("draw_event", self._note_saving)) for each in self._before]
        for figure in self._before:
            figure.stale = False  # any change sets this
        try:
            yield
        finally:
            for figure, was_stale, connection in found:
                figure.canvas.mpl_disconnect(connection)
                self.has_used_others |= figure.stale
                figure.stale |= was_stale

    def _note_saving(self, event: object) -> None:
        self.has_used_others = True

    def note_left(self, value: object) -> bool:
        """Whether it leaves a figure unsaved that isn't among what it returns."""
        returned = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else [value]
        new = (figure for figure in _open_figures() if figure not in self._before and _is_unsaved(figure))
        _left_unsaved.update(left := [figure for figure in new if all(figure is not each for each in returned)])
        return bool(left)
