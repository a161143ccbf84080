"""From lowered statements to the ones that a person would write."""

import ast
from collections.abc import Callable
from string import ascii_lowercase
from typing import Any

from pyplyne.catalogue import FUNCTIONS
from pyplyne.compiler import facts, nodes, surface
from pyplyne.compiler.program import COLUMNS, LIBRARY
from pyplyne.dag.lowered import helper_name, unwrapped
from pyplyne.emit import build, sequences
from pyplyne.emit.facts import Columns
from pyplyne.emit.names import Namespace
from pyplyne.emit.pipelines import Pipeline, is_stage

_PRELUDE = {"records.lasting": "lasting", "records.named": "named", "records.Descending": "desc", "pick": "pick"}


class Translator:
    def __init__(self, names: Namespace) -> None:
        self.names, self.facts = names, names.facts
        self._index = 0  # of the statement, in the whole program
        self._in_lambda = False
        self._mentioned: set[str] = set()

    def statement(self, code: ast.stmt, index: int) -> list[ast.stmt]:
        self._index = index
        if isinstance(code, ast.Import | ast.ImportFrom):
            self._mentioned.update(build.identifiers(code))
            return [self.names.own_import(code)]
        assert isinstance(code, ast.Assign | ast.Expr)
        self._mentioned.update(build.identifiers(code.value))
        if isinstance(code, ast.Expr):
            return self._steps(code, code.value, ast.Expr, lambda: self.names.scratch, is_used=False)
        target: Any = code.targets[0]
        name = target.id.removeprefix(self.names.prefix)
        is_new = target.id not in self._mentioned
        self._mentioned.add(target.id)
        match code.value:
            case facts.Boundary(kind="step", value=ast.Lambda() as step):
                whole = ast.Lambda(step.args, nodes.boundary(step.body, "auto", step.body))
                return [build.at(code, self._function(name, build.at(step, whole)))]
        if isinstance(code.value, ast.Lambda):
            return [build.at(code, self._function(name, code.value))]

        def assign(value: ast.expr) -> ast.stmt:
            return ast.Assign([ast.Name(name)], value)

        value = unwrapped(code.value, "auto") if target.id in self.facts.plans else code.value
        return self._steps(code, value, assign, lambda: name if is_new else self.names.scratch)

    def _steps(
        self,
        origin: ast.AST,
        value: ast.expr,
        finish: Callable[[ast.expr], ast.stmt],
        scratch: Callable[[], str],
        *,
        is_used: bool = True,
    ) -> list[ast.stmt]:
        """A statement for each step that can't be chained to the one before it."""
        made: list[ast.stmt] = []
        starts: list[ast.AST] = [origin]

        def set_aside(code: ast.expr, following: ast.expr) -> ast.expr:
            made.append(ast.Assign([ast.Name(scratch())], code))
            starts.append(following)
            return ast.Name(scratch())

        made.append(
            finish(Pipeline(self, set_aside).translate(value, is_used) if is_stage(value) else self.value(value))
        )
        return [build.at(start, statement) for start, statement in zip(starts, made, strict=True)]

    def _function(self, name: str, node: ast.Lambda) -> ast.stmt:
        self._in_lambda = True
        body = self._steps(node, node.body, ast.Return, lambda: self.names.scratch)
        self._in_lambda = False
        return ast.FunctionDef(name, build.with_parts(node.args, self.value), body, [])

    def is_bound(self, name: str) -> bool:
        """By the time that this statement runs."""
        return self.facts.first_bound.get(name, self._index) < self._index

    def columns_given(self, call: ast.Call) -> Columns:
        known = self.facts.columns.get((self.names.source, call.lineno, call.col_offset))
        return (None if self._in_lambda else known) or Columns({}, False)

    def value(self, node: Any) -> ast.expr:
        return build.at(node, self._value(node))

    def _value(self, node: Any) -> ast.expr:
        helper = helper_name(node)
        if helper == "param":
            return self._option(*node.args)
        if helper == "records.formula":
            return sequences.formula(self, node)
        if helper in _PRELUDE:
            return self.names.call(_PRELUDE[helper], *map(self.value, node.args))
        if is_stage(node):
            return Pipeline(self).translate(node)
        match node:
            case ast.Name():
                return self.names.prelude("runtime") if node.id == LIBRARY else self.names.variable(node)
            case ast.Call():
                given = node.arguments if isinstance(node, facts.StepCall) else node.args
                return self.call(node, [self.value(argument) for argument in given])
            case ast.Attribute(value=ast.Attribute(value=ast.Name(id=root), attr="functions")) if root == LIBRARY:
                return self.names.prelude(node.attr)
            case ast.Lambda():
                return self._lambda(node)
        made: ast.expr = build.with_parts(node, self.value)
        return made

    def call(self, node: ast.Call, arguments: list[ast.expr]) -> ast.Call:
        function: Any = node.callee if isinstance(node, facts.StepCall) else node.func
        name = (helper_name(node) or "").removeprefix("functions.")
        if helper_name(function) == "pick":
            hides = self.facts.hides_function(getattr(function.args[1], "id", ""))
            name, function = (
                ("", function.args[1]) if hides else (function.args[0].value if hides is False else "", function)
            )
        code = self.function(name, len(arguments)) if name in FUNCTIONS else self.value(function)
        return build.at(node, ast.Call(code, arguments, [build.with_parts(each, self.value) for each in node.keywords]))

    def function(self, name: str, arguments: int) -> ast.expr:
        """The language's function on plain values, which is Python's own where that means the same."""
        if name in ("date", "datetime") and arguments >= 3:
            return self.names.imported("datetime", name, name)
        return self.names.prelude(name) if FUNCTIONS[name].outside_verbs else self.names.builtin(name)

    def _lambda(self, node: ast.Lambda) -> ast.expr:
        outer = self._in_lambda
        self._in_lambda = True
        made = build.with_parts(node, self.value)
        self._in_lambda = outer
        taken, names = set(build.identifiers(made)), {}
        for position, name in enumerate(argument.arg for argument in node.args.args):
            if name.startswith(COLUMNS):
                names[name] = build.unused("c" if name == COLUMNS else "value", taken)
            elif surface.PLACEHOLDER.fullmatch(name):
                names[name] = build.unused("item" if name == "_" else ascii_lowercase[position % 26], taken)
            taken.update(names.values())
        return build.renamed(made, names) if names else made

    def _option(self, name: ast.expr, declared: ast.Constant, default: ast.expr) -> ast.expr:
        options: dict[str, ast.expr] = {"type": declared} if declared.value else {}
        if not isinstance(default, ast.Lambda):
            return self.names.call("option", name, **options)
        if declared.value and not (isinstance(default.body, ast.Constant) or self.facts.kind_of(default.body)):
            return self.names.call("option", name, factory=self.value(default), **options)  # it runs only if needed
        return self.names.call("option", name, self.value(default.body), **options)
