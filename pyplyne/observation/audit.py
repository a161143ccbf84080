"""The files that Python itself tells of: in its audit events, and among a call's arguments."""

import glob
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from types import FrameType, SimpleNamespace
from typing import Any, Literal

from pyplyne.observation.accesses import CREATE, LIST, MENTION, MOVE_IN, READ, REPLACE, UPDATE, uses_of_open

# For each event: the position of a path, its use, and the position of the descriptor that it may be relative to.
_PATHS: dict[str, tuple[tuple[int, int, int | None], ...]] = {
    "os.listdir": ((0, LIST, None),),
    "os.scandir": ((0, LIST, None),),
    "os.mkdir": ((0, CREATE, 2),),
    "os.remove": ((0, REPLACE, 1),),
    "os.rmdir": ((0, REPLACE, 1),),
    "shutil.rmtree": ((0, REPLACE, 1),),
    "os.rename": ((0, REPLACE, 2), (1, REPLACE | MOVE_IN, 3)),
    "os.link": ((0, READ, 2), (1, CREATE, 3)),
    "os.symlink": ((1, CREATE, 2),),
    "os.truncate": ((0, UPDATE, None),),
    "sqlite3.connect": ((0, READ | UPDATE, None),),
}
PROCESS_EVENTS = frozenset({"subprocess.Popen", "os.system", "os.posix_spawn", "os.spawn", "os.fork", "os.forkpty"})
EVENTS = frozenset({"open", "pickle.find_class", *PROCESS_EVENTS, *_PATHS})
_IMPORT_SYSTEM = ("importlib._bootstrap_external", "_frozen_importlib_external", "importlib.metadata")
_FILE_NAME = re.compile(r"[^\n:]*[./]\w+")
_FOLDER_NAME = re.compile(r"(?:[^\W\d]|/)[\w./-]{0,200}")
_LONGEST_PATH = 4096


def uses_in(event: str, arguments: tuple[Any, ...]) -> Iterator[tuple[str, int]]:
    if event == "open":
        if not isinstance(arguments[0], int):
            yield os.fsdecode(arguments[0]), uses_of_open(arguments[2])
    elif event == "subprocess.Popen":
        program, words, folder, _ = arguments
        if found := program and shutil.which(program):
            yield os.fsdecode(found), READ
        yield from ((path, MENTION) for path in paths_among([words], os.fsdecode(folder or "")))
    else:
        for position, use, folder in _PATHS.get(event, ()):
            path = "." if arguments[position] is None else arguments[position]
            if not isinstance(path, int) and (folder is None or arguments[folder] in (None, -1)):
                yield os.fsdecode(path), use


def is_import(event: str, arguments: tuple[Any, ...], caller: FrameType | None) -> bool:
    """Whether Python is only searching for a module or loading its source, which counts as code and not as a file."""
    if caller is None or caller.f_globals.get("__name__") not in _IMPORT_SYSTEM:
        return False
    return event == "os.listdir" or (event == "open" and str(arguments[0]).endswith(".py"))


def maker_of_folder(caller: FrameType | None) -> Literal["pyplyne", "makedirs"] | None:
    """Who has made a folder, if only for a path through it. Both look first, but leave alone one that is there."""
    depth = 0
    while caller and str(caller.f_globals.get("__name__")).partition(".")[0] in ("os", "pathlib"):
        depth, caller = depth + (caller.f_code is os.makedirs.__code__), caller.f_back
    module = str(caller and caller.f_globals.get("__name__"))
    return "pyplyne" if module.startswith("pyplyne.") else "makedirs" if depth > 1 else None


def matches_of(path: str) -> tuple[list[str], list[str]]:
    """If it is a pattern that matches something: its matches, and the folders that are listed to find them."""
    if not glob.has_magic(path) or os.path.lexists(path) or not (matches := glob.glob(path, recursive=True)):
        return [], []
    folders = []
    while glob.has_magic(path):
        folders += glob.glob(os.path.join(path := os.path.dirname(path), ""), recursive=True)
    return matches, [os.path.normpath(folder) for folder in folders]


def paths_among(values: Iterable[object], folder: str = "") -> Iterator[str]:
    """Paths, and text that names a file or could, also inside containers and dataclasses."""
    waiting, seen = list(values), set()
    while waiting:
        value = waiting.pop()
        if isinstance(value, os.PathLike):
            yield os.path.join(folder, os.fsdecode(value))
        elif isinstance(value, str):
            if len(value) < _LONGEST_PATH and value.strip("./\\"):
                path = os.path.join(folder, os.path.expanduser(value))
                if os.path.lexists(path) or _FILE_NAME.fullmatch(value) or value.endswith("/*"):
                    yield path
        elif id(value) not in seen:
            seen.add(id(value))
            waiting += _members(value)


def _members(value: object) -> Iterable[object]:
    if isinstance(value, Mapping):
        return value.values()
    if isinstance(value, list | tuple | set | frozenset):
        return value
    if isinstance(value, SimpleNamespace):
        return vars(value).values()
    return [getattr(value, name, None) for name in getattr(type(value), "__dataclass_fields__", ())]


def may_name_folder(value: object) -> bool:
    return isinstance(value, str) and bool(_FOLDER_NAME.fullmatch(value))
