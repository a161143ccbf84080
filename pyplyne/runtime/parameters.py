"""Gives a `param` its value."""

from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import date, datetime
from typing import Any

from pyplyne import secrets
from pyplyne.diagnostics import UsageError, did_you_mean, with_hint

_TRUTH = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}

# For each type: the class, how to read it from text, and an example.
TYPES: dict[str, tuple[type, Callable[[str], Any], str]] = {
    "bool": (bool, lambda text: _TRUTH[text.strip().lower()], "true or false"),
    "int": (int, int, "100"),
    "float": (float, float, "2.5"),
    "str": (str, str, "text"),
    "datetime": (datetime, lambda text: datetime.fromisoformat(text.strip()), "2024-01-31T08:00"),
    "date": (date, lambda text: date.fromisoformat(text.strip()), "2024-01-31"),
}


def resolve(
    name: str, declared: str | None, default: Callable[[], object] | None, given: Mapping[str, object]
) -> object:
    if name in given:
        value = given[name]
    elif default:
        value = default()
    else:
        raise with_hint(UsageError(f"the parameter {name} is required"), f"add --param {name}=VALUE")
    if isinstance(value, str):
        secrets.remember_if_secret(name, value)
    if declared is None and name in given and default:
        usual = default()
        declared = _type_name(usual)
        if declared is None and usual is not None and isinstance(value, str):
            raise with_hint(
                UsageError(f"the parameter {name} holds a {type(usual).__name__}, which can't be given as text"),
                f"parameters given as text may be {', '.join(TYPES)}",
            )
    return value if declared is None or value is None else _convert(name, value, declared)


def refuse_unknown(given: Iterable[str], declared: Collection[str]) -> None:
    """A misspelt parameter must not pass for a program's default."""
    for name in given:
        if name not in declared:
            hint = did_you_mean(name, declared) or f"the parameters are: {', '.join(declared) or 'none'}"
            raise with_hint(UsageError(f"there is no parameter {name!r}"), hint)


def _type_name(value: object) -> str | None:
    return next((name for name, (kind, _, _) in TYPES.items() if isinstance(value, kind)), None)


def _convert(name: str, value: object, wanted: str) -> object:
    _, parse, example = TYPES[wanted]
    if _type_name(value) == wanted:
        return value
    try:
        return parse(str(value))
    except (ValueError, KeyError):
        message = f"the parameter {name} takes {'an' if wanted == 'int' else 'a'} {wanted}, not {str(value)!r}"
        raise with_hint(UsageError(message), f"write it like {example}") from None
