"""Lets a program import the Python files beside it, always as they are now."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType

from pyplyne.cache.digests import digest_bytes, digest_file

loaded: dict[str, str] = {}  # each file that was imported this way, and the digest of what it held
_last_folder = ""


class _FreshLoader(SourceFileLoader):
    """Python trusts a .pyc file while size and mtime match, which an edit within the same second can keep."""

    def get_code(self, fullname: str) -> CodeType:
        text = self.get_data(self.path)
        loaded[self.path] = digest_bytes(text)
        return self.source_to_code(text, self.path)


class _Finder:
    def __init__(self, folder: str) -> None:
        self.inside = os.path.join(folder, "")

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        package = name.partition(".")[0]
        installed = getattr(sys.modules.get(package), "__file__", None) not in (None, *loaded)
        if installed or package in sys.stdlib_module_names:  # what is in use already stays as it is
            return None
        spec = PathFinder.find_spec(name, path or [self.inside, *sys.path])
        origin = (spec and spec.origin) or ""
        if not (spec and origin.startswith(self.inside) and origin.endswith(".py")) or "-packages" in origin:
            return None
        spec.loader = _FreshLoader(name, origin)
        return spec


@contextmanager
def beside(folder: str) -> Iterator[None]:
    _forget_stale(folder)
    finder = _Finder(folder)
    sys.path.append(folder)
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
        sys.path.remove(folder)


def _forget_stale(folder: str) -> None:
    global _last_folder
    unchanged = all(os.path.isfile(file) and digest_file(file) == text for file, text in loaded.items())
    if loaded and not (unchanged and folder == _last_folder):
        packages = {
            name.partition(".")[0]
            for name, module in list(sys.modules.items())
            if getattr(module, "__dict__", {}).get("__file__") in loaded
        }
        for name in [name for name in sys.modules if name.partition(".")[0] in packages]:
            del sys.modules[name]
        loaded.clear()
    _last_folder = folder
    if folder in sys.path_importer_cache:
        invalidate_caches()
