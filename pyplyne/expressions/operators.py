"""Sends each of Python's operators on a column to its rule."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import polars as pl

from pyplyne.catalogue import types
from pyplyne.diagnostics import with_hint
from pyplyne.expressions import arithmetic, comparison, subscripts, values
from pyplyne.expressions.column import Column
from pyplyne.expressions.draft import Draft
from pyplyne.expressions.literals import from_literals
from pyplyne.expressions.scalars.time import Months

_BITWISE: dict[str, Callable[..., pl.Expr]] = {
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "~": operator.invert,
}
_WORDS = {"&": "and", "|": "or", "~": "not"}


def operate(draft: Draft, symbol: str, *operands: Any) -> Any:
    first, *rest = operands
    if symbol == "[]":
        item = subscripts.subscript(first, *rest)
        return draft.wrap(item) if isinstance(item, pl.Expr) else item
    if symbol in ("abs", "round"):
        return draft.wrap((values.abs_ if symbol == "abs" else values.round_)(draft, *operands))
    if symbol in ("+", "-") and isinstance(rest[0], Months):
        return arithmetic.add_months(first, rest[0].count if symbol == "+" else -rest[0].count)
    if symbol == "+" and isinstance(first, Months):
        return arithmetic.add_months(draft.lift(rest[0]), first.count)
    columns = [draft.lift(operand) for operand in operands]
    if symbol in comparison.OPERATORS:
        return comparison.compare(symbol, *columns)
    if symbol in ("neg", "pos"):
        return from_literals(arithmetic.negate, first) if symbol == "neg" else first
    if symbol in ("+", "-", "*"):
        return from_literals(partial(arithmetic.calculate, symbol), *columns)
    if symbol in _BITWISE or symbol in ("<<", ">>"):
        return _bitwise(symbol, columns)
    return arithmetic.calculate(symbol, *columns)


def _bitwise(symbol: str, operands: list[Column]) -> Column:
    kinds = {operand.kind for operand in operands} - {"null"}
    if not (kinds <= {"int"} or (kinds == {"bool"} and symbol in _BITWISE)):
        error = TypeError(f"can't apply {symbol} to {' and '.join(types.describe(each.kind) for each in operands)}")
        raise with_hint(error, f"for conditions, write `{_WORDS[symbol]}`" if symbol in _WORDS else None)
    if symbol not in _BITWISE:
        number, places = operands
        shifted: Column = number * 2**places if symbol == "<<" else number // 2**places
        return shifted
    dtype = pl.Int64() if kinds == {"int"} else pl.Boolean()
    result = Column(operands[0].draft, _BITWISE[symbol](*(operand.to(dtype) for operand in operands)), dtype)
    if symbol in ("&", "|") and not operands[1].is_plain:  # `0 < flags & 4 < 8` means what it says
        result.meant_as = _WORDS[symbol]
    return result
