"""What Python doesn't let an object overload: `and`, `or`, `not`, `if`, `in`, `is` and f-strings."""

import ast
from itertools import pairwise
from typing import Any

from pyplyne.dag.lowered import scope_method
from pyplyne.emit import build, literals
from pyplyne.emit.build import text_of
from pyplyne.emit.columns.operators import Operators, Piece, Sort, Unreadable, widest


class Logic(Operators):
    def scope_and_(self, left: ast.expr, right: ast.Lambda) -> Piece:
        return self.connect("and_", self.piece(left), self.piece(right.body))

    def scope_or_(self, left: ast.expr, right: ast.Lambda) -> Piece:
        return self.connect("or_", self.piece(left), self.piece(right.body))

    def connect(self, word: str, left: Piece, right: Piece) -> Piece:
        if left.sort is Sort.COLUMN and left.kind == "bool":
            return Piece(ast.BinOp(left.code, ast.BitAnd() if word == "and_" else ast.BitOr(), right.code), *left[1:3])
        if left.sort is Sort.COLUMN:
            return Piece(self.names.call(word, left.code, right.code), Sort.COLUMN, "bool")
        if left.sort is Sort.PLAIN and (left.kind or right.sort is Sort.PLAIN):  # None would be a null
            code = ast.BoolOp(ast.And() if word == "and_" else ast.Or(), [left.code, right.code])
            return self.either_of(code, left, right)
        raise Unreadable

    def either_of(self, code: ast.expr, one: Piece, other: Piece) -> Piece:
        kind = one.kind if one.kind == other.kind else None
        if one.sort is other.sort or widest(one, other) is Sort.OPAQUE:
            return Piece(code, widest(one, other), kind, one.inexact or other.inexact)
        return Piece(self.names.call("expr", code), Sort.TERM)

    def scope_not_(self, node: ast.expr) -> Piece:
        value = self.piece(node)
        if value.sort is Sort.PLAIN:
            return Piece(ast.UnaryOp(ast.Not(), value.code), Sort.PLAIN, "bool")
        if value.sort is Sort.COLUMN and value.kind == "bool":
            return value._replace(code=ast.UnaryOp(ast.Invert(), value.code))
        return Piece(self.names.call("not_", value.code), max(value.sort, Sort.TERM), "bool")

    def scope_if_else(self, condition: ast.expr, then: ast.Lambda, otherwise: ast.Lambda) -> Piece:
        test, yes = self.piece(condition), self.piece(then.body)
        if test.sort is Sort.PLAIN:
            no = self.piece(otherwise.body)
            return self.either_of(ast.IfExp(test.code, yes.code, no.code), yes, no)
        chain: ast.expr = self.names.call("when", test.code)
        rest: Any = otherwise.body
        while True:
            if test.sort is not Sort.COLUMN:
                raise Unreadable
            chain = build.method(chain, "then", yes.code)
            if scope_method(rest) != "if_else" or (test := self.piece(rest.args[0])).sort is Sort.PLAIN:
                return Piece(build.method(chain, "otherwise", self.translate(rest)), Sort.COLUMN)
            chain, yes, rest = build.method(chain, "when", test.code), self.piece(rest.args[1].body), rest.args[2].body

    def scope_compare(self, *parts: ast.expr) -> Piece:
        operands = [self.listed(each) if index else self.piece(each) for index, each in enumerate(parts[::2])]
        symbols = list(map(text_of, parts[1::2]))
        if widest(*operands) is Sort.PLAIN:
            return Piece(
                ast.Compare(operands[0].code, list(map(_operator, symbols)), [each.code for each in operands[1:]]),
                kind="bool",
            )
        if any(scope_method(part) == "call" for middle in parts[2:-1:2] for part in ast.walk(middle)):
            raise Unreadable  # it would be called twice
        links = zip(pairwise(operands), symbols, parts[2::2], strict=True)
        result, *rest = (self.link(left, symbol, right, written) for (left, right), symbol, written in links)
        for following in rest:
            result = self.connect("and_", result, following)
        return result

    def link(self, left: Piece, symbol: str, right: Piece, written: ast.expr) -> Piece:
        if not symbol[0].isalpha() or widest(left, right) is Sort.PLAIN:
            return self.comparison(left, _operator(symbol), right)
        is_list = isinstance(written, ast.List | ast.Tuple | ast.Dict)
        if symbol.startswith("is") and left.sort is Sort.COLUMN and getattr(written, "value", ...) is None:
            return Piece(build.method(left.code, "is_null" if symbol == "is" else "is_not_null"), Sort.COLUMN, "bool")
        if symbol.startswith("is"):
            raise Unreadable
        if left.sort < Sort.TERM and right.sort >= Sort.TERM and not is_list:
            code = build.method(right.code, "contains", left.code)
        else:
            code = build.method(self.term(left), "is_in", right.code)
        sort = max(widest(left, right), Sort.TERM)
        if symbol == "in":
            return Piece(code, sort, "bool")
        return Piece(
            ast.UnaryOp(ast.Invert(), code) if sort is Sort.COLUMN else self.names.call("not_", code), sort, "bool"
        )

    def scope_format(self, *parts: Any) -> Piece:
        template = ""
        values: list[Any] = []
        for part in parts:
            if isinstance(part, ast.Constant):
                template += literals.doubled(text_of(part))
                values.append(part)
                continue
            value, conversion, spec = part.elts
            if not isinstance(spec, ast.Constant):
                raise Unreadable
            letter, layout = text_of(conversion), text_of(spec)
            template += "{" + (letter and f"!{letter}") + (layout and f":{layout}") + "}"
            values.append((self.piece(value), ord(letter) if letter else -1, ast.JoinedStr([spec]) if layout else None))
        pieces = [value[0] for value in values if isinstance(value, tuple)]
        if widest(*pieces) is Sort.PLAIN:
            fields = (
                ast.FormattedValue(each[0].code, *each[1:]) if isinstance(each, tuple) else each for each in values
            )
            return Piece(ast.JoinedStr(list(fields)), kind="str")
        code = self.names.call("format", ast.Constant(template), *(piece.code for piece in pieces))
        return Piece(code, max(widest(*pieces), Sort.TERM))


def _operator(symbol: str) -> ast.cmpop:
    comparison: Any = ast.parse(f"a {symbol} b", mode="eval").body
    operator: ast.cmpop = comparison.ops[0]
    return operator
