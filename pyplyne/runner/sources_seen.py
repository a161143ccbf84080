"""Tells of the sources that a run opens: their columns, and their rows once those are known."""

from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from pyplyne.runner import events
from pyplyne.runner.nodes import NodeState, NodeStates
from pyplyne.runner.record import SeenHeader
from pyplyne.secrets import redact

if TYPE_CHECKING:
    from pyplyne.plan.protocols import TableSource

MOST_COUNTED = 32  # files in a run whose metadata is asked for their rows, which takes a moment each


class SourcesSeen:
    def __init__(self, states: NodeStates) -> None:
        self._states, self._counts_left = states, MOST_COUNTED
        # Weakly, as a source may hold all its rows.
        self._told: WeakKeyDictionary[TableSource, tuple[int | None, object]] = WeakKeyDictionary()

    def opened(self, state: NodeState, source: "TableSource") -> None:
        self._counts_left -= len(source.files)
        rows = source.known_rows()
        if rows is None and self._counts_left >= 0:
            rows = source.rows_in_metadata()
        self._told[source] = rows, source.schema
        if (header := _header(source)) not in map(tuple, state.headers):
            state.headers.append(header)
        self._states.emit(events.InputOpened(state.index, source.label, len(source.files), rows))

    def scanned(self, state: NodeState, source: "TableSource") -> None:
        """A pass may have counted its rows, or found its guessed types wrong."""
        told, schema = self._told.get(source, (None, source.schema))
        if told is None and (told := source.known_rows()) is not None:
            self._states.emit(events.InputOpened(state.index, source.label, len(source.files), told))
        if schema is not source.schema:
            label, columns = _header(source)
            is_same = (each == label and known.keys() == columns.keys() for each, known in state.headers)
            state.headers = [
                (label, columns) if same else old for same, old in zip(is_same, state.headers, strict=True)
            ]
        self._told[source] = told, source.schema


def _header(source: "TableSource") -> SeenHeader:
    from pyplyne.plan.dtypes import coarse_type

    return redact(source.label), {name: coarse_type(dtype) for name, dtype in source.schema.items()}
