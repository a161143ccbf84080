"""Finds the imports that would fail, without importing anything."""

import os
import sys
from collections.abc import Iterator, Sequence
from glob import glob
from importlib.machinery import PathFinder
from importlib.util import find_spec

from pyplyne.dag.graph import Effect, Graph
from pyplyne.diagnostics import Diagnostic, did_you_mean, hint_of, with_hint


def missing_modules(graph: Graph, folders: Sequence[str]) -> Iterator[Diagnostic]:
    for node in graph.nodes:
        if node.effect is Effect.ANYTHING and not node.imports:  # it may change where modules are looked for
            return
        for module in dict.fromkeys(imported.module for imported in node.imports.values()):
            if not any(exists(module, folder, look_inside=False) for folder in folders):
                error = not_found(module, folders)
                yield Diagnostic(
                    str(error), "compile", node.source, node.span, hint_of(error), None, type(error).__name__
                )


def not_found(module: str, folders: Sequence[str]) -> ModuleNotFoundError:
    pattern = os.path.join(*module.split(".")[:-1], "*.p*y")
    stems = (os.path.splitext(path)[0] for folder in folders for path in glob(pattern, root_dir=folder))
    hint = did_you_mean(module, (stem.replace(os.sep, ".") for stem in stems))
    return with_hint(ModuleNotFoundError(f"there is no module {module}, beside the pipeline or installed"), hint)


def exists(module: str, folder: str, *, look_inside: bool) -> bool:
    """A package with code of its own could make any module, so what is found with `look_inside` is only likely."""
    package, *inner = module.split(".")
    path = top = os.path.join(folder, package)
    while inner and os.path.isdir(path) and (look_inside or not os.path.exists(os.path.join(path, "__init__.py"))):
        path = os.path.join(path, inner.pop(0))
    parent, name = os.path.split(os.path.abspath(path))
    if PathFinder.find_spec(name, [parent]):
        return True
    if path == top:
        return package in sys.modules or bool(find_spec(package))
    elsewhere = [entry for entry in sys.path if os.path.abspath(entry) != os.path.abspath(folder)]
    return package in sys.builtin_module_names or bool(PathFinder.find_spec(package, elsewhere))
