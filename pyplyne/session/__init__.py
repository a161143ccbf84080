"""Runs source text from Python. Every interactive front end stands on `PyPlyneSession`."""

import os
from collections.abc import Mapping
from typing import Any

from pyplyne.session.result import PyPlyneExecutionResult
from pyplyne.session.session import PyPlyneSession

__all__ = ["PyPlyneExecutionResult", "PyPlyneSession", "run", "run_file"]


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
    return PyPlyneSession(context, params=params).run(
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
    return PyPlyneSession(context, params=params).load_file(
        path, capture_output=capture_output, raise_on_error=raise_on_error, store_result=store_result
    )
