"""Where the checker is, and what it has found so far."""

import ast
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import NamedTuple

from pyplyne.analysis.namespace import ColumnNamespace
from pyplyne.analysis.values import Inferred, Known, KnownTable, Origins, Unread, as_table, as_value, made_from
from pyplyne.catalogue import Verb, columns
from pyplyne.compiler.facts import VerbCall
from pyplyne.dag.graph import Node
from pyplyne.diagnostics import Call, Diagnostic, hint_of
from pyplyne.source import Source

MAX_MISTAKES = 200


class Mention(NamedTuple):
    """A place where a column is named."""

    source: Source
    code: ast.expr
    name: str
    value: Inferred
    site: ast.expr  # in the verb's own arguments, where `code` may be in a macro


class Stage(NamedTuple):
    """One call of a verb."""

    source: Source
    code: VerbCall
    verb: Verb
    inputs: tuple[KnownTable, ...]  # the piped table first
    result: Known
    read: Mapping[ast.expr, Origins]  # by argument: what its value is made from


class Problem(NamedTuple):
    diagnostic: Diagnostic
    kind: type[Exception]  # what the run would raise
    text: Origins  # of the operands that were text, where types don't go together


@dataclass
class Findings:
    values: dict[int, Known] = field(default_factory=dict)  # by node
    known: dict[ast.expr, Known] = field(default_factory=dict)  # by expression; in a lambda, whatever it is given
    mentions: list[Mention] = field(default_factory=list)
    stages: list[Stage] = field(default_factory=list)
    problems: dict[Hashable, Problem] = field(default_factory=dict)  # by cause, so that each is reported once

    def table(self, node: Node) -> KnownTable | None:
        known = self.values.get(node.index)
        return as_table(known) if isinstance(known, KnownTable | Unread) else None

    def column_types(self) -> dict[int, dict[str, str | None]]:
        """By node."""
        tables = ((index, known) for index, known in self.values.items() if isinstance(known, KnownTable))
        return {index: table.types() for index, table in tables if table.columns}

    def wants(self, cause: Hashable) -> bool:
        """Suggestions are slow to find, so none is looked for where it wouldn't be shown."""
        return len(self.problems) < MAX_MISTAKES and cause not in self.problems


class Frame(NamedTuple):
    findings: Findings
    node: Node  # the statement that runs
    source: Source  # of the code, which for a lambda may be another statement's
    locals: Mapping[str, Known] = MappingProxyType({})
    namespace: ColumnNamespace | None = None  # inside a table verb
    site: ast.expr | None = None  # the verb's argument that is being followed
    may_not_run: bool = False  # a branch may rightly name a column that isn't there
    runs_later: bool = False  # a lambda may read a name that is bound further down
    may_be_aggregated: bool = False  # by the macro that it is given to
    call: Call | None = None  # the statement's own call that has led to this lambda

    def calling(self, code: ast.expr) -> "Frame":
        return self if self.call else self._replace(call=Call(self.source, self.source.span_of(code)))

    @property
    def is_certain(self) -> bool:
        """What is wrong here would stop a run."""
        return not self.may_not_run and not (self.namespace and self.namespace.table.doubtful)

    def report(self, error: Exception, code: ast.expr, text: Origins = frozenset()) -> None:
        if self.is_certain:
            self.report_always(error, code, (code, str(error)), text)

    def report_once(self, error: Exception, code: ast.expr) -> None:
        """However many columns the code stands for."""
        if self.is_certain:
            self.report_always(error, code, (code, type(error).__name__))

    def report_name(self, error: NameError, code: ast.expr, name: str) -> None:
        """For a name that has two meanings, once in a statement."""
        if self.is_certain:
            self.report_always(error, code, (self.node, name))

    def report_always(self, error: Exception, code: ast.expr, cause: Hashable, text: Origins = frozenset()) -> None:
        """For a mistake that is one whether or not the code runs."""
        if self.findings.wants(cause):
            span, node = self.source.span_of(code), self.node.binds[0] if self.node.binds else None
            mistake = Diagnostic(str(error), "compile", self.source, span, hint_of(error), node, type(error).__name__)
            self.findings.problems[cause] = Problem(mistake.reached_by(self.call), type(error), text)

    def guarded(self, code: ast.expr, rule: Callable[[], Inferred], *operands: Inferred) -> Inferred:
        """After a mistake the type is unknown, so that it causes no others."""
        try:
            return rule()
        except TypeError as error:
            self.report(error, code, made_from(each for each in operands if each.type == "str").origins)
            return made_from(operands)._replace(ungrouped=None)

    def column(self, name: str, code: ast.expr) -> Inferred:
        """One that isn't there has no `name`, as we can't tell which was meant."""
        names = self.namespace
        assert names
        if name in names.results and name not in names.visible:
            return self.summary(name, code)
        if name in names.overwritten:
            self.report_name(columns.overwritten(name), code, name)
        value = names.find(name)
        self.findings.mentions.append(
            Mention(self.source, code, name, value or Inferred(is_column=True), self.site or code)
        )
        if value is None:
            # A column that was misnamed or dropped is missed by every later verb on the same data.
            cause = name, as_value(names.table).origins
            if self.is_certain and self.findings.wants(cause):
                self.report_always(columns.unknown(name, names.visible | names.results, names.where), code, cause)
            return Inferred(is_column=True)
        ungrouped = name if name in names.visible and name not in (names.table.keys or ()) else None
        return Inferred(value.type, value.origins, value.guessed, True, name=name, ungrouped=ungrouped)

    def columns(self, value: Inferred, code: ast.expr, *, but_keys: bool = False) -> Iterator[Inferred]:
        """What a value stands for where columns are wanted. One with no `name` may be any number of them."""
        assert self.namespace
        if value.items is not None:
            for item in value.items:
                yield from self.columns(as_value(item), code, but_keys=but_keys)
        elif value.fields is not None:
            yield from (as_value(field)._replace(name=name) for name, field in value.fields.items())
        elif value.selects and (names := self.namespace.selected(value.selects, but_keys=but_keys)) is not None:
            yield from (self.column(name, code) for name in names)
        elif value.selects:
            yield Inferred(origins=as_value(self.namespace.table).origins)
        elif isinstance(value.constant, str):
            yield self.column(value.constant, code)
        elif value.constant is not None:
            yield value

    def summary(self, name: str, code: ast.expr) -> Inferred:
        assert self.namespace
        if (value := self.namespace.results.get(name)) is None:
            return self.column(name, code)
        self.findings.mentions.append(Mention(self.source, code, name, value, self.site or code))
        if self.may_be_aggregated and (column := self.namespace.visible.get(name)):  # inside one, it is the column
            return Inferred(origins=value.origins | column.origins, is_column=True)
        return value


Evaluate = Callable[[ast.expr, Frame], Known]
Follow = Callable[[Known, list[Known], Mapping[str, Known], Frame], Known | None]  # a call, if it is of a known lambda
