"""Where a column came from, so that `parse_date` can read a file's own text rather than what was made of it."""

from typing import NamedTuple

from pyplyne.plan.demand import renames
from pyplyne.plan.frames import layouts_in
from pyplyne.plan.operations import Data, Filter, Head, Project, Scan, Sort
from pyplyne.plan.table import PASSING, Table


class Origin(NamedTuple):
    table: Table  # the first one on the way up that does more than choose rows and columns
    names: dict[str, str]  # each column that comes from there unchanged, and its name there
    steps: list[Table]  # those in between, last first


def origin_of(table: Table, columns: list[str]) -> Origin:
    names, steps = {name: name for name in columns}, []
    while names and isinstance(table.operation, (Filter, Project, Sort, Head, *PASSING)):
        if isinstance(table.operation, Project):
            earlier = {new: old for old, new in renames(table).items()}
            names = {name: earlier[here] for name, here in names.items() if here in earlier}
        steps.append(table)
        table = table.inputs[0]
    return Origin(table, names, steps)


def date_layouts(table: Table) -> dict[str, str]:
    """For the dates that came from a text file, the format in which it spelt them. This outlasts the plan."""
    origin = origin_of(table, [name for name, dtype in table.schema.items() if dtype.is_temporal()])
    operation, known = origin.table.operation, {}
    if isinstance(operation, Scan) and origin.names:
        known = operation.source.date_layouts()
    elif isinstance(operation, Data):
        known = layouts_in(operation.frame)
    return {name: known[there] for name, there in origin.names.items() if there in known}
