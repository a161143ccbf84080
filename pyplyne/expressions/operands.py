"""Gives the rules of columns to arithmetic in a table expression where neither side is one."""

import datetime
import operator
from collections.abc import Callable
from typing import Any

import polars as pl

from pyplyne.executor.boundary import collect
from pyplyne.expressions.draft import Draft, project
from pyplyne.expressions.literals import is_array
from pyplyne.expressions.operators import operate
from pyplyne.expressions.scalars.time import zoned
from pyplyne.plan.conversion import series
from pyplyne.plan.frames import as_table


def operand(value: Any) -> Any:
    """The value, for one arithmetic operator to take at once."""
    if isinstance(value, datetime.datetime):
        return zoned(value)
    if type(value) is datetime.date:
        return DateOperand.fromordinal(value.toordinal())
    return ArrayOperand(value) if is_array(value) and _holds_numbers(value) else value


def bare(value: Any) -> Any:
    if isinstance(value, DateOperand):
        return datetime.date.fromordinal(value.toordinal())
    return value.array if isinstance(value, ArrayOperand) else value


def _holds_numbers(value: Any) -> bool:
    """In one dimension, or alone."""
    if not hasattr(value, "dtype"):
        return isinstance(value, int | float)
    dtype = value.dtype
    is_number = dtype.kind in "iuf" if hasattr(dtype, "kind") else dtype.is_numeric()
    return len(value.shape) <= 1 and is_number


def _calculate(symbol: str, apply: Callable[..., Any], *operands: Any) -> Any:
    """The result is an array again, and of the same library, as it may be meant for Python rather than the table."""
    operands = tuple(map(bare, operands))
    arrays = list(filter(is_array, operands))
    labelled = [each for each in arrays if type(each).__module__.startswith("pandas")]
    if (
        not all(map(_holds_numbers, operands))
        or len({len(each) for each in arrays}) > 1
        or not all(hasattr(each, "index") and each.index.equals(labelled[0].index) for each in labelled)
    ):
        return apply(*operands)
    named = {str(position): each for position, each in enumerate(operands)}
    draft = Draft(as_table(pl.DataFrame([series(name, each) for name, each in named.items() if is_array(each)])))
    value = operate(draft, symbol, *(draft.stored(name) if is_array(each) else each for name, each in named.items()))
    result = collect(project(draft.table, {"y": value.expr}))["y"]
    if labelled:
        index = labelled[0].index
        return type(labelled[0])(result.to_numpy(), index=index, name=labelled[0].name)
    if own := [each for each in arrays if isinstance(each, pl.Series)]:
        return result.alias(own[0].name)
    return result if result.has_nulls() else result.to_numpy(writable=True)


def _operators(symbol: str, apply: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    return lambda a, b: _calculate(symbol, apply, a, b), lambda b, a: _calculate(symbol, apply, a, b)


class DateOperand(datetime.date):
    """A date that becomes a datetime beside a part of a day, which Python would drop."""

    def _beside(self, other: Any) -> Any:
        has_time = isinstance(other, datetime.timedelta) and other % datetime.timedelta(days=1)
        return datetime.datetime.combine(self, datetime.time()) if has_time else bare(self)

    def __add__(self, other: Any) -> Any:
        return self._beside(other) + bare(other)

    __radd__ = __add__

    def __sub__(self, other: Any) -> Any:
        return self._beside(other) - bare(other)


class ArrayOperand:
    """An array of numbers that doesn't wrap around, and gives null for a division by zero."""

    __array_ufunc__ = None  # so that NumPy's numbers leave the operator to us

    def __init__(self, array: Any) -> None:
        self.array = array

    __add__, __radd__ = _operators("+", operator.add)
    __sub__, __rsub__ = _operators("-", operator.sub)
    __mul__, __rmul__ = _operators("*", operator.mul)
    __truediv__, __rtruediv__ = _operators("/", operator.truediv)
    __floordiv__, __rfloordiv__ = _operators("//", operator.floordiv)
    __mod__, __rmod__ = _operators("%", operator.mod)
    __pow__, __rpow__ = _operators("**", operator.pow)

    def __neg__(self) -> Any:
        return _calculate("neg", operator.neg, self)
