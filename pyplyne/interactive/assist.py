"""Completion and inspection, from the catalogue and the session's live values."""

import ast
import builtins
import datetime
import inspect
import keyword
import re
from contextlib import suppress
from decimal import Decimal
from functools import reduce
from typing import Any, NamedTuple

from pyplyne.catalogue import FUNCTIONS, VERBS, Function, Verb
from pyplyne.compiler.facts import inside
from pyplyne.compiler.program import LIBRARY
from pyplyne.dag.extract import graph_of
from pyplyne.dag.graph import Effect
from pyplyne.interactive.showing import summary_of
from pyplyne.runtime.inspection import columns_of, is_table, shape_of, without_rows
from pyplyne.session import PyPlyneSession
from pyplyne.session.capture import Buffer, Output, captured
from pyplyne.source import Source
from pyplyne.syntax.layout import LineStarts

_PLAIN = (str, int, float, Decimal, datetime.date, datetime.timedelta, type(None))
_TOKENS = re.compile(r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|`[^`\n]*`|#.*|\|>|[][(){}"'`]""")
_MISSING = object()


# Where the text that a match replaces starts, and the matches, each with a note on what it is.
Completions = tuple[int, dict[str, str]]


class _Position(NamedTuple):
    subject: str | None  # the statement up to the pipe that the cursor is after
    in_brackets: bool
    quote: str  # of the string, column or comment that the cursor is in
    quote_at: int


def complete(session: PyPlyneSession, before: str) -> Completions:
    """`before` is the entry up to the cursor."""
    statement = _last_statement(before)
    position = _position_after(statement)
    if position.quote == "`":
        typed = statement[position.quote_at :]
        return _matching(before, typed, {f"`{name}`": kind for name, kind in _columns(session, statement).items()})
    if position.quote:
        return len(before), {}
    typed = _ending(before, r"\w*")
    lead = before[: len(before) - len(typed)]
    bindings = session.variables.all_bindings() | session.modules.bindings
    variables = {name: str(binding.shape or "variable") for name, binding in bindings.items() if name.isidentifier()}
    if lead.endswith("."):
        return _matching(before, typed, _attributes(session, _ending(lead[:-1], r"[\w.]*")))
    if lead.endswith("@"):
        return _matching(before, typed, variables)
    if lead.rstrip().endswith("|>"):
        shape = _shape(session, position.subject or "")
        verbs = (verb for entries in VERBS.values() for verb in entries if verb.takes)
        fitting = {verb.name: "verb" for verb in verbs if not shape or verb.takes in (shape, "any")}
        functions = {name: "function" for name in variables if callable(session.env.get(name))}
        return _matching(before, typed, fitting | functions | {"print": "builtin"})
    columns = _columns(session, statement) if position.in_brackets and position.subject is not None else {}
    if columns and not typed:
        return _matching(before, typed, _spelled(columns))
    language = {name: "function" for name, f in FUNCTIONS.items() if position.in_brackets or f.outside_verbs}
    language |= {name: "verb" for name, entries in VERBS.items() if not entries[0].takes}
    python = dict.fromkeys((name for name in vars(builtins) if name.islower() and typed), "builtin")
    keywords = dict.fromkeys(("import", "param", "defer", "cache", "True", "False", "None"), "keyword")
    return _matching(before, typed, _spelled(columns), variables, language, keywords, python)


def describe(session: PyPlyneSession, text: str, cursor: int) -> str | None:
    """The name at the cursor, or else the call that the cursor is in."""
    after = re.match(r"\w*", text[cursor:])
    at_cursor = _ending(text[:cursor], r"[\w.]*") + (after[0] if after else "")
    calls = re.findall(r"([\w.]+)\([^()]*\Z", text[max(0, cursor - 1000) : cursor])
    for name in filter(None, [at_cursor, *calls]):
        value = _look_up(session, name)
        entries: list[Verb | Function] = [*VERBS.get(name, ()), *filter(None, [FUNCTIONS.get(name)])]
        if entries and name not in session.env:
            return "\n\n".join(f"{entry.signature}\n\n{entry.doc}\n\n{entry.example}" for entry in entries)
        if callable(value) or inspect.ismodule(value):
            signature = ""
            with suppress(TypeError, ValueError):
                signature = str(inspect.signature(value))
            return f"{name}{signature}\n\n{inspect.getdoc(value) or ''}".strip()
        if value is not _MISSING:
            columns = (f"  {column}: {kind}" for column, kind in columns_of(value).items())
            return "\n".join([f"{name}: {summary_of(value)}", *columns])
    return None


def _ending(text: str, pattern: str) -> str:
    """The longest end of the text that matches a pattern of one repeated class."""
    match = re.match(pattern, text[::-1])
    return match[0][::-1] if match else ""


def _matching(before: str, typed: str, *groups: dict[str, str]) -> Completions:
    matches: dict[str, str] = {}
    for name, note in (candidate for group in groups for candidate in group.items()):
        if name.lstrip("`").startswith(typed.lstrip("`")) and (typed or not name.startswith("_")):
            matches.setdefault(name, note)
    return len(before) - len(typed), matches


def _spelled(columns: dict[str, str]) -> dict[str, str]:
    return {
        name if name.isidentifier() and not keyword.iskeyword(name) else f"`{name}`": kind
        for name, kind in columns.items()
    }


def _last_statement(text: str) -> str:
    layout = LineStarts(Source(text))
    first = layout.next_code(1)
    while first < layout.end:
        following = layout.next_code(layout.last_line(first, layout.indent(first)) + 1)
        if following == layout.end:
            break
        first = following
    return "\n".join(layout.lines[first - 1 :])


def _position_after(statement: str) -> _Position:
    depth, pipe = 0, None
    quote, quote_at = "", 0
    for token in _TOKENS.finditer(statement):
        if token[0] in ("'", '"', "`") or (token[0].startswith("#") and token.end() == len(statement)):
            quote, quote_at = token[0][0], token.start()
            break
        depth += (token[0] in ("(", "[", "{")) - (token[0] in (")", "]", "}"))
        if token[0] == "|>" and not depth:
            pipe = token.start()
    return _Position(None if pipe is None else statement[:pipe], depth > 0, quote, quote_at)


def _look_up(session: PyPlyneSession, dotted: str) -> Any:
    first, *rest = dotted.split(".")
    if dotted in session.env:
        return session.env[dotted]
    try:
        return reduce(getattr, rest, session.env[first] if first in session.env else getattr(builtins, first))
    except Exception:
        return _MISSING


def _attributes(session: PyPlyneSession, dotted: str) -> dict[str, str]:
    first, *rest = dotted.split(".")
    module = session.modules.bindings.get(first)
    for name in rest:
        module = module and (module.members or {}).get(name)
    value = _look_up(session, dotted)
    return dict.fromkeys(
        [*((module and module.members) or ()), *(() if value is _MISSING else dir(value))], "attribute"
    )


def _shape(session: PyPlyneSession, subject: str) -> str | None:
    with suppress(SyntaxError, IndexError):
        return session.compile(Source(subject)).statements[-1].binding.shape
    return None


def _columns(session: PyPlyneSession, statement: str) -> dict[str, str]:
    """Those of the table that goes into this stage, and of any other that the stage names."""
    subject = _position_after(statement).subject or ""
    columns = _columns_after(session, subject)
    named = re.findall(r"\w+", statement[len(subject) :] if columns else statement)
    for value in (session.env.get(name) for name in named):
        with suppress(Exception):  # a deferred plan may be broken
            columns |= columns_of(value) if shape_of(value) else {}
    return columns


def _columns_after(session: PyPlyneSession, subject: str) -> dict[str, str]:
    """Builds the plan on tables with no rows, provided that it calls no Python and writes nothing."""
    with suppress(Exception), captured(Output(Buffer(), Buffer())):
        program = session.compile(Source(subject))
        [node] = graph_of(program).nodes
        if node.effect is Effect.NONE and not any(access.writes or access.table for access in node.accesses):
            assert isinstance(node.code, ast.Assign | ast.Expr)
            names = {part.id for part in ast.walk(node.code) if isinstance(part, ast.Name)} & session.env.keys()
            env = {name: session.env[name] for name in names if isinstance(session.env[name], _PLAIN)}
            env |= {name: without_rows(session.env[name]) for name in names if is_table(session.env[name])}
            env[LIBRARY] = session.env[LIBRARY]
            plan = inside(node.code.value, "auto", "defer")
            return columns_of(env[LIBRARY].defer(eval(compile(ast.Expression(plan), "<completion>", "eval"), env)))
    return {}
