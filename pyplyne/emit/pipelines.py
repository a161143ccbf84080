"""Turns a lowered pipeline's nested calls back into steps: a chain of methods for tables, else statements."""

import ast
from collections.abc import Callable

from pyplyne.catalogue import Verb
from pyplyne.compiler import facts
from pyplyne.compiler.nodes import start
from pyplyne.emit import build, native, sequences
from pyplyne.emit.arguments import Arguments
from pyplyne.emit.context import Translation
from pyplyne.emit.knowledge import builtin_called
from pyplyne.emit.printer import StageMethod

_GIVE_LISTS = ("sorted", "list", "set", "tuple")
_GIVE_NO_ITERATOR = (*_GIVE_LISTS, "dict", "len", "sum", "str", "any", "all", "print")
_LISTS = (ast.List, ast.Tuple, ast.Set, ast.ListComp, ast.SetComp)


def is_stage(node: ast.expr) -> bool:
    return isinstance(node, facts.VerbCall) or _subject(node) is not None


def _subject(node: ast.expr) -> ast.expr | None:
    """What is piped into a verb, a boundary or another call."""
    match node:
        case facts.Producing():
            return None
        case facts.VerbCall(subject=subject) | facts.Boundary(value=subject):
            return subject
        case facts.Invocation(in_table=False, arguments=[first, *_]) if start(first) < start(node):
            return first
    return None


class Stages:
    def __init__(
        self, translation: Translation, set_aside: Callable[[ast.expr, ast.expr], ast.expr] | None = None
    ) -> None:
        """`set_aside` gives a step's result a name, before the following stage. Without it, calls are nested."""
        self.translation, self.set_aside = translation, set_aside
        self.names, self.knowledge = translation.names, translation.knowledge
        self.code: ast.expr
        self.is_chain = False  # `code` gives the prelude's `Steps`
        self.is_list = False  # it needs no check before a loop
        self.has_step = False

    def translate(self, node: ast.expr, is_used: bool = True) -> ast.expr:
        stages = []
        while subject := _subject(node):
            stages.append(node)
            node = subject
        self._start(node)
        match stages:
            case [facts.Boundary(kind="auto", value=unused), *_] if not is_used and not _is_computed(unused):
                del stages[0]
        while stages:
            match stage := stages.pop():
                case facts.VerbCall():
                    self._verb(stage, stage.verb)
                case facts.Boundary():
                    following = stages[-1] if stages else None
                    self._boundary(stage, isinstance(following, facts.Boundary) and following.kind == "auto")
                case facts.Invocation():
                    given = [self._settled(stage), *map(self.translation.value, stage.arguments[1:])]
                    self._advance(self.translation.call(stage, given), is_list=builtin_called(stage) in _GIVE_LISTS)
        return self.code

    def _start(self, node: ast.expr) -> None:
        self.first_line = node.lineno
        if isinstance(node, facts.VerbCall):
            self.code = Arguments(self.translation, node).applied_to(self.names.prelude(node.verb.name))
            self.is_chain, self.is_list, self.has_step = node.verb.gives == "df", node.verb.gives == "seq", True
        else:
            origin = self.translation.node.reads.get(node.id) if isinstance(node, facts.VariableRead) else None
            self.code = self.translation.value(node)
            self.is_chain, self.is_list = origin in self.knowledge.plans, self.knowledge.is_sequence(node)

    def _advance(self, code: ast.expr, *, is_chain: bool = False, is_list: bool = False) -> None:
        self.code, self.is_chain, self.is_list, self.has_step = code, is_chain, is_list, True

    def _settled(self, following: ast.expr) -> ast.expr:
        return self.set_aside(self.code, following) if self.set_aside and self.has_step else self.code

    def _boundary(self, stage: facts.Boundary, is_collected: bool) -> None:
        code, inner = self.code, stage.value
        match stage.kind:
            case "auto" | "defer" if self.is_chain:
                link = ast.Attribute(code, "collect" if stage.kind == "auto" else "lazy")
                if inner.lineno > self.first_line:  # so the last step keeps its comment
                    link.end_lineno = (inner.end_lineno or 0) + 1
                self.code, self.is_chain = build.call(link), False
            case "df" if is_collected and native.is_data_frame(inner):
                self.code = self.names.polars("DataFrame", code)
            case "df" if not self.is_chain:
                self.code, self.is_chain, self.has_step = self.names.call("table", self._settled(stage)), True, False
            case "seq":
                is_list = self.is_list or isinstance(inner, _LISTS) or self.knowledge.kind(inner) == "scalars"
                self.code, self.is_chain, self.is_list = code if is_list else self.names.call("rows", code), False, True
            case "lasting" if builtin_called(inner) not in _GIVE_NO_ITERATOR:
                self.code = self.names.call("lasting", code)
            case "defer":
                self.code = self.names.call("defer", code)
            case "auto" if self.translation.node.index in self.knowledge.lazy and not _is_concrete(inner):
                self.code = self.names.call("collect", code)

    def _verb(self, stage: facts.VerbCall, verb: Verb) -> None:
        arguments = Arguments(self.translation, stage)
        is_table = self.is_chain or self.knowledge.holds(stage.args[0]) == "table"
        if verb.takes == "df" or (verb.takes == "any" and is_table):
            chain = self.code if self.is_chain else self.names.call("table", self._settled(stage))
            link = (ast.Attribute if verb.computes else StageMethod)(chain, verb.name, end_lineno=stage.lineno)
            is_chain = verb.gives != "seq" and not verb.computes
            self._advance(arguments.applied_to(link), is_chain=is_chain, is_list=verb.gives == "seq")
            if assumed := arguments.assumed:
                link.value = build.call(StageMethod(chain, "no_column_named"), *map(ast.Constant, assumed))
            return
        items = self._settled(stage)
        made = self._comprehension(stage, verb, items) or arguments.applied_to(self.names.prelude(verb.name), items)
        self._advance(made, is_chain=verb.gives == "df", is_list=verb.gives == "seq")

    def _comprehension(self, stage: facts.VerbCall, verb: Verb, items: ast.expr) -> ast.expr | None:
        match verb.name, stage.args:
            case "map" | "filter", [subject, facts.RecordFormula() as formula]:
                callback = sequences.formula(self.translation, formula, self.knowledge.kind(subject) == "scalars")
            case "map" | "filter", [_, ast.Lambda() as function]:
                callback = self.translation.value(function)
            case _:
                return None
        return sequences.comprehension(verb, items if self.is_list else self.names.call("rows", items), callback)


def _is_computed(node: ast.expr) -> bool:
    """Whether a value that nobody uses still has to be collected. Writers and checks do their work at once."""
    if isinstance(node, facts.VerbCall):
        return node.verb.access != "writes" and not node.verb.guards
    return isinstance(node, facts.Boundary) and node.kind == "df"


def _is_concrete(node: ast.expr) -> bool:
    """The prelude's writers collect what they pass on, as do the program's steps."""
    is_table = isinstance(node, facts.Boundary) and node.kind == "df"
    return (
        is_table or isinstance(node, facts.StepCall) or (isinstance(node, facts.VerbCall) and node.verb.takes == "any")
    )
