"""What the compiler, the graph and the checker know of a program, which decides how plainly it can be written."""

import ast
import sys
from collections.abc import Iterable
from datetime import datetime

from pyplyne.analysis import Analysis
from pyplyne.analysis.values import ANY, Known, KnownTable, Unread, as_table, as_value
from pyplyne.catalogue import Verb
from pyplyne.compiler import facts
from pyplyne.compiler.program import Binding
from pyplyne.dag.graph import Effect, Node
from pyplyne.dag.link import UNKNOWN
from pyplyne.dag.plan import plan
from pyplyne.dag.select import Selection

MAX_STAGES = 30  # of a plan, with those of the plans that it reads. Polars' optimiser is slow on longer ones
MAX_REPEATED_STAGES = 10  # of one that each of several readers computes again

_ATTRIBUTES_OF_VALUES = {*dir(str), *dir(datetime), "dt", "str", "list", "struct", "cast"}
_REPEATED = ast.Lambda | ast.GeneratorExp | ast.ListComp | ast.SetComp | ast.DictComp


class Knowledge:
    """What it says of a variable holds for all its bindings, so it doesn't depend on when a lambda is called."""

    def __init__(self, analysis: Analysis, selection: Selection) -> None:
        self._known = analysis.findings.known
        self.first_bound: dict[str, int] = {}
        self._bindings: dict[str, set[tuple[Binding, str | None]]] = {}
        self.plans = _plans(selection)  # the nodes whose tables aren't collected
        self.lazy: set[int] = set()  # the nodes whose values may be or hold a `LazyFrame`
        self._params = {name for node in selection.nodes if node.kind == "param" for name in node.binds}
        self._from_params: set[str] = set()
        self._macros = _reached_by_table_calls(selection)
        for node in selection.nodes:
            if self._depends_on_params(node.code):
                self._from_params.update(node.binds)
            shape, holds, *_ = analysis.program.statements[node.index].binding
            for name in node.binds:
                self.first_bound.setdefault(name, node.index)
                origin = node.imports[name].dotted if name in node.imports else None
                self._bindings.setdefault(name, set()).add((Binding(shape, holds), origin))
            if self.lazy.intersection(node.reads.values()) or _may_make_lazy_frames(node):
                self.lazy.update(node.mutates)
                if node.imports or not self._is_concrete(getattr(node.code, "value", node.code)):
                    self.lazy.add(node.index)

    def may_be_macro(self, node: Node) -> bool:
        """Whether a table expression may call this statement's lambdas."""
        return node.index in self._macros

    @property
    def has_macros(self) -> bool:
        return bool(self._macros)

    def _is_concrete(self, value: ast.AST) -> bool:
        match value:
            case facts.Boundary(kind="auto", value=facts.VerbCall(verb=Verb(gives="df"))):
                return True
        return self.type_of(value) not in (None, "list", "struct")

    def _depends_on_params(self, node: ast.AST) -> bool:
        reads = (part.id for part in ast.walk(node) if isinstance(part, facts.VariableRead))
        return any(name in self._params or name in self._from_params for name in reads)

    def _checked(self, node: ast.AST | None) -> Known:
        """The checker goes by the parameters' defaults. A script's options keep their types, and nothing else."""
        if not isinstance(node, ast.expr) or (known := self._known.get(node, ANY)) is ANY:
            return ANY
        is_param = isinstance(node, facts.VariableRead) and node.id in self._params - self._from_params
        return known if is_param or not self._depends_on_params(node) else ANY

    def type_of(self, node: ast.AST) -> str | None:
        """Of a plain value, which may yet be None."""
        return as_value(self._checked(node)).sure_type

    def kind(self, node: ast.expr) -> str | None:
        """The type of a value that is never None, with "scalars" for a sequence of numbers or text."""
        while isinstance(node := facts.inside(node, "auto", "seq"), facts.VerbCall) and node.verb.keeps_items:
            node = node.args[0]
        value = as_value(self._checked(node))
        items = value.items is not None and {as_value(item).sure_type for item in value.items} <= {
            "int",
            "float",
            "str",
        }
        if items or builtin_called(node) == "range":
            return "scalars"
        return None if value.constant is UNKNOWN or value.constant is None else value.sure_type

    def table(self, node: ast.expr | None) -> KnownTable:
        known = self._checked(node)
        table = as_table(known) if isinstance(known, KnownTable | Unread) else None
        return table if table and not table.doubtful else KnownTable({}, complete=False)

    def _only(self, read: ast.AST) -> tuple[Binding, str | None]:
        found = self._bindings.get(read.id, set()) if isinstance(read, facts.VariableRead) else set()
        return next(iter(found)) if len(found) == 1 else (Binding(), None)

    def holds(self, read: ast.AST) -> str:
        holds = self._only(read)[0].holds
        return "value" if holds == "unknown" and isinstance(read, facts.VariableRead) and self.type_of(read) else holds

    def is_sequence(self, read: ast.AST) -> bool:
        return self._only(read)[0] == Binding("seq", "value")

    def origin(self, read: ast.AST) -> str | None:
        """What an import has bound it to, such as "datetime.date"."""
        return self._only(read)[1]

    def is_standard(self, read: ast.AST) -> bool:
        """It is one of Python's builtins, or comes from its standard library."""
        return isinstance(read, facts.BuiltinRead) or is_standard_module(self.origin(read) or "")

    def hides_function(self, read: ast.Name) -> bool | None:
        """Whether the variable takes the place of the language's function of its name. None if only a run can tell."""
        if self.origin(read) in ("datetime.date", "datetime.datetime") or self.holds(read) in ("value", "module"):
            return False
        return self.is_standard(read) or None

    def is_module_with(self, read: ast.AST, attribute: str) -> bool:
        """Whether `name.attribute` can only mean a module, as `time.hour` can't."""
        is_clear = attribute not in _ATTRIBUTES_OF_VALUES or self.origin(read) == "polars"
        return is_clear and self.holds(read) == "module"


def is_standard_module(dotted: str) -> bool:
    return dotted.partition(".")[0] in sys.stdlib_module_names


def builtin_called(node: ast.AST) -> str | None:
    return node.callee.id if isinstance(node, facts.PythonCall) and isinstance(node.callee, facts.BuiltinRead) else None


def _may_make_lazy_frames(node: Node) -> bool:
    for part in ast.walk(node.code):
        match part:
            case facts.Boundary(kind="defer") | facts.AttributeRead(name="lazy") | facts.MethodCall(name="lazy"):
                return True
    return not all(is_standard_module(each.dotted) for each in node.imports.values())


def _reached_by_table_calls(selection: Selection) -> set[int]:
    """The statements with lambdas that a call in a table expression may come to."""
    nodes = {node.index: node for node in selection.nodes}
    with_lambdas, called = set(), []
    mapped: list[facts.VerbCall] = []  # sequence verbs in table expressions
    for node in selection.nodes:
        for part in ast.walk(node.code):
            if isinstance(part, facts.MacroBody):
                with_lambdas.add(node.index)
            elif isinstance(part, facts.Invocation) and part.in_table:
                called.append((node, part))
            elif isinstance(part, facts.TableExpression):
                mapped += (
                    each for each in ast.walk(part) if isinstance(each, facts.VerbCall) and each.verb.takes == "seq"
                )
    if not with_lambdas:
        return set()
    binders: dict[str, list[int]] = {}
    for node in selection.nodes:
        for name in node.binds:
            binders.setdefault(name, []).append(node.index)

    def origins(code: ast.AST) -> list[int]:
        reads = (part.id for part in ast.walk(code) if isinstance(part, facts.VariableRead))
        return [index for name in reads for index in binders.get(name, ())]

    waiting = [index for call in mapped for index in origins(call)]
    for node, call in called:
        if isinstance(call, facts.FunctionCall) and not (call.variable or call.function.finds_columns):
            continue
        function = call.arguments[1:2] if isinstance(call, facts.FunctionCall) else call.args[:1]
        if any(isinstance(each, facts.LocalRead) for each in function) and not isinstance(call, facts.MethodCall):
            return with_lambdas  # whoever calls the lambda around it may pass any
        waiting += [*origins(call), *node.after]
    reached: set[int] = set()
    while waiting:
        if (index := waiting.pop()) not in reached and index in nodes:
            reached.add(index)
            waiting += [] if nodes[index].holds_table else [*origins(nodes[index].code), *nodes[index].after]
    return reached & with_lambdas


def _plans(selection: Selection) -> set[int]:
    """Of the tables that a run keeps lazy, those that a script can too: it has no runner to share or protect them."""
    last_unknown = max((node.index for node in selection.nodes if node.effect is Effect.ANYTHING), default=-1)
    sizes: dict[int, int] = {}
    for step in plan(selection):
        node = step.node
        match node.code:
            case ast.Assign(value=facts.Boundary(kind="auto", value=facts.VerbCall(verb=Verb(gives="df")))):
                verbs = [part.verb for part in ast.walk(node.code) if isinstance(part, facts.VerbCall)]
                has_effect = node.effect is not Effect.NONE or any(verb.access == "writes" for verb in verbs)
                if step.fate != "lazy" or node.index < last_unknown or has_effect:
                    continue
                parts = [part for reader in step.readers for part in ast.walk(reader.code)]
                as_rows = [each for part in parts if isinstance(part, _REPEATED) for each in ast.walk(part)]
                as_rows += [part.value for part in parts if isinstance(part, facts.Boundary) and part.kind != "df"]
                size = len(verbs) + sum(sizes.get(origin, 0) for origin in node.reads.values())
                is_cheap = size <= MAX_REPEATED_STAGES and not any(verb.costly for verb in verbs)
                if not _reads(as_rows, node) and (is_cheap or (_reads(parts, node) == 1 and size <= MAX_STAGES)):
                    sizes[node.index] = size
    return set(sizes)


def _reads(parts: Iterable[ast.AST], node: Node) -> int:
    return sum(isinstance(part, facts.VariableRead) and part.id in node.binds for part in parts)
