"""A verb's lowered arguments, as the prelude takes them."""

import ast
from contextlib import suppress

from pyplyne.compiler import facts
from pyplyne.emit import build
from pyplyne.emit.columns import ColumnExpression, Unreadable
from pyplyne.emit.context import Translation
from pyplyne.emit.native import NativeCondition


class Arguments:
    def __init__(self, translation: Translation, call: facts.VerbCall) -> None:
        self.translation, self.names, self.call, self.verb = translation, translation.names, call, call.verb
        self.table = translation.knowledge.table(call.subject)
        defined = [each.name for each in call.args if isinstance(each, facts.NamedArgument)]
        self.expressions = ColumnExpression(translation, {*self.table.columns, *defined}, self.table.complete)
        self.assumed = self.expressions.assumed

    def applied_to(self, function: ast.expr, *subject: ast.expr) -> ast.Call:
        """Named arguments become keywords, as far as no other argument follows them."""
        given = self.call.args[bool(self.verb.takes) :]
        keywords: list[ast.keyword] = []
        while given and isinstance(last := given[-1], facts.NamedArgument) and self.can_be_keyword(last.name, keywords):
            keywords.insert(0, build.at(given.pop(), ast.keyword(last.name, self.value(last.value))))
        positional = list(map(self.positional, given))
        options = (each for each in self.call.keywords if not isinstance(each.value, facts.RuntimeFlag))
        keywords += [build.with_parts(each, self.value) for each in options]
        if paths := [self.value(path) for path in self.translation.later_outputs.get(self.call, ())]:
            keywords.append(ast.keyword("later_outputs", ast.List([*paths])))
        return build.at(self.call, ast.Call(function, [*subject, *positional], keywords))

    def can_be_keyword(self, name: str, later: list[ast.keyword]) -> bool:
        return build.is_identifier(name) and name not in self.verb.options and all(each.arg != name for each in later)

    def positional(self, node: ast.expr) -> ast.expr:
        match node:
            case facts.NamedArgument(name=name, value=value):
                if isinstance(value, facts.TableExpression):
                    with suppress(Unreadable):
                        term = self.expressions.term(self.expressions.piece(value.body))
                        return build.at(node, build.method(term, "alias", ast.Constant(name)))
                return build.at(node, self.names.call("alias", self.value(value), ast.Constant(name)))
            case facts.TableExpression() if self.verb.conditions:
                return NativeCondition(self.names, self.table).translate(node.body) or self.value(node)
        return self.value(node)

    def value(self, node: ast.expr) -> ast.expr:
        if isinstance(node, ast.List) and any(isinstance(item, facts.TableExpression) for item in node.elts):
            return build.with_parts(node, self.value)
        if isinstance(node, facts.TableExpression):
            with suppress(Unreadable):
                return self.names.unwrapped(self.expressions.piece(node.body).code, "expr")  # the verb does that itself
        return self.translation.value(node)
