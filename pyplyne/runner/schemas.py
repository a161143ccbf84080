"""Gives the checker what files say of their columns. It runs none of the program, and opens no database or bucket."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress

from pyplyne.analysis import Analysis, analyze
from pyplyne.analysis.checker import Checker
from pyplyne.analysis.frames import Findings
from pyplyne.analysis.inputs import Header, Reading
from pyplyne.dag.graph import Node
from pyplyne.diagnostics import CompileError
from pyplyne.runner.loading import Loaded, file_loader, read_source
from pyplyne.runtime import context
from pyplyne.runtime.files import paths
from pyplyne.runtime.library import Library


class _Observer(context.Observer):
    def __init__(self, reading: Reading) -> None:
        self.reading = reading

    def warn(self, message: str, site: context.Site | None) -> None:
        pass

    def hidden_files(self) -> frozenset[str]:
        return frozenset(map(os.path.abspath, self.reading.later_outputs()))


def files_of(reading: Reading) -> list[str]:
    """Empty for what can't be looked at without harm: a remote source, or a pipe, which can be read only once."""
    token = context.observer.set(_Observer(reading))
    try:
        files = paths.expand(reading.path, reading.options.get("exclude") or ())
    finally:
        context.observer.reset(token)
    return files if all(os.path.isfile(file) and not file.startswith("/dev/") for file in files) else []


def read_header(reading: Reading) -> Header | None:
    if not files_of(reading):
        return None
    from pyplyne.runtime.expressions.dtypes import coarse_type
    from pyplyne.runtime.files.sources import open_source

    token = context.observer.set(_Observer(reading))
    try:
        source = open_source(reading.verb, reading.path, **reading.options)
    except ImportError:  # of an extra, which the machine that runs the program may have
        return None
    finally:
        context.observer.reset(token)
    columns = {name: coarse_type(dtype) for name, dtype in source.schema.items()}
    # A JSON record further down may bring a new field.
    return Header(columns, not source.settled, source.settled or "json" not in reading.verb)


def analyze_file(path: str, params: Mapping[str, object]) -> Analysis:
    from pyplyne.runner.modules import missing_modules

    folder = os.path.dirname(path)
    analysis = analyze(read_source(path), loader=file_loader(folder), schemas=read_header, library=Library(params))
    return analysis._replace(diagnostics=[*missing_modules(analysis.graph, folder), *analysis.diagnostics])


def findings_of(loaded: Loaded, nodes: Iterable[Node]) -> Findings:
    checker = Checker(loaded.graph, read_header)
    for node in nodes:
        checker.check(node)
    return checker.findings


def precheck(loaded: Loaded, nodes: Iterable[Node]) -> None:
    """Raises CompileError with every mistake that these nodes are certain to meet."""
    checker = Checker(loaded.graph, _header_if_readable, thorough=False)
    with suppress(Exception):  # it only saves time, so a fault in it must not stop a run
        for node in nodes:
            checker.check(node)
            checker.inputs.disturbed |= any(imported.local for imported in node.imports.values())
    if checker.findings.mistakes:
        raise CompileError(*checker.findings.mistakes.values())


def _header_if_readable(reading: Reading) -> Header | None:
    """A missing or bad input is its own step's failure, and other branches may go on."""
    with suppress(OSError, ValueError, TypeError):
        return read_header(reading)
    return None
