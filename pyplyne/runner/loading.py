"""From a path to a graph that is ready to run."""

import ast
import os
from collections.abc import Mapping
from typing import Literal, NamedTuple

from pyplyne.cache import programs
from pyplyne.cache.digests import digest
from pyplyne.compiler.facts import ParamValue, inside
from pyplyne.compiler.program import Loader, Program
from pyplyne.dag.graph import Graph, Node, Place
from pyplyne.dag.places import normalise
from pyplyne.dag.values import words_in
from pyplyne.diagnostics import CompileError, Diagnostic, UsageError, did_you_mean, hint_of, with_hint
from pyplyne.runtime import parameters
from pyplyne.runtime.library import Library
from pyplyne.secrets import remember_variable
from pyplyne.source import Source
from pyplyne.stores.locations import DatabaseTable, location_of


class Loaded(NamedTuple):
    path: str
    folder: str  # absolute: where modules and the cache are
    program: Program
    graph: Graph
    params: dict[str, object]  # every parameter whose value is known by now
    given: Mapping[str, object]


def read_source(path: str | os.PathLike[str]) -> Source:
    path = os.fspath(path)
    try:
        with open(path, encoding="utf-8", newline="") as file:
            return Source(file.read(), path)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise with_hint(UsageError(f"{path}:{line}: this file isn't UTF-8 text"), "save it as UTF-8") from None
    except OSError as error:
        folder, name = os.path.split(path)
        beside = os.listdir(folder or ".") if os.path.isdir(folder or ".") else []
        hint = did_you_mean(name, (other for other in beside if other.endswith(".ply") and other != name))
        raise with_hint(UsageError(f"can't read {path}: {error.strerror}"), hint) from None


def read_module(folder: str | os.PathLike[str], name: str) -> Source | None:
    """None if the folder has no .ply module of this name."""
    stem = os.path.join(folder, *name.split("."))
    if not os.path.isfile(f"{stem}.ply"):
        return None
    if os.path.isfile(f"{stem}.py"):
        raise ImportError(f"{name} could be {stem}.py or {stem}.ply")
    try:
        return read_source(f"{stem}.ply")
    except UsageError as error:
        raise ImportError(str(error)) from None


def file_loader(folder: str | os.PathLike[str]) -> Loader:
    from pyplyne.runner import modules

    def load_module(name: str) -> Source | None:
        source = read_module(folder, name)
        if source is None and not modules.exists(name, os.fspath(folder), look_inside=True):
            raise modules.not_found(name, os.fspath(folder))
        return source

    return load_module


def load_program(path: str | os.PathLike[str]) -> Program:
    """Its mistakes are in `diagnostics`."""
    from pyplyne.compiler import compile_program

    return compile_program(read_source(path), file_loader(os.path.dirname(path)))


def load(path: str | os.PathLike[str], params: Mapping[str, object] | None = None) -> Loaded:
    """Required parameters may still be missing: only the nodes that a run selects need theirs."""
    from pyplyne.dag.link import link

    path, given = os.fspath(path), params or {}
    program, nodes = _compiled(path, given)
    for name in {name for node in nodes for name in node.environment} & os.environ.keys():
        remember_variable(name, os.environ[name])  # a node that is up to date won't call `env`
    library = Library(given)
    declared = {node.binds[0]: node for node in nodes if node.kind == "param"}
    parameters.refuse_unknown(given, declared)
    graph = link(program, nodes, library, canonical=_canonical)
    values = {name: graph.constants[node.index] for name, node in declared.items() if node.index in graph.constants}
    loaded = Loaded(path, os.path.abspath(os.path.dirname(path)), program, graph, values, given)
    require_params(loaded, [node for name, node in declared.items() if name in given])
    return loaded


def _canonical(place: Place) -> str | None:
    location = location_of(place)
    if isinstance(location, DatabaseTable) and not location.local_path:
        return location.on_any_server
    return normalise(os.path.realpath(location.local_path)) if location and location.local_path else place.path


def require_params(loaded: Loaded, nodes: list[Node]) -> None:
    """Refuses a missing parameter or a bad value among these nodes, before anything runs."""
    mistakes = []
    for node in nodes:
        if node.kind == "param" and node.index not in loaded.graph.constants:
            try:
                _probe_param(node, loaded)
            except UsageError as error:
                mistakes.append(
                    Diagnostic(str(error), "compile", node.source, node.span, hint_of(error), None, "UsageError")
                )
    if mistakes:
        raise CompileError(*mistakes)


def _probe_param(node: Node, loaded: Loaded) -> None:
    from pyplyne.dag.link import UNKNOWN, Constants

    assert isinstance(node.code, ast.Assign)
    param = inside(node.code.value, "auto")
    assert isinstance(param, ParamValue)
    usual = param.default and Constants(loaded.graph, Library(loaded.given)).value(node, param.default)
    default = (lambda: None if usual is UNKNOWN else usual) if param.default else None
    parameters.resolve(node.binds[0], param.declared, default, loaded.given)


def _compiled(path: str, given: Mapping[str, object]) -> tuple[Program, list[Node]]:
    source, folder = read_source(path), os.path.dirname(path)
    kept = programs.recall(source, lambda name: _module_state(folder, name))
    if kept and not _names_a_variable(given, kept[1]):
        return kept
    from pyplyne.compiler import compile_program
    from pyplyne.compiler.keys import syntax_of
    from pyplyne.dag.extract import extract

    states: dict[str, _ModuleState] = {}  # as they were when they were read

    def state(name: str) -> _ModuleState:
        return states.get(name) or states.setdefault(name, _module_state(folder, name))

    def load_module(name: str) -> Source | str | None:
        found = state(name).source
        return Source(*found) if found else file_loader(folder)(name)  # which says what is wrong, if anything

    program = compile_program(source, load_module)
    if errors := [diagnostic for diagnostic in program.diagnostics if diagnostic.severity == "error"]:
        raise CompileError(*errors)
    nodes = extract(program, lambda name: state(name).python, given)
    for node in nodes:
        node.digest = digest(syntax_of(node.code))
    if not _names_a_variable(given, nodes):
        programs.keep(source, states, (program, nodes))
    return program, nodes


def _names_a_variable(given: Mapping[str, object], nodes: list[Node]) -> bool:
    """Then the nodes depend on the parameters, whose text may be a query."""
    texts = [value for value in given.values() if isinstance(value, str)]
    return bool(texts and words_in(" ".join(texts), frozenset(name for node in nodes for name in node.binds)))


class _ModuleState(NamedTuple):
    """All that compiling a program has to know of a module that it imports."""

    source: tuple[str, str] | None  # the text and name of the .ply file
    python: bytes | Literal["package"] | None
    error: str | None = None


def _module_state(folder: str, name: str) -> _ModuleState:
    stem = os.path.join(folder, *name.split("."))
    try:
        source = read_module(folder, name)
    except ImportError as error:
        return _ModuleState(None, None, str(error))
    text = (source.text, source.name) if source else None
    if os.path.isfile(os.path.join(stem, "__init__.py")):
        return _ModuleState(text, "package")
    try:
        with open(f"{stem}.py", "rb") as file:
            return _ModuleState(text, file.read())
    except OSError:
        return _ModuleState(text, None)
