"""What one statement reads, changes and calls."""

import ast
import builtins
import re
from dataclasses import dataclass, field, replace

from pyplyne.catalogue import FUNCTIONS, Mode, Verb
from pyplyne.compiler import facts
from pyplyne.compiler.program import COLUMNS, LIBRARY
from pyplyne.dag import effects
from pyplyne.dag.graph import Access, Effect
from pyplyne.dag.lowered import arguments, helper_name, is_column, plain, scope_method, verb_of
from pyplyne.source import Source


@dataclass
class Uses:
    names: dict[str, bool] = field(default_factory=dict)  # variable -> whether a lazy plan won't do
    changes: set[str] = field(default_factory=set)
    effect: Effect = Effect.NONE
    calls: str = ""
    ambient: set[str] = field(default_factory=set)
    accesses: list[Access] = field(default_factory=list)
    given_paths: list[ast.expr] = field(default_factory=list)
    members: set[tuple[str, ...]] = field(default_factory=set)  # what it takes from imports: ("cfg", "LIMIT")
    blind_methods: set[str] = field(default_factory=set)  # called on a parameter, which may hold anything
    reads_everything: bool = False
    makes_functions: bool = False
    passes_function: bool = False  # it names one that has an effect, to be called we can't tell where

    def raise_to(self, effect: Effect, cause: str) -> None:
        if effect > self.effect:
            self.effect, self.calls = effect, cause

    def include(self, later: "Uses") -> None:
        """Adds what a stored lambda would do, where its paths can no longer be worked out."""
        self.names.update(dict.fromkeys(later.names, True))
        self.changes |= later.changes
        self.ambient |= later.ambient
        self.members |= later.members
        self.blind_methods |= later.blind_methods
        self.makes_functions |= later.makes_functions
        self.passes_function |= later.passes_function
        self.raise_to(later.effect, later.calls)
        self.accesses += [access for access in later.accesses if access not in self.accesses]
        self.reads_everything |= later.reads_everything


@dataclass(frozen=True)
class Variable:
    """What is known of a bound name without running anything."""

    index: int
    imported: str | None = None  # its dotted name in Python
    local: bool = False  # imported from beside the pipeline
    foreign: bool = False  # made by Python code that we can't see into
    is_path: bool = False  # it may be or hold a `Path`, whose methods use files
    table: bool = False
    immutable: bool = False
    one_shot: bool = False  # reading it uses it up
    later: Uses | None = None  # what the lambdas in it do when they are called


@dataclass(frozen=True)
class _Context:
    uses: Uses
    parameters: frozenset[str] = frozenset()
    in_callback: bool = False  # a bare name here may be called
    in_verb: bool = False
    callee: ast.AST | None = None


def find_uses(value: ast.expr, source: Source, variables: dict[str, Variable]) -> tuple[Uses, Uses | None]:
    """What evaluating it does, and what the lambdas that it leaves behind do."""
    finder = _Finder(source, variables)
    now = Uses()
    finder.walk(value, _Context(now))
    return now, finder.later


class _Finder:
    def __init__(self, source: Source, variables: dict[str, Variable]) -> None:
        self.source = source
        self.variables = variables
        self.later: Uses | None = None
        self.stack: list[tuple[ast.AST, _Context, bool]] = []

    def walk(self, value: ast.expr, context: _Context) -> None:
        # With a stack of its own, since a long pipeline is a deep tree.
        self.stack.append((value, context, True))
        self.top = value
        while self.stack:
            self._visit(*self.stack.pop())
        for uses in filter(None, (context.uses, self.later)):
            uses.accesses.sort(key=lambda access: access.span)

    def _push(self, node: ast.AST, context: _Context, lazy: bool = False) -> None:
        self.stack.append((node, context, lazy))

    def _visit(self, node: ast.AST, context: _Context, lazy: bool) -> None:
        match node:
            case ast.Constant():
                pass
            case ast.Name():
                self._name(node, context, lazy and node is not self.top)
            case ast.Lambda():
                self._lambda(node, context)
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                self._comprehension(node, context)
            case ast.Call():
                self._call(node, context, lazy)
            case ast.Attribute():
                self._attribute(node, context)
            case _:
                for child in ast.iter_child_nodes(node):
                    self._push(child, context)

    def _name(self, node: ast.Name, context: _Context, lazy: bool) -> None:
        if node.id in context.parameters or node.id in (LIBRARY, COLUMNS):
            return
        uses, variable = context.uses, self.variables.get(node.id)
        if variable and variable.imported:
            return self._member(node, context)
        uses.names[node.id] = uses.names.get(node.id, False) or not lazy
        if variable and variable.one_shot:
            uses.changes.add(node.id)
        if context.in_callback and (variable.foreign if variable else node.id in ("print", "open")):
            self._called(node, [], context)
        elif not (variable or context.in_verb) and node.id.islower() and hasattr(builtins, node.id):
            self._named(node, node.id, effects.of_builtin(node.id), context)

    def _named(self, node: ast.expr, name: str, effect: Effect, context: _Context) -> None:
        if effect > Effect.NONE and node is not context.callee:
            context.uses.raise_to(effect, name)
            context.uses.passes_function = True

    def _member(self, node: ast.Name | ast.Attribute, context: _Context) -> None:
        """An imported thing, or an attribute of one."""
        uses, chain, dotted = context.uses, _chain(node), self._imported(node, context) or ""
        uses.names[chain[0]] = True
        uses.members.add(chain)
        if context.in_callback:
            self._called(node, [], context)
        elif dotted.startswith(("os.environ", "sys.")):
            uses.raise_to(Effect.VOLATILE, dotted)
        elif not self.variables[chain[0]].foreign:
            self._named(node, dotted, effects.of_library(dotted), context)

    def _attribute(self, node: ast.Attribute, context: _Context) -> None:
        if self._imported(node, context):
            return self._member(node, context)
        root = self._root(node, context)
        variable = self.variables.get(root or "")
        if context.in_callback and node.attr in effects.MUTATING_METHODS:  # map(seen.append)
            self._called(node, [], context)
        elif root and variable and not variable.table and node.attr in effects.MUTATING_METHODS:  # add = seen.append
            self.later = self.later or Uses()
            self.later.names[root] = True
            self.later.changes.add(root)
        self._push(node.value, context if root else replace(context, in_callback=False))

    def _lambda(self, node: ast.Lambda, context: _Context) -> None:
        signature = node.args
        for default in filter(None, [*signature.defaults, *signature.kw_defaults]):
            self._push(default, context)
        names = {argument.arg for argument in ast.walk(signature) if isinstance(argument, ast.arg)}
        inner = replace(context, parameters=context.parameters | names)
        if not context.in_verb:  # it may be called now or by a later statement
            self.later = self.later or Uses()
            self.later.makes_functions |= node is not self.top
            self._push(node.body, replace(inner, uses=self.later, in_callback=False))
            if node is self.top or context.uses is self.later:
                return
        self._push(node.body, inner)

    def _comprehension(
        self, node: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp, context: _Context
    ) -> None:
        contexts = [context]
        if isinstance(node, ast.GeneratorExp) and not context.in_verb:  # it may be read by a later statement
            self.later = self.later or Uses()
            self.later.makes_functions = True
            contexts += [] if context.uses is self.later else [replace(context, uses=self.later)]
        for inner in contexts:
            for generator in node.generators:
                self._push(generator.iter, inner)
                names = {name.id for name in ast.walk(generator.target) if isinstance(name, ast.Name)}
                inner = replace(inner, parameters=inner.parameters | names)
                for condition in generator.ifs:
                    self._push(condition, inner)
            for part in (node.key, node.value) if isinstance(node, ast.DictComp) else (node.elt,):
                self._push(part, inner)

    def _call(self, node: ast.Call, context: _Context, lazy: bool) -> None:
        helper, original = helper_name(node), plain(node)
        if verb := verb_of(node):
            self._verb(node, verb, context)
        elif isinstance(node, facts.StepCall):
            others = [each for at, each in enumerate(node.arguments) if at not in node.plans]
            self._python_call(ast.Call(node.callee, others, node.keywords), context)
            for plan in (each for at, each in enumerate(node.arguments) if at in node.plans):
                self._push(plan, context, lazy=True)
        elif original is not node and not isinstance(original, ast.Call):
            self._push(original, context)
        elif helper in ("auto", "defer", "as_df", "cache"):
            self._push(node.args[0], context, lazy=True)
        elif helper or (scope_method(node) and original is node):
            self._language_call(node, helper, context)
        else:
            assert isinstance(original, ast.Call)
            self._python_call(original, context)

    def _verb(self, node: ast.Call, verb: Verb, context: _Context) -> None:
        for argument, mode in arguments(node, verb):
            if mode is None or mode is Mode.TABLE:
                self._push(argument, replace(context, in_callback=False), lazy=True)
            else:
                self._push(argument, replace(context, in_callback=mode in (Mode.CALLBACK, Mode.FIELD), in_verb=True))
        if verb.name == "sample" and not any(keyword.arg == "seed" for keyword in node.keywords):
            context.uses.raise_to(Effect.VOLATILE, "sample")
        if verb.access:
            context.uses.accesses += self._accesses(node, verb, context)

    def _accesses(self, node: ast.Call, verb: Verb, context: _Context) -> list[Access]:
        def known(expression: ast.expr | None) -> ast.expr | None:
            names = {name.id for name in ast.walk(expression) if isinstance(name, ast.Name)} if expression else ()
            return None if isinstance(expression, ast.Starred) or context.parameters.intersection(names) else expression

        span, writes = self.source.span_of(node), verb.access == "writes"
        given = [*node.args[1 if verb.takes else 0 :], None, None]
        options = {keyword.arg: keyword.value for keyword in node.keywords}
        if Mode.PATH not in verb.arguments:
            table = given[0] or options.get("query") or options.get("table") or ast.Constant("")
            return [Access(verb.name, writes, known(given[1] or options.get("uri")), table, span, node)]
        path = given[0] or options.get("path")
        listed = path.elts if isinstance(path, ast.List | ast.Tuple) and path.elts else [path]
        found = [Access(verb.name, writes, known(each), None, span, node) for each in listed]
        side_files = (value for name, value in options.items() if verb.options.get(name or "") is Mode.PATH)
        return found + [Access(verb.name, True, known(value), None, span, node) for value in side_files]

    def _language_call(self, node: ast.Call, helper: str | None, context: _Context) -> None:
        name, given = (helper or "").removeprefix("functions."), node.args
        match scope_method(node), node.args:
            case "function", [ast.Constant(value=str(name)), *given]:
                pass
        if name in FUNCTIONS and FUNCTIONS[name].volatile:
            match name, given:
                case "env", [ast.Constant(value=str(variable)), *_]:
                    context.uses.ambient.add(f"${variable}")
                case "today", []:
                    context.uses.ambient.add("today")
                case _:
                    context.uses.raise_to(Effect.VOLATILE, name)
        inner = replace(context, in_verb=True) if helper == "param" else context
        for argument in [*node.args, *node.keywords]:
            self._push(argument, inner)

    def _python_call(self, node: ast.Call, context: _Context) -> None:
        function = plain(node.func)
        given = [*node.args, *(keyword.value for keyword in node.keywords)]
        name = self._called(function, given, context)
        outer = replace(context, in_callback=False)
        is_method = isinstance(function, ast.Attribute) and not self._imported(function, context)
        self._push(
            function.value if isinstance(function, ast.Attribute) and is_method else function,
            replace(outer, callee=function),
        )
        may_call = replace(context, in_callback=True)
        for argument in node.args:
            self._push(argument, may_call if effects.takes_callback(name) else outer)
        for keyword in node.keywords:
            self._push(keyword.value, may_call if keyword.arg in ("key", "function", "default") else outer)
        if name == "print" and any(keyword.arg == "file" for keyword in node.keywords):
            stream = next(keyword.value for keyword in node.keywords if keyword.arg == "file")
            self._called(ast.Attribute(stream, "write", ast.Load()), [], context)

    def _called(self, function: ast.expr, given: list[ast.expr], context: _Context) -> str:
        """Notes what calling it does, and returns its name."""
        uses = context.uses
        name, effect = self._identify(function, context)
        root = self._root(function, context)
        variable = self.variables.get(root or "")
        if isinstance(function, ast.Attribute) and not (variable and variable.imported):
            mutators = effects.TABLE_MUTATING_METHODS if variable and variable.table else effects.MUTATING_METHODS
            if (effect is Effect.ANYTHING and variable and variable.foreign) or function.attr in mutators:
                # Through a lambda's parameter, it may change anything that the statement reads.
                uses.changes.add(root or "*" if root or self._is_parameter(function, context) else "")
            if root and not variable and function.attr in mutators:  # list.append(xs, 2)
                uses.changes.update(self._changeable(given[:1], context))
        elif variable and variable.imported and name.startswith("random."):
            uses.changes.add(root or "")
        if effect is Effect.ANYTHING and any(is_column(part) for argument in given for part in ast.walk(argument)):
            effect = Effect.VOLATILE  # given a column, it can only build an expression
        elif effect is Effect.ANYTHING or name in ("next", "random.shuffle"):
            uses.changes.update(self._changeable(given, context))
        if effect >= Effect.PRINTS and name != "print":
            uses.given_paths += [*given, function.value] if isinstance(function, ast.Attribute) else given
        if name.endswith(("sql", "query", "execute")):  # Polars and DuckDB look for a query's tables among variables
            texts = (part.value for part in given if isinstance(part, ast.Constant) and isinstance(part.value, str))
            words = (word for text in texts for word in re.findall(r"\w+", text) if word in self.variables)
            uses.names |= {word: True for word in words if self.variables[word].table}
        uses.reads_everything |= name in effects.READS_EVERY_VARIABLE
        uses.raise_to(effect, name)
        return name

    def _identify(self, function: ast.expr, context: _Context) -> tuple[str, Effect]:
        root = self._root(function, context)
        variable = self.variables.get(root or "")
        if dotted := self._imported(function, context):
            effect = Effect.ANYTHING if variable and variable.local else effects.of_library(dotted)
            return dotted.removeprefix("builtins."), effect
        name = function.attr if isinstance(function, ast.Attribute) else root or "a function"
        if variable and variable.foreign:
            return f"{root}.{name}" if name != root else name, Effect.ANYTHING
        if isinstance(function, ast.Attribute):
            if any(self._is_foreign(part, context) for part in ast.walk(function.value)):
                return name, Effect.ANYTHING
            if self._is_parameter(function, context):
                context.uses.blind_methods.add(name)
            return name, effects.of_method(name)
        if isinstance(function, ast.Name) and root and not variable:
            return name, effects.of_builtin(name)
        # A lambda of the program's counts where it is written; any other function counts where it is passed.
        foreign = any(self._is_foreign(part, context) for part in ast.walk(function))
        return name, Effect.ANYTHING if foreign else Effect.NONE

    def _is_foreign(self, node: ast.AST, context: _Context) -> bool:
        if not isinstance(node, ast.Name) or node.id in context.parameters or node.id not in self.variables:
            return False
        variable = self.variables[node.id]
        return variable.foreign or variable.is_path

    def _changeable(self, given: list[ast.expr], context: _Context) -> set[str]:
        roots = {
            self._root(argument.value if isinstance(argument, ast.Starred) else argument, context) for argument in given
        }
        variables = ((root, self.variables.get(root or "")) for root in roots)
        return {root for root, v in variables if root and v and not (v.table or v.immutable or v.imported)}

    def _base(self, node: ast.expr) -> ast.expr:
        """`a` for `a.b[0].c`, also inside a verb."""
        node = plain(node)
        while isinstance(node, ast.Attribute | ast.Subscript) or (
            isinstance(node, ast.Call)
            and isinstance(node.func, ast.Attribute)
            and node.func.attr in ("get", "setdefault")
        ):
            node = plain(node.func if isinstance(node, ast.Call) else node.value)
        return node

    def _root(self, node: ast.expr, context: _Context) -> str | None:
        base = self._base(node)
        is_variable = isinstance(base, ast.Name) and base.id not in (*context.parameters, LIBRARY, COLUMNS)
        return base.id if is_variable and isinstance(base, ast.Name) else None

    def _is_parameter(self, node: ast.expr, context: _Context) -> bool:
        base = self._base(node)
        return isinstance(base, ast.Name) and base.id in context.parameters and base.id != COLUMNS

    def _imported(self, node: ast.expr, context: _Context) -> str | None:
        """The dotted name in Python of an imported thing or an attribute of one."""
        root, *attributes = _chain(node)
        variable = None if root in context.parameters else self.variables.get(root)
        return ".".join([variable.imported, *attributes]) if variable and variable.imported else None


def _chain(node: ast.expr) -> tuple[str, ...]:
    """("a", "b") for `a.b`. It starts with "" where there is no name at the start."""
    attributes: list[str] = []
    node = plain(node)
    while isinstance(node, ast.Attribute):
        attributes.insert(0, node.attr)
        node = plain(node.value)
    return node.id if isinstance(node, ast.Name) else "", *attributes
