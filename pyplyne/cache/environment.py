"""The environment as a whole, and which of its variables Python code reads."""

import os
import sys
from collections.abc import ItemsView, Iterator
from contextlib import contextmanager
from functools import lru_cache
from types import FrameType
from typing import TYPE_CHECKING

from pyplyne import observation
from pyplyne.cache.digests import digest, is_installed

# A shell or a terminal changes these by itself from one run to the next.
_OF_THE_SESSION = frozenset({
    *("_", "PWD", "OLDPWD", "SHLVL", "COLUMNS", "LINES", "WINDOWID", "GPG_TTY", "STY", "WINDOW", "TMUX", "TMUX_PANE"),
    *("SSH_AUTH_SOCK", "SSH_AGENT_PID", "SSH_CLIENT", "SSH_CONNECTION", "SSH_TTY", "XDG_SESSION_ID"),
    *("TERM_SESSION_ID", "ITERM_SESSION_ID", "WT_SESSION", "GNOME_TERMINAL_SCREEN", "GNOME_TERMINAL_SERVICE"),
})  # fmt: skip
_OF_POLARS = frozenset({"_RJEM_MALLOC_CONF"})  # importing it sets this, and only some runs do
_OF_THE_BUDGET = frozenset({"PYPLYNE_MEMORY", "PYPLYNE_SPILL_DIR"})  # no result depends on them
_LEFT_OUT = _OF_THE_SESSION | _OF_POLARS | _OF_THE_BUDGET


read_on_import: set[str] = set()  # a library keeps what it made of them for all later calls


def environment_digest() -> str:
    return _digest_of(tuple(vars(os.environ)["_data"].items()))  # decoding them for each call would be slow


@lru_cache(maxsize=1)
def _digest_of(encoded: tuple[tuple[bytes | str, bytes | str], ...]) -> str:
    pairs = ((os.fsdecode(name), os.fsdecode(value)) for name, value in encoded)
    return digest(sorted(each for each in pairs if each[0] not in _LEFT_OUT))


class VariableUses:
    def __init__(self) -> None:
        self.read: dict[str, str | None] = {}  # each with its value, unless the code had set it first
        self.written: set[str] = set()
        self.replaced: dict[str, str | None] = {}  # each that it set or removed, with its value before
        self.is_listed = False

    def changed(self) -> list[str]:
        return sorted(name for name, then in self.replaced.items() if os.environ.get(name) != then)


_open: list[VariableUses] = []
if TYPE_CHECKING:
    _Environment = os._Environ[str]
else:
    _Environment = type(os.environ)


class _WatchedEnvironment(_Environment):
    def __getitem__(self, name: str) -> str:
        value = None
        try:
            return (value := super().__getitem__(name))
        finally:
            for uses in _listening():
                if isinstance(name, str) and name not in _LEFT_OUT and name not in uses.written:
                    uses.read.setdefault(name, value)

    def __setitem__(self, name: str, value: str) -> None:
        self._changing(name)
        super().__setitem__(name, value)
        for uses in _listening():
            uses.written.add(name)

    def __delitem__(self, name: str) -> None:
        self._changing(name)
        super().__delitem__(name)

    def _changing(self, name: str) -> None:
        is_loading = _is_loading_library(sys._getframe())
        for uses in _listening() if name not in _LEFT_OUT else ():
            if is_loading:
                uses.read.pop(name, None)
            else:
                uses.replaced.setdefault(name, self._unwatched(name))

    def _unwatched(self, name: str) -> str | None:
        try:
            return super().__getitem__(name)
        except KeyError:
            return None

    def __iter__(self) -> Iterator[str]:
        for uses in _listening():
            uses.is_listed = True
        return super().__iter__()

    def items(self) -> ItemsView[str, str]:
        return self.copy().items()

    def copy(self) -> dict[str, str]:
        """It counts as a listing, and not as a read of each variable."""
        return {name: _Environment.__getitem__(self, name) for name in self}


def _is_loading_library(frame: FrameType | None) -> bool:
    """What a library sets as it loads, it sets again for the first call that needs it."""
    while frame and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    module = frame.f_globals if frame else {}
    return module.get("__name__") != "__main__" and bool(module.get("__file__")) and is_installed(module["__file__"])


def _listening() -> list[VariableUses]:
    return [] if observation.is_paused() else _open


@contextmanager
def watching_environment() -> Iterator[VariableUses]:
    """Python has no audit event for this, and libraries hold on to the `os.environ` object itself."""
    _open.append(uses := VariableUses())
    before, os.environ.__class__ = type(os.environ), _WatchedEnvironment
    try:
        yield uses
    finally:
        os.environ.__class__ = before
        _open.remove(uses)


@contextmanager
def importing() -> Iterator[None]:
    with watching_environment() as uses:
        yield
    read_on_import.update(uses.read.keys() - uses.written)
