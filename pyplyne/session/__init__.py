"""Runs source text from Python. Every interactive front end stands on `PyPlyneSession`."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from pyplyne.compiler import compile_program
from pyplyne.compiler.program import Program
from pyplyne.dag.extract import graph_of
from pyplyne.runner.loading import load_program
from pyplyne.runner.search import ModuleSearch
from pyplyne.runtime import parameters
from pyplyne.session.session import PyPlyneExecutionResult, PyPlyneSession

__all__ = ["PyPlyneExecutionResult", "PyPlyneSession", "refuse_unknown", "run", "run_file"]


def run(
    source: str,
    context: Mapping[str, Any] | None = None,
    filename: str = "<pyplyne>",
    *,
    capture_output: bool = True,
    raise_on_error: bool = True,
    store_result: bool = True,
    params: Mapping[str, object] | None = None,
) -> PyPlyneExecutionResult:
    """Runs a program in a fresh session, which starts with the variables in `context`."""
    if params:
        refuse_unknown(params, [compile_program(source, ModuleSearch(os.path.dirname(filename)).loader)])
    return PyPlyneSession(context, params=params, cache=False).run(
        source, filename, capture_output=capture_output, raise_on_error=raise_on_error, store_result=store_result
    )


def run_file(
    path: str | os.PathLike[str],
    context: Mapping[str, Any] | None = None,
    *,
    capture_output: bool = True,
    raise_on_error: bool = True,
    store_result: bool = True,
    params: Mapping[str, object] | None = None,
) -> PyPlyneExecutionResult:
    """Runs a file in a fresh session. Its imports are found beside it."""
    if params:
        refuse_unknown(params, [load_program(path)])
    return PyPlyneSession(context, params=params, cache=False).load_file(
        path, capture_output=capture_output, raise_on_error=raise_on_error, store_result=store_result
    )


def refuse_unknown(names: Iterable[str], programs: list[Program]) -> None:
    """Checks given parameters against those of the files that a session starts with."""
    if any(mistake.phase == "parse" for program in programs for mistake in program.diagnostics):
        return  # running it reports the real cause
    declared = [node.binds[0] for program in programs for node in graph_of(program).nodes if node.kind == "param"]
    parameters.refuse_unknown(names, declared)
