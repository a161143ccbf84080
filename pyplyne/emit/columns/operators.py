"""Names, operators and collections, and how much is known of each part of an expression."""

import ast
from collections.abc import Callable, Collection
from enum import IntEnum
from typing import TYPE_CHECKING, Any, NamedTuple

from pyplyne.compiler.program import COLUMNS
from pyplyne.dag.lowered import helper_name, is_column, scope_method
from pyplyne.emit import build
from pyplyne.emit.build import text_of

if TYPE_CHECKING:
    from pyplyne.emit.translator import Translator

NEVER_FLOAT = {"int", "bool", "str", "date", "datetime", "duration", "scalars"}


class Sort(IntEnum):
    PLAIN = 0  # an ordinary value
    OPAQUE = 1  # that, or a Polars expression
    TERM = 2  # an expression of the prelude, which may turn out to be an ordinary value
    COLUMN = 3  # one that certainly doesn't


class Piece(NamedTuple):
    code: ast.expr
    sort: Sort = Sort.PLAIN
    kind: str | None = None  # as in `Facts.kind`
    inexact: bool = False  # it may be a float whose digits arithmetic has to keep


class Unreadable(Exception):
    """The expression has no form but the lowered one."""


class Operators:
    """The method `scope_x` translates the lowered call `__c__.x(...)`."""

    def __init__(self, translator: "Translator", present: Collection[str], absent: Callable[[str], bool]) -> None:
        """Columns that are known to be `present`, and a test for those that are known to be `absent`."""
        self.translator, self.names, self.facts = translator, translator.names, translator.facts
        self.present, self.absent = present, absent
        self.assumed: list[str] = []  # written as variables, which is wrong if a column has the name too

    def translate(self, node: ast.expr) -> ast.expr:
        return self.piece(node).code

    def piece(self, node: Any) -> Piece:
        if name := scope_method(node):
            piece: Piece = getattr(self, f"scope_{name}")(
                *node.args, **({"keywords": node.keywords} if node.keywords else {})
            )
        else:
            piece = self.python(node)
        return piece._replace(code=build.at(node, piece.code))

    def term(self, piece: Piece) -> ast.expr:
        return piece.code if piece.sort >= Sort.TERM else self.names.call("expr", piece.code)

    def applied(self, function: ast.expr, given: list[Piece], keywords: dict[ast.keyword, Piece]) -> ast.Call:
        named = [build.at(keyword, ast.keyword(keyword.arg, piece.code)) for keyword, piece in keywords.items()]
        return ast.Call(function, [piece.code for piece in given], named)

    def arguments(
        self, given: Collection[ast.expr], keywords: Collection[ast.keyword]
    ) -> tuple[list[Piece], dict[ast.keyword, Piece], Sort]:
        pieces = [self.listed(each) for each in given]
        named = {keyword: self.listed(keyword.value) for keyword in keywords}
        return pieces, named, widest(*pieces, *named.values())

    def listed(self, node: ast.expr) -> Piece:
        """Where the prelude looks into a list or a dict for columns. The piece's sort is that of its items."""
        if not isinstance(node, ast.List | ast.Tuple | ast.Dict | ast.Slice | ast.Starred):
            return self.piece(node)
        pieces: list[Piece] = []

        def item(part: ast.expr) -> ast.expr:
            pieces.append(self.listed(part))
            unpacked = isinstance(node, ast.Starred) and not isinstance(part, ast.List | ast.Tuple)
            if pieces[-1].sort >= Sort.TERM and (unpacked or part in getattr(node, "keys", ())):
                raise Unreadable
            return pieces[-1].code

        return Piece(build.with_parts(node, item), widest(*pieces), self.facts.kind_of(node))

    # Python's own syntax

    def python(self, node: ast.expr) -> Piece:
        match node:
            case ast.Constant():
                return Piece(self.translator.value(node), kind=self.facts.kind_of(node))
            case ast.Name():
                is_plain = self.facts.is_global(node.id) and self.facts.holds(node.id) != "unknown"
                return Piece(
                    self.translator.value(node), Sort.PLAIN if is_plain else Sort.OPAQUE, self.facts.kind_of(node)
                )
            case ast.Subscript() if is_column(node):
                return Piece(self.names.call("col", node.slice), Sort.COLUMN)
            case ast.Subscript():
                subject, index = self.piece(node.value), self.listed(node.slice)
                return Piece(ast.Subscript(self.left(subject, index), index.code), widest(subject, index))
            case ast.UnaryOp():
                operand = self.piece(node.operand)
                return operand._replace(code=ast.UnaryOp(node.op, operand.code))
            case ast.BinOp():
                return self.arithmetic(self.piece(node.left), node.op, self.piece(node.right))
            case ast.Compare():
                return self.comparison(self.piece(node.left), node.ops[0], self.piece(node.comparators[0]))
            case ast.List() | ast.Tuple() | ast.Dict():
                inner = self.listed(node)
                return inner if inner.sort < Sort.TERM else Piece(self.names.call("expr", inner.code), Sort.TERM)
        if helper_name(node) and not _reads_scope(node):
            return Piece(self.translator.value(node))
        return Piece(build.with_parts(node, self.without_terms), Sort.OPAQUE)

    def without_terms(self, node: ast.expr) -> ast.expr:
        """For a part of a lambda or a comprehension, which the prelude can't look into."""
        piece = self.piece(node)
        if (helper_name(node) and _reads_scope(node)) or piece.sort >= Sort.TERM:
            raise Unreadable
        return piece.code

    def left(self, left: Piece, right: Piece) -> ast.expr:
        """Polars' operators would refuse an expression of the prelude."""
        return self.term(left) if left.sort is Sort.OPAQUE and right.sort is not Sort.PLAIN else left.code

    def arithmetic(self, left: Piece, operator: ast.operator, right: Piece) -> Piece:
        sort = widest(left, right)
        if sort is not Sort.COLUMN and not {left.kind, right.kind} & {"date", "datetime", "duration", "str"}:
            right_too = not (left.inexact and left.kind == "float")
            left, right = self.exactly(left), self.exactly(right) if right_too else right
        if left.kind == "str" and sort >= Sort.TERM and isinstance(operator, ast.Mod):
            raise Unreadable
        if left.sort is Sort.OPAQUE and right.sort is not Sort.PLAIN:
            sort = max(sort, Sort.TERM)
        return Piece(ast.BinOp(self.left(left, right), operator, right.code), sort)

    def exactly(self, piece: Piece) -> Piece:
        return piece._replace(code=self.names.call("exact", piece.code)) if piece.inexact else piece

    def comparison(self, left: Piece, operator: ast.cmpop, right: Piece) -> Piece:
        wraps = left.sort is Sort.OPAQUE and right.sort is not Sort.PLAIN
        sort = max(widest(left, right), Sort.TERM if wraps else Sort.PLAIN)
        return Piece(ast.Compare(self.left(left, right), [operator], [right.code]), sort, "bool")

    # Names

    def scope_name(self, quoted: ast.expr, thunk: ast.Lambda) -> Piece:
        name, variable = text_of(quoted), thunk.body
        assert isinstance(variable, ast.Name)
        if not self.translator.is_bound(variable.id):
            raise Unreadable
        code, holds, kind = self.translator.value(variable), self.facts.holds(variable.id), self.facts.kind(variable.id)
        if holds == "value" and name not in self.present:
            if not self.absent(name):
                self.assumed.append(name)
            return Piece(code, Sort.PLAIN, kind, inexact=kind not in NEVER_FLOAT)
        if self.absent(name):
            return Piece(code, Sort.OPAQUE, inexact=True) if holds == "unknown" else Piece(code)
        return Piece(self.names.call("column_or", quoted, code), Sort.TERM)

    def scope_builtin(self, quoted: ast.expr) -> Piece:
        name = ast.Name(text_of(quoted))
        if not self.facts.is_builtin(self.names.prefix + name.id):
            raise Unreadable
        return Piece(name) if self.absent(name.id) else Piece(self.names.call("column_or", quoted, name), Sort.TERM)

    def scope_summary(self, quoted: ast.expr) -> Piece:
        return Piece(self.names.call("summary", quoted), Sort.COLUMN)

    def scope_exact(self, number: ast.expr) -> Piece:
        return Piece(self.translator.value(number), Sort.PLAIN, "float", inexact=True)


def widest(*pieces: Piece) -> Sort:
    return max((piece.sort for piece in pieces), default=Sort.PLAIN)


def _reads_scope(node: ast.AST) -> bool:
    """Apart from the scopes of verbs inside it."""
    if isinstance(node, ast.Lambda) and COLUMNS in build.identifiers(node.args):
        return False
    return (isinstance(node, ast.Name) and node.id == COLUMNS) or any(map(_reads_scope, ast.iter_child_nodes(node)))
