"""What passes between a run and its workers."""

import ast
import pickle
from contextlib import suppress
from typing import Any, NamedTuple

from pyplyne.cache.attempts import Attempt
from pyplyne.cache.call_settings import Setup
from pyplyne.context import Site


class Surroundings(NamedTuple):
    """What a process has that a call may depend on, besides its variables."""

    folder: str  # the pipeline's
    python_folders: list[str]
    directory: str
    environment: dict[str, str]
    path: list[str]
    argv: list[str]
    umask: int
    decimal_context: object  # None until the program has imported `decimal`
    uses_store: bool
    force: bool
    memory: int | None


class Common(NamedTuple):
    """What the items of a fan-out share, and each worker gets once."""

    surroundings: Surroundings
    form: str
    receiver: str | None
    path_parts: tuple[str, ...]
    by_text: frozenset[str]
    modules: list[str]  # to import, as a package may lack its submodules until then
    payload: bytes  # the expression's code, its variables and the outputs that its globs leave out
    setup: Setup
    options: dict[str, str]  # those of libraries that earlier Python has set


class Order(NamedTuple):
    common: Common | None  # None for that of the last order
    own: bytes  # its other variables
    key: str


class Failure(NamedTuple):
    """An exception, which pickling would part from its traceback."""

    pickled: bytes
    kind: str
    text: str
    frames: list[tuple[Site, str, str]]  # each with its function's and its module's name

    @classmethod
    def of(cls, error: Exception) -> "Failure":
        frames, entry, pickled = [], error.__traceback__, b""
        while entry:
            frame = entry.tb_frame
            frames.append((Site.of(frame, entry.tb_lasti), frame.f_code.co_name, frame.f_globals.get("__name__", "")))
            entry = entry.tb_next
        with suppress(Exception):
            pickled = pickle.dumps(error)
        return cls(pickled, type(error).__name__, str(error), frames)

    def rebuilt(self) -> Exception:
        """With a traceback through the same places."""
        error: Exception = type(self.kind, (Exception,), {})(self.text)
        with suppress(Exception):  # its class may need other arguments than it keeps
            if str(copy := pickle.loads(self.pickled)) == self.text:
                error = copy
        for site, function, module in reversed(self.frames):
            line, end_line, column, end_column = site.position
            place: dict[str, Any] = {"lineno": line, "end_lineno": end_line or line, "col_offset": column or 0}
            place["end_col_offset"] = end_column or place["col_offset"]
            tree = ast.Module([ast.Raise(ast.Name("error", ast.Load(), **place), **place)], [])
            try:
                exec(
                    compile(tree, site.filename, "exec").replace(co_name=function), {"error": error, "__name__": module}
                )
            except Exception:
                error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next  # without this frame
        return error


class CallReply(NamedTuple):
    attempt: Attempt | None = None
    failure: Failure | None = None
    declined: str | None = None  # why it has to run in place
    printed: tuple[bytes, bytes] = b"", b""  # to standard output and error
