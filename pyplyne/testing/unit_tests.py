"""Runs unit tests, in the project's root. What several have in common is worked out once."""

import io
import os
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, redirect_stdout
from difflib import get_close_matches
from typing import Any, TypeVar

import polars as pl

from pyplyne.dag.graph import Node
from pyplyne.diagnostics import CompileError, UsageError, did_you_mean, hint_of, with_hint
from pyplyne.plan.conversion import as_df
from pyplyne.plan.frames import notations_in, with_notations
from pyplyne.runner.loading import Loaded, load
from pyplyne.runner.record import ErrorRecord, diagnostics_of
from pyplyne.testing.comparison import compare_rows, first_misplaced, same_value
from pyplyne.testing.computing import Computed, compute, output_name
from pyplyne.testing.files import UnitTest, by_name
from pyplyne.testing.showing import cell, indented, sample
from pyplyne.testing.stand_ins import RealColumns, RealSources, stand_ins
from pyplyne.testing.tables import Fixture

T = TypeVar("T")
_FEW_ROWS = 1000
TOLERANCE = 1e-9  # relative, as people type no more than ten digits or so


class UnitTester:
    def __init__(self) -> None:
        self._known: dict[Hashable, Any] = {}
        self._sources = RealSources()

    def run(self, test: UnitTest) -> list[str]:
        """The lines that say why it failed. Raises CompileError for a mistake in the test itself."""
        if not os.path.exists(test.pipeline):
            hint = f"paths start at the project's root, {os.getcwd()}"
            raise test.section.mistake(f"there is no pipeline {test.pipeline}", "pipeline", hint=hint)
        program = (test.pipeline, repr(test.params))
        try:
            loaded = self._once(program, lambda: load(test.pipeline, test.params))
        except UsageError as error:
            raise test.section.mistake(str(error), "params", hint=hint_of(error)) from None
        except CompileError as error:
            return _judge_errors(test, list(map(ErrorRecord.of, error.diagnostics)))
        nodes = _nodes_by_name(loaded)
        written = {
            place.table or output_name(place.path): place.table or place.path
            for places in loaded.graph.places
            for place in places
            if place.writes and place.path
        }
        given, expected = dict(by_name(test.given, nodes)), dict(by_name(test.expect, nodes))
        for key, names, known in (("given", given, {*nodes}), ("expect", expected, {*nodes, *written})):
            for name in (name for name in names if name not in known):
                message = f"{test.pipeline} has no {name}"
                raise test.section.mistake(message, key, name.rpartition(".")[2], hint=did_you_mean(name, known))
        loaded, inputs = self._inputs(test, program, loaded, {name: nodes[name] for name in given}, given)
        targets = [name if name in nodes else written[name] for name in expected] or [f"{name}+" for name in given]
        try:
            with redirect_stdout(printed := io.TextIOWrapper(io.BytesIO(), "utf-8")):
                computed = compute(loaded, targets, inputs)
        except (CompileError, UsageError) as refusal:
            return _judge_errors(test, list(map(ErrorRecord.of, diagnostics_of(refusal))))
        if computed.errors or test.fails:
            lines = _judge_errors(test, computed.errors)
        else:
            lines = [line for name, value in expected.items() for line in _judge(test, name, value, computed)]
        printed.seek(0)
        text = printed.read() if lines else ""
        return lines + (["it printed", *indented([text])] if text else [])

    def _once(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._known:
            self._known[key] = make()
        found: T = self._known[key]
        return found

    def _inputs(
        self, test: UnitTest, program: Hashable, loaded: Loaded, nodes: dict[str, Node], given: dict[str, object]
    ) -> tuple[Loaded, dict[str, object]]:
        fixtures: dict[str, Fixture] = {}
        for name, value in given.items():
            with _at(test, "given", name):
                if isinstance(value, str) and (nodes[name].shape or nodes[name].holds_table or "\n" in value.strip()):
                    fixtures[name] = Fixture(value, os.path.dirname(test.section.source.name))
                elif nodes[name].shape == "df":
                    raise ValueError("it is a table, so give CSV text or a file's path")
        indexes = tuple(nodes[name].index for name in fixtures)
        real = self._once((program, indexes), lambda: self._sources.columns(loaded, indexes))
        columns = {nodes[name].index: fixture.columns for name, fixture in fixtures.items()}
        for name, fixture in fixtures.items():
            with _at(test, "given", name):
                _refuse_unknown(fixture, real[nodes[name].index])
        found = self._once((program, repr(columns)), lambda: stand_ins(loaded, columns, real))
        inputs = dict(given)
        for name, fixture in fixtures.items():
            node = nodes[name]
            with _at(test, "given", name):
                _refuse_misspelt(found.unread[node.index], found.left_out[node.index])
                rows = _filled(fixture, real[node.index], found.left_out[node.index])
            inputs[name] = rows.to_dicts() if node.shape == "seq" else rows
        return found.loaded, inputs


@contextmanager
def _at(test: UnitTest, key: str, name: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, OSError) as error:
        raise test.section.mistake(
            f"{key}.{name}: {error}", key, name.rpartition(".")[2], hint=hint_of(error)
        ) from None


def _nodes_by_name(loaded: Loaded) -> dict[str, Node]:
    nodes = {name: node for node in loaded.graph.nodes for name in node.binds if node.kind != "import"}
    return nodes | {alias: nodes[name] for alias, name in loaded.graph.aliases.items() if name in nodes}


def _refuse_unknown(fixture: Fixture, real: RealColumns) -> None:
    """A misspelt column would otherwise leave the real one null."""
    for name in (name for name in fixture.columns if real.complete and name not in real.types):
        hint = did_you_mean(name, real.types) or f"it has {', '.join(real.types)}"
        raise with_hint(ValueError(f"the real table has no column {name}"), hint)


def _refuse_misspelt(unread: list[str], left_out: list[str]) -> None:
    """Where the real columns aren't known. The likeness must be close, as `valid_from` is no slip for `valid_to`."""
    by_case = {name.casefold(): name for name in left_out}
    for name in unread:
        for near in map(by_case.get, get_close_matches(name.casefold(), by_case, n=1, cutoff=0.8)):
            error = ValueError(f"the pipeline names no column {name}, and {near} would be null")
            raise with_hint(error, f"did you mean `{near}`? If the table has both, give both")


def _filled(fixture: Fixture, real: RealColumns, left_out: list[str]) -> pl.DataFrame:
    types = {name: dtype for name, dtype in real.types.items() if dtype is not None}
    try:
        rows = fixture.as_given(types)
    except ValueError:  # a text file's column of whole numbers may have fractions tomorrow
        wider = {name: pl.Float64() for name in real.by_values if types[name].is_integer()}
        own = fixture.as_given({name: dtype for name, dtype in types.items() if name not in wider}).schema
        rows = fixture.as_given(types | {name: dtype for name, dtype in wider.items() if own.get(name) == dtype})
    nulls = {
        name: pl.Series(name, dtype=types.get(name, pl.Null)).extend_constant(None, rows.height) for name in left_out
    }
    columns = {**dict.fromkeys(real.types), **rows.to_dict(), **nulls}
    return with_notations(pl.DataFrame(columns), notations_in(rows, rows.columns))


def _judge_errors(test: UnitTest, errors: list[ErrorRecord]) -> list[str]:
    if test.fails is None:
        return [error.display for error in errors]
    if any(test.fails in error.message for error in errors):
        return []
    outcome = "failed in another way" if errors else "succeeded"
    return [f"it was to fail with {test.fails!r}, but {outcome}", *(error.display for error in errors)]


def _is_plainly_same(wanted: pl.DataFrame, actual: pl.DataFrame, ordered: bool) -> bool:
    """For a few rows, Python finds that sooner than one query starts."""
    is_exact = all(dtype.is_numeric() or dtype in (pl.String, pl.Boolean, pl.Date) for dtype in actual.dtypes)
    if not (is_exact and wanted.schema == actual.schema and wanted.height == actual.height <= _FEW_ROWS):
        return False
    return wanted.rows() == actual.rows() if ordered else Counter(wanted.rows()) == Counter(actual.rows())


def _judge(test: UnitTest, name: str, expected: object, computed: Computed) -> list[str]:
    actual = computed.values[name] if name in computed.values else computed.outputs.get(name)
    if isinstance(expected, str) and isinstance(actual, list | tuple) and all(isinstance(row, dict) for row in actual):
        actual = as_df(actual)
    if not isinstance(actual, pl.DataFrame):
        is_same = same_value(expected, actual, TOLERANCE)
        return [] if is_same else [f"{name} is {cell(repr(actual))}, and {cell(repr(expected))} was expected"]
    with _at(test, "expect", name):
        if not isinstance(expected, str):
            raise ValueError("it is a table, so give CSV text or a file's path")
        fixture = Fixture(expected, os.path.dirname(test.section.source.name), keeps_footer=True)
        if not actual.width:  # it takes any name for a column
            actual = pl.DataFrame(schema=dict.fromkeys(fixture.columns, pl.Null))
        if lacking := [column for column in fixture.columns if column not in actual.schema]:
            return [f"{name} has no column {', '.join(lacking)}; it has {', '.join(actual.columns)}"]
        wanted = fixture.as_expected(actual.schema)
    actual = pl.DataFrame([actual[column] for column in wanted.columns])
    if _is_plainly_same(wanted, actual, test.ordered):
        return []
    changes = compare_rows(wanted, actual, (), TOLERANCE)
    if changes.total:
        lines = [*sample("expected but not found", changes.removed), *sample("found but not expected", changes.added)]
        return [f"{name} differs", *indented(lines)]
    if test.ordered and (position := first_misplaced(wanted, actual, TOLERANCE)) is not None:
        lines = [*sample("expected from there", wanted[position:]), *sample("found from there", actual[position:])]
        return [f"{name} has the right rows in another order, from row {position + 1}", *indented(lines)]
    return []
