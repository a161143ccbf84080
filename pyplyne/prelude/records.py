"""Expressions over the fields of records."""

import inspect
from collections.abc import Callable
from typing import Any

from pyplyne.verbs.sequences.records import Formula, RecordName, operand, value


def field(name: str, *, required: bool = False) -> RecordName:
    """Where a record lacks it, it is None or, if `required`, a value that fails comparisons and arithmetic."""
    return operand(name) if required else value(name)


def field_or(name: str, otherwise: object, *, required: bool = False) -> RecordName:
    """The field of this name if any record has one, and else the value."""
    return field(name, required=required)._replace(variable=lambda: otherwise)


def fields(calculate: Callable[..., Any]) -> Formula:
    """Gives a function the fields that its parameters name.

    A default is None for an optional field, a `field`, or the value of a variable whose name no field may have.
    """
    return Formula(calculate, tuple(map(_input, inspect.signature(calculate).parameters.values())))


def _input(parameter: inspect.Parameter) -> RecordName:
    name, default = parameter.name, parameter.default
    if default is None or default is parameter.empty:
        return field(name, required=default is not None)
    return default if isinstance(default, RecordName) else field_or(name, default)


def as_callback(argument: object) -> object:
    return Formula(lambda found: found, (argument,)) if isinstance(argument, RecordName) else argument
