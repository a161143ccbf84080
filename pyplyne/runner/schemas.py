"""Gives the checker what sources say of their columns. It runs none of the program, and no query."""

import ast
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from pyplyne import context
from pyplyne.analysis import Analysis, analyze
from pyplyne.analysis.checker import Checker
from pyplyne.analysis.frames import Findings
from pyplyne.analysis.inputs import EarlierWrite, Header, KnownFiles, ReaderCall
from pyplyne.analysis.lineage import described_tables
from pyplyne.dag.extract import extract
from pyplyne.dag.graph import Graph, Node
from pyplyne.dag.link import Constants, link
from pyplyne.dag.render.description import TableDescription
from pyplyne.diagnostics import CompileError, Diagnostic, UsageError
from pyplyne.runner.loading import Loaded, main_source
from pyplyne.runner.modules import missing_modules
from pyplyne.runner.outputs import OutputRecord
from pyplyne.runner.record import SeenHeader, diagnostics_of
from pyplyne.runner.search import ModuleSearch
from pyplyne.runner.shared_params import for_program
from pyplyne.runner.sharing import pipeline_order
from pyplyne.runtime.library import Library
from pyplyne.secrets import redact
from pyplyne.stores.locations import BucketPath, DatabaseTable, LocalPath, canonical, file_location, location_of
from pyplyne.stores.outputs import LaterOutputs, OutputInGlob, files_to_read

if TYPE_CHECKING:
    from pyplyne.plan.protocols import TableSource


class _Observer(context.Observer):
    def __init__(self, reading: ReaderCall) -> None:
        self.call = reading

    def warn(self, message: str, site: context.Site | None) -> None:
        pass

    def later_outputs(self) -> LaterOutputs:
        return LaterOutputs(self.call.later_outputs, OutputRecord(self.call.pipeline).has_made)


def files_of(reading: ReaderCall) -> list[str]:
    """Empty for what can't be looked at without harm: a remote source, or a pipe, which can be read only once."""
    if reading.query or not isinstance(location := file_location(reading.path), LocalPath):
        return []
    exclude, optional = reading.options.get("exclude") or (), reading.options.get("missing") == "empty"
    files = files_to_read(location, exclude, _Observer(reading).later_outputs(), optional)
    return files if all(map(os.path.isfile, files)) else []


def open_reader(reading: ReaderCall, *, whole: bool, connects: bool = False) -> "TableSource | None":
    in_bucket = connects and not reading.query and isinstance(file_location(reading.path), BucketPath)
    if not (in_bucket or files_of(reading)):
        return None
    from pyplyne.formats.sources import open_source

    token = context.observer.set(_Observer(reading))
    try:
        source = open_source(reading.verb.attribute, reading.path, **reading.options)
        if whole and not source.settled:
            source.settle()
        return source
    except ImportError:  # of an extra, which the machine that runs the program may have
        return None
    finally:
        context.observer.reset(token)


def header_of(source: "TableSource", reading: ReaderCall) -> Header:
    from pyplyne.plan.dtypes import coarse_type

    columns = {name: coarse_type(dtype) for name, dtype in source.schema.items()}
    format = reading.verb.format
    return Header(columns, not source.settled, source.settled or bool(format and format.has_header))


def _written_tables(uri: str, writes: Iterable[EarlierWrite]) -> tuple[list[str], list[str]] | None:
    """All those in that database, and those that may get other columns. None if anything may have changed."""
    database, written, reshaped = DatabaseTable(uri), [], []
    for place, keeps_columns in writes:
        location = location_of(place)
        if location is None or location.overlaps(database):
            if not place.table:  # a statement, or the database's file
                return None
            written.append(place.table)
            reshaped += [] if keeps_columns else [place.table]
    return written, reshaped


def _mistaken_statement(loaded: Loaded, node: Node, files: KnownFiles) -> Diagnostic | None:
    """Of a bare `execute` that comes after a write."""
    if not (len(node.accesses) == 1 and files.writes and not files.disturbed and isinstance(node.code, ast.Expr)):
        return None
    [access], [place] = node.accesses, loaded.graph.places[node.index]
    if not (access.verb.runs_statement and access.table and place.path and access.span == node.span):
        return None
    from pyplyne.formats.databases.describing import MistakenQuery, refuse_mistaken

    sql = Constants(loaded.graph, Library(loaded.given)).value(node, access.table)
    if isinstance(sql, str) and (tables := _written_tables(place.path, files.earlier_writes())):
        try:
            refuse_mistaken("execute", sql, place.path, *tables)
        except MistakenQuery as error:
            return Diagnostic(str(error), "compile", node.source, node.span, None, None, "ValueError")
    return None


def _describe(reading: ReaderCall) -> Header | None:
    """Of a query or a table, as it will be once the statements before it have run."""
    from pyplyne.formats.databases.describing import describe
    from pyplyne.plan.dtypes import coarse_type

    assert reading.query
    if (tables := _written_tables(reading.path, reading.earlier_writes)) is None:
        return None
    try:
        columns = describe(reading.query, reading.path, *tables, reading.options)
    except ImportError:
        return None
    if columns is None:
        return None
    is_typed = "schema_overrides" not in reading.options
    return Header({name: coarse_type(dtype) if dtype and is_typed else None for name, dtype in columns.items()})


def _spoils_a_write(reading: ReaderCall, error: Exception) -> bool:
    """Whether it is a mistake in SQL that the run would meet only after it had written something."""
    if not (reading.query and reading.earlier_writes):
        return False
    from pyplyne.formats.databases.describing import MistakenQuery

    return isinstance(error, MistakenQuery)


def read_header(reading: ReaderCall) -> Header | None:
    source = open_reader(reading, whole=False)
    return header_of(source, reading) if source else None


class _Headers:
    """Takes a sample's word for the whole file. Only if that shows a mistake are the files read to make sure."""

    def __init__(self, *, reports_inputs: bool, connects: bool) -> None:
        self.reports_inputs, self.connects = reports_inputs, connects
        self.whole = False
        self.sources: dict[str, TableSource] = {}
        self.rests_on_guess: set[type[Exception]] = set()

    def __call__(self, reading: ReaderCall) -> Header | None:
        try:
            if reading.query and self.connects:
                return _describe(reading)
            source = open_reader(reading, whole=self.whole, connects=self.connects)
        except (OSError, ValueError, TypeError) as error:
            if self.reports_inputs or isinstance(error, OutputInGlob) or _spoils_a_write(reading, error):
                raise
            return None
        if source is None:
            return None
        self.sources[reading.label], header = source, header_of(source, reading)
        if self.whole or not header.guessed:
            return header
        self.rests_on_guess |= {TypeError} if header.complete else {TypeError, NameError}
        return Header(header.columns)

    def must_look_again(self, findings: Findings) -> bool:
        self.whole = any(problem.kind in self.rests_on_guess for problem in findings.problems.values())
        return self.whole

    def explained(self, findings: Findings) -> dict[Diagnostic, Diagnostic]:
        """One stray cell makes a whole column text, so the hint says which."""
        found = {}
        for mistake, _, text in findings.problems.values():
            columns = sorted((each.source, each.column) for each in text if each.column and each.source in self.sources)
            causes = (self.sources[label].why_text(column) for label, column in columns)
            found[mistake] = mistake._replace(hint=next(filter(None, causes), mistake.hint))
        return found


def analyze_file(
    path: str, params: Mapping[str, object], connects: bool = False
) -> tuple[Analysis, Mapping[str, object]]:
    """Of a pipeline or a folder. Also gives the parameters, by the names that it knows them by."""
    from pyplyne.compiler import compile_program

    search, headers = ModuleSearch.of(path), _Headers(reports_inputs=True, connects=connects)
    source, files = main_source(path, search)
    pipelines, given = list(map(search.pipeline, files)), params
    refusals: Sequence[Diagnostic] = ()
    if params or pipelines:
        program = compile_program(source, search.loader, pipelines=pipelines)
        given = for_program(params, program, search.root)
    if pipelines:
        try:
            search.refuse_two_meanings()
            graph = link(program, extract(program, search.python_loader(program), given), Library(given), canonical)
            order = pipeline_order(program, graph, given, search.root, connects=connects)
            pipelines = [search.pipeline(program.modules[name].name) for name in order]
        except (CompileError, UsageError) as refusal:
            refusals = diagnostics_of(refusal)
    attempt = partial(
        analyze,
        source,
        loader=search.loader,
        schemas=headers,
        library=Library(given),
        pipelines=pipelines,
        python=None if refusals else search.python_loader,
    )
    analysis = attempt()
    if headers.must_look_again(analysis.findings):
        analysis = attempt()
    explained = headers.explained(analysis.findings)
    mistakes = (explained.get(each, each) for each in analysis.diagnostics)
    folders = search.python_folders(analysis.program.statements)
    missing = (each for each in missing_modules(analysis.graph, folders) if each not in analysis.diagnostics)
    return analysis._replace(diagnostics=[*refusals, *missing, *mistakes]), given


def findings_of(loaded: Loaded, nodes: Iterable[Node]) -> Findings:
    checker = Checker(loaded.graph, read_header)
    for node in nodes:
        checker.check(node)
    return checker.findings


def tables_seen(graph: Graph, headers: Mapping[int, Sequence[SeenHeader]]) -> dict[int, TableDescription]:
    """The columns and lineage that follow from the headers which a run saw. It opens nothing."""

    def read(reading: ReaderCall) -> Header | None:
        seen = headers.get(node.index, ())
        if sum(not access.writes for access in node.accesses) > 1:
            seen = [header for header in seen if header[0] == redact(reading.label)]
        return Header(seen[0][1]) if len(seen) == 1 else None

    checker = Checker(graph, read)
    with suppress(Exception):  # the run is over, and a fault here must not cost it its record
        for node in graph.nodes:
            checker.check(node)
        return described_tables(graph, checker.findings)
    return {}


def precheck(loaded: Loaded, nodes: Sequence[Node], connects: bool = False) -> None:
    """Raises CompileError with every mistake that these nodes are certain to meet.

    A missing or bad input isn't one: it is its own step's failure, and other branches may go on.
    """
    headers = _Headers(reports_inputs=False, connects=connects)
    statements: dict[Node, Diagnostic] = {}

    def attempt() -> Findings:
        checker = Checker(loaded.graph, headers, before_run=True)
        with suppress(Exception):  # the check only saves time, so a fault in it must not stop a run
            for node in nodes:
                if connects and (mistake := _mistaken_statement(loaded, node, checker.inputs)):
                    statements[node] = mistake
                checker.check(node)
        return checker.findings

    findings = attempt()
    if headers.must_look_again(findings):
        findings = attempt()
    if findings.problems or statements:
        raise CompileError(*headers.explained(findings).values(), *statements.values())
