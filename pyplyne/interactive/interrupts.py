"""Turns Ctrl-C into `KeyboardInterrupt` only while a snippet is running."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager


class Interrupts:
    """Make it before Polars is loaded. Polars stops queries with a handler that a later `signal.signal` removes."""

    def __init__(self) -> None:
        self.armed = self._missed = False
        signal.signal(signal.SIGINT, self._handle)

    def _handle(self, *_: object) -> None:
        self._missed = not self.armed
        if self.armed:
            self.armed = False  # a second one mustn't break the cleaning up
            raise KeyboardInterrupt

    @contextmanager
    def allowed(self) -> Iterator[None]:
        self.armed = True
        try:
            yield
        finally:
            self.armed = False

    @contextmanager
    def postponed(self) -> Iterator[None]:
        before, self.armed, self._missed = self.armed, False, False
        yield
        self.armed = before
        if self._missed:
            self._handle()
