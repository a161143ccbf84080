"""From a path to a graph that is ready to run."""

import ast
import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pyplyne.cache import programs
from pyplyne.cache.digests import digest
from pyplyne.compiler.facts import ParamValue, inside
from pyplyne.compiler.program import FoundModule, Program
from pyplyne.dag.graph import Graph, Node
from pyplyne.dag.values import words_in
from pyplyne.diagnostics import CompileError, Diagnostic, UsageError, hint_of
from pyplyne.runner.links import LinkWatch
from pyplyne.runner.search import ModuleSearch, module_state
from pyplyne.runner.search import read_source as read_source
from pyplyne.runner.shared_params import for_program
from pyplyne.runtime import parameters
from pyplyne.runtime.library import Library
from pyplyne.secrets import remember_variable
from pyplyne.source import Source
from pyplyne.stores.locations import canonical


class Loaded(NamedTuple):
    path: str  # of a pipeline, or of a folder of them
    folder: str  # absolute: where the cache is
    program: Program
    graph: Graph
    params: dict[str, object]  # every parameter whose value is known by now
    given: Mapping[str, object]
    python_folders: Sequence[str] = ()  # absolute: where its Python modules are
    links: LinkWatch | None = None  # for a run whose place among other pipelines, jobs or values matters


def load_program(path: str | os.PathLike[str]) -> Program:
    """Its mistakes are in `diagnostics`."""
    from pyplyne.compiler import compile_program

    return compile_program(read_source(path), ModuleSearch.of(os.fspath(path)).loader)


def load(path: str | os.PathLike[str], params: Mapping[str, object] | None = None, *, connects: bool = False) -> Loaded:
    """Required parameters may still be missing: only the nodes that a run selects need theirs.

    With `connects`, databases are asked what their views read, for the order of a folder's pipelines.
    """
    path, params = os.fspath(path), params or {}
    search = ModuleSearch.of(path)
    source, files = main_source(path, search)
    compiled = programs.recall(source, search.root, module_state)
    if not compiled or _names_a_variable(params, compiled[1]):
        compiled = _compile(source, list(map(search.pipeline, files)), search, params)
    loaded = _link(path, *compiled, search, params)
    if not search.whole:
        return loaded
    from pyplyne.runner.sharing import pipeline_order

    order = pipeline_order(loaded.program, loaded.graph, loaded.given, search.root, connects=connects)
    if order != compiled[0].pipelines:
        pipelines = [search.pipeline(loaded.program.modules[name].name) for name in order]
        loaded = _link(path, *_compile(source, pipelines, search, params), search, params)
    return loaded


def main_source(path: str, search: ModuleSearch) -> tuple[Source, list[str]]:
    """A folder's holds no statement, and only lists its pipelines' files, which are given too."""
    if not search.whole:
        return read_source(path), []
    files = search.pipeline_files()
    return Source("".join(f"# {file!a}\n" for file in files), path), files


def _link(path: str, program: Program, nodes: list[Node], search: ModuleSearch, params: Mapping[str, object]) -> Loaded:
    from pyplyne.dag.link import link

    for name in {name for node in nodes for name in node.environment} & os.environ.keys():
        remember_variable(name, os.environ[name])  # a node that is up to date won't call `env`
    given = for_program(params, program, search.root)
    declared = {node.binds[0]: node for node in nodes if node.kind == "param"}
    parameters.refuse_unknown(given, [*(name.rpartition(".")[2] for name in declared if search.whole), *declared])
    graph = link(program, nodes, Library(given), canonical=canonical)
    values = {name: graph.constants[node.index] for name, node in declared.items() if node.index in graph.constants}
    folders = list(map(os.path.abspath, search.python_folders(program.statements)))
    loaded = Loaded(path, os.path.abspath(search.folder), program, graph, values, given, folders)
    require_params(loaded, [node for name, node in declared.items() if name in given])
    return loaded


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


def _compile(
    source: Source, pipelines: list[FoundModule], search: ModuleSearch, params: Mapping[str, object]
) -> programs.Compiled:
    from pyplyne.compiler import compile_program
    from pyplyne.compiler.keys import syntax_of
    from pyplyne.dag.extract import extract

    program = compile_program(source, search.loader, pipelines=pipelines)
    if errors := [diagnostic for diagnostic in program.diagnostics if diagnostic.severity == "error"]:
        raise CompileError(*errors)
    if search.whole:
        search.refuse_two_meanings()
    nodes = extract(program, search.python_loader(program), for_program(params, program, search.root))
    for node in nodes:
        node.digest = digest(syntax_of(node.code))
    if not _names_a_variable(params, nodes):
        programs.keep(source, search.root, search.states, (program, nodes))
    return program, nodes


def _names_a_variable(given: Mapping[str, object], nodes: list[Node]) -> bool:
    """Then the nodes depend on the parameters, whose text may be a query."""
    texts = [value for value in given.values() if isinstance(value, str)]
    return bool(
        texts and words_in(" ".join(texts), frozenset(name.rpartition(".")[2] for node in nodes for name in node.binds))
    )
