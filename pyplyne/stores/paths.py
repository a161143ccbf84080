"""Which files a path stands for. The cache uses this in runs that never load Polars."""

import errno
import glob
import os
import re
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase

from pyplyne.context import observer
from pyplyne.dag.places import is_pattern, scheme_of
from pyplyne.diagnostics import did_you_mean, with_hint
from pyplyne.stores.pathset import PathSet

STAGING_SUFFIX = ".pyplyne-tmp"
_NOT_DATA = (".", "_", "~$")  # hidden files, Spark's markers and Excel's lock files

Exclude = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def is_remote(path: object) -> bool:
    return isinstance(path, str) and scheme_of(path) is not None


def is_stream(path: str) -> bool:
    """Such as a pipe or /dev/stdout."""
    if descriptor_of(path) is not None:
        return True
    return not (os.path.isfile(path) or os.path.isdir(path)) and os.path.exists(path)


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


def expand(path: object, exclude: Exclude = (), hidden: Callable[[], frozenset[str]] | None = None) -> list[str]:
    """The local files that a reader would read, in name order. A list of paths keeps its own order."""
    if isinstance(path, list | tuple) and path:
        return [file for each in path for file in expand(each, exclude, hidden)]
    text = checked(path)
    if is_remote(text):
        return []
    if os.path.isdir(text):
        found, lack = _without(_data_files(text), exclude, hidden), f"the folder {text} holds no data files"
    elif os.path.exists(text):
        return [text]
    elif is_pattern(text):
        found, lack = _without(matching(text), exclude, hidden), f"no file matches {text}"
    else:
        raise missing(text)
    if not found:
        raise with_hint(FileNotFoundError(lack), _hint_if_relative(text))
    return sorted(found)


def is_excluded(file: str, exclude: Exclude) -> bool:
    """A pattern without a folder is matched against the file's name alone."""
    for pattern in map(checked, [exclude] if isinstance(exclude, str | os.PathLike) else exclude):
        pairs = (os.path.basename(file), pattern), (os.path.abspath(file), os.path.abspath(pattern))
        if any(name == wanted or fnmatchcase(name, wanted) for name, wanted in pairs):
            return True
    return False


def is_data(name: str) -> bool:
    return not name.startswith(_NOT_DATA) or (name.startswith("_") and "=" in name)


def matching(pattern: str) -> list[str]:
    found: list[str] = []
    for match in glob.glob(_with_literal_folders(pattern), recursive=True):
        parts = match.split(os.sep)
        ours = ".pyplyne" in parts or any(part.endswith(STAGING_SUFFIX) for part in parts)
        if not ours and not parts[-1].startswith("~$") and parts[-1] != "_SUCCESS":
            if not os.path.isdir(match):
                found.append(match)
            elif "=" in parts[-1] or match.endswith(".parquet"):
                found += _data_files(match)
    return list(dict.fromkeys(found))


def _with_literal_folders(pattern: str) -> str:
    """In `data [2024]/*.csv`, the folder exists, so only the rest is a pattern."""
    folder = os.path.dirname(pattern)
    while is_pattern(folder) and not os.path.isdir(folder):
        folder = os.path.dirname(folder)
    return glob.escape(folder) + pattern[len(folder) :]


def _data_files(folder: str) -> list[str]:
    def refuse(error: OSError) -> None:
        raise error

    found: list[str] = []
    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = filter(is_data, folders)
        found += (os.path.join(parent, name) for name in names if is_data(name))
    return found


def _without(files: list[str], exclude: Exclude, hidden: Callable[[], frozenset[str]] | None) -> list[str]:
    outputs = (hidden or observer.get().hidden_files)()
    written = PathSet(outputs)
    return [file for file in files if not (outputs and written.covers(file)) and not is_excluded(file, exclude)]


def missing(path: str) -> OSError:
    try:
        os.stat(path)
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ENOTDIR):
            return type(error)(f"can't read {path}: {error.strerror}")
    folder, name = os.path.split(path)
    siblings = os.listdir(folder or ".") if os.access(folder or ".", os.R_OK) and os.path.isdir(folder or ".") else []
    similar = did_you_mean(name, siblings[:2000])
    return with_hint(FileNotFoundError(f"no such file: {path}"), similar or _hint_if_relative(path))


def _hint_if_relative(path: str) -> str | None:
    return None if os.path.isabs(path) else f"relative paths start at the working directory, {os.getcwd()}"
