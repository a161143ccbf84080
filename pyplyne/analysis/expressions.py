"""Follows the calls that a lowered table expression makes on its scope, `__c__`."""

import ast
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from pyplyne.analysis import operations
from pyplyne.analysis.draft import Draft
from pyplyne.analysis.frames import Frame
from pyplyne.analysis.values import ANY, Imported, Known, Origin, Value, as_value, made_from
from pyplyne.catalogue import FUNCTIONS, columns, types
from pyplyne.dag.link import UNKNOWN

Evaluate = Callable[[ast.expr, Frame], Known]


def guarded(frame: Frame, code: ast.expr, rule: Callable[[], Value], *operands: Known) -> Value:
    """After a mistake the type is unknown, so that one mistake is reported once."""
    try:
        return rule()
    except TypeError as error:
        frame.report(error, code)
        return made_from(operands)._replace(ungrouped=None)


def require_condition(value: Value, where: str, code: ast.expr, frame: Frame) -> None:
    guarded(frame, code, lambda: Value(types.condition(value.sure_type, where)))


class ScopeCall:
    """The method `_x` stands for the scope's method `x`."""

    def __init__(self, evaluate: Evaluate, call: ast.Call, frame: Frame, draft: Draft) -> None:
        self.evaluate, self.call, self.frame, self.draft = evaluate, call, frame, draft

    def result(self, method: str) -> Known:
        handler: Callable[..., Known] = getattr(self, f"_{method.rstrip('_')}", self._anything)
        return handler(*self.call.args)

    def value(self, code: ast.expr) -> Value:
        return as_value(self.evaluate(code, self.frame))

    def branch(self, code: ast.expr, runs: bool) -> Value:
        assert isinstance(code, ast.Lambda)
        return as_value(self.evaluate(code.body, self.frame if runs else self.frame._replace(may_not_run=True)))

    def options(self) -> dict[str, Value]:
        return {keyword.arg or "**": self.value(keyword.value) for keyword in self.call.keywords}

    def _anything(self, *arguments: ast.expr) -> Value:
        return made_from([*map(self.value, arguments), *self.options().values()])._replace(ungrouped=None)

    def _call(self, *arguments: ast.expr) -> Value:
        return self._anything(*arguments)._replace(is_column=False)

    _either = _call

    # Names

    def _name(self, text: ast.Constant, variable: ast.Lambda) -> Known:
        name, draft = str(text.value), self.draft
        known = self.evaluate(variable.body, self.frame._replace(runs_later=True))
        is_plain = isinstance(known, Value) and known.type is not None and not known.is_column
        if draft.has(name):
            if is_plain:
                self.frame.report(columns.also_a_variable(name), self.call)
                return Value(origins=draft.column(name, self.call, self.frame).origins, is_column=True)
            return draft.column(name, self.call, self.frame)
        if is_plain or isinstance(known, Imported):
            return known
        if spelling := columns.spelling_of(name, draft.visible):
            return Value(origins=draft.visible[spelling].origins)
        return known

    def _builtin(self, text: ast.Constant) -> Value:
        name = str(text.value)
        return self.draft.column(name, self.call, self.frame) if self.draft.has(name) else ANY

    def _summary(self, text: ast.Constant) -> Value:
        return self.draft.summary(str(text.value), self.call, self.frame)

    def _exact(self, number: ast.expr) -> Value:
        return self.value(number)

    # Logic. With a plain value on the left, the right may never be looked at.

    def _and(self, left: ast.expr, right: ast.expr, word: str = "and") -> Value:
        first = self.value(left)
        second = self.branch(right, first.is_column or first.constant is (word == "and"))
        if not first.is_column:
            return made_from([first, second], "bool" if first.type == second.type == "bool" else None)._replace(
                is_column=False, ungrouped=None
            )
        require_condition(first, word, left, self.frame)
        if first.sure_type in ("bool", "null", None):
            require_condition(second, word, self.call, self.frame)
        return made_from([first, second], "bool")._replace(guessed=False)

    def _or(self, left: ast.expr, right: ast.expr) -> Value:
        return self._and(left, right, "or")

    def _not(self, operand: ast.expr) -> Value:
        value = self.value(operand)
        if value.is_column:
            require_condition(value, "not", operand, self.frame)
        return made_from([value], "bool")._replace(guessed=False)

    def _if_else(self, condition: ast.expr, then: ast.expr, otherwise: ast.expr) -> Value:
        test = self.value(condition)
        if test.is_column:
            require_condition(test, "if", condition, self.frame)
            branches = self.branch(then, True), self.branch(otherwise, True)
            # The condition makes a column of both, however plain they are.
            values = [*branches, Value("null", test.origins, is_column=True, ungrouped=test.ungrouped)]
            result = guarded(self.frame, self.call, lambda: operations.either(values, "`if ... else`"), *values)
            return result._replace(from_literals=all(each.from_literals or not each.is_column for each in branches))
        if test.constant is not UNKNOWN:
            return self.branch(then if test.constant else otherwise, True)
        branches = self.branch(then, False), self.branch(otherwise, False)
        kind = branches[0].type if branches[0].type == branches[1].type else None
        return made_from([test, *branches], kind)._replace(is_column=False, ungrouped=None, guessed=True)

    def _compare(self, first: ast.expr, *rest: ast.expr) -> Value:
        left, frame, results = self.value(first), self.frame, []
        for symbol, right in zip(rest[::2], map(self.value, rest[1::2]), strict=True):
            rule = partial(operations.comparison, ast.literal_eval(symbol), left, right)
            results.append(guarded(frame, self.call, rule, left, right))
            left, frame = right, frame if results[-1].is_column else frame._replace(may_not_run=True)
        result = made_from(results, results[-1].type)
        return result if results[0].is_column else result._replace(is_column=False, ungrouped=None)

    # Calls

    def _format(self, *parts: ast.expr) -> Value:
        return made_from(map(self.value, parts), "str")._replace(guessed=False)

    def _attribute(self, subject: ast.expr, text: ast.Constant) -> Value:
        return operations.attribute(self.value(subject), str(text.value))

    def _method(self, subject: ast.expr, text: ast.Constant, *arguments: ast.expr) -> Value:
        owner = self.evaluate(subject, self.frame)
        given = [*map(self.value, arguments), *self.options().values()]
        result = operations.method(as_value(owner), str(text.value), given)
        if isinstance(owner, Imported) and owner.dotted == "polars" and text.value != "lit":
            for value in given:  # Polars' functions take text for a column's name
                with suppress(KeyError, TypeError):
                    result = result._replace(origins=result.origins | self.draft.visible[value.constant].origins)
        return result

    def _function(self, text: ast.Constant, *arguments: ast.expr) -> Value:
        given, options = list(map(self.value, arguments)), self.options()
        if "**" in options or any(isinstance(argument, ast.Starred) for argument in arguments):
            return Value(origins=made_from([*given, *options.values()]).origins)
        if text.value == "desc" and len(given) == 1 and isinstance(given[0].constant, str):
            given = [self.draft.column(given[0].constant, arguments[0], self.frame)]
        entry = FUNCTIONS[str(text.value)]
        result = guarded(self.frame, self.call, lambda: operations.function(entry, given, options), *given)
        if entry.kind != "value" and not given:  # it counts rows
            sources = as_value(self.draft.table).origins
            return result._replace(origins=frozenset(Origin(origin.source, None) for origin in sources))
        return result
