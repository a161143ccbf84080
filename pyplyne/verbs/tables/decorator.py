"""What every table verb has in common."""

from collections.abc import Callable, Iterator
from functools import partial, wraps
from typing import Any

from pyplyne.context import current_site, observer
from pyplyne.executor.jobs import Check
from pyplyne.executor.queue import current_queue
from pyplyne.expressions.recording import RecordedCall
from pyplyne.plan import retype
from pyplyne.plan.frames import as_table, plan_behind
from pyplyne.plan.operations import Guard, Project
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
        tables = list(_tables_in([arguments, *options.values()]))
        guessed = any(table.provisional for table in tables)
        build: Callable[[], tuple[Any, list[Table]]] = partial(_build, verb, *arguments, **options)
        if guessed:
            build = RecordedCall(partial(_build, verb), arguments, options, tables).build
        result, steps = build()
        if guessed and any(is_volatile(step.operation) for step in steps) and retype.settle(tables):
            result, steps = build()
        if not steps:
            return result
        if guessed and result.provisional:
            result.redo = Redo(lambda: build()[0], tuple(tables))
        queue = current_queue()
        for step in steps:
            if is_volatile(step.operation):  # computed at once, so that every reader sees the same rows
                observer.get().unrepeatable()
                queue.collect(step)
        for position in range(len(result.guards)):
            queue.add(Check(result, queue.owner, position))
        return result

    return call


def _tables_in(argument: object) -> Iterator[Table]:
    if isinstance(argument, list | tuple):
        for item in argument:
            yield from _tables_in(item)
    elif isinstance(argument, Table):
        yield argument


def _build(verb: Callable[..., Any], /, *arguments: Any, **options: Any) -> tuple[Any, list[Table]]:
    """The verb's result, and the steps that it added to the plan."""
    start = tick()
    result = verb(*arguments, **options)
    if result.built < start:
        if not result.provisional:
            return result, []
        result = Table(Project({}, keep=True), result, schema=result.schema)  # for other types, it may have work to do
    steps = ancestry([result], lambda step: [parent for parent in step.inputs if parent.built > start])
    site = current_site()
    for step in steps:
        step.site = step.site or site
    result.guards = [(step.operation, step.inputs[1]) for step in steps if isinstance(step.operation, Guard)]
    return result, steps
