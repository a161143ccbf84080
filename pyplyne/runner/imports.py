"""Lets a program import Python files as they are now, and notes the text that each was compiled from."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import cache_from_source
from types import CodeType

from pyplyne.cache.digests import digest_bytes, is_installed
from pyplyne.stores.versions import digest_file

loaded: dict[str, str] = {}  # each file that was imported this way, and the digest of what it held
_last_folders: Sequence[str] = ()


class _FreshLoader(SourceFileLoader):
    """Python trusts a .pyc file while size and mtime match, which an edit within the same second can keep."""

    def get_code(self, fullname: str) -> CodeType | None:
        self.imported_source = text = self.get_data(self.path)
        loaded[self.path] = digest_bytes(text)
        with suppress(OSError):
            if os.stat(cache_from_source(self.path)).st_mtime_ns > os.stat(self.path).st_ctime_ns:
                return super().get_code(fullname)
        return self.source_to_code(text, self.path)


class _SourceFinder:
    """For all that isn't installed: the files beside the pipeline, and then those on Python's path."""

    def __init__(self, folders: Sequence[str]) -> None:
        self.folders = folders

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        package = name.partition(".")[0]
        in_use = getattr(sys.modules.get(package), "__file__", None) not in (None, *loaded)
        if in_use or package in sys.stdlib_module_names:
            return None
        spec = PathFinder.find_spec(name, path or [*self.folders, *sys.path])
        if not (spec and spec.origin and isinstance(spec.loader, SourceFileLoader)) or is_installed(spec.origin):
            return None
        spec.loader = _FreshLoader(name, spec.origin)
        return spec


@contextmanager
def beside(*folders: str) -> Iterator[None]:
    _forget_stale(folders)
    finder = _SourceFinder(folders)
    sys.path.extend(folders)
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
        for folder in folders:
            sys.path.remove(folder)


def folders_in_use() -> list[str]:
    return next((list(finder.folders) for finder in sys.meta_path if isinstance(finder, _SourceFinder)), [])


def _forget_stale(folders: Sequence[str]) -> None:
    global _last_folders
    unchanged = all(os.path.isfile(file) and digest_file(file) == text for file, text in loaded.items())
    if loaded and not (unchanged and folders == _last_folders):
        packages = {
            name.partition(".")[0]
            for name, module in list(sys.modules.items())
            if getattr(module, "__dict__", {}).get("__file__") in loaded
        }
        for name in [name for name in sys.modules if name.partition(".")[0] in packages]:
            del sys.modules[name]
        loaded.clear()
    _last_folders = folders
    if any(folder in sys.path_importer_cache for folder in folders):
        invalidate_caches()
