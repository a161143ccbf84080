"""Finds the verb that made a fused query fail."""

import polars as pl

from pyplyne.context import Site
from pyplyne.executor.queries import Queries
from pyplyne.executor.spilling import within_budget
from pyplyne.plan.demand import demands
from pyplyne.plan.lowering import Root, bare
from pyplyne.plan.operations import Data
from pyplyne.plan.polars_internals import discard_rows
from pyplyne.plan.table import ancestry

QUERY_ERRORS = (Exception, pl.exceptions.PanicException)


class ClusterError(ConnectionError):
    """No verb is to blame for it."""


def blame(root: Root, error: BaseException) -> tuple[BaseException, Site | None] | None:
    """The first step that fails by itself, with its own error. None if the plan computes, so its sink failed."""
    root = Root(bare([root.table])[0], root.columns)
    tables = ancestry([root.table])
    asked = demands(tables, [root])
    steps = [table for table in tables if not isinstance(table.operation, Data)]

    def failure(count: int) -> BaseException | None:
        """Of the first steps together: once one fails, so does every longer run of them."""
        inner = {parent for step in steps[:count] for parent in step.inputs}
        roots = [Root(step, asked[step].columns) for step in steps[:count] if step not in inner]
        try:
            with within_budget():
                Queries().run_as_given(roots, [discard_rows] * len(roots))
        except QUERY_ERRORS as found:
            return found
        return None

    if not steps or failure(len(steps)) is None:
        return None
    good, bad = 0, len(steps)
    while bad - good > 1:
        middle = (good + bad) // 2
        if found := failure(middle):
            bad, error = middle, found
        else:
            good = middle
    return error, steps[bad - 1].site
