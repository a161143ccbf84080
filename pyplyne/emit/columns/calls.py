"""Attributes, methods and functions."""

import ast
from collections.abc import Collection
from typing import Any

from pyplyne.catalogue import FUNCTIONS
from pyplyne.dag.lowered import scope_method
from pyplyne.emit.build import text_of
from pyplyne.emit.columns.logic import Logic
from pyplyne.emit.columns.operators import NEVER_FLOAT, Piece, Sort, Unreadable

_OURS = {"is_in", "contains"}  # methods of the prelude's expressions, which hide any of Polars'
_TESTS = {"startswith", "endswith", "is_null", "is_not_null", "is_between", "isdigit", "isalpha"}


class ColumnExpression(Logic):
    def module(self, node: Any, attribute: str) -> ast.Name | None:
        """A module's name, unless a column of the same name could have this attribute."""
        variable = node.args[1].body if scope_method(node) == "name" else node
        return (
            variable if isinstance(variable, ast.Name) and self.facts.is_module_with(variable.id, attribute) else None
        )

    def scope_attribute(self, owner: ast.expr, quoted: ast.expr) -> Piece:
        name = text_of(quoted)
        if name in _OURS or name == "alias" or name.startswith("_"):
            raise Unreadable
        module = self.module(owner, name)
        if module and (self.facts.is_standard(module.id) or self.facts.origin(module.id) == "polars"):
            return Piece(ast.Attribute(self.translator.value(module), name))
        subject = self.piece(owner)
        if subject.sort is Sort.PLAIN:
            return Piece(ast.Attribute(subject.code, name))
        return Piece(ast.Attribute(self.term(subject), name), max(subject.sort, Sort.TERM))

    def scope_method(
        self, owner: ast.expr, quoted: ast.expr, *given: Any, keywords: Collection[ast.keyword] = ()
    ) -> Piece:
        name = text_of(quoted)
        if module := self.module(owner, name):
            function = ast.Attribute(self.translator.value(module), name)
            return self.python_call(function, self.facts.is_standard(module.id), given, keywords)
        if name == "cast":
            given = tuple(
                ast.Name(text_of(each.args[0])) if scope_method(each) == "builtin" else each for each in given
            )
        subject = self.piece(owner)
        pieces, named, sort = self.arguments(given, keywords)
        # Without a None among the values, our `is_in` is Polars'.
        is_same = name == "is_in" and not named and [piece.kind for piece in pieces] == ["scalars"]
        is_same |= name == "contains" and scope_method(owner) == "attribute"
        if name.startswith("_") or (name in _OURS and not is_same):
            raise Unreadable
        if max(subject.sort, sort) is Sort.PLAIN:
            return Piece(self.applied(ast.Attribute(subject.code, name), pieces, named))
        code = self.applied(ast.Attribute(self.term(subject), name), pieces, named)
        return Piece(code, max(subject.sort, Sort.TERM), "bool" if name in _TESTS else None)

    def scope_call(self, function: ast.expr, *given: ast.expr, keywords: Collection[ast.keyword] = ()) -> Piece:
        callee = self.piece(function)
        if callee.sort >= Sort.TERM:
            raise Unreadable
        is_standard = isinstance(function, ast.Name) and self.facts.is_standard(function.id)
        return self.python_call(callee.code, is_standard, given, keywords)

    def python_call(
        self, function: ast.expr, is_standard: bool, given: Collection[ast.expr], keywords: Collection[ast.keyword]
    ) -> Piece:
        pieces, named, sort = self.arguments(given, keywords)
        if sort is Sort.PLAIN:
            code = self.applied(function, pieces, named)
            return Piece(code) if is_standard else Piece(self.names.call("expr", code), Sort.TERM)
        return Piece(self.applied(self.names.prelude("call"), [Piece(function), *pieces], named), max(sort, Sort.TERM))

    def scope_either(self, quoted: ast.expr, variable: ast.Name, *given: ast.expr, **keywords: Any) -> Piece:
        hides = self.facts.hides_function(variable.id)
        if hides is None:
            raise Unreadable
        return (
            self.scope_call(variable, *given, **keywords) if hides else self.scope_function(quoted, *given, **keywords)
        )

    def scope_function(self, quoted: ast.expr, *given: ast.expr, keywords: Collection[ast.keyword] = ()) -> Piece:
        entry = FUNCTIONS[text_of(quoted)]
        pieces, named, sort = self.arguments(given, keywords)
        is_pairwise = entry.name in ("min", "max") and len(given) > 1
        of_list = entry.kind != "value" and bool(pieces) and pieces[0].kind == "scalars"
        needs_rows = (entry.kind != "value" and not is_pairwise and not of_list) or entry.name == "desc"
        if needs_rows and sort < Sort.TERM:
            if pieces and not isinstance(given[0], ast.Starred):
                pieces[0] = Piece(self.term(pieces[0]))
            elif pieces:
                raise Unreadable
            sort = Sort.TERM if pieces else Sort.COLUMN
        if sort is Sort.PLAIN:
            function = self.translator.function(entry.name, len(given))
            return Piece(
                self.applied(function, pieces, named), kind=entry.returns if entry.returns in NEVER_FLOAT else None
            )
        kind = "bool" if entry.returns == "bool" else None
        return Piece(self.applied(self.names.prelude(entry.name), pieces, named), sort, kind)
