"""Names, operators and collections, and how much is known of each part of an expression."""

import ast
from abc import ABC, abstractmethod
from collections.abc import Collection
from enum import IntEnum
from typing import NamedTuple

from pyplyne.compiler import facts
from pyplyne.compiler.operators import ARITHMETIC, SYMBOLS
from pyplyne.compiler.program import COLUMNS
from pyplyne.emit import build
from pyplyne.emit.context import Translation

NEVER_FLOAT = {"int", "bool", "str", "date", "datetime", "duration", "scalars"}


class Nature(IntEnum):
    PLAIN = 0  # an ordinary value
    OPAQUE = 1  # that, or a Polars expression
    TERM = 2  # an expression of the prelude, which may turn out to be an ordinary value
    COLUMN = 3  # one that certainly doesn't


class Piece(NamedTuple):
    code: ast.expr
    nature: Nature = Nature.PLAIN
    kind: str | None = None  # as in `Knowledge.kind`
    inexact: bool = False  # it may be a float whose digits arithmetic has to keep


class Unreadable(Exception):
    """The expression has no form but the lowered one."""


class Operators(ABC):
    def __init__(self, translation: Translation, present: Collection[str], complete: bool) -> None:
        """The table has the columns that are `present` and, if that is `complete`, no others."""
        self.translation, self.names, self.knowledge = translation, translation.names, translation.knowledge
        self.present, self.complete = present, complete
        self.columns: set[str] = set()  # the parameters of the `across` callbacks that it is in
        self.assumed: dict[str, None] = {}  # written as variables, though only the data can rule out such a column

    @abstractmethod
    def piece(self, node: ast.expr) -> Piece: ...

    def absent(self, name: str) -> bool:
        return self.complete and name.casefold() not in map(str.casefold, self.present)

    def term(self, piece: Piece) -> ast.expr:
        return piece.code if piece.nature >= Nature.TERM else self.names.call("expr", piece.code)

    def applied(self, function: ast.expr, given: list[Piece], keywords: dict[ast.keyword, Piece]) -> ast.Call:
        named = [build.at(keyword, ast.keyword(keyword.arg, piece.code)) for keyword, piece in keywords.items()]
        return ast.Call(function, [piece.code for piece in given], named)

    def arguments(
        self, given: Collection[ast.expr], keywords: Collection[ast.keyword]
    ) -> tuple[list[Piece], dict[ast.keyword, Piece], Nature]:
        pieces = [self.listed(each) for each in given]
        named = {keyword: self.listed(keyword.value) for keyword in keywords}
        return pieces, named, widest(*pieces, *named.values())

    def listed(self, node: ast.expr) -> Piece:
        """Where the prelude looks into a list or a dict for columns. The piece's nature is that of its items."""
        if not isinstance(node, ast.List | ast.Tuple | ast.Dict | ast.Slice | ast.Starred):
            return self.piece(node)
        pieces: list[Piece] = []

        def item(part: ast.expr) -> ast.expr:
            pieces.append(self.listed(part))
            unpacked = isinstance(node, ast.Starred) and not isinstance(part, ast.List | ast.Tuple)
            unpacked |= isinstance(node, ast.Dict) and None in node.keys
            if pieces[-1].nature >= Nature.TERM and (unpacked or part in getattr(node, "keys", ())):
                raise Unreadable
            return pieces[-1].code

        return Piece(build.with_parts(node, item), widest(*pieces), self.knowledge.kind(node))

    def python(self, node: ast.expr) -> Piece:
        match node:
            case ast.Constant():
                return Piece(self.translation.value(node), kind=self.knowledge.kind(node))
            case facts.LocalRead() if node.id in self.columns:
                return Piece(ast.Name(node.id), Nature.COLUMN)
            case ast.Name():
                is_plain = self.knowledge.holds(node) != "unknown"
                return Piece(
                    self.translation.value(node), Nature.PLAIN if is_plain else Nature.OPAQUE, self.knowledge.kind(node)
                )
            case facts.ColumnRead():
                return Piece(self.names.call("col", node.slice), Nature.COLUMN)
            case facts.SummaryRead():
                return Piece(self.names.call("summary", ast.Constant(node.name)), Nature.COLUMN)
            case facts.ColumnOrVariable():
                return self.variable(node.name, node.variable)
            case facts.ColumnOrBuiltin():
                return self.builtin(node.name)
            case facts.Operand():
                return self.piece(node.value)
            case facts.ExactNumber():
                return Piece(self.translation.value(node.number), Nature.PLAIN, "float", inexact=True)
            case ast.Subscript():
                subject, index = self.piece(node.value), self.listed(node.slice)
                return Piece(ast.Subscript(self.left(subject, index), index.code), widest(subject, index))
            case ast.UnaryOp():
                operand = self.piece(node.operand)
                operand = self.ruled(operand) if isinstance(node.operand, facts.Operand) else operand
                return operand._replace(code=ast.UnaryOp(node.op, operand.code))
            case ast.BinOp():
                return self.arithmetic(self.piece(node.left), node.op, self.piece(node.right))
            case ast.Compare():
                return self.comparison(self.piece(node.left), node.ops[0], self.piece(node.comparators[0]))
            case ast.List() | ast.Tuple() | ast.Dict():
                inner = self.listed(node)
                return inner if inner.nature < Nature.TERM else Piece(self.names.call("expr", inner.code), Nature.TERM)
            case facts.Fact():  # Python code, such as a pipeline of its own
                if _uses_scope(node) or not self.columns.isdisjoint(build.identifiers(node)):
                    raise Unreadable
                if self.knowledge.has_macros and _maps_items(node):  # perhaps through one, which needs the verb's scope
                    raise Unreadable
                is_ours = isinstance(node, facts.VerbCall | facts.Boundary | facts.FunctionCall)
                is_ours &= not (isinstance(node, facts.FunctionCall) and node.function.selects)
                return Piece(self.translation.value(node), Nature.PLAIN if is_ours else Nature.OPAQUE)
        return Piece(build.with_parts(node, self.without_terms), Nature.OPAQUE)

    def without_terms(self, node: ast.expr) -> ast.expr:
        """For a part of a lambda or a comprehension, which the prelude can't look into."""
        piece = self.piece(node)
        if piece.nature >= Nature.TERM:
            raise Unreadable
        return piece.code

    def left(self, left: Piece, right: Piece) -> ast.expr:
        """Polars' operators would refuse an expression of the prelude."""
        return self.term(left) if left.nature is Nature.OPAQUE and right.nature is not Nature.PLAIN else left.code

    def arithmetic(self, left: Piece, operator: ast.operator, right: Piece) -> Piece:
        nature = widest(left, right)
        if nature is not Nature.COLUMN and not {left.kind, right.kind} & {"date", "datetime", "duration", "str"}:
            right_too = not (left.inexact and left.kind == "float")
            left, right = self.exactly(left), self.exactly(right) if right_too else right
        if left.kind == "str" and nature >= Nature.TERM and isinstance(operator, ast.Mod):
            raise Unreadable
        if left.nature is Nature.OPAQUE and right.nature is not Nature.PLAIN:
            nature = max(nature, Nature.TERM)
        if widest(left, right) is Nature.OPAQUE and SYMBOLS[type(operator)] in ARITHMETIC and nature is Nature.OPAQUE:
            left, right = self.ruled(left), self.ruled(right)
        return Piece(ast.BinOp(self.left(left, right), operator, right.code), nature)

    def ruled(self, piece: Piece) -> Piece:
        """For arithmetic that Python does at once, perhaps on an array."""
        return piece._replace(code=self.names.call("operand", piece.code)) if piece.nature is Nature.OPAQUE else piece

    def exactly(self, piece: Piece) -> Piece:
        return piece._replace(code=self.names.call("exact", piece.code)) if piece.inexact else piece

    def comparison(self, left: Piece, operator: ast.cmpop, right: Piece) -> Piece:
        wraps = left.nature is Nature.OPAQUE and right.nature is not Nature.PLAIN
        nature = max(widest(left, right), Nature.TERM if wraps else Nature.PLAIN)
        return Piece(ast.Compare(self.left(left, right), [operator], [right.code]), nature, "bool")

    # Names

    def variable(self, name: str, variable: ast.Name) -> Piece:
        if not self.translation.is_bound(variable):
            raise Unreadable
        code, holds = self.translation.value(variable), self.knowledge.holds(variable)
        if holds == "value" and name not in self.present:
            if not self.absent(name):
                self.assumed[name] = None
            kind = self.knowledge.kind(variable)
            return Piece(code, Nature.PLAIN, kind, (kind or self.knowledge.type_of(variable)) not in NEVER_FLOAT)
        if self.absent(name):
            return Piece(code, Nature.OPAQUE, inexact=True) if holds == "unknown" else Piece(code)
        return self.column_or(name, code)

    def builtin(self, name: str) -> Piece:
        if not self.names.is_free(name):
            raise Unreadable
        return Piece(ast.Name(name)) if self.absent(name) else self.column_or(name, ast.Name(name))

    def column_or(self, name: str, code: ast.expr) -> Piece:
        return Piece(self.names.call("column_or", ast.Constant(name), code), Nature.TERM)


def _maps_items(node: ast.expr) -> bool:
    return any(isinstance(part, facts.VerbCall) and part.verb.takes == "seq" for part in ast.walk(node))


def _uses_scope(node: ast.AST) -> bool:
    if isinstance(node, facts.RuntimeName):
        return node.id == COLUMNS
    return not isinstance(node, facts.TableExpression) and any(map(_uses_scope, ast.iter_child_nodes(node)))


def widest(*pieces: Piece) -> Nature:
    return max((piece.nature for piece in pieces), default=Nature.PLAIN)
