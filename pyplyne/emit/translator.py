"""From a lowered statement to the ones that a person would write."""

import ast
from collections.abc import Callable
from string import ascii_lowercase

from pyplyne.catalogue.entry import ColumnRule
from pyplyne.compiler import facts, nodes, surface
from pyplyne.compiler.program import COLUMNS, LIBRARY
from pyplyne.emit import build, sequences
from pyplyne.emit.context import Translation
from pyplyne.emit.pipelines import Stages, is_stage


class Translator(Translation):
    def statement(self) -> list[ast.stmt]:
        code, names = self.node.code, self.names
        if isinstance(code, ast.Import | ast.ImportFrom):
            names.mentioned.update(self.node.binds)
            return [names.own_import(code)]
        assert isinstance(code, ast.Assign | ast.Expr)
        names.mentioned.update(build.identifiers(code.value))
        if isinstance(code, ast.Expr):
            return self._steps(code, code.value, ast.Expr, is_used=False)
        core = facts.inside(code.value, "auto", "cache", "df")
        if isinstance(core, facts.Unpacked):
            return self._steps(code, core.whole, lambda result: ast.Assign([self._target(core.written)], result))
        [bound] = self.node.binds
        name, is_new = bound.removeprefix(names.prefix), bound not in names.mentioned
        names.mentioned.add(bound)
        if isinstance(function := facts.inside(code.value, "step"), ast.Lambda):
            result = self._without_unused_rules(function.body)
            if function is not code.value and isinstance(result, facts.VerbCall):  # a step
                is_grouped = result.verb.columns is ColumnRule.GROUP  # which only another verb can take
                result = result if is_grouped else nodes.boundary(result, "auto", result)
            body: list[ast.stmt] = []
            if isinstance(result, facts.MacroBody):
                expansion = ast.Return(names.call("expand", self._lambda(result.expansion)))
                body.append(build.at(result, ast.If(names.call("in_verb"), [build.at(result, expansion)], [])))
                result = result.plain
            body += self._steps(function, result, ast.Return)
            return [build.at(code, ast.FunctionDef(name, build.with_parts(function.args, self.value), body, []))]
        value = facts.inside(code.value, "auto") if self.node.index in self.knowledge.plans else code.value
        if isinstance(core, facts.UnpackedPart):  # the name has its part, which may yet have to be made a table
            part = self.value(value)
            return [] if isinstance(part, ast.Name) else [build.at(code, ast.Assign([ast.Name(name)], part))]
        return self._steps(code, value, lambda result: ast.Assign([ast.Name(name)], result), name if is_new else "")

    def _target(self, target: ast.expr) -> ast.expr:
        if not isinstance(target, ast.Name):
            return build.with_parts(target, self._target)
        is_used = target.id != "_" and self.names.prefix + target.id in self.knowledge.first_bound
        return ast.Name(target.id if is_used else self.names.fresh(target.id))

    def _steps(
        self,
        origin: ast.AST,
        value: ast.expr,
        finish: Callable[[ast.expr], ast.stmt],
        scratch: str = "",
        *,
        is_used: bool = True,
    ) -> list[ast.stmt]:
        """A statement for each step that can't be chained to the one before it."""
        made: list[ast.stmt] = []
        starts: list[ast.AST] = [origin]

        def set_aside(code: ast.expr, following: ast.expr) -> ast.expr:
            made.append(ast.Assign([name := ast.Name(scratch or self.names.scratch)], code))
            starts.append(following)
            return ast.Name(name.id)

        made.append(finish(Stages(self, set_aside).translate(value, is_used) if is_stage(value) else self.value(value)))
        return [build.at(start, statement) for start, statement in zip(starts, made, strict=True)]

    def _without_unused_rules(self, node: ast.expr) -> ast.expr:
        return node.plain if isinstance(node, facts.MacroBody) and not self.knowledge.may_be_macro(self.node) else node

    def value(self, node: ast.expr) -> ast.expr:
        node = self._without_unused_rules(node)
        return build.at(node, Stages(self).translate(node) if is_stage(node) else self._value(node))

    def _value(self, node: ast.expr) -> ast.expr:
        names = self.names
        match node:
            case facts.ParamValue():
                return self._option(node)
            case facts.UnpackedPart():
                return ast.Name(self.node.binds[0].removeprefix(names.prefix))
            case facts.Producing():
                return names.call("producing", ast.Lambda(build.signature(), self.value(node.value)))
            case facts.MacroBody():
                expansion = names.call("expand", self._lambda(node.expansion))
                return ast.IfExp(names.call("in_verb"), expansion, self.value(node.plain))
            case facts.RecordFormula():
                return sequences.formula(self, node)
            case facts.SpreadFields():
                return names.call("named", self.value(node.mapping))
            case facts.DescendingKey():
                return names.call("desc", self.value(node.key))
            case facts.FunctionRead(function=entry, variable=variable):
                if variable:
                    return names.call("pick", ast.Constant(entry.name), self.value(variable))
                return names.prelude(entry.name)
            case facts.Invocation(in_table=False):
                return self.call(node, list(map(self.value, node.arguments)))
            case ast.Name():
                return names.prelude("runtime") if node.id == LIBRARY else names.variable(node)
            case ast.Lambda():
                return self._lambda(node)
        return build.with_parts(node, self.value)

    def _lambda(self, node: ast.Lambda) -> ast.expr:
        made = ast.Lambda(build.with_parts(node.args, self.value), self.value(node.body))
        taken, names = set(build.identifiers(made)), {}
        for position, name in enumerate(argument.arg for argument in node.args.args):
            if name.startswith(COLUMNS):
                names[name] = build.unused("c" if name == COLUMNS else "value", taken)
            elif surface.PLACEHOLDER.fullmatch(name):
                names[name] = build.unused("item" if name == "_" else ascii_lowercase[position % 26], taken)
            taken.update(names.values())
        return build.renamed(made, names) if names else made

    def _option(self, param: facts.ParamValue) -> ast.expr:
        name, default = ast.Constant(param.name), param.default
        options: dict[str, ast.expr] = {"type": ast.Constant(param.declared)} if param.declared else {}
        if default is None:
            return self.names.call("option", name, **options)
        if param.declared and not (isinstance(default, ast.Constant) or self.knowledge.kind(default)):
            factory = ast.Lambda(build.signature(), self.value(default))  # it runs only if needed
            return self.names.call("option", name, factory=factory, **options)
        return self.names.call("option", name, self.value(default), **options)
