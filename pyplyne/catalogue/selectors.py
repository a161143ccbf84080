"""The functions that find columns by their names or types."""

from collections.abc import Sequence
from typing import Any

from pyplyne.catalogue.entry import Function, Selects
from pyplyne.diagnostics import did_you_mean, with_hint

NUMBERS = ("int", "float", "decimal")
TYPES = (*NUMBERS, "str", "bool", "date", "datetime", "duration", "time", "list", "struct")

_FLIGHTS = 'df {"id": ["a", "b"], "dep_delay": [1, 3], "arr_delay": [2.5, 6.5]}'


def _entry(module: str, signature: str, doc: str, step: str, prints: str, **facts: Any) -> Function:
    name, example = signature.partition("(")[0], f"{_FLIGHTS}\n  |> {step}\n  |> head(1) |> to_rows() |> print"
    return Function(name, f"expressions.{module}:{name}", signature, doc, example, prints, group="Columns", **facts)


def _selector(signature: str, doc: str, step: str, prints: str, selects: Selects) -> Function:
    return _entry("selectors", signature, doc, step, prints, outside_verbs=True, selects=selects)


def unknown_type(word: object) -> TypeError:
    hint = did_you_mean(str(word), TYPES) or f"the types are {', '.join(TYPES)}"
    return with_hint(TypeError(f"of_type doesn't know the type {word}"), hint)


def has_type(types: Sequence[object], name: str, type: str | None) -> bool | None:
    return None if type in (None, "null") else type in types


COL = _entry(
    "several",
    "col(text)",
    "The column whose name is this text.",
    'select(late = col("dep" + "_delay") > 2)',
    "[{'late': False}]",
    finds_columns=True,
)
ACROSS = _entry(
    "several",
    'across(columns, callback, names="{}")',
    "One result for each of the columns, named by `names` with `{}` for the column's name. The callback is a function "
    "or an expression with `_`. In `where` and `check`, every result must be true.",
    'summarize(across(ends_with("delay"), max(_), names="max_{}"))',
    "[{'max_dep_delay': 3, 'max_arr_delay': 6.5}]",
    finds_columns=True,
)
FUNCTIONS: list[Function] = [
    COL,
    ACROSS,
    _selector(
        "starts_with(text, ...)",
        "Selects the columns whose names start with one of these texts.",
        'select(starts_with("dep"))',
        "[{'dep_delay': 1}]",
        lambda texts, name, _: name.startswith(tuple(texts)),
    ),
    _selector(
        "ends_with(text, ...)",
        "Selects the columns whose names end with one of these texts.",
        'drop(ends_with("_delay"))',
        "[{'id': 'a'}]",
        lambda texts, name, _: name.endswith(tuple(texts)),
    ),
    _selector(
        "of_type(type, ...)",
        f"Selects the columns of these types: {', '.join(f'`{each}`' for each in TYPES)}, or Polars' own.",
        "select(of_type(str, float))",
        "[{'id': 'a', 'arr_delay': 2.5}]",
        has_type,
    ),
    _selector(
        "numeric()",
        "Selects the columns of integers, floats and decimals.",
        "summarize(mean(numeric()))",
        "[{'dep_delay': 2.0, 'arr_delay': 4.5}]",
        lambda _, name, type: has_type(NUMBERS, name, type),
    ),
]
