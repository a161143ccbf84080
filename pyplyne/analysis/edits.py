"""Diagnostics just after an edit of a long file, in a time that doesn't grow with the file's work.

Only the edited statements and those that depend on them are analysed again, with what was known of earlier names.
It can miss an effect that travels through a file or a lambda, so a whole analysis should follow.
"""

import re
from bisect import bisect_left
from collections.abc import Callable
from itertools import takewhile

from pyplyne.analysis.result import Analysis, Context
from pyplyne.analysis.statements import Written, statements_of
from pyplyne.analysis.values import ANY
from pyplyne.dag.graph import Effect
from pyplyne.diagnostics import Diagnostic
from pyplyne.source import Source, Span

MAX_DEPENDENT_CHARACTERS = 6_000  # further dependents wait for the whole analysis
_WORD = re.compile(r"\w+")


class Baseline:
    """A whole analysis, against which later texts are compared."""

    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self.source = analysis.program.source
        self.statements = statements_of(self.source)

    def diagnostics(self, source: Source, analyze: Callable[[Source, Context], Analysis]) -> list[Diagnostic] | None:
        """None where only a whole analysis would be right."""
        statements = statements_of(source)
        kept = self._kept(source, statements)
        new_spans = set(kept.values())
        edited = [each for each in statements if each.span not in new_spans]
        removed = [each for each in self.statements if each.span not in kept]
        first_line = min((each.span.line for each in (*edited, *removed)), default=len(source.lines) + 1)
        context = self._context([each for each in statements if each.span.line < first_line])
        affected = _with_dependents(source, statements, edited, removed, first_line)
        needed = _with_origins(source, statements, affected, context, first_line)
        if needed is None:
            return None
        lines = {line for span in needed for line in range(span.line, span.end_line + 1)}
        part = Source("\n".join(text if n in lines else "" for n, text in enumerate(source.lines, 1)), source.name)
        found = [
            each._replace(source=source) if each.source is part else each for each in analyze(part, context).diagnostics
        ]
        found += self._carried(source, {old: new for old, new in kept.items() if new not in needed})
        return list({(each.source and each.source.name, each.span, each.message): each for each in found}.values())

    def _kept(self, source: Source, statements: list[Written]) -> dict[Span, Span]:
        """Where each unchanged statement was, and where it is now."""
        old, new = self.source.lines, source.lines
        above = _equal_lines(old, new)
        below = _equal_lines(old[above:][::-1], new[above:][::-1])
        shift, spans = len(new) - len(old), {each.span for each in statements}
        moves = (
            (span, span if span.end_line <= above else _moved(span, shift))
            for span, _, _ in self.statements
            if span.end_line <= above or span.line > len(old) - below
        )
        return {before: after for before, after in moves if after in spans}

    def _context(self, above: list[Written]) -> Context:
        """Constants, lambdas and imports aren't in it: they are cheap, and the analysis needs their code."""
        program, graph, findings, _ = self.analysis
        nodes = {(node.span, name): node for node in graph.nodes if node.source is self.source for name in node.binds}
        last = {name: each for each in above for name in each.binds}
        given = {
            name: node
            for name, each in last.items()
            if (node := nodes.get((each.span, name))) and not (node.constant or node.imports or each.is_lambda)
        }
        return Context(
            {name: program.statements[node.index].binding for name, node in given.items()},
            {name: findings.values.get(node.index, ANY) for name, node in given.items()},
            [place for places in graph.places for place in places if place.writes],
            any(node.effect is Effect.ANYTHING and not node.imports for node in graph.nodes),
        )

    def _carried(self, source: Source, unaffected: dict[Span, Span]) -> list[Diagnostic]:
        shifts = {
            line: new.line - old.line for old, new in unaffected.items() for line in range(old.line, old.end_line + 1)
        }
        carried = []
        for each in self.analysis.diagnostics:
            if each.source is not self.source:
                carried.append(each)
            elif each.span and each.span.line in shifts:
                carried.append(each._replace(source=source, span=_moved(each.span, shifts[each.span.line])))
        return carried


def _with_dependents(
    source: Source, statements: list[Written], edited: list[Written], removed: list[Written], first_line: int
) -> list[Written]:
    affected = {each.span: each for each in edited}
    names = {name for each in (*edited, *removed) for name in each.binds}
    room = MAX_DEPENDENT_CHARACTERS
    for each in statements:
        if room > 0 and each.span.line >= first_line and each.span not in affected:
            text = source.excerpt(each.span)
            if not names.isdisjoint(_WORD.findall(text)):
                affected[each.span], room = each, room - len(text)
                names.update(each.binds)
    return list(affected.values())


def _with_origins(
    source: Source, statements: list[Written], affected: list[Written], context: Context, first_line: int
) -> set[Span] | None:
    """Adds the statements that bind their words, where the context has no value."""
    bindings: dict[str, list[Written]] = {}
    for each in statements:
        for name in each.binds:
            bindings.setdefault(name, []).append(each)
    needed, waiting = {each.span for each in affected}, list(affected)
    while waiting:
        reader = waiting.pop()
        for word in bindings.keys() & _WORD.findall(source.excerpt(reader.span)):
            earlier = bisect_left(bindings[word], reader)
            is_rebound = bindings[word][-1].span > reader.span
            if is_rebound and (reader.is_lambda or (reader.span.line < first_line and word in context.values)):
                return None  # one name would need two values
            origin = bindings[word][earlier - 1] if earlier else None
            if origin and origin.span not in needed and not (origin.span.line < first_line and word in context.values):
                needed.add(origin.span)
                waiting.append(origin)
    return needed


def _equal_lines(old: list[str], new: list[str]) -> int:
    return sum(takewhile(bool, map(str.__eq__, old, new)))


def _moved(span: Span, lines: int) -> Span:
    return Span(span.line + lines, span.column, span.end_line + lines, span.end_column)
