"""Attributes, methods and functions."""

import ast
from collections.abc import Collection

from pyplyne.catalogue import Function
from pyplyne.catalogue.selectors import ACROSS, COL
from pyplyne.compiler import facts
from pyplyne.compiler.surface import parameters_of
from pyplyne.emit import build
from pyplyne.emit.columns.logic import Logic
from pyplyne.emit.columns.operators import NEVER_FLOAT, Nature, Piece, Unreadable

_OURS = {"is_in", "contains"}  # methods of the prelude's expressions, which hide any of Polars'
_TESTS = {"startswith", "endswith", "is_null", "is_not_null", "is_between", "isdigit", "isalpha"}


class ColumnExpression(Logic):
    def piece(self, node: ast.expr) -> Piece:
        match node:
            case facts.Connective(keywords=[_]):
                raise Unreadable
            case facts.Connective():
                piece = self.connect(node.word, self.piece(node.left), self.piece(node.right))
            case facts.Negation():
                piece = self.negation(node.operand)
            case facts.Conditional():
                piece = self.conditional(node)
            case facts.ComparisonChain():
                piece = self.chain(node.operands, node.symbols)
            case facts.Interpolation():
                piece = self.interpolation(node.args)
            case facts.ColumnlessCondition():
                piece = self.piece(node.value)
                if piece.nature < Nature.TERM or (self.knowledge.has_macros and piece.nature < Nature.COLUMN):
                    raise Unreadable
            case facts.ScopeAttribute():
                piece = self.attribute(node.owner, node.name)
            case facts.MethodCall(in_table=True):
                piece = self.method(node.receiver, node.name, node.arguments, node.keywords)
            case facts.PythonCall(in_table=True):
                piece = self.call(node.callee, node.arguments, node.keywords)
            case facts.FunctionCall(in_table=True):
                piece = self.function_or_variable(node)
            case _:
                piece = self.python(node)
        return piece._replace(code=build.at(node, piece.code))

    def module(self, node: ast.expr, attribute: str) -> ast.expr | None:
        """A module's name, unless a column of the same name could have this attribute."""
        variable = node.variable if isinstance(node, facts.ColumnOrVariable) else node
        return variable if self.knowledge.is_module_with(variable, attribute) else None

    def attribute(self, owner: ast.expr, name: str) -> Piece:
        if name in _OURS or name == "alias" or name.startswith("_") or not build.is_identifier(name):
            raise Unreadable
        module = self.module(owner, name)
        if module and (self.knowledge.is_standard(module) or self.knowledge.origin(module) == "polars"):
            return Piece(ast.Attribute(self.translation.value(module), name))
        subject = self.piece(owner)
        if subject.nature is Nature.PLAIN:
            return Piece(ast.Attribute(subject.code, name))
        return Piece(ast.Attribute(self.term(subject), name), max(subject.nature, Nature.TERM))

    def method(self, owner: ast.expr, name: str, given: list[ast.expr], keywords: list[ast.keyword]) -> Piece:
        if module := self.module(owner, name):
            function = ast.Attribute(self.translation.value(module), name)
            return self.python_call(function, self.knowledge.is_standard(module), given, keywords)
        if name == "cast":
            given = [ast.Name(each.name) if isinstance(each, facts.ColumnOrBuiltin) else each for each in given]
        subject = self.piece(owner)
        pieces, named, nature = self.arguments(given, keywords)
        # Without a None among the values, our `is_in` is Polars'.
        is_same = name == "is_in" and not named and [piece.kind for piece in pieces] == ["scalars"]
        is_same |= name == "contains" and isinstance(owner, facts.AttributeRead)
        if name.startswith("_") or (name in _OURS and not is_same):
            raise Unreadable
        if max(subject.nature, nature) is Nature.PLAIN:
            return Piece(self.applied(ast.Attribute(subject.code, name), pieces, named))
        code = self.applied(ast.Attribute(self.term(subject), name), pieces, named)
        return Piece(code, max(subject.nature, Nature.TERM), "bool" if name in _TESTS else None)

    def call(self, function: ast.expr, given: list[ast.expr], keywords: list[ast.keyword]) -> Piece:
        callee = self.piece(function)
        if callee.nature >= Nature.TERM:
            raise Unreadable
        return self.python_call(callee.code, self.knowledge.is_standard(function), given, keywords)

    def python_call(
        self, function: ast.expr, is_standard: bool, given: Collection[ast.expr], keywords: Collection[ast.keyword]
    ) -> Piece:
        pieces, named, nature = self.arguments(given, keywords)
        if nature is Nature.PLAIN and (is_standard or not self.knowledge.has_macros):
            code = self.applied(function, pieces, named)
            return Piece(code) if is_standard else Piece(self.names.call("expr", code), Nature.TERM)
        return Piece(
            self.applied(self.names.prelude("call"), [Piece(function), *pieces], named), max(nature, Nature.TERM)
        )

    def function_or_variable(self, node: facts.FunctionCall) -> Piece:
        hides = node.variable is not None and self.knowledge.hides_function(node.variable)
        if hides is None:
            raise Unreadable
        if hides and node.variable:
            return self.call(node.variable, node.arguments, node.keywords)
        return self.function(node.function, node.arguments, node.keywords)

    def across(self, given: list[ast.expr], keywords: list[ast.keyword]) -> Piece:
        match given:
            case [columns, ast.Lambda(args=ast.arguments(args=[ast.arg(arg=name)])) as callback, *rest] if (
                len(parameters_of(callback.args)) == 1
            ):
                pieces, named, _ = self.arguments([columns, *rest], keywords)
            case _:
                raise Unreadable
        outer, self.columns = self.columns, self.columns | {name}
        try:
            body = self.piece(callback.body).code
        finally:
            self.columns = outer
        function = ast.Lambda(build.signature(name), body)
        spelling = {"_": build.unused("column", set(build.identifiers(body)))} if name == "_" else {}
        pieces.insert(1, Piece(build.renamed(function, spelling)))
        return Piece(self.applied(self.names.prelude(ACROSS.name), pieces, named), Nature.TERM)

    def function(self, entry: Function, given: list[ast.expr], keywords: list[ast.keyword]) -> Piece:
        if entry is ACROSS:
            return self.across(given, keywords)
        if entry is COL and (keywords or len(given) != 1):
            raise Unreadable
        pieces, named, nature = self.arguments(given, keywords)
        if entry is COL:
            return Piece(self.applied(self.names.prelude(entry.name), pieces, named), Nature.COLUMN)
        of_list = entry.kind != "value" and bool(pieces) and pieces[0].kind == "scalars"
        needs_rows = (entry.kind != "value" and not entry.is_row_wise(len(given)) and not of_list) or entry.sort_key
        may_take_array = nature is Nature.OPAQUE and entry.name != "len"  # which only the verb makes a column
        if entry.takes_columns:
            nature = Nature.TERM
        elif (needs_rows and nature < Nature.TERM) or (may_take_array and pieces):
            if pieces and not isinstance(given[0], ast.Starred):
                pieces[0] = Piece(self.term(pieces[0]))
            elif pieces:
                raise Unreadable
            nature = Nature.TERM if pieces else Nature.COLUMN
        if nature is Nature.PLAIN:
            function = self.translation.function(entry, len(given), keywords)
            return Piece(
                self.applied(function, pieces, named), kind=entry.returns if entry.returns in NEVER_FLOAT else None
            )
        kind = "bool" if entry.returns == "bool" else None
        return Piece(self.applied(self.names.prelude(entry.name), pieces, named), nature, kind)
