"""Observes the files of a block of code, in the best way that this process has."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from types import FrameType
from typing import Any

from pyplyne.observation import audit, requests
from pyplyne.observation.accesses import (
    LINK,
    LIST,
    LOOK,
    MENTION,
    PROBE,
    READ,
    RUN,
    AccessLog,
    FileAccess,
    SystemFile,
    absolute,
    uses_of_open,
)
from pyplyne.secrets import holds_secret

_MOST_MENTIONED = 100_000  # files in a folder among the arguments


class Observation:
    """`accesses` is whole once the block has ended."""

    def __init__(self, limitation: str | None, is_call: bool = True) -> None:
        self.is_call = is_call  # a cached one, whose result will be stored with these
        self.limitation = limitation  # why only what Python opened and the paths among the arguments are known
        self.folder = os.getcwd()
        self.accesses: dict[str, FileAccess] = {}
        self.system: tuple[SystemFile, ...] = ()  # which `accesses` leaves out
        self.imported: set[str] = set()  # the source files of modules that were first loaded in it
        self.overflow: str | None = None  # a folder among the arguments that holds too much to be followed
        self.started_process = False
        self.folder_makers: dict[str, str] = {}  # by path, as `audit.maker_of_folder` gives them
        self.log = AccessLog()  # of what this process has noted itself
        self.mentioned: list[object] = []  # held back until the kernel's account proves to have a gap
        self.assumed: set[str] = set()  # files that count as read unless it was seen to use them
        self.on_read: Callable[[str, FrameType | None], None] | None = None  # is told what Python opens, and from where


class _ThisThread(threading.local):
    is_paused = False


_thread = _ThisThread()
_open: list[Observation] = []
_is_ours = False


def allow_kernel(*, worker: bool = False) -> None:
    """Says that this process is our own, and not a host such as a notebook: a filter can never be taken off."""
    global _is_ours
    _is_ours = True
    if worker and sys.platform == "linux":
        with suppress(OSError):  # unless its parent has a supervisor, it has nothing to be detached from
            requests.ask(requests.DETACH)


def is_better_in_worker() -> bool:
    """If this process is allowed to try the kernel and fails, a worker would do no better."""
    return not _is_ours and sys.platform == "linux" and os.environ.get("PYPLYNE_OBSERVE") != "python"


def is_observing() -> bool:
    return any(seen.is_call for seen in _open)


def is_paused() -> bool:
    return _thread.is_paused


@contextmanager
def observe(arguments: Iterable[object] = (), *, is_call: bool = True) -> Iterator[Observation]:
    """Sees all threads and child processes. What an inner block uses, the outer one does too."""
    _listen()
    seen, handle = Observation(_why_no_kernel(), is_call), None
    modules = set(sys.modules)
    if not seen.limitation:
        from pyplyne.observation import kernel

        try:
            handle = kernel.begin()
        except OSError as error:
            seen.limitation = f"this system keeps the process from being observed ({error.strerror})"
    _open.append(seen)
    try:
        mention(arguments)
        yield seen
    finally:
        _open.remove(seen)
        if handle is not None:
            reported = kernel.end(handle)
            seen.accesses, seen.system, seen.limitation = reported.accesses, reported.system, reported.gap
            seen.started_process |= any(access.uses & RUN for access in seen.accesses.values())
            seen.started_process |= any(use & RUN for _, use, _ in seen.system)
            if reported.gap:
                _note_mentioned(seen, seen.mentioned)
        with unobserved():
            for path in seen.assumed - seen.log.accesses.keys():
                if path not in seen.accesses and os.path.isfile(path):
                    seen.log.note(path, READ)
            for path, access in seen.log.finished().items():
                first = seen.accesses.get(path, access)
                seen.accesses[path] = first._replace(uses=first.uses | access.uses, names=first.names or access.names)
        for name in sys.modules.keys() - modules:
            source = getattr(sys.modules.get(name), "__dict__", {}).get("__file__")
            if isinstance(source, str):
                seen.imported.add(source)
                if source in seen.accesses and not seen.accesses[source].uses & ~(LOOK | LINK):
                    del seen.accesses[source]


@contextmanager
def unobserved() -> Iterator[None]:
    """For our own work with files in this thread, in the middle of a call."""
    if _thread.is_paused or not _open:
        yield
        return
    _thread.is_paused = True
    _tell_supervisor(requests.PAUSE)
    try:
        yield
    finally:
        _thread.is_paused = False
        _tell_supervisor(requests.RESUME)


def note(path: str, use: int, *, is_real: bool = False) -> None:
    """Counts a use that is made on the call's behalf. A path that `is_real` is absolute and has no links in it."""
    with unobserved():
        for seen in _open:
            if is_real:
                seen.log.note_real(path, use)
            else:
                seen.log.note(absolute(path), use)


def mention(values: Iterable[object]) -> None:
    """The paths among these count as used, unless the kernel tells what really was."""
    values = list(values)
    for seen in _open:
        if seen.limitation:
            _note_mentioned(seen, values)
        else:
            seen.mentioned += values


def _note_mentioned(seen: Observation, values: list[object]) -> None:
    with unobserved():
        for path in _without_secrets(map(str, filter(audit.may_name_folder, values))):  # no audit event tells of a look
            seen.log.note(path, PROBE)
        paths = _without_secrets(audit.paths_among(values))
        for matches, folders in map(audit.matches_of, tuple(paths)):
            paths += matches
            for folder in folders:
                seen.log.note(folder, LIST)
        for path in paths:
            seen.log.note(path, MENTION)
            for folder, _, names in os.walk(path):
                seen.log.note(folder, LIST)
                for name in names:
                    seen.log.note(os.path.join(folder, name), MENTION)
                if len(seen.log.accesses) > _MOST_MENTIONED:
                    seen.overflow = path
                    return


def _without_secrets(paths: Iterable[str]) -> list[str]:
    """A token can look like a file's name."""
    return [absolute(path) for path in paths if os.path.lexists(path) or not holds_secret(os.fsencode(path))]


def _why_no_kernel() -> str | None:
    if sys.platform != "linux":
        return "only Linux can tell"
    if os.environ.get("PYPLYNE_OBSERVE") == "python":
        return "PYPLYNE_OBSERVE is python"
    return _connect() if _is_ours else "this process can't be put under a supervisor"


@cache
def _connect() -> str | None:
    from pyplyne.observation import kernel

    try:
        kernel.connect()
    except OSError as error:
        return str(error)
    return None


def _tell_supervisor(request: int) -> None:
    if any(not seen.limitation for seen in _open):
        with suppress(OSError):  # the end of the observation says that it has gone
            requests.ask(request)


@cache
def _listen() -> None:
    sys.addaudithook(_hear)
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=_open.clear)


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if not _open or event not in audit.EVENTS or _thread.is_paused:
        return
    if event in audit.PROCESS_EVENTS:
        for seen in _open:
            seen.started_process = True
    if event == "open" and not isinstance(arguments[0], int) and uses_of_open(arguments[2]) & READ:
        for seen in _open:
            if seen.on_read:
                seen.on_read(os.path.abspath(os.fsdecode(arguments[0])), sys._getframe().f_back)
    if event == "os.mkdir" and (maker := audit.maker_of_folder(sys._getframe().f_back)):
        with unobserved():
            path = os.fsdecode(arguments[0])
            for seen in _open:
                seen.folder_makers |= dict.fromkeys([os.path.abspath(path), os.path.realpath(path)], maker)
    if event == "pickle.find_class":  # code that only the data names
        if isinstance(source := getattr(sys.modules.get(arguments[0]), "__file__", None), str):
            note(source, READ)
    elif audit.is_import(event, arguments, sys._getframe().f_back):
        _tell_supervisor(requests.SKIP)
    elif event == "subprocess.Popen" and not any(seen.limitation for seen in _open):
        mention([arguments[1]])  # in case the child proves to be out of sight
    elif listening := [seen for seen in _open if seen.limitation]:
        with unobserved(), suppress(OSError, TypeError, ValueError):  # the call itself will say what is wrong
            for path, use in audit.uses_in(event, arguments):
                for seen in listening:
                    seen.log.note(os.path.join(os.getcwd(), path), use, opens=event == "open")
