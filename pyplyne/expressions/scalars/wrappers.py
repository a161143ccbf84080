"""What the functions on plain values have in common."""

import datetime as dt
from collections.abc import Callable
from functools import wraps
from typing import Any


def or_columns(function: Callable[..., Any], keeps_null: bool = False) -> Callable[..., Any]:
    """A function of the program's may hand on the column that it was given."""

    @wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        for each in arguments:
            if hasattr(type(each), "call_function"):
                return each.call_function(function.__name__, *arguments, **options)
        return None if keeps_null and arguments and arguments[0] is None else function(*arguments, **options)

    return call


def null_for_null(function: Callable[..., Any]) -> Callable[..., Any]:
    return or_columns(function, keeps_null=True)


def named(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    function.__name__ = function.__qualname__ = name
    return function


def allows_default(convert: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any, **options: Any) -> Any:
        if "default" not in options or not arguments:
            return convert(*arguments, **options)
        if len(arguments) > 2:
            raise no_default()
        default, x = options.pop("default"), arguments[0]
        if x is None or (isinstance(x, str) and not x.strip()):
            return None
        try:
            return convert(*arguments, **options)
        except BadOption:
            raise
        except (ValueError, OverflowError):
            return default

    return named(convert.__name__, call)


def no_default() -> Exception:
    return TypeError("default= is for converting one value, not for making a date of its parts")


class BadOption(ValueError):
    """The call is at fault and not the value, so no default stands in."""


def hides_function(variable: object) -> bool:
    """Whether a program's variable takes the place of the language's function of the same name."""
    return callable(variable) and variable not in (dt.date, dt.datetime)
