"""Finds the imports that would fail, without importing anything."""

import os
import sys
from collections.abc import Iterator
from glob import escape, glob
from importlib.machinery import PathFinder
from importlib.util import find_spec

from pyplyne.dag.graph import Effect, Graph
from pyplyne.diagnostics import Diagnostic, did_you_mean


def missing_modules(graph: Graph, folder: str) -> Iterator[Diagnostic]:
    for node in graph.nodes:
        if node.effect is Effect.ANYTHING or node.mutates:  # it may change where modules are looked for
            return
        for module in dict.fromkeys(imported.module for imported in node.imports.values()):
            if not _exists(module, folder):
                stems = (os.path.relpath(path, folder or ".") for path in glob(_pattern_beside(module, folder)))
                hint = did_you_mean(module, (os.path.splitext(stem)[0].replace(os.sep, ".") for stem in stems))
                message = f"there is no module {module}, beside the pipeline or installed"
                yield Diagnostic(message, "compile", node.source, node.span, hint, None, "ModuleNotFoundError")


def _pattern_beside(module: str, folder: str) -> str:
    return os.path.join(escape(folder), *module.split(".")[:-1], "*.p*y")


def _exists(module: str, folder: str) -> bool:
    """Imports nothing, so it doesn't look inside a package that has code of its own."""
    package, *inner = module.split(".")
    path = os.path.join(folder, package)
    while inner and os.path.isdir(path) and not os.path.exists(os.path.join(path, "__init__.py")):
        path = os.path.join(path, inner.pop(0))
    parent, name = os.path.split(path)
    return bool(package in sys.modules or PathFinder.find_spec(name, [os.path.abspath(parent)]) or find_spec(package))
