"""`check`."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import polars as pl

from pyplyne import context
from pyplyne.catalogue.columns import shared_rejects
from pyplyne.diagnostics import with_hint
from pyplyne.executor.boundary import collect
from pyplyne.executor.queue import current_queue
from pyplyne.expressions.column import Column
from pyplyne.expressions.comparison import truth
from pyplyne.expressions.draft import Draft, is_formless, pick, renamed
from pyplyne.expressions.literals import plain_text
from pyplyne.plan.operations import Aggregate, Concat, Filter, Guard, Head, Measure, column
from pyplyne.plan.polars_internals import columns_of
from pyplyne.plan.table import Table
from pyplyne.secrets import shorten
from pyplyne.stores.locations import file_location
from pyplyne.verbs.tables import arguments as read
from pyplyne.verbs.tables.decorator import table_verb

SHOWN_ROWS, SHOWN_COLUMNS, CELL_WIDTH = 5, 8, 40
_PASSED = "__passed"


class CheckError(ValueError):
    """The data broke a rule that the program set."""


class _Verdict(NamedTuple):
    """What one condition comes to."""

    message: str
    passed: pl.Expr
    judged: Table  # the rows or groups that it is a condition on
    unit: str | None
    shown: dict[str, str]  # the columns that a report shows, and the stored ones that they stand for

    @property
    def failing(self) -> Table:
        return Table(Filter(self.passed.ne_missing(True)), self.judged)

    def report(self, failures: int, aside: str | None) -> str:
        text = f"check failed: {self.message}"
        if self.unit:
            text += f" ({failures:,} {self.unit}{'s' * (failures != 1)}{f' set aside in {aside}' if aside else ''})"
        if self.shown:
            text += "\n" + show_rows(collect(Table(Head(SHOWN_ROWS), renamed(self.failing, self.shown))))
        return text


def check(subject: object, /, *conditions: Any, rejects: Any = None, **options: Any) -> Any:
    if len(conditions) > 1 and not (callable(conditions[-1]) or isinstance(conditions[-1], bool | pl.Expr)):
        if "message" in options:
            raise TypeError("check has two messages")
        conditions, options["message"] = conditions[:-1], conditions[-1]
    if rejects is None:
        return _checked(subject, *conditions, **options)
    # Outside the verb, which may be built more than once.
    location = file_location(rejects)
    if location.local_path and current_queue().writing.touches(location.local_path):
        raise shared_rejects(location.name)
    if not context.observer.get().claim_rejects(location.local_path or location.identity):
        raise shared_rejects(location.name)
    marked = _checked(subject, *conditions, aside=location.name, **options)
    _writer_of(location.name)(_rows_that(marked, passed=False), rejects)
    return _rows_that(marked, passed=True)


@table_verb
def _checked(
    table: Table,
    *conditions: Any,
    message: Any = None,
    warn: Any = False,
    by: Any = None,
    order: Any = None,
    aside: str | None = None,
) -> Table:
    """With `aside`, it only warns, and adds a column that says which rows have passed."""
    if message is not None:
        plain_text(message, "the message")
    if not isinstance(warn, bool):
        raise TypeError("warn= is True or False")
    draft = Draft(table)
    read.set_window(draft, by, order)
    verdicts, keys = [], draft.read
    for number, condition in enumerate(conditions, 1):
        draft.read = dict(keys)
        test = draft.wrap(truth(draft.lift(read.evaluate(draft, condition)), "check"))
        label = _label(draft, test.expr)
        if len(conditions) == 1:
            words = message if message is not None else label or "the condition is false"
        else:
            words = ": ".join(filter(None, [message, label or f"condition {number} is false"]))
        verdicts.append(_verdict(draft, test, words, sets_aside=bool(aside)))
    read.require_window(draft, "check")

    def judge(probe: pl.DataFrame) -> None:
        reports, warns = [], bool(warn or aside)
        for verdict, failures in zip(verdicts, probe.to_series(), strict=True):
            report = verdict.report(failures, aside) if failures else ""
            context.observer.get().checked(context.CheckOutcome(verdict.message, failures, warns, report * warns))
            reports += [report] if failures else []
        if reports and not warns:
            raise CheckError("\n".join(reports))
        for report in reports:
            context.warn(report)

    probes = [Table(Aggregate((), {"failures": Measure("rows", pl.len())}), each.failing) for each in verdicts]
    if aside:
        draft.add({_PASSED: pl.all_horizontal(each.passed.fill_null(False) for each in verdicts)})
        draft.visible[_PASSED] = _PASSED
    result = draft.finish(None if aside else table)
    return Table(Guard(judge), result, probes[0] if len(probes) == 1 else Table(Concat(), *probes))


def _label(draft: Draft, test: pl.Expr) -> str | None:
    stored = test.meta.output_name() if test.meta.is_column() else ""
    return None if stored in draft.measures else draft.labels.get(stored)


def _verdict(draft: Draft, test: Column, message: str, sets_aside: bool) -> _Verdict:
    by_group = not draft.order and draft.is_by_group(test.expr)
    if by_group and sets_aside and not draft.by and columns_of(test.expr):
        error = TypeError("this condition is about the whole table, so it has no rows to set aside")
        raise with_hint(error, "put it in a check without rejects=, or add by=")
    if by_group and not sets_aside:  # judged once for each group, so that it also fails for an empty table
        shown = {name: stored for name, stored in draft.visible.items() if stored in draft.by}
        shown |= _measure_labels(draft, test.expr)
        judged = draft.summarize({**{name: column(stored) for name, stored in shown.items()}, _PASSED: test.expr})
        return _Verdict(message, column(_PASSED), judged, "group" if draft.by else None, {name: name for name in shown})
    passed = draft.per_row(test)
    names = [name for name in dict.fromkeys([*draft.read, *draft.visible]) if name in draft.visible]
    return _Verdict(message, passed, draft.table, "row", {name: draft.visible[name] for name in names[:SHOWN_COLUMNS]})


@table_verb
def _rows_that(marked: Table, passed: bool) -> Table:
    if is_formless(marked):
        return marked
    rows = Table(Filter(column(_PASSED) if passed else ~column(_PASSED)), marked, schema=marked.schema)
    return pick(rows, (name for name in marked.schema if name != _PASSED))


def _writer_of(path: str) -> Callable[[object, object], object]:
    from pyplyne.verbs import writers

    by_extension: dict[str, Callable[[object, object], object]] = {
        **dict.fromkeys((".jsonl", ".ndjson"), writers.write_jsonl),
        **dict.fromkeys((".ipc", ".arrow", ".feather"), writers.write_ipc),
        **{".parquet": writers.write_parquet, ".json": writers.write_json, ".xlsx": writers.write_excel},
        ".tsv": partial(writers.write_csv, separator="\t"),
    }
    extension = os.path.splitext(path.lower().removesuffix(".gz").removesuffix(".zst"))[1]
    return by_extension.get(extension, writers.write_csv)


def _measure_labels(draft: Draft, test: pl.Expr) -> dict[str, str]:
    labels = {}
    for stored in filter(draft.measures.__contains__, test.meta.root_names()):
        measure = draft.measures[stored]
        function = draft.labels.get(stored, "aggregate")
        inputs = dict.fromkeys(name for name in columns_of(measure.argument) if name in draft.visible.values())
        labels[f"{function}({', '.join(inputs)})"] = stored
    return labels


def show_rows(rows: pl.DataFrame) -> str:
    """A few rows, small enough for a message."""
    columns = [[_cell(value) for value in (values.name, *values.to_list())] for values in rows]
    padded = [[cell.ljust(max(map(len, cells))) for cell in cells] for cells in columns]
    return "\n".join(("    " + "  ".join(line)).rstrip() for line in zip(*padded, strict=True))


def _cell(value: object) -> str:
    text = "null" if value is None else str(value)
    return shorten(text if text.isprintable() and text == text.strip() and text else repr(text), CELL_WIDTH)
