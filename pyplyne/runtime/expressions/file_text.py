"""Recovers a column's spelling in the file that it was read from."""

from dataclasses import replace

from pyplyne.runtime.engine.demand import renames
from pyplyne.runtime.engine.operations import Filter, Head, Project, Scan, Sort, column
from pyplyne.runtime.engine.table import Table
from pyplyne.runtime.expressions.column import Column
from pyplyne.runtime.files.protocols import text_name


def file_text(value: Column) -> Column:
    """The file's own text for a column that came unchanged from a reader; else the column itself."""
    if not value.expr.meta.is_column():
        return value
    draft, name = value.draft, value.expr.meta.output_name()
    table, steps = draft.table, []
    while isinstance(table.operation, Filter | Project | Sort | Head):
        if isinstance(table.operation, Project):
            origins = {new: old for old, new in renames(table).items()}
            if name not in origins:
                return value
            name = origins[name]
        steps.append(table)
        table = table.inputs[0]
    text = text_name(name)
    if text not in draft.table.schema:
        source = table.operation.source.as_text(name) if isinstance(table.operation, Scan) else None
        if source is None:
            return value
        rebuilt = Table(Scan(source))
        rebuilt.site = table.site
        for step in reversed(steps):
            operation = step.operation
            if isinstance(operation, Project) and not operation.keep:
                operation = replace(operation, columns={**operation.columns, text: column(text)})
            rebuilt = Table(operation, rebuilt)
            rebuilt.site = step.site
        draft.rebase(rebuilt)
    return draft.stored(text)
