"""Follows selectors, the language's and the most usual of Polars'."""

import ast
from collections.abc import Callable, Sequence
from functools import partial

from pyplyne.analysis.values import Inferred, Known, Selector, as_value
from pyplyne.catalogue import FUNCTIONS
from pyplyne.catalogue.entry import Selects
from pyplyne.catalogue.selectors import TYPES, has_type

_SAME_AS_OURS = ("starts_with", "ends_with", "numeric")
_BY_TYPE = {"integer": "int", "float": "float", "decimal": "decimal", "boolean": "bool", "date": "date"}
_POLARS: dict[str, Selects | None] = {
    **{f"polars.selectors.{name}": FUNCTIONS[name].selects for name in _SAME_AS_OURS},
    **{f"polars.selectors.{name}": partial(lambda kind, _, *column: has_type([kind], *column), kind)
       for name, kind in _BY_TYPE.items()},
    **dict.fromkeys(("polars.all", "polars.selectors.all"), lambda texts, *_: None if texts else True),
    "polars.selectors.contains": lambda texts, name, _: any(text in name for text in texts),
}  # fmt: skip
_COMBINATIONS: dict[type, Callable[[bool, bool], bool]] = {
    ast.BitOr: lambda left, right: left or right,
    ast.BitAnd: lambda left, right: left and right,
    ast.BitXor: lambda left, right: left != right,
    ast.Sub: lambda left, right: left and not right,
}


def selector(selects: Selects | None, arguments: Sequence[Known]) -> Inferred:
    texts = [as_value(each).constant for each in arguments]
    if selects is None or not all(isinstance(each, str) for each in texts):
        return Inferred()
    if selects is has_type and not set(texts).issubset(TYPES):
        return Inferred()
    return Inferred(selects=partial(selects, texts))


def of_polars(dotted: str, arguments: Sequence[Known]) -> Inferred | None:
    return selector(_POLARS[dotted], arguments) if dotted in _POLARS else None


def combined(operator: ast.operator, left: Selector, right: Selector) -> Inferred:
    combine = _COMBINATIONS.get(type(operator))

    def selects(name: str, type: str | None) -> bool | None:
        one, other = left(name, type), right(name, type)
        return None if one is None or other is None or not combine else combine(one, other)

    return Inferred(selects=selects)


def inverted(operand: Selector) -> Inferred:
    return combined(ast.Sub(), lambda *_: True, operand)
