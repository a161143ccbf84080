"""Turns a lowered pipeline's nested calls back into steps: a chain of methods for tables, else statements."""

import ast
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from pyplyne.catalogue import Verb
from pyplyne.dag.lowered import helper_name, verb_of
from pyplyne.emit import build, native, sequences
from pyplyne.emit.arguments import Arguments
from pyplyne.emit.printer import Step

if TYPE_CHECKING:
    from pyplyne.emit.translator import Translator

_WRAPPERS = ("auto", "defer", "cache", "as_df", "as_seq", "records.lasting")
_GIVE_NO_ITERATOR = ("sorted", "list", "set", "tuple", "dict", "len", "sum", "str", "any", "all", "print")
_LISTS = (ast.List, ast.Tuple, ast.Set, ast.ListComp, ast.SetComp)


def is_stage(node: ast.AST) -> bool:
    """A verb, a wrapper, or a call whose first argument was piped into it."""
    return isinstance(node, ast.Call) and bool(verb_of(node) or helper_name(node) in _WRAPPERS or _is_piped(node))


def _is_piped(call: ast.Call) -> bool:
    first = call.args[0] if call.args else None
    is_python = (helper_name(call) or "functions.").startswith("functions.")
    return bool(is_python and first and (first.lineno, first.col_offset) < (call.lineno, call.col_offset))


class Pipeline:
    def __init__(
        self, translator: "Translator", set_aside: Callable[[ast.expr, ast.expr], ast.expr] | None = None
    ) -> None:
        """`set_aside` gives a step's result a name, before the following stage. Without it, calls are nested."""
        self.translator, self.names, self.facts, self.set_aside = (
            translator,
            translator.names,
            translator.facts,
            set_aside,
        )
        self.code: ast.expr
        self.is_chain = False  # `code` gives the prelude's `Steps`
        self.is_list = False  # it needs no check before a loop
        self.has_step = False

    def translate(self, node: Any, is_used: bool = True) -> ast.expr:
        stages = []
        while is_stage(node) and not ((verb := verb_of(node)) and verb.takes is None):
            stages.append(node)
            node = node.args[0]
        self._start(node)
        if not is_used and stages and helper_name(stages[0]) == "auto" and not _is_computed(stages[0].args[0]):
            del stages[0]
        while stages:
            stage = stages.pop()
            if verb := verb_of(stage):
                self._verb(stage, verb)
            elif (helper := helper_name(stage)) in _WRAPPERS:
                self._wrap(helper or "", stage, is_collected=bool(stages) and helper_name(stages[-1]) == "auto")
            else:
                given = [self._settled(stage), *map(self.translator.value, stage.args[1:])]
                is_list = self.facts.builtin_called(stage) in ("sorted", "list", "set", "tuple")
                self._advance(self.translator.call(stage, given), is_list=is_list)
        return self.code

    def _start(self, node: Any) -> None:
        self.first_line = node.lineno
        if verb := verb_of(node):
            self.code = Arguments(self.translator, node, verb).applied_to(self.names.prelude(verb.name))
            self.is_chain = self.has_step = True
        else:
            self.code = self.translator.value(node)
            name = node.id if isinstance(node, ast.Name) else ""
            self.is_chain, self.is_list = name in self.facts.plans, self.facts.is_sequence(name)

    def _advance(self, code: ast.expr, *, is_chain: bool = False, is_list: bool = False) -> None:
        self.code, self.is_chain, self.is_list, self.has_step = code, is_chain, is_list, True

    def _settled(self, following: ast.expr) -> ast.expr:
        return self.set_aside(self.code, following) if self.set_aside and self.has_step else self.code

    def _wrap(self, helper: str, stage: ast.Call, is_collected: bool) -> None:
        code, inner = self.code, stage.args[0]
        if helper in ("auto", "defer") and self.is_chain:
            link = ast.Attribute(code, "collect" if helper == "auto" else "lazy")
            if inner.lineno > self.first_line:  # so the last step keeps its comment
                link.end_lineno = (inner.end_lineno or 0) + 1
            self.code, self.is_chain = build.call(link), False
        elif helper == "as_df" and is_collected and native.is_data_frame(inner):
            self.code = self.names.polars("DataFrame", code)
        elif helper == "as_df" and not self.is_chain:
            self.code, self.is_chain = self.names.call("table", self._settled(stage)), True
            self.has_step = False
        elif helper == "as_seq":
            is_list = self.is_list or isinstance(inner, _LISTS) or self.facts.kind_of(inner) == "scalars"
            self.code, self.is_chain, self.is_list = code if is_list else self.names.call("rows", code), False, True
        elif helper == "records.lasting" and self.facts.builtin_called(inner) not in _GIVE_NO_ITERATOR:
            self.code = self.names.call("lasting", code)
        elif helper == "defer" or (helper == "auto" and self.facts.may_be_lazy(inner) and not _is_concrete(inner)):
            self.code = self.names.call("defer" if helper == "defer" else "collect", code)

    def _verb(self, stage: ast.Call, verb: Verb) -> None:
        arguments, subject = Arguments(self.translator, stage, verb), stage.args[0]
        is_table = self.is_chain or (isinstance(subject, ast.Name) and self.facts.is_table(subject.id))
        if verb.takes == "df" or (verb.takes == "any" and is_table):
            chain = self.code if self.is_chain else self.names.call("table", self._settled(stage))
            link = (Step if verb.name != "collect" else ast.Attribute)(chain, verb.name, end_lineno=stage.lineno)
            is_chain = verb.gives != "seq" and verb.name != "collect"
            self._advance(arguments.applied_to(link), is_chain=is_chain, is_list=verb.gives == "seq")
            if assumed := arguments.assumed_variables():
                link.value = build.call(Step(chain, "no_column_named"), *map(ast.Constant, assumed))
            return
        items = self._settled(stage)
        made = self._comprehension(stage, verb, items) or arguments.applied_to(self.names.prelude(verb.name), items)
        self._advance(made, is_chain=verb.gives == "df", is_list=verb.gives == "seq")

    def _comprehension(self, stage: ast.Call, verb: Verb, items: ast.expr) -> ast.expr | None:
        if verb.name not in ("map", "filter") or len(stage.args) != 2:
            return None
        subject, callback = stage.args
        if helper_name(callback) == "records.formula":
            translated = sequences.formula(self.translator, callback, self.facts.kind_of(subject) == "scalars")
        elif isinstance(callback, ast.Lambda):
            translated = self.translator.value(callback)
        else:
            return None
        checked = items if self.is_list else self.names.call("rows", items)
        return sequences.comprehension(verb.name, checked, translated)


def _is_computed(node: ast.expr) -> bool:
    """Whether a value that nobody uses still has to be collected. Writers and checks do their work at once."""
    verb = verb_of(node)
    return helper_name(node) == "as_df" or bool(verb and verb.access != "writes" and verb.name != "check")


def _is_concrete(node: ast.expr) -> bool:
    """The prelude's writers collect what they pass on."""
    return bool((verb := verb_of(node)) and verb.takes == "any")
