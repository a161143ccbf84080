"""Where a plan leaves the verbs."""

import polars as pl

from pyplyne.executor.queue import current_queue
from pyplyne.plan import retype
from pyplyne.plan.frames import as_table, cloned, with_plan
from pyplyne.plan.lowering import Root, bare, lower
from pyplyne.plan.table import Table, refuse_grouping


def collect(table: Table) -> pl.DataFrame:
    """The table's rows. Every output and check that came before is done in the same pass."""
    refuse_grouping(table)
    return cloned(current_queue().collect(table))


def concrete(value: object) -> object:
    return collect(plan_of(value)) if isinstance(value, Table | pl.LazyFrame) else value


def is_lazy_frame(value: object) -> bool:
    return isinstance(value, pl.LazyFrame)


def height_of(value: object) -> int | None:
    return value.height if isinstance(value, pl.DataFrame) else None


def plan_of(value: object) -> Table:
    """A `LazyFrame` gets a table of its own, as the deferred name stays a plan."""
    return value if isinstance(value, Table) else as_table(value).copy()


def defer(value: object) -> object:
    """A `LazyFrame` for Python code, which verbs go on extending as our own plan."""
    if not isinstance(value, Table | pl.DataFrame):
        return value
    table = as_table(value)
    refuse_grouping(table)
    current_queue().flush()
    if table.provisional:  # nobody would rebuild what Python makes of it
        retype.settle([table])
    [frame] = lower([Root.whole(bare([table])[0])])
    return with_plan(frame, table)
