"""Tells when a module has just loaded, before the code that imports it can do anything to it."""

import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


@contextmanager
def hearing_imports(names: Collection[str], loaded: Callable[[str], None]) -> Iterator[None]:
    sys.meta_path.insert(0, finder := _Finder(names, loaded))
    try:
        yield
    finally:
        sys.meta_path.remove(finder)


class _Finder:
    def __init__(self, names: Collection[str], loaded: Callable[[str], None]) -> None:
        self._names, self._loaded = names, loaded

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        later = sys.meta_path[sys.meta_path.index(self) + 1 :] if name in self._names else []
        spec: Any = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if spec and spec.loader:
            spec.loader = _Loader(spec, self._loaded)
        return spec  # type: ignore[no-any-return]


class _Loader:
    def __init__(self, spec: Any, loaded: Callable[[str], None]) -> None:
        self._spec, self._loader, self._loaded = spec, spec.loader, loaded

    def __getattr__(self, name: str) -> object:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._spec.loader = self._loader
        self._loader.exec_module(module)
        self._loaded(self._spec.name)
