"""Runs a pipeline without writing, and keeps what it would have written."""

import ast
import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import polars as pl

from pyplyne.dag.graph import Graph
from pyplyne.diagnostics import Diagnostic
from pyplyne.plan.table import Table
from pyplyne.runner import events
from pyplyne.runner.loading import Loaded
from pyplyne.runner.options import Options
from pyplyne.runner.previews import new_preview
from pyplyne.runner.record import ErrorRecord
from pyplyne.runner.run import run
from pyplyne.secrets import redact
from pyplyne.stores.locations import DatabaseTable, Location, location_of
from pyplyne.stores.preview import Preview, WrittenTable
from pyplyne.stores.versions import digest_tree
from pyplyne.testing.showing import cell


class FileContents(NamedTuple):
    """Of an output that no writer made, and so has no rows."""

    digest: str


class Computed(NamedTuple):
    values: dict[str, object]  # by name
    outputs: dict[str, pl.DataFrame | FileContents]  # by path, or by a database's table
    errors: list[ErrorRecord]
    warnings: list[Diagnostic]
    writes: Mapping[str, Sequence[WrittenTable]] = {}  # for each output, those that decide what it holds
    slices: Mapping[str, str] = {}  # by a destination's identity: its `replace_where`, as it was written


def compute(loaded: Loaded, targets: Sequence[str], inputs: Mapping[str, object] | None = None) -> Computed:
    """Raises CompileError or UsageError if nothing could run. The cache is neither read nor written."""
    heard: list[events.Event] = []
    with new_preview(keeps_tables=True) as preview:
        record = run(loaded, Options(targets, inputs or {}, cache=False, write=False, listener=heard.append))
        writes = _writes(preview)
        outputs = _outputs(preview, writes)
    errors = list(record.errors)
    for error, diagnostic in record.failures:
        if isinstance(error, KeyboardInterrupt):
            raise error
        if not (diagnostic or errors):
            errors.append(ErrorRecord.unlocated(f"the program stopped with {error!r}", type(error).__name__))
    reports = (event.diagnostic for event in heard if isinstance(event, events.Reported))
    warnings = [each for each in reports if each.severity == "warning"]
    return Computed(record.values, outputs, errors, warnings, writes, _slices(loaded.graph))


def _slices(graph: Graph) -> dict[str, str]:
    """Each condition's text, with the values that its variables are known to have."""
    found: dict[str, list[str]] = {}
    for node, places in zip(graph.nodes, graph.places, strict=True):
        for access, place in zip(node.accesses, places, strict=True):
            if (condition := access.call.option("replace_where")) and (location := location_of(place)):
                names = {part.id for part in ast.walk(condition) if isinstance(part, ast.Name)} & node.reads.keys()
                values = ", ".join(
                    f"{name.rpartition('.')[2]} = {cell(graph.constants[node.reads[name]])}"
                    for name in sorted(names)
                    if node.reads[name] in graph.constants
                )
                text = " ".join(node.source.excerpt(node.source.span_of(condition)).split())
                found.setdefault(location.identity, []).append(redact(f"{text} ({values})" if values else text))
    return {identity: ", then ".join(texts) for identity, texts in found.items()}


def output_name(path: str) -> str:
    """One for every spelling of a local path."""
    return os.path.realpath(path).removeprefix(os.path.join(os.path.realpath(os.curdir), ""))


def _writes(preview: Preview) -> dict[str, list[WrittenTable]]:
    found: dict[str, list[WrittenTable]] = {}
    owners: dict[str, str] = {}
    for write in preview.tables:
        location, label = write.location, write.label
        assert isinstance(write.table, Table) and isinstance(location, Location)
        name = output_name(location.identity) if location.local_path else redact(location.name)
        if isinstance(location, DatabaseTable):  # by its name alone, unless another database has one too
            name = location.table or label
            name = name if owners.setdefault(name, location.identity) == location.identity else redact(label)
        if write.table.rows is not None:
            found[name] = [*found.get(name, ()), write] if write.adds_rows else [write]
    return found


def _outputs(preview: Preview, writes: Mapping[str, list[WrittenTable]]) -> dict[str, pl.DataFrame | FileContents]:
    found: dict[str, pl.DataFrame | FileContents] = {}
    for name, own in writes.items():
        parts = [each.table.rows for each in own if isinstance(each.table, Table) and each.table.rows is not None]
        found[name] = pl.concat(parts, how="diagonal_relaxed")
    others = (path for path in preview.files if output_name(path) not in found)
    return found | {output_name(path): FileContents(digest_tree(preview.stand_in(path))) for path in others}
