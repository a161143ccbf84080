"""Gives a `param` its value."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import date, datetime
from typing import Any

from pyplyne import secrets
from pyplyne.diagnostics import UsageError, did_you_mean, with_hint

WHEREVER_DECLARED = "*."  # goes before the name of an environment's parameter, which a program need not declare
_TRUTH = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


def _path(text: str) -> object:
    from pathlib import Path

    if not text or "://" in text:  # `Path` would make "." of the one, and drop a slash from the other
        raise ValueError(text)
    return Path(os.path.expanduser(text))


# For each type: the class, how to read it from text, and an example.
TYPES: dict[str, tuple[type, Callable[[str], Any], str]] = {
    "bool": (bool, lambda text: _TRUTH[text.strip().lower()], "true or false"),
    "int": (int, int, "100"),
    "float": (float, float, "2.5"),
    "str": (str, str, "text"),
    "datetime": (datetime, lambda text: datetime.fromisoformat(text.strip()), "2024-01-31T08:00"),
    "date": (date, lambda text: date.fromisoformat(text.strip()), "2024-01-31"),
    "path": (os.PathLike, _path, "data/sales.csv"),
}


def resolve(
    name: str, declared: str | None, default: Callable[[], object] | None, given: Mapping[str, object]
) -> object:
    """`declared` is one of TYPES, `list`, or a list of one of them, such as `list[int]`."""
    spellings = name, WHEREVER_DECLARED + name, WHEREVER_DECLARED + name.rpartition(".")[2]
    if key := next((each for each in spellings if each in given), None):
        value = given[key]
    elif default:
        value = default()
    else:
        raise with_hint(UsageError(f"the parameter {name} is required"), f"add --param {name}=VALUE")
    _remember_secrets(name, value if isinstance(value, list) else [value])
    usual = default() if default and key and declared in (None, "list") else None
    if value is None:
        return None
    if declared and declared.startswith("list["):
        return [_convert(name, item, declared[5:-1]) for item in _items(name, value)]
    if declared == "list" or (isinstance(usual, list) and (isinstance(value, list) or _type_name(value))):
        return _list_like(name, _items(name, value), usual if isinstance(usual, list) else [])
    if wanted := declared or _type_name(usual):
        return _convert(name, value, wanted)
    if usual is not None and isinstance(value, str):
        raise with_hint(
            UsageError(f"the parameter {name} holds a {type(usual).__name__}, which can't be given as text"),
            f"parameters given as text may be {', '.join(TYPES)} or a list of them",
        )
    return value


def refuse_unknown(given: Iterable[str], declared: Collection[str]) -> None:
    """A misspelt parameter must not pass for a program's default."""
    for name in given:
        if name not in declared and not name.startswith(WHEREVER_DECLARED):
            hint = did_you_mean(name, declared) or f"the parameters are: {', '.join(declared) or 'none'}"
            raise with_hint(UsageError(f"there is no parameter {name!r}"), hint)


def split_list(text: str) -> list[str]:
    """Items between commas. One that holds a comma is in double quotes. Raises ValueError."""
    import csv

    try:
        [items] = csv.reader([text.strip()], skipinitialspace=True, strict=True)
    except csv.Error as error:
        raise ValueError(str(error)) from None
    if not all(items := [item.strip() for item in items]):
        raise ValueError("an item is empty")
    return items


def _items(name: str, value: object) -> Sequence[object]:
    if not isinstance(value, str):
        return list(value) if isinstance(value, Iterable) else [value]
    from ast import literal_eval

    try:
        items: list[object] = list(literal_eval(value.strip()) if value.lstrip()[:1] == "[" else split_list(value))
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        refusal = UsageError(f"the parameter {name} takes a list, not {value!r}")
        raise with_hint(refusal, 'write it like a,b,c or ["a", "b", "c"]') from None
    _remember_secrets(name, items)
    return items


def _list_like(name: str, items: Sequence[object], usual: Sequence[object]) -> list[object]:
    """Items get the type of the default's. With no default to go by, they stay as they are."""
    kinds = set(map(_type_name, usual))
    wanted = "float" if kinds == {"int", "float"} else next(iter(kinds)) if len(kinds) == 1 else None
    if usual and not wanted:
        if any(isinstance(item, str) for item in items) and "str" not in kinds:
            raise UsageError(f"the items of the parameter {name} can't be given as text")
        return list(items)
    return [_convert(name, item, wanted) if wanted and _type_name(item) else item for item in items]


def _remember_secrets(name: str, values: Iterable[object]) -> None:
    for value in values:
        if isinstance(value, str):
            secrets.remember_if_secret(name, value)


def _type_name(value: object) -> str | None:
    return next((name for name, (kind, _, _) in TYPES.items() if isinstance(value, kind)), None)


def _convert(name: str, value: object, wanted: str) -> object:
    _, parse, example = TYPES[wanted]
    if _type_name(value) == wanted:
        return value
    if isinstance(value, list):
        raise UsageError(f"the parameter {name} takes one {wanted}, not a list")
    try:
        return parse(str(value))
    except (ValueError, KeyError):
        message = f"the parameter {name} takes {'an' if wanted == 'int' else 'a'} {wanted}, not {str(value)!r}"
        raise with_hint(UsageError(message), f"write it like {example}") from None
