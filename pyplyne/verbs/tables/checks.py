"""`check`."""

from typing import Any

import polars as pl

from pyplyne import context
from pyplyne.executor.boundary import collect
from pyplyne.expressions.comparison import truth
from pyplyne.expressions.draft import Draft, renamed
from pyplyne.expressions.literals import plain_text
from pyplyne.plan.operations import Aggregate, Filter, Guard, Head, Measure, column
from pyplyne.plan.polars_internals import columns_of
from pyplyne.plan.table import Table
from pyplyne.secrets import shorten
from pyplyne.verbs.tables import arguments as read
from pyplyne.verbs.tables.decorator import table_verb

SHOWN_ROWS, SHOWN_COLUMNS, CELL_WIDTH = 5, 8, 40
_PASSED = "__passed"


class CheckError(ValueError):
    """The data broke a rule that the program set."""


@table_verb
def check(
    table: Table,
    condition: Any,
    message: Any = "the condition is false",
    warn: Any = False,
    by: Any = None,
    order: Any = None,
) -> Table:
    plain_text(message, "the message")
    if not isinstance(warn, bool):
        raise TypeError("warn= is True or False")
    draft = Draft(table)
    read.set_window(draft, by, order)
    test = draft.wrap(truth(draft.lift(read.evaluate(draft, condition)), "check"))
    by_group = not draft.order and draft.is_by_group(test.expr)
    if by_group:  # judged once for each group, so that it also fails for an empty table
        unit = "group" if draft.by else None
        shown = {name: stored for name, stored in draft.visible.items() if stored in draft.by}
        shown |= _measure_labels(draft, test.expr)
        judged = draft.summarize({**{name: column(stored) for name, stored in shown.items()}, _PASSED: test.expr})
        passed, shown = column(_PASSED), {name: name for name in shown}
    else:
        unit, passed = "row", draft.per_row(test)
        names = [name for name in dict.fromkeys([*draft.read, *draft.visible]) if name in draft.visible]
        judged, shown = draft.table, {name: draft.visible[name] for name in names[:SHOWN_COLUMNS]}
    read.require_window(draft, "check")
    failing = Table(Filter(passed.ne_missing(True)), judged)

    def judge(probe: pl.DataFrame) -> None:
        failures = probe.item()
        context.report_check(message, failures)
        if not failures:
            return
        report = f"check failed: {message}"
        report += f" ({failures:,} {unit}{'s' * (failures != 1)})" if unit else ""
        if shown:
            report += "\n" + show_rows(collect(Table(Head(SHOWN_ROWS), renamed(failing, shown))))
        if not warn:
            raise CheckError(report)
        context.warn(report)

    probe = Table(Aggregate((), {"failures": Measure("rows", pl.len())}), failing)
    return Table(Guard(judge), draft.finish(table), probe)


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
