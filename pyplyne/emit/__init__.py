"""Readable Python from lowered code. Like the analysis that it starts from, it needs no files and no Polars."""

from collections.abc import Sequence

from pyplyne.analysis import Analysis, analyze
from pyplyne.analysis.inputs import Schemas
from pyplyne.compiler.program import Loader
from pyplyne.dag.cached_edges import with_possible_edges
from pyplyne.dag.select import select
from pyplyne.diagnostics import CompileError
from pyplyne.emit.modules import HEADER, emit_modules
from pyplyne.source import Source

__all__ = ["HEADER", "python_modules", "to_python"]


def to_python(
    source: str | Source,
    filename: str = "<pyplyne>",
    *,
    loader: Loader | None = None,
    schemas: Schemas | None = None,
    targets: Sequence[str] = (),
) -> str:
    """The main file as Python, or `CompileError`. `python_modules` also gives the .ply modules that it imports."""
    return python_modules(analyze(source, filename, loader=loader, schemas=schemas), targets)[""]


def python_modules(analysis: Analysis, targets: Sequence[str] = ()) -> dict[str, str]:
    """The text of each Python module that the targets need, by its name. The main one's is ""."""
    faults = [each for each in analysis.diagnostics if each.error_type == "InternalError"]
    if errors := [each for each in (*analysis.program.diagnostics, *faults) if each.severity == "error"]:
        raise CompileError(*errors)
    return emit_modules(analysis, select(with_possible_edges(analysis.graph), targets))
