"""Which stored rows a `replace_where` covers, as far as the program's text and parameters tell."""

import ast
import builtins
import operator
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import reduce
from itertools import product
from typing import Any, NamedTuple

from pyplyne.catalogue import FUNCTIONS
from pyplyne.compiler import facts
from pyplyne.compiler.operators import SYMBOLS
from pyplyne.compiler.program import COLUMNS, LIBRARY
from pyplyne.dag.graph import Effect, Graph, Node
from pyplyne.runtime.library import Library

_MOST_ALTERNATIVES = 1000
_SIDES = (">", ">=", min), ("<", "<=", max)
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}


class Bound(NamedTuple):
    term: str  # identifies an expression over columns alone
    symbol: str
    value: Any


class Slice(NamedTuple):
    """The rows within all the bounds of any one alternative. None stands for a test that isn't understood."""

    alternatives: list[list[Bound | None]]
    text: str  # equal for the same condition over the same values; empty if they aren't known

    def overlaps(self, other: "Slice") -> bool | None:
        """None if that isn't known."""
        if self.text and self.text == other.text:
            return True
        verdicts = {_can_hold([*own, *others]) for own, others in product(self.alternatives, other.alternatives)}
        return True if True in verdicts else None if None in verdicts else False

    def spanning(self, other: "Slice") -> "Slice":
        """A range of each term that holds both."""
        alternatives = [[bound for bound in each if bound] for each in self.alternatives + other.alternatives]
        bounds: list[Bound | None] = [None]
        for term, (strict, loose, outermost) in product({b.term for each in alternatives for b in each}, _SIDES):
            sides = [[b for b in each if b.term == term and b.symbol in (strict, loose, "==")] for each in alternatives]
            with suppress(TypeError, IndexError):  # they can't be compared, or one has no bound on this side
                value = outermost(side[0].value for side in sides)
                is_reached = any(side[0].value == value and side[0].symbol != strict for side in sides)
                bounds.append(Bound(term, loose if is_reached else strict, value))
        return Slice([bounds], "")


def _can_hold(bounds: list[Bound | None]) -> bool | None:
    known = [bound for bound in bounds if bound]
    is_sure = len(known) == len(bounds)
    for low, high in product(known, known):
        if low.term != high.term or low is high:
            continue
        try:
            if _exclude(low, high):
                return False
        except TypeError:  # such as a date and its text
            is_sure = False
    return True if is_sure else None


def _exclude(low: Bound, high: Bound) -> bool:
    is_below, is_above = operator.lt(high.value, low.value), operator.gt(high.value, low.value)
    is_equal = not (is_below or is_above)
    if (low.symbol, high.symbol) == ("==", "!="):
        return is_equal
    if low.symbol in (">", ">=", "==") and high.symbol in ("<", "<=", "=="):
        return bool(is_below or (is_equal and (low.symbol == ">" or high.symbol == "<")))
    return False


def slice_of(graph: Graph, node: Node, condition: ast.expr) -> Slice:
    if not isinstance(condition, facts.TableExpression) or node.effect is Effect.ANYTHING:
        return Slice([[None]], "")
    names = {part.id for part in ast.walk(condition) if isinstance(part, ast.Name)} & node.reads.keys()
    values = {name: graph.constants[node.reads[name]] for name in sorted(names) if node.reads[name] in graph.constants}
    text = f"{ast.unparse(condition)} {values}" if len(values) == len(names) else ""
    return Slice(_Reader(values).alternatives(condition.body), text)


class _Reader:
    def __init__(self, variables: Mapping[str, object]) -> None:
        self.library = Library({})
        self.variables = {**variables, LIBRARY: self.library, COLUMNS: _PlainScope(self.library)}

    def alternatives(self, code: ast.expr) -> list[list[Bound | None]]:
        match code:
            case facts.Connective(word="or"):
                return self.alternatives(code.left) + self.alternatives(code.right)
            case facts.Connective():
                return _both(self.alternatives(code.left), self.alternatives(code.right))
            case facts.ComparisonChain(operands=operands, symbols=symbols):
                return reduce(_both, map(self._comparison, operands, symbols, operands[1:]))
            case ast.Compare(left, [symbol], [right]):
                return self._comparison(left, SYMBOLS[type(symbol)], right)
        return [[None]]

    def _comparison(self, left: ast.expr, symbol: str, right: ast.expr) -> list[list[Bound | None]]:
        if _is_term(right) and symbol in _MIRRORED:
            left, symbol, right = right, _MIRRORED[symbol], left
        for value in self._constant(right) if _is_term(left) else ():
            if symbol in _MIRRORED:
                return [[Bound(ast.unparse(left), symbol, value)]]
            if symbol == "in" and isinstance(value, list | tuple | set | range) and len(value) <= _MOST_ALTERNATIVES:
                return [[Bound(ast.unparse(left), "==", item)] for item in value]
        return [[None]]

    def _constant(self, code: ast.expr) -> Iterator[Any]:
        """Its value, if it has the same one for every row."""
        with suppress(Exception):  # it reads a column, or a variable that only the run has
            yield eval(compile(ast.Expression(code), "<replace_where>", "eval"), self.variables)


def _both(left: list[list[Bound | None]], right: list[list[Bound | None]]) -> list[list[Bound | None]]:
    return [[None]] if len(left) * len(right) > _MOST_ALTERNATIVES else [a + b for a, b in product(left, right)]


def _is_term(code: ast.expr) -> bool:
    """Whether it reads columns, and is the same expression in every run."""
    parts = list(ast.walk(code))
    varies = any(isinstance(part, facts.VariableRead | facts.LocalRead) for part in parts)
    return not varies and any(isinstance(part, facts.ColumnRead | facts.ColumnOrBuiltin) for part in parts)


class _PlainScope:
    """Stands in for a table expression's scope, in a part that has no columns."""

    attribute = staticmethod(getattr)

    def __init__(self, library: Library) -> None:
        self.library = library

    def name(self, name: str, variable: Callable[[], Any]) -> Any:
        return variable()

    def operand(self, value: object) -> Any:
        from pyplyne.expressions.operands import operand

        return operand(value)

    def method(self, subject: object, name: str, /, *arguments: Any, **options: Any) -> Any:
        return getattr(subject, name)(*arguments, **options)

    def function(self, name: str, /, *arguments: Any, **options: Any) -> Any:
        if FUNCTIONS[name].volatile:
            raise LookupError(name)
        return getattr(self.library.functions if FUNCTIONS[name].outside_verbs else builtins, name)(
            *arguments, **options
        )
