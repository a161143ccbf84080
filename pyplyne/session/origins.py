"""Leads from compiled code back to its snippet, however long ago that ran and whichever others share its name."""

import linecache
import traceback
from collections import deque
from types import TracebackType

from pyplyne.secrets import redact
from pyplyne.source import Source

_shown: deque[str] = deque()
MOST_SHOWN = 200


class Filename(str):
    """A code object's file name that carries the text, which so lives just as long as any code made from it."""

    source: Source

    @classmethod
    def of(cls, source: Source) -> "Filename":
        name = cls(source.name)
        name.source = source
        return name


def source_of(filename: str) -> Source | None:
    return filename.source if isinstance(filename, Filename) else None


def traceback_of(error: BaseException) -> str:
    """From the program's first frame on, with its .ply lines, which Python's own tracebacks now show too."""
    first: TracebackType | None = None
    entry = error.__traceback__
    while entry:
        if source := source_of(entry.tb_frame.f_code.co_filename):
            first = first or entry
            _show_in_tracebacks(source)
        entry = entry.tb_next
    return redact("".join(traceback.format_exception(type(error), error, first)))


def _show_in_tracebacks(source: Source) -> None:
    name = source.name
    if name not in _shown:
        linecache.checkcache(name)
        if "".join(linecache.getlines(name)).rstrip() == source.text.rstrip():
            return
        _shown.append(name)
    lines = [line + "\n" for line in redact(source.text).split("\n")]
    linecache.cache[name] = len(source.text), None, lines, name
    if len(_shown) > MOST_SHOWN:
        linecache.cache.pop(_shown.popleft(), None)
