"""Floats that remember how they were written, so that `0.06 + 0.01` is 0.07 beside a decimal column."""

import operator
from collections.abc import Callable
from decimal import Decimal
from typing import Any

FLOAT_DIGITS = 15  # a float that needs more digits than this came from a calculation, not from a person


def _operators(apply: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    def calculate(left: Any, right: Any) -> Any:
        if not all(isinstance(operand, int | float | Decimal) for operand in (left, right)):
            return NotImplemented
        if isinstance(left, Decimal) or isinstance(right, Decimal):
            return apply(_digits(left), _digits(right))
        result = apply(float(left), float(right))
        try:
            return Exact(result, apply(_digits(left), _digits(right)))
        except ArithmeticError:  # infinities, which only the float can have
            return result

    return calculate, lambda right, left: calculate(left, right)


class Exact(float):
    digits: Decimal

    def __new__(cls, value: float, digits: Decimal | None = None) -> "Exact":
        number = super().__new__(cls, value)
        number.digits = _digits(value) if digits is None else digits
        return number

    __add__, __radd__ = _operators(operator.add)
    __sub__, __rsub__ = _operators(operator.sub)
    __mul__, __rmul__ = _operators(operator.mul)
    __truediv__, __rtruediv__ = _operators(operator.truediv)

    def __neg__(self) -> "Exact":
        return Exact(-float(self), -self.digits)


def _digits(number: Any) -> Decimal:
    if isinstance(number, Exact):
        return number.digits
    return Decimal(repr(float(number))) if isinstance(number, float) else Decimal(number)


def as_decimal(number: float) -> Decimal | None:
    """The decimal that a float stands for, if it plainly stands for one."""
    digits = _digits(number).normalize()
    if not digits.is_finite() or len(digits.as_tuple().digits) > FLOAT_DIGITS or abs(digits.adjusted()) > FLOAT_DIGITS:
        return None
    return Decimal(f"{digits:f}")
