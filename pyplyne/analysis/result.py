"""`analyze`: the compiler, the graph and the checker, put together so that a half-typed file still gives answers."""

import gc
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from pyplyne.analysis.checker import Checker
from pyplyne.analysis.frames import Findings
from pyplyne.analysis.inputs import Schemas, header_reader
from pyplyne.analysis.statements import Written, statements_of
from pyplyne.analysis.values import Known
from pyplyne.catalogue import Shape
from pyplyne.compiler.program import Binding, FoundModule, Loader, Program
from pyplyne.dag.extract import graph_of
from pyplyne.dag.graph import Graph, Place
from pyplyne.dag.helpers import PythonLoader
from pyplyne.dag.select import variables_of
from pyplyne.diagnostics import Diagnostic
from pyplyne.source import Source, Span


class Context(NamedTuple):
    """What statements that aren't in the source have done."""

    bindings: Mapping[str, Binding]
    values: Mapping[str, Known]
    written: Sequence[Place]
    disturbed: bool  # some may have changed any file


class Analysis(NamedTuple):
    program: Program
    graph: Graph
    findings: Findings
    diagnostics: list[Diagnostic]  # by file and place

    @property
    def ok(self) -> bool:
        return all(diagnostic.severity != "error" for diagnostic in self.diagnostics)

    @property
    def names(self) -> list[str]:
        return list(self.program.bindings)

    @property
    def shapes(self) -> dict[str, Shape]:
        return {name: binding.shape for name, binding in self.program.bindings.items() if binding.shape}

    @property
    def columns(self) -> dict[str, dict[str, str | None]]:
        """For each table, the columns that are known, and their types where those are."""
        types = self.findings.column_types()
        last = {name: node.index for node in self.graph.nodes for name in variables_of(node)}
        return {name: types[index] for name, index in last.items() if index in types}


@contextmanager
def _without_collections() -> Iterator[None]:
    """The trees are all kept, and the garbage collector would scan a long program's again and again as they grow."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_without_collections()
def analyze(
    source: str | Source,
    filename: str = "<pyplyne>",
    *,
    loader: Loader | None = None,
    schemas: Schemas | None = None,
    library: object = None,
    context: Context | None = None,
    pipelines: Sequence[FoundModule] = (),
    python: Callable[[Program], PythonLoader] | None = None,
) -> Analysis:
    """Never raises.

    `loader` gives a module's source by name. `schemas` maps a path to its columns, or to their types by name.
    With the runtime `library`, paths made from parameters, dates and the environment are known too.
    `pipelines` are a folder's files, in order. `python` finds a program's own Python modules.
    """
    from pyplyne.compiler import compile_program

    source = Source(source, filename) if isinstance(source, str) else source
    program, graph, findings = Program(source, [], {}, [], [], {}), Graph([], [], [], {}, {}), Findings()
    failures = []
    try:
        program = compile_program(source, loader, context.bindings if context else None, pipelines=pipelines)
        graph = graph_of(program, library, python(program) if python else None)
        checker = Checker(graph, header_reader(schemas))
        findings = checker.findings
        if context:
            checker.given = context.values
            if context.disturbed:
                checker.inputs.disturb()
            for place in context.written:
                checker.inputs.write(place, None, None)
        _check(checker, program)
    except Exception as error:  # a fault of ours, or of the caller's `loader` or `schemas`
        message = f"the analysis stopped: {type(error).__name__}: {error}"
        failures.append(Diagnostic(message, "compile", source, Span(1, 1, 1, 1), error_type="InternalError"))
    reported = {(each.source, each.message) for each in program.diagnostics}  # the compiler may blame an undefined name
    checked = (each.diagnostic for each in findings.problems.values())
    found = [
        *program.diagnostics,
        *(each for each in checked if (each.source, each.message) not in reported),
        *failures,
    ]
    found.sort(key=lambda each: (each.source is source, each.source.name if each.source else "", each.span or ()))
    return Analysis(program, graph, findings, found)


def _check(checker: Checker, program: Program) -> None:
    """Takes the nodes in order, and between them the statements that didn't compile."""
    nodes = checker.graph.nodes
    left_out: dict[int, list[tuple[list[str], str]]] = {}  # by the node that follows
    for module, source in (*program.modules.items(), ("", program.source)):
        own = [node for node in nodes if node.module == module]
        lines = [node.line for node in own]
        for span, names, _ in _left_out(program, source):
            before = bisect_left(lines, span.line)
            following = own[before - 1].index + 1 if before else own[0].index if own else 0
            names = [f"{module}.{name}" if module else name for name in names]
            left_out.setdefault(following, []).append((names, source.excerpt(span)))
            checker.names.update(names)
    for node in nodes:
        for names, text in left_out.get(node.index, ()):
            checker.pass_over(names, text)
        checker.check(node)


def _left_out(program: Program, source: Source) -> Iterator[Written]:
    errors = (each for each in program.diagnostics if each.severity == "error" and each.source is source)
    if lines := sorted(error.span.line for error in errors if error.span):
        for statement in statements_of(source):
            if bisect_left(lines, statement.span.line) < bisect_left(lines, statement.span.end_line + 1):
                yield statement
