"""Where a project starts, and which of its files are pipelines."""

import os
from collections.abc import Iterable, Iterator

CONFIG = "pyplyne.toml"
WHOLE_FOLDER = "."  # a folder's name in its own history
_NOT_PIPELINES = ("node_modules", "site-packages", "__pycache__")
_MARKS_OF_ENVIRONMENTS = ("pyvenv.cfg", "conda-meta")


def split(path: str) -> tuple[str, str]:
    """The folder that keeps a pipeline's state, and its name there."""
    return (path, WHOLE_FOLDER) if os.path.isdir(path) else os.path.split(path)


def root_of(path: str) -> str:
    """The nearest folder with a pyplyne.toml, else the folder given or the file's. It is relative if `path` is."""
    own = os.path.normpath(split(path)[0])
    return next((folder for folder in folders_from(own) if os.path.isfile(os.path.join(folder, CONFIG))), own)


def folders_from(folder: str) -> Iterator[str]:
    """It and each one above it."""
    last = None
    while last != (last := os.path.abspath(folder)):
        yield folder
        folder = os.path.normpath(os.path.join(folder, os.pardir))


def programs_in(path: str, *, with_tests: bool = False) -> Iterable[str]:
    return pipelines_in(path, with_tests=with_tests) if os.path.isdir(path) else [path]


def pipelines_in(folder: str, *, with_tests: bool = False) -> Iterator[str]:
    """Hidden files and folders and virtual environments are left out."""
    for parent, folders, files in os.walk(folder):
        wanted = (name for name in folders if with_tests or name != "tests")
        folders[:] = sorted(name for name in wanted if _may_hold_pipelines(parent, name))
        names = sorted(name for name in files if name.endswith(".ply") and not name.startswith("."))
        yield from (os.path.normpath(os.path.join(parent, name)) for name in names)


def _may_hold_pipelines(parent: str, name: str) -> bool:
    if name.startswith(".") or name in _NOT_PIPELINES:
        return False
    return not any(os.path.exists(os.path.join(parent, name, mark)) for mark in _MARKS_OF_ENVIRONMENTS)


def module_name(file: str, root: str) -> str:
    return os.path.splitext(os.path.relpath(file, root))[0].replace(os.sep, ".")
