"""Reads a verb's arguments, as lowered code passes them."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

import polars as pl

from pyplyne.catalogue import columns as rules
from pyplyne.diagnostics import did_you_mean, with_hint
from pyplyne.expressions import macros
from pyplyne.expressions.aggregates import sort_key
from pyplyne.expressions.column import Column, Descending
from pyplyne.expressions.draft import Draft, is_formless
from pyplyne.expressions.recording import RecordedArgument
from pyplyne.expressions.scope import Scope
from pyplyne.expressions.several import outputs
from pyplyne.plan import retype
from pyplyne.plan.frames import as_table


def evaluate(draft: Draft, argument: Any, several: bool = False) -> Any:
    if isinstance(argument, RecordedArgument):
        return macros.run(argument, Scope(draft), several)
    return macros.run(argument, Scope(draft)) if callable(argument) else argument


def is_named(argument: object) -> bool:
    return type(argument) is tuple and len(argument) == 2 and isinstance(argument[0], str) and callable(argument[1])


def flatten(draft: Draft, argument: Any) -> Iterator[str | Column | Descending]:
    """What stands where columns are wanted: names, expressions, selectors, and lists of these."""
    value = evaluate(draft, argument, several=True)
    if isinstance(value, str | Descending):
        yield value
    elif isinstance(value, pl.Expr):
        yield from outputs(draft, value)
    elif isinstance(value, Iterable):
        for item in value:
            yield from flatten(draft, item)
    else:
        hint = "a column's name goes in backticks if it has spaces, or is an option's such as `by` or `order`"
        raise with_hint(TypeError(f"expected a column, got {value!r}"), hint)


def column_names(draft: Draft, arguments: Iterable[Any], verb: str) -> list[str]:
    """Existing columns, as the program spells them."""
    found = []
    for item in flatten(draft, list(arguments)):
        if isinstance(item, Descending) or (isinstance(item, Column) and not item.expr.meta.is_column()):
            raise with_hint(TypeError(f"{verb} takes columns' names here"), "compute the column with mutate first")
        name = item if isinstance(item, str) else output_name(draft, item)
        draft.find(name)
        found.append(name)
    return list(dict.fromkeys(found))


def listed(subject: object, given: Any, option: str) -> Any:
    """For an option that takes only names: the same, with each selector or `col(...)` spelt out."""
    if isinstance(given, list):
        return [name for each in given for name in (listed(subject, each, option) if _finds_names(each) else [each])]
    if not _finds_names(given):
        return given
    table = as_table(subject)
    retype.settle([table])
    names = column_names(Draft(table), [given], f"{option}=")
    if not (names or is_formless(table)):
        raise ValueError(f"{option}= selects no column")
    return names


def _finds_names(given: object) -> bool:
    return callable(given) or isinstance(given, pl.Expr)


def output_name(draft: Draft, value: Column | Descending) -> str:
    """The name that Polars would give an argument that has none."""
    name = draft.lift(value).expr.meta.output_name(raise_if_undetermined=False)
    spelling = next((known for known, stored in draft.visible.items() if stored == name), name)
    if spelling is None or spelling == "literal" or (spelling in draft.schema and spelling not in draft.visible):
        raise with_hint(TypeError("this argument needs a name"), "write name = expression; drop(x) leaves a column out")
    return spelling


def sort_keys(draft: Draft, arguments: Any) -> list[tuple[Column, bool]]:
    """Each key, and whether it descends."""
    keys = []
    for item in flatten(draft, arguments):
        key = item.key if isinstance(item, Descending) else draft.column_or_value(item)
        expr = draft.per_row(key)  # Polars can't sort a window by a selector
        key = draft.keep(expr) if expr.meta.has_multiple_outputs() else Column(draft, expr, key.dtype)
        keys.append((key, isinstance(item, Descending)))
    return keys


def set_window(draft: Draft, by: Any, order: Any) -> None:
    keys = [] if by is None else list(flatten(draft, by))
    draft.order = [] if order is None else [sort_key(*key) for key in sort_keys(draft, order)]
    draft.by = [store(draft, key) for key in keys]
    draft.uses_window = False


def store(draft: Draft, key: str | Column | Descending) -> str:
    """The stored column that holds the key, which is made if there is none."""
    if isinstance(key, str):
        return draft.find(key)
    expr = draft.per_row(draft.lift(key))
    return (expr if expr.meta.is_column() else draft.keep(expr).expr).meta.output_name()


def require_window(draft: Draft, verb: str) -> None:
    if (draft.by or draft.order) and not draft.uses_window:
        option = "by" if draft.by else "order"
        error = TypeError(f"{option}= has no window or aggregate to apply to in this {verb}")
        raise with_hint(error, f"for a column of that name, write `{option}` in backticks")


def one_of(value: object, choices: Collection[str], option: str) -> Any:
    if not isinstance(value, str) or value not in choices:
        error = ValueError(f"{option}= is one of {', '.join(map(repr, choices))}, not {value!r}")
        raise with_hint(error, did_you_mean(str(value), choices))
    return value


def refuse_repeats(names: Iterable[str], verb: str) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise rules.repeated(name, verb)
        seen.add(name)
