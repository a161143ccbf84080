"""What every table verb has in common."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from pyplyne.context import current_site, observer
from pyplyne.executor.jobs import Check
from pyplyne.executor.queue import current_queue
from pyplyne.plan import retype
from pyplyne.plan.frames import as_table, plan_behind
from pyplyne.plan.operations import Guard
from pyplyne.plan.properties import is_volatile
from pyplyne.plan.table import Redo, Table, ancestry, refuse_grouping, tick


def table_verb(verb: Callable[..., Any] | None = None, *, grouped: bool = False) -> Any:
    """Marks a function from a table and a verb's arguments to a plan. `grouped` lets it follow `group_by`."""
    if verb is None:
        return partial(table_verb, grouped=grouped)

    @wraps(verb)
    def call(subject: object, /, *arguments: Any, **options: Any) -> Any:
        table = as_table(subject)
        if not grouped:
            refuse_grouping(table)
        arguments = (table, *map(plan_behind, arguments))
        tables = tuple(argument for argument in arguments if isinstance(argument, Table))
        try:
            result, steps = _build(verb, arguments, options)
        except Exception as error:
            # The mistake may be our guess at a type rather than the program's.
            guessed = any(table.provisional for table in tables) and not isinstance(error, NameError | LookupError)
            if not (guessed and retype.settle(tables)):
                raise
            result, steps = _build(verb, arguments, options)
        if not steps:
            return result
        if result.provisional:
            frozen = retype.frozen(arguments), {name: retype.frozen(value) for name, value in options.items()}
            result.redo = Redo(lambda: _build(verb, *frozen)[0], tables)
        volatile = [step for step in steps if is_volatile(step.operation)]
        if volatile and result.provisional and retype.settle(tables):
            return call(*arguments, **options)
        region = current_queue()
        for step in volatile:  # computed at once, so that every reader sees the same rows
            observer.get().unrepeatable()
            region.collect(step)
        for position in range(len(result.guards)):
            region.add(Check(result, region.owner, position))
        return result

    return call


def _build(verb: Callable[..., Any], arguments: tuple[Any, ...], options: dict[str, Any]) -> tuple[Any, list[Table]]:
    """The verb's result, and the steps that it added to the plan."""
    start = tick()
    result = verb(*arguments, **options)
    if not isinstance(result, Table) or result.built < start:
        return result, []
    steps = ancestry([result], lambda step: [parent for parent in step.inputs if parent.built > start])
    site = current_site()
    for step in steps:
        step.site = step.site or site
    result.guards = [(step.operation, step.inputs[1]) for step in steps if isinstance(step.operation, Guard)]
    return result, steps
