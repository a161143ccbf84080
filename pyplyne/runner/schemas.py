"""Gives the checker what files say of their columns. It runs none of the program, and opens no database or bucket."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from pyplyne import context
from pyplyne.analysis import Analysis, analyze
from pyplyne.analysis.checker import Checker
from pyplyne.analysis.frames import Findings
from pyplyne.analysis.inputs import Header, Reading
from pyplyne.dag.graph import Node
from pyplyne.diagnostics import CompileError, Diagnostic
from pyplyne.runner.loading import Loaded, file_loader, read_source
from pyplyne.runtime.library import Library
from pyplyne.stores import paths

if TYPE_CHECKING:
    from pyplyne.plan.protocols import TableSource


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


def read_header(reading: Reading, *, whole: bool = False, opened: "list[TableSource] | None" = None) -> Header | None:
    if not files_of(reading):
        return None
    from pyplyne.formats.sources import open_source
    from pyplyne.plan.dtypes import coarse_type

    token = context.observer.set(_Observer(reading))
    try:
        source = open_source(reading.verb, reading.path, **reading.options)
        if whole and not source.settled:
            source.settle()
    except ImportError:  # of an extra, which the machine that runs the program may have
        return None
    finally:
        context.observer.reset(token)
    if opened is not None:
        opened.append(source)
    columns = {name: coarse_type(dtype) for name, dtype in source.schema.items()}
    # A JSON record further down may bring a new field.
    return Header(columns, not source.settled, source.settled or "json" not in reading.verb)


class _Headers:
    """Takes a sample's word for the whole file. Only if that shows a mistake are the files read to make sure."""

    def __init__(self, *, reports_inputs: bool) -> None:
        self.reports_inputs = reports_inputs
        self.whole = False
        self.sources: list[TableSource] = []
        self.rests_on_guess: set[str] = set()  # the kinds of error

    def __call__(self, reading: Reading) -> Header | None:
        try:
            header = read_header(reading, whole=self.whole, opened=self.sources)
        except (OSError, ValueError, TypeError):
            if self.reports_inputs:
                raise
            return None
        if header is None or self.whole or not header.guessed:
            return header
        self.rests_on_guess |= {"TypeError"} if header.complete else {"TypeError", "NameError"}
        return Header(header.columns)

    def must_look_again(self, mistakes: Iterable[Diagnostic]) -> bool:
        self.whole = any(mistake.error_type in self.rests_on_guess for mistake in mistakes)
        self.sources = [] if self.whole else self.sources
        return self.whole

    def with_cause(self, mistake: Diagnostic) -> Diagnostic:
        """One stray cell makes a whole column text, so the hint says which."""
        if mistake.error_type != "TypeError" or "text" not in mistake.message:
            return mistake
        line = mistake.excerpt()[0].casefold()
        columns = ((source, name) for source in self.sources for name in source.schema if name.casefold() in line)
        cause = next(filter(None, (source.why_text(name) for source, name in columns)), None)
        return mistake._replace(hint=cause or mistake.hint)


def analyze_file(path: str, params: Mapping[str, object]) -> Analysis:
    from pyplyne.runner.modules import missing_modules

    folder, headers = os.path.dirname(path), _Headers(reports_inputs=True)
    attempt = partial(analyze, read_source(path), loader=file_loader(folder), schemas=headers, library=Library(params))
    analysis = attempt()
    if headers.must_look_again(analysis.diagnostics):
        analysis = attempt()
    return analysis._replace(
        diagnostics=[*missing_modules(analysis.graph, folder), *map(headers.with_cause, analysis.diagnostics)]
    )


def findings_of(loaded: Loaded, nodes: Iterable[Node]) -> Findings:
    checker = Checker(loaded.graph, read_header)
    for node in nodes:
        checker.check(node)
    return checker.findings


def precheck(loaded: Loaded, nodes: Sequence[Node]) -> None:
    """Raises CompileError with every mistake that these nodes are certain to meet.

    A missing or bad input isn't one: it is its own step's failure, and other branches may go on.
    """
    headers = _Headers(reports_inputs=False)

    def attempt() -> list[Diagnostic]:
        checker = Checker(loaded.graph, headers, before_run=True)
        with suppress(Exception):  # the check only saves time, so a fault in it must not stop a run
            for node in nodes:
                checker.check(node)
        return list(checker.findings.mistakes.values())

    mistakes = attempt()
    if headers.must_look_again(mistakes):
        mistakes = attempt()
    if mistakes:
        raise CompileError(*map(headers.with_cause, mistakes))
