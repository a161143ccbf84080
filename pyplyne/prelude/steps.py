"""The language's verbs and functions, taking their arguments as Python code would write them."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from functools import partial
from typing import Any

from pyplyne.catalogue import FUNCTIONS, VERBS, Function, Mode, Verb, columns
from pyplyne.expressions import macros
from pyplyne.prelude.outputs import tracking_outputs
from pyplyne.prelude.records import as_callback
from pyplyne.prelude.terms import Alias, ask, holds_term, resolve
from pyplyne.runtime import display
from pyplyne.runtime.library import Library
from pyplyne.verbs.sequences import records

_library = Library({})
expand, in_verb = macros.expand, macros.in_verb
pick, lasting, named = _library.pick, records.lasting, records.named


class Steps:
    """A table that is being worked on. Each verb is a method, and `collect` or `lazy` ends the chain."""

    def __init__(self, plan: object) -> None:
        self._plan = plan

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return partial(_apply, _verb(name, "df", "any"), self)

    def no_column_named(self, *variables: str) -> "Steps":
        """Refuses a table in which one of these names, which the next verb uses as variables, is a column too."""
        plan: Any = self._plan
        schema = plan.collect_schema() if hasattr(plan, "collect_schema") else plan.schema
        for name in variables:
            if name in schema:
                raise columns.also_a_variable(name)
        return self

    def collect(self) -> Any:
        return collect(self)

    def lazy(self) -> Any:
        return defer(self)


def table(value: object) -> Steps:
    """Starts from a Polars, pandas or Arrow table, from rows or from a dict of columns."""
    return Steps(_library.as_df(_plan(value)))


def rows(value: object) -> Any:
    """A table's rows, or any other sequence's items."""
    return _library.as_seq(_plan(value))


def collect(value: object) -> Any:
    """A `DataFrame` for a lazy table. Any other value passes."""
    return _library.auto(_plan(value))


def defer(value: object) -> Any:
    """A `LazyFrame` for a table. Any other value passes."""
    return _library.defer(_plan(value))


def producing(call: Callable[[], object]) -> Any:
    """Makes a call, and publishes the files that `output` has staged for it if it succeeds."""
    with tracking_outputs(()):
        return _library.producing(call)


def show(values: Mapping[str, object]) -> None:
    """Prints values as `pyplyne run --target` does."""
    print(display.as_listing({name: collect(value) for name, value in values.items()}))


def step_or_function(name: str) -> Any:
    if name in FUNCTIONS:
        return partial(_calculate, FUNCTIONS[name])
    if name == "runtime":
        return _library
    verb = _verb(name, "seq", "any", None)
    return (
        partial(_apply, verb)
        if verb.takes != "any"
        else lambda *given, **options: collect(_apply(verb, *given, **options))
    )


def _verb(name: str, *shapes: str | None) -> Verb:
    for verb in VERBS.get(name, ()):
        if verb.takes in shapes:
            return verb
    raise AttributeError(f"there is no step named {name!r} here")


def _plan(value: object) -> object:
    return value._plan if isinstance(value, Steps) else value


def _apply(verb: Verb, /, *arguments: Any, **options: Any) -> Any:
    """Turns the arguments into those of lowered code."""
    defines = verb.named not in (None, Mode.VALUE)
    given = [_pair(verb, *each._pair) if defines and isinstance(each, Alias) else _argument(each) for each in arguments]
    if defines:
        given += [_pair(verb, name, options.pop(name)) for name in list(options) if name not in verb.options]
    with tracking_outputs(options.pop("later_outputs", ())) if verb.format or options.get("rejects") else nullcontext():
        result = getattr(_library, verb.attribute)(*given, **{name: _argument(each) for name, each in options.items()})
    return Steps(result) if verb.gives in ("df", "same") else result


def _argument(value: Any) -> Any:
    return partial(resolve, value) if holds_term(value) else as_callback(_plan(value))


def _pair(verb: Verb, name: str, value: Any) -> tuple[str, Any]:
    argument = _argument(value)
    is_ready = verb.named is Mode.COLUMN or isinstance(argument, records.Formula)
    return (name, argument) if is_ready else named({name: argument})[0]


def _calculate(function: Function, /, *arguments: Any, **options: Any) -> Any:
    """With no column among its arguments, a function gives a plain value at once."""
    if function.takes_columns:
        return ask("function", function.name, *map(_plan, arguments), **options)
    if holds_term([arguments, options]) or (function.kind != "value" and not arguments):
        return ask("function", function.name, *arguments, **options)
    if function.sort_key:
        return records.ReversedKey(as_callback(*arguments))
    if any(type(each).__module__.startswith("polars.expr") for each in arguments):
        return ask("function", function.name, *arguments, **options)
    return getattr(_library.functions, function.name)(*arguments, **options)
