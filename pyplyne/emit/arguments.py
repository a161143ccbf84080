"""A verb's lowered arguments, as the prelude takes them."""

import ast
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeGuard

from pyplyne.catalogue import Mode, Verb
from pyplyne.compiler.program import COLUMNS
from pyplyne.emit import build
from pyplyne.emit.columns import ColumnExpression, Unreadable
from pyplyne.emit.native import NativeCondition

if TYPE_CHECKING:
    from pyplyne.emit.translator import Translator


class Arguments:
    def __init__(self, translator: "Translator", call: ast.Call, verb: Verb) -> None:
        self.translator, self.names, self.call, self.verb = translator, translator.names, call, verb
        self.given = call.args[1:] if verb.takes else call.args
        self.columns = translator.columns_given(call)
        self.defined = {build.text_of(each.elts[0]) for each in self.given if self.is_named(each)}
        self._expressions: list[ColumnExpression] = []

    def is_named(self, argument: ast.expr) -> TypeGuard[ast.Tuple]:
        """The lowering makes a list of any tuple that is written where a verb takes `name = value`."""
        return self.verb.named not in (None, Mode.VALUE) and isinstance(argument, ast.Tuple)

    def applied_to(self, function: ast.expr, *subject: ast.expr) -> ast.Call:
        """Named arguments become keywords, as far as no other argument follows them."""
        given: list[Any] = list(self.given)
        keywords: list[ast.keyword] = []
        while given and self.is_named(given[-1]) and self.can_be_keyword(build.text_of(given[-1].elts[0]), keywords):
            pair = given.pop()
            name, value = pair.elts
            keywords.insert(0, build.at(pair, ast.keyword(name.value, self.value(value))))
        positional = [self.aliased(each) if self.is_named(each) else self.positional(each) for each in given]
        options = [each for each in self.call.keywords if each.arg != "pending" or self.verb.name != "set_fields"]
        keywords += [build.at(each, ast.keyword(each.arg, self.value(each.value))) for each in options]
        return build.at(self.call, ast.Call(function, [*subject, *positional], keywords))

    def can_be_keyword(self, name: str, later: list[ast.keyword]) -> bool:
        return build.is_identifier(name) and name not in self.verb.options and all(each.arg != name for each in later)

    def aliased(self, pair: Any) -> ast.expr:
        name, value = pair.elts
        if _is_expression(value):
            expression = self.expression()
            with suppress(Unreadable):
                return build.at(pair, build.method(expression.term(expression.piece(value.body)), "alias", name))
        return build.at(pair, self.names.call("alias", self.value(value), name))

    def positional(self, node: ast.expr) -> ast.expr:
        if self.verb.name in ("where", "check") and _is_expression(node):
            # Polars would take "*" or "^a$" for a pattern.
            types = {name: kind for name, kind in self.columns.types.items() if name[:1] not in "*^"}
            if native := NativeCondition(self.names, types).translate(node.body):  # type: ignore[attr-defined]
                return native
        return self.value(node)

    def value(self, node: Any) -> ast.expr:
        if isinstance(node, ast.List) and any(map(_is_expression, node.elts)):
            return build.with_parts(node, self.value)
        if not _is_expression(node):
            return self.translator.value(node)
        try:
            code = self.expression().translate(node.body)
        except Unreadable:
            return self.translator.value(node)
        return self.names.unwrapped(code, "expr")  # the verb does that itself

    def expression(self) -> ColumnExpression:
        present = {*self.columns.types, *self.defined}
        folded = {each.casefold() for each in present}
        made = ColumnExpression(
            self.translator, present, lambda wanted: self.columns.complete and wanted.casefold() not in folded
        )
        self._expressions.append(made)
        return made

    def assumed_variables(self) -> list[str]:
        """The bare names that `applied_to` took for variables, though only the data can rule out such a column."""
        return list(dict.fromkeys(name for each in self._expressions for name in each.assumed))


def _is_expression(node: ast.expr) -> bool:
    return isinstance(node, ast.Lambda) and [argument.arg for argument in node.args.args] == [COLUMNS]
