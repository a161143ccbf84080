"""Paths as programs write them, and what to say when one leads nowhere."""

import errno
import glob
import os
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cache

from pyplyne.dag.places import is_pattern
from pyplyne.diagnostics import LabelledMessage, did_you_mean, with_hint

Exclude = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def is_stream(path: str) -> bool:
    """Such as a pipe or /dev/stdout."""
    if descriptor_of(path) is not None:
        return True
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))


def descriptor_of(path: str) -> int | None:
    """Redirected to a file, standard output must still be written to and not replaced."""
    own = re.fullmatch(r"/dev/(stdin|stdout|stderr)|/(?:dev|proc/self)/fd/(\d+)", path)
    return own and (int(own[2]) if own[2] else ("stdin", "stdout", "stderr").index(own[1]))


def checked(path: object) -> str:
    """The path as text, with `~` expanded."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"a path is text, not {type(path).__name__}")
    text = os.fsdecode(path)
    if not text:
        raise ValueError("the path is empty")
    if re.search(r"[\x00-\x1f\x7f]", text):
        error = ValueError(f"the path {text!r} holds a control character")
        raise with_hint(error, 'a backslash starts an escape: write the path as r"..." or with forward slashes')
    return os.path.expanduser(text.removeprefix("file://"))


def without_excluded(files: list[str], exclude: Exclude) -> list[str]:
    """A pattern without a folder is matched against the file's name alone."""
    for pattern in map(checked, [exclude] if isinstance(exclude, str | os.PathLike) else exclude):
        whole = os.path.abspath(pattern)
        folder = os.path.dirname(whole)
        while is_pattern(folder) and not os.path.isdir(folder):  # as in a glob, one that exists is never a pattern
            folder = os.path.dirname(folder)
        inside = whole.removeprefix(folder)
        files = [
            file
            for file in files
            if not (_fits(os.path.basename(file), pattern) or _fits(os.path.abspath(file), inside, folder))
        ]
    return files


def _fits(path: str, pattern: str, folder: str = "") -> bool:
    return path == folder + pattern or fnmatchcase(path, glob.escape(folder) + pattern)


def prove_absent(path: str) -> None:
    """For a path or glob at which nothing was found. Raises OSError if that may be for want of permission."""
    while True:
        try:
            os.scandir(path).close()
        except FileNotFoundError:
            path = os.path.dirname(os.path.abspath(path))
        else:
            return


def missing(path: str) -> OSError:
    try:
        os.stat(path)
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ENOTDIR):
            return type(error)(LabelledMessage(f"can't read {path}: {error.strerror}"))
    folder, name = os.path.split(path)
    siblings = os.listdir(folder or ".") if os.access(folder or ".", os.R_OK) and os.path.isdir(folder or ".") else []
    similar = did_you_mean(name, siblings[:2000])
    return with_hint(FileNotFoundError(f"no such file: {path}"), similar or hint_if_relative(path))


def hint_if_relative(path: str) -> str | None:
    return None if os.path.isabs(path) else f"relative paths start at the working directory, {os.getcwd()}"


def absolute(paths: Iterable[str]) -> list[str]:
    """Of files. `os.path.abspath` would take a tenth of a run over thousands of files."""
    folder_of = cache(lambda folder: os.path.join(os.path.abspath(folder or "."), ""))
    parts = (path.rpartition(os.sep) for path in paths)
    return [folder_of(folder + slash) + name for folder, slash, name in parts]
