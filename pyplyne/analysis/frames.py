"""Where the checker is, and what it has found so far."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple

from pyplyne.analysis.values import Known, Table, Unread, Value, as_table
from pyplyne.catalogue import Verb
from pyplyne.dag.graph import Node
from pyplyne.diagnostics import Diagnostic, hint_of
from pyplyne.source import Source, Span

if TYPE_CHECKING:
    from pyplyne.analysis.draft import Draft

MAX_MISTAKES = 200


class Mention(NamedTuple):
    """A place where a column is named."""

    source: Source
    code: ast.expr
    name: str
    value: Value


class Stage(NamedTuple):
    """One call of a verb."""

    source: Source
    code: ast.Call
    verb: Verb
    inputs: tuple[Table, ...]  # the piped table first
    result: Known


@dataclass
class Findings:
    values: dict[int, Known] = field(default_factory=dict)  # by node
    mentions: list[Mention] = field(default_factory=list)
    stages: list[Stage] = field(default_factory=list)
    mistakes: dict[tuple[str, Span, str], Diagnostic] = field(default_factory=dict)

    def table(self, node: Node) -> Table | None:
        known = self.values.get(node.index)
        return as_table(known) if isinstance(known, Table | Unread) else None

    def column_types(self) -> dict[int, dict[str, str | None]]:
        """By node, for the picture."""
        tables = ((index, known) for index, known in self.values.items() if isinstance(known, Table))
        return {index: table.types() for index, table in tables if table.columns}


class Frame(NamedTuple):
    findings: Findings
    node: Node  # the statement that runs
    source: Source  # of the code, which for a lambda may be another statement's
    locals: Mapping[str, Known] = MappingProxyType({})
    draft: "Draft | None" = None  # inside a table verb
    may_not_run: bool = False  # a branch may rightly name a column that isn't there
    runs_later: bool = False  # a lambda may read a name that is bound further down

    def report(self, error: Exception, code: ast.expr) -> None:
        if not self.may_not_run and not (self.draft and self.draft.table.doubtful):
            self.insist(error, code)

    def insist(self, error: Exception, code: ast.expr) -> None:
        """For a mistake that is one whether or not the code runs."""
        span, mistakes = self.source.span_of(code), self.findings.mistakes
        if len(mistakes) < MAX_MISTAKES:
            node = self.node.binds[0] if self.node.binds else None
            mistake = Diagnostic(str(error), "compile", self.source, span, hint_of(error), node, type(error).__name__)
            mistakes.setdefault((self.source.name, span, mistake.message), mistake)

    @property
    def is_listening(self) -> bool:
        """Suggestions are slow to find, so none is looked for where it wouldn't be shown."""
        return len(self.findings.mistakes) < MAX_MISTAKES
