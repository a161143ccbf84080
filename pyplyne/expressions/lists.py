"""Aggregates and windows called on a plain list."""

from collections.abc import Iterable
from typing import Any

from pyplyne.catalogue import FUNCTIONS
from pyplyne.executor.boundary import collect
from pyplyne.expressions.draft import Draft, project
from pyplyne.expressions.scope import Scope
from pyplyne.plan.conversion import series
from pyplyne.plan.frames import as_table


def apply_to_values(name: str, values: Any, *arguments: Any, **options: Any) -> Any:
    if isinstance(values, str) or not isinstance(values, Iterable) or hasattr(values, "columns"):
        raise TypeError(f"outside a table verb, {name} takes a list of values, not {type(values).__name__}")
    draft = Draft(as_table(series("x", values).to_frame()))
    result = Scope(draft).function(name, draft.stored("x"), *arguments, **options)
    if FUNCTIONS[name].kind == "aggregate":
        return collect(draft.summarize({"y": result.expr})).item()
    return collect(project(draft.table, {"y": result.expr}))["y"].to_list()
