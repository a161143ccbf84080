"""Follows the parts of a table expression that may be columns."""

import ast
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

from pyplyne.analysis import operations, selectors
from pyplyne.analysis.frames import Evaluate, Follow, Frame
from pyplyne.analysis.namespace import ColumnNamespace
from pyplyne.analysis.values import ANY, UNKNOWN, Imported, Inferred, Known, SourceColumn, as_table, as_value, made_from
from pyplyne.catalogue import columns, types
from pyplyne.catalogue.selectors import COL
from pyplyne.compiler import facts


def require_condition(value: Inferred, where: str, code: ast.expr, frame: Frame) -> None:
    frame.guarded(code, lambda: Inferred(types.condition(value.sure_type, where)), value)


class ColumnChecker:
    def __init__(self, evaluate: Evaluate, follow: Follow, frame: Frame, namespace: ColumnNamespace) -> None:
        self.evaluate, self.follow, self.frame, self.namespace = evaluate, follow, frame, namespace

    def result(self, code: ast.expr) -> Known | None:
        """None for what means the same outside table expressions."""
        match code:
            case facts.ColumnOrVariable():
                return self._column_or_variable(code)
            case facts.ScopeFunctionCall(variable=None):
                return self._function(code)
            case facts.Connective():
                return self._connective(code)
            case facts.ExactNumber():
                return self.value(code.number)
            case facts.Operand():
                return self.evaluate(code.value, self.frame)
            case facts.SummaryRead():
                return self.frame.summary(code.name, code)
            case facts.ColumnOrBuiltin():
                return self.frame.column(code.name, code) if self.namespace.has(code.name) else ANY
            case facts.Negation():
                value = self.value(code.operand)
                if value.is_column:
                    require_condition(value, "not", code.operand, self.frame)
                return made_from([value], "bool")._replace(guessed=False)
            case facts.Conditional():
                return self._conditional(code)
            case facts.ComparisonChain():
                return self._chain(code)
            case facts.Interpolation():
                return self._interpolation(code)
            case facts.ColumnlessCondition():
                return self._columnless(code.value)
            case facts.ScopeAttribute():
                return operations.attribute(self.value(code.owner), code.name)
            case facts.ScopeMethodCall():
                return self._method(code)
            case facts.Invocation(in_table=True):
                return self._call(code)
        return None

    def value(self, code: ast.expr) -> Inferred:
        return as_value(self.evaluate(code, self.frame))

    def branch(self, code: ast.expr, runs: bool) -> Inferred:
        return as_value(self.evaluate(code, self.frame if runs else self.frame._replace(may_not_run=True)))

    def options(self, code: ast.Call) -> dict[str, Inferred]:
        return {keyword.arg or "**": self.value(keyword.value) for keyword in code.keywords}

    def _call(self, code: facts.Invocation) -> Known:
        """Python's function may do anything with its columns."""
        callee = self.evaluate(code.callee if isinstance(code, facts.PythonCall) else code.args[1], self.frame)
        frame = self.frame._replace(may_be_aggregated=True)
        given = [self.evaluate(each, frame) for each in code.arguments]
        options = {keyword.arg or "**": as_value(self.evaluate(keyword.value, frame)) for keyword in code.keywords}
        if isinstance(code, facts.PythonCall) and code.is_spelt_out:
            if isinstance(callee, Imported) and not options:
                return selectors.of_polars(callee.dotted, given) or Inferred(origins=made_from(given).origins)
            if result := self.follow(callee, given, options, self.frame.calling(code)):
                return result
        return Inferred(origins=made_from([callee, *given, *options.values()]).origins)

    def _columnless(self, code: ast.expr) -> Inferred:
        result = self.value(code)
        match code:
            case facts.ComparisonChain(operands=[tested, ast.Constant(value=other)], symbols=[symbol]):
                text = self.value(tested).constant
                is_name = isinstance(text, str) and self.namespace.has(text) and symbol not in ("in", "not in")
                if is_name and not (isinstance(other, str) and self.namespace.has(other)):
                    self.frame.report(columns.text_compared(text), code)
        return result

    def _interpolation(self, code: facts.Interpolation) -> Inferred:
        """Its text is followed, as it may name a column."""
        parts, texts = list(map(self.value, code.args)), []
        for part in parts:
            text, *layout = (as_value(each).constant for each in part.items or [part])
            texts.append(str(text) if type(text) in (str, int) and layout in ([], ["", ""]) else None)
        is_column = any(as_value(part.items[0]).is_column for part in parts if part.items)
        result = made_from(parts, "str")._replace(guessed=False, is_column=is_column)
        return result if None in texts else result._replace(constant="".join(map(str, texts)))

    def _col(self, code: facts.FunctionCall) -> Inferred:
        given = [*map(self.value, code.arguments), *self.options(code).values()]
        if len(given) == 1 and isinstance(given[0].constant, str):
            return self.frame.column(given[0].constant, code)
        if len(given) == 1 and given[0].is_column:
            return given[0]
        return Inferred(origins=made_from([*given, self.namespace.table]).origins, is_column=True)

    def _across(self, code: facts.FunctionCall) -> Inferred:
        places = dict(zip(("columns", "callback", "names"), code.arguments, strict=False))
        places |= {each.arg: each.value for each in code.keywords if each.arg}
        given = {name: self.evaluate(place, self.frame) for name, place in places.items()}
        if not (code.is_spelt_out and given.keys() >= {"columns", "callback"}):
            return Inferred(origins=as_value(self.namespace.table).origins)
        callback, template = given["callback"], as_value(given["names"]).constant if "names" in given else "{}"
        if isinstance(callback, Inferred) and callback.type:
            self.frame.report(columns.no_callback(), places["callback"])

        def calculate(column: Inferred) -> Inferred:
            result = self.follow(callback, [column], {}, self.frame)
            return as_value(result) if result else Inferred(origins=column.origins, is_column=True)

        chosen, place = as_value(given["columns"]), places["columns"]
        is_listed = isinstance(place, ast.List | ast.Tuple) and chosen.items is not None
        parts = zip(map(as_value, chosen.items or ()), getattr(place, "elts", ()), strict=True)
        results = self._for_each(parts if is_listed else [(chosen, place)], calculate)
        if (fields := results.fields) is None or not isinstance(template, str):
            return Inferred(origins=results.origins)

        def named() -> Inferred:
            return results._replace(fields=dict(zip(columns.filled_in(template, fields), fields.values(), strict=True)))

        return self.frame.guarded(code, named)

    def _for_each(
        self, chosen: Iterable[tuple[Inferred, ast.expr]], calculate: Callable[[Inferred], Inferred]
    ) -> Inferred:
        found = [each for value, code in chosen for each in self.frame.columns(value, code, but_keys=True)]
        fields = {each.name: calculate(each)._replace(name=None) for each in found if each.name}
        if not all(each.name for each in found):
            return Inferred(origins=made_from([*fields.values(), self.namespace.table]).origins)
        return Inferred(origins=made_from(fields.values()).origins, fields=fields)

    def _column_or_variable(self, code: facts.ColumnOrVariable) -> Known:
        name, frame, visible = code.name, self.frame, self.namespace.visible
        known = self.evaluate(code.variable, frame._replace(runs_later=True))
        is_plain = isinstance(known, Inferred) and known.type is not None and not known.is_column
        if self.namespace.has(name):
            if is_plain:
                frame.report_name(columns.also_a_variable(name), code, name)
                return Inferred(origins=frame.column(name, code).origins, is_column=True)
            return frame.column(name, code)
        if not (is_plain or isinstance(known, Imported)) and (spelling := columns.spelling_of(name, visible)):
            return Inferred(origins=visible[spelling].origins)
        return known

    def _connective(self, code: facts.Connective) -> Inferred:
        """With a plain value on the left, the right may never be looked at."""
        first, word = self.value(code.left), code.word
        second = self.branch(code.right, first.is_column or first.constant is (word == "and"))
        if not first.is_column:
            kind = "bool" if first.type == second.type == "bool" else None
            return made_from([first, second], kind)._replace(is_column=False, ungrouped=None)
        require_condition(first, word, code.left, self.frame)
        if first.sure_type in ("bool", "null", None):
            require_condition(second, word, code, self.frame)
        return made_from([first, second], "bool")._replace(guessed=False)

    def _conditional(self, code: facts.Conditional) -> Inferred:
        test = self.value(code.test)
        if not test.is_column and test.constant is not UNKNOWN:
            return self.branch(code.then if test.constant else code.otherwise, True)
        branches = self.branch(code.then, test.is_column), self.branch(code.otherwise, test.is_column)
        if not test.is_column:
            kind = branches[0].type if branches[0].type == branches[1].type else None
            return made_from([test, *branches], kind)._replace(is_column=False, ungrouped=None, guessed=True)
        require_condition(test, "if", code.test, self.frame)
        # The condition makes a column of both, however plain they are.
        values = [*branches, Inferred("null", test.origins, is_column=True, ungrouped=test.ungrouped)]
        result = self.frame.guarded(code, lambda: operations.either(values, "`if ... else`"), *values)
        return result._replace(from_literals=all(each.from_literals or not each.is_column for each in branches))

    def _chain(self, code: facts.ComparisonChain) -> Inferred:
        (left, *others), frame, results = map(self.value, code.operands), self.frame, []
        for symbol, right in zip(code.symbols, others, strict=True):
            results.append(frame.guarded(code, partial(operations.comparison, symbol, left, right), left, right))
            left, frame = right, frame if results[-1].is_column else frame._replace(may_not_run=True)
        result = made_from(results, results[-1].type)
        return result if results[0].is_column else result._replace(is_column=False, ungrouped=None)

    def _method(self, code: facts.MethodCall) -> Inferred:
        owner = self.evaluate(code.receiver, self.frame)
        given = [*map(self.value, code.arguments), *self.options(code).values()]
        dotted = f"{owner.dotted}.{code.name}" if isinstance(owner, Imported) and not code.keywords else ""
        if selector := selectors.of_polars(dotted, given):
            return selector
        result = operations.method(as_value(owner), code.name, given)
        if isinstance(owner, Imported) and owner.dotted == "polars" and code.name != "lit":
            for value in given:  # Polars' functions take text for a column's name
                with suppress(KeyError, TypeError):
                    result = result._replace(origins=result.origins | self.namespace.visible[value.constant].origins)
        return result

    def _function(self, code: facts.FunctionCall) -> Inferred:
        entry, arguments = code.function, code.arguments
        if entry.finds_columns:
            return self._col(code) if entry is COL else self._across(code)
        known, options = [self.evaluate(each, self.frame) for each in arguments], self.options(code)
        given = list(map(as_value, known))
        if entry.looks_up and len(known) > 1:  # the compiler has selected the other table's key
            given[1] = Inferred(origins=as_table(known[1]).origins())
        if not code.is_spelt_out:
            return Inferred(origins=made_from([*given, *options.values()]).origins)
        if entry.takes_columns:  # by their names too
            pairs = list(zip(given, arguments, strict=True))[: 1 if entry.looks_up else None]
            items = [(as_value(item), argument) for value, argument in pairs for item in value.items or [value]]
            given += [self.frame.column(item.constant, at) for item, at in items if isinstance(item.constant, str)]
        elif given and (given[0].selects or given[0].stands_for_each):

            def calculate(column: Inferred) -> Inferred:
                return self.frame.guarded(
                    code, lambda: operations.function(entry, [column, *given[1:]], options), column
                )

            results = self._for_each([(given[0], arguments[0])], calculate)
            return results._replace(stands_for_each=results.fields is not None)
        if entry.sort_key and len(given) == 1 and isinstance(given[0].constant, str):
            given = [self.frame.column(given[0].constant, arguments[0])]
        result = self.frame.guarded(code, lambda: operations.function(entry, given, options), *given)
        if entry.kind != "value" and not given:  # it counts rows
            sources = as_value(self.namespace.table).origins
            return result._replace(origins=frozenset(SourceColumn(origin.source, None) for origin in sources))
        return result
