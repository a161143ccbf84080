"""Captures what one thread prints. `redirect_stdout` would also take the output of every other thread."""

import io
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, TextIO


class Buffer(io.TextIOWrapper):
    """Unlike a StringIO, it has the `buffer` that some code writes bytes to."""

    def __init__(self) -> None:
        self._bytes = io.BytesIO()
        super().__init__(self._bytes, encoding="utf-8", errors="backslashreplace", newline="", write_through=True)

    def close(self) -> None:
        """What was written is still wanted."""

    def text(self) -> str:
        return self._bytes.getvalue().decode(errors="replace")


class Output(NamedTuple):
    stdout: Buffer
    stderr: Buffer


_output: ContextVar[Output | None] = ContextVar("output", default=None)
_lock = threading.Lock()
_capturing = 0


class _Switch:
    """Stands in for a standard stream while any thread is capturing."""

    def __init__(self, name: str) -> None:
        self._name = name
        self.original: TextIO = getattr(sys, name)

    def __getattr__(self, attribute: str) -> Any:
        output = _output.get()
        return getattr(getattr(output, self._name) if output else self.original, attribute)


# They are never freed, since `print` in another thread holds no reference of its own to the stream that it writes to.
_SWITCHES = {name: _Switch(name) for name in Output._fields}


@contextmanager
def captured(output: Output) -> Iterator[None]:
    _update_switches(+1)
    token = _output.set(output)
    try:
        yield
    finally:
        _output.reset(token)
        _update_switches(-1)


def _update_switches(change: int) -> None:
    global _capturing
    with _lock:
        _capturing += change
        for name, switch in _SWITCHES.items():
            stream = getattr(sys, name)
            if _capturing == change == 1 and stream is not switch:
                switch.original = stream
                setattr(sys, name, switch)
            elif not _capturing:  # also if a snippet has wrapped the switch, which would next lead back to itself
                setattr(sys, name, switch.original)
