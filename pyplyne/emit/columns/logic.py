"""What Python doesn't let an object overload: `and`, `or`, `not`, `if`, `in`, `is` and f-strings."""

import ast
from itertools import pairwise

from pyplyne.compiler import facts
from pyplyne.compiler.operators import COMPARISONS
from pyplyne.emit import build, literals
from pyplyne.emit.columns.operators import Nature, Operators, Piece, Unreadable, widest


class Logic(Operators):
    def connect(self, word: str, left: Piece, right: Piece) -> Piece:
        if left.nature is Nature.COLUMN and left.kind == "bool":
            return Piece(ast.BinOp(left.code, ast.BitAnd() if word == "and" else ast.BitOr(), right.code), *left[1:3])
        if left.nature is Nature.COLUMN:
            return Piece(self.names.call(f"{word}_", left.code, right.code), Nature.COLUMN, "bool")
        if left.nature is Nature.PLAIN and (left.kind or right.nature is Nature.PLAIN):  # None would be a null
            code = ast.BoolOp(ast.And() if word == "and" else ast.Or(), [left.code, right.code])
            return self.either_of(code, left, right)
        raise Unreadable

    def either_of(self, code: ast.expr, one: Piece, other: Piece) -> Piece:
        kind = one.kind if one.kind == other.kind else None
        if one.nature is other.nature or widest(one, other) is Nature.OPAQUE:
            return Piece(code, widest(one, other), kind, one.inexact or other.inexact)
        return Piece(self.names.call("expr", code), Nature.TERM)

    def negation(self, node: ast.expr) -> Piece:
        value = self.piece(node)
        if value.nature is Nature.PLAIN:
            return Piece(ast.UnaryOp(ast.Not(), value.code), Nature.PLAIN, "bool")
        if value.nature is Nature.COLUMN and value.kind == "bool":
            return value._replace(code=ast.UnaryOp(ast.Invert(), value.code))
        return Piece(self.names.call("not_", value.code), max(value.nature, Nature.TERM), "bool")

    def conditional(self, node: facts.Conditional) -> Piece:
        test, yes = self.piece(node.test), self.piece(node.then)
        if test.nature is Nature.PLAIN:
            no = self.piece(node.otherwise)
            return self.either_of(ast.IfExp(test.code, yes.code, no.code), yes, no)
        chain: ast.expr = self.names.call("when", test.code)
        rest = node.otherwise
        while True:
            if test.nature is not Nature.COLUMN:
                raise Unreadable
            chain = build.method(chain, "then", yes.code)
            if not isinstance(rest, facts.Conditional) or (test := self.piece(rest.test)).nature is Nature.PLAIN:
                return Piece(build.method(chain, "otherwise", self.piece(rest).code), Nature.COLUMN)
            chain, yes, rest = build.method(chain, "when", test.code), self.piece(rest.then), rest.otherwise

    def chain(self, parts: list[ast.expr], symbols: list[str]) -> Piece:
        operands = [self.listed(each) if index else self.piece(each) for index, each in enumerate(parts)]
        if widest(*operands) is Nature.PLAIN:
            return Piece(
                ast.Compare(
                    operands[0].code, [COMPARISONS[each] for each in symbols], [each.code for each in operands[1:]]
                ),
                kind="bool",
            )
        if any(isinstance(part, facts.PythonCall) for middle in parts[1:-1] for part in ast.walk(middle)):
            raise Unreadable  # it would be called twice
        links = zip(pairwise(operands), symbols, parts[1:], strict=True)
        result, *rest = (self.link(left, symbol, right, written) for (left, right), symbol, written in links)
        for following in rest:
            result = self.connect("and", result, following)
        return result

    def link(self, left: Piece, symbol: str, right: Piece, written: ast.expr) -> Piece:
        if not symbol[0].isalpha() or widest(left, right) is Nature.PLAIN:
            return self.comparison(left, COMPARISONS[symbol], right)
        is_list = isinstance(written, ast.List | ast.Tuple | ast.Dict)
        if symbol.startswith("is") and left.nature is Nature.COLUMN and getattr(written, "value", ...) is None:
            return Piece(build.method(left.code, "is_null" if symbol == "is" else "is_not_null"), Nature.COLUMN, "bool")
        if symbol.startswith("is"):
            raise Unreadable
        if left.nature < Nature.TERM and right.nature >= Nature.TERM and not is_list:
            code = build.method(right.code, "contains", left.code)
        else:
            code = build.method(self.term(left), "is_in", right.code)
        nature = max(widest(left, right), Nature.TERM)
        if symbol == "in":
            return Piece(code, nature, "bool")
        return Piece(
            ast.UnaryOp(ast.Invert(), code) if nature is Nature.COLUMN else self.names.call("not_", code),
            nature,
            "bool",
        )

    def interpolation(self, parts: list[ast.expr]) -> Piece:
        template, pieces = "", []
        values: list[ast.expr] = []
        for part in parts:
            match part:
                case facts.InterpolatedField(conversion=letter, spec=ast.Constant(value=str(layout)) as spec):
                    template += "{" + (letter and f"!{letter}") + (layout and f":{layout}") + "}"
                    pieces.append(piece := self.piece(part.value))
                    conversion = ord(letter) if letter else -1
                    values.append(ast.FormattedValue(piece.code, conversion, ast.JoinedStr([spec]) if layout else None))
                case ast.Constant(value=str(text)):
                    template += literals.doubled(text)
                    values.append(part)
                case _:
                    raise Unreadable
        if widest(*pieces) is Nature.PLAIN:
            return Piece(ast.JoinedStr(values), kind="str")
        code = self.names.call("format", ast.Constant(template), *(piece.code for piece in pieces))
        return Piece(code, max(widest(*pieces), Nature.TERM))
