"""Recovers a column's spelling in the file that it was read from."""

from dataclasses import replace

from pyplyne.expressions.column import Column
from pyplyne.plan.operations import Project, Scan, column
from pyplyne.plan.protocols import text_name
from pyplyne.plan.provenance import date_layouts, origin_of
from pyplyne.plan.table import PASSING, Table


def file_text(value: Column) -> Column:
    """The file's own text for a column that came unchanged from a reader; else the column itself."""
    if not value.expr.meta.is_column():
        return value
    draft, name = value.draft, value.expr.meta.output_name()
    table, names, steps = origin_of(draft.table, [name])
    if name not in names:
        return value
    text = text_name(names[name])
    if text not in draft.table.schema:
        source = table.operation.source.as_text(names[name]) if isinstance(table.operation, Scan) else None
        if source is None:  # the rows are in memory by now
            layout = date_layouts(draft.table).get(name)
            return draft.wrap(value.expr.dt.to_string(layout)) if layout else value
        rebuilt = Table(Scan(source))
        rebuilt.site = table.site
        for step in reversed(steps):
            operation = step.operation
            if isinstance(operation, Project) and not operation.keep:
                operation = replace(operation, columns={**operation.columns, text: column(text)})
            if not isinstance(operation, PASSING):
                rebuilt = Table(operation, rebuilt)
                rebuilt.site = step.site
        draft.rebase(rebuilt)
    return draft.stored(text)
