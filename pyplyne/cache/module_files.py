"""Whole modules by their files, provided that those are what is in memory."""

import ast
import os
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from typing import NamedTuple

from pyplyne.cache.digests import digest, digest_bytes, is_installed
from pyplyne.stores.versions import stamp_of

_IMPORTED_AT = time.time_ns()


def code_digest(module: str, folder: str, loaded: Mapping[str, str]) -> str | None:
    """Of the source files that it reaches, and the installs of the packages.

    `loaded` has the digest of each source file that we imported. None if what is in memory may be other code.
    """
    in_memory = {getattr(each, "__dict__", {}).get("__file__") for each in list(sys.modules.values())}

    def is_as_imported(file: str, contents: str | None = None) -> bool:
        if file in loaded:
            return loaded[file] == contents
        return file not in in_memory or _predates_process(file)

    found: dict[str, object] = {}
    waiting = [module.partition(".")[0]]
    while waiting:
        name = waiting.pop()
        if name in found:
            continue
        origin, places = whereabouts(name)
        if any(map(is_installed, places)):
            if origin and not is_as_imported(origin):
                return None
            found[name] = [stamp_of(place)[:2] for place in ([origin] if origin else places)]
            continue
        found[name] = files = []
        for file in (file for place in places for file in _python_files(place)):
            with open(file, "rb") as opened:
                text = opened.read()
            if not is_as_imported(file, contents := digest_bytes(text)):
                return None
            files.append((file, contents))
            waiting += _imports(text, folder) if file.endswith(".py") else []
    return digest(sorted(found.items()))


class Reached(NamedTuple):
    libraries: frozenset[str]  # the installed packages, without Python's own
    sources: tuple[bytes, ...]  # of the local files


def reached_by(module: str, folder: str) -> Reached:
    """Through the imports in its package's text. Nothing is imported."""
    libraries, sources, seen = set(), [], set()
    waiting = [module.partition(".")[0]]
    while waiting:
        if (name := waiting.pop()) not in seen:
            seen.add(name)
            places = whereabouts(name)[1]
            if any(map(is_installed, places)):
                libraries.add(name)
                continue
            for file in (file for place in places for file in _python_files(place) if file.endswith(".py")):
                with open(file, "rb") as opened:
                    sources.append(opened.read())
                waiting += _imports(sources[-1], folder)
    return Reached(frozenset(libraries), tuple(sources))


def _predates_process(file: str) -> bool:
    """Installing a package elsewhere may link to its files, which changes their status and not their folder's."""
    status = os.stat(file)
    if status.st_ctime_ns < _process_start():
        return True
    return is_installed(file) and max(status.st_mtime_ns, os.stat(os.path.dirname(file)).st_ctime_ns) < _process_start()


@cache
def _process_start() -> int:
    """In nanoseconds. Where the system doesn't tell, the nearest time that we know."""
    with suppress(OSError), open("/proc/self/stat") as file:
        ticks = int(file.read().rpartition(")")[2].split()[19])
        return time.time_ns() - time.clock_gettime_ns(time.CLOCK_BOOTTIME) + ticks * 10**9 // os.sysconf("SC_CLK_TCK")
    return _IMPORTED_AT


def whereabouts(name: str) -> tuple[str | None, list[str]]:
    """The file that importing it runs, and the folders or the file that it consists of."""
    try:
        spec = None if name in sys.stdlib_module_names or name == "pyplyne" else find_spec(name)
    except (ImportError, ValueError):
        spec = None
    origin = spec.origin if spec and spec.has_location else None
    return origin, list((spec and spec.submodule_search_locations) or filter(None, [origin]))


def _python_files(place: str) -> list[str]:
    if os.path.isfile(place):
        return [place]
    found = (os.path.join(where, name) for where, _, names in os.walk(place) for name in names)
    return sorted(file for file in found if file.endswith((".py", ".so", ".pyd")))


def _imports(text: bytes, folder: str) -> list[str]:
    try:
        tree = ast.parse(text)
    except (SyntaxError, ValueError):
        return []
    names: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names.update(alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.add(node.module.partition(".")[0])
        elif isinstance(node, ast.Name) and node.id in ("__import__", "exec", "eval"):
            names.add("importlib")
    if not names.isdisjoint({"importlib", "runpy", "pkgutil"}):  # it may reach anything beside the pipeline
        names.update(modules_in(folder))
    return sorted(names)


def modules_in(folder: str) -> list[str]:
    return sorted(
        entry.removesuffix(".py")
        for entry in os.listdir(folder or ".")
        if entry.endswith(".py") or os.path.isfile(os.path.join(folder, entry, "__init__.py"))
    )
