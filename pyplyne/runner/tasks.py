"""The unit of work: what is tried, tried again and reported by itself."""

import time

from pyplyne.diagnostics import PermanentError
from pyplyne.runner import events

FIRST_WAIT, LONGEST_WAIT = 0.5, 60.0  # seconds before a retry; each is twice the last


class Task:
    """A part of a statement: its code, a cached call, or one job of a pass. A node is done when all its tasks are."""

    def __init__(self, node: int, label: str, retries: int, emit: events.Listener, *, is_item: bool = False) -> None:
        self.node, self.label, self._most_retries, self._emit = node, label, retries, emit
        self._item = label if is_item else None
        self.retries = 0
        self.done = False

    def retry(self, error: BaseException) -> bool:
        """Waits, if it is to be tried again."""
        if self.retries >= self._most_retries or isinstance(error, PermanentError):
            return False
        seconds = min(FIRST_WAIT * 2**self.retries, LONGEST_WAIT)
        self._emit(events.Retrying(self.node, f"{type(error).__name__}: {error}", seconds, self._item))
        time.sleep(seconds)
        self.retries += 1
        return True

    def finish(self, *, ok: bool = True, rows: int | None = None) -> None:
        self.done = ok
        self._emit(events.TaskFinished(self.node, self.label, ok, rows))
