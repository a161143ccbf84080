"""Says what is wrong where the parser stopped, in the terms of what the writer probably meant."""

import re
from collections.abc import Callable
from keyword import iskeyword
from typing import NamedTuple

from lark import UnexpectedToken

from pyplyne.source import Source, Span
from pyplyne.syntax.keywords import CLOSING, OPENING
from pyplyne.syntax.operators import LEVELS, STAGE_RULE
from pyplyne.syntax.scanner import CLOSERS
from pyplyne.syntax.tree import Lexeme, Mistake

_IN_PYTHON = "put this in a .py file beside the pipeline, and import it"
_STATEMENTS = {
    "def": f"write a lambda, as in `double = x => x * 2`; or {_IN_PYTHON}",
    "for": "use `xs |> map(...)`, or a comprehension: [f(x) for x in xs]",
    **dict.fromkeys(("if", "elif", "else"), "use an expression: `x = a if condition else b`"),
    "return": "a lambda gives the value of its expression: `x => x * 2`",
    "assert": "for a table, use `t |> check(condition, message)`",
    "del": "a value is freed by itself after its last use",
    "pass": "remove it",
    **dict.fromkeys(("while", "class", "with", "try", "except", "finally", "raise", "async"), _IN_PYTHON),
    **dict.fromkeys(("global", "nonlocal", "break", "continue"), _IN_PYTHON),
}
# Spellings from Python and other languages: what is wrong, and what to write.
_FOREIGN = {
    "%>%": ("`%>%` isn't the pipe here", "write |>"),
    "| >": ("the pipe has no space in it", "write |>"),
    "= >": ("the arrow has no space in it", "write =>"),
    ":=": ("`:=` isn't supported", "give the value a name in a statement of its own: name = value"),
    "->": ("`->` isn't an operator", "a lambda is written x => x + 1, and a pipe |>"),
    "&&": ("`&&` isn't an operator", "write `and`"),
    "||": ("`||` isn't an operator", "write `or`"),
    "===": ("`===` isn't an operator", "write =="),
    "<>": ("`<>` isn't an operator", "write !="),
    "=<": ("`=<` isn't an operator", "write <="),
    "%in%": ("`%in%` isn't an operator", "write `in`"),
}
_VALUE_STARTS = {"NAME", "COLUMN", "NUMBER", "STRING", "FSTRING_START", "NONE", "TRUE", "FALSE", "LBRACE", "SHAPE"}


class _Stop(NamedTuple):
    """The place where the parser stopped. `at` is past the last token if the statement ended too soon."""

    source: Source
    tokens: list[Lexeme]
    at: int
    expected: set[str]
    bracket: Lexeme | None  # the innermost one that is open
    beside: list[Lexeme]  # the earlier tokens of this argument or statement, less those in brackets

    @property
    def token(self) -> Lexeme:
        return self.tokens[min(self.at, len(self.tokens) - 1)]

    def kind(self, offset: int = 0) -> str:
        return self.tokens[self.at + offset].type if 0 <= self.at + offset < len(self.tokens) else ""

    def text(self, start: int, stop: int) -> str:
        """These tokens as typed, or dots if that is too much to show."""
        tokens = self.tokens[start:stop]
        text = self.source.excerpt(_span(tokens[0], tokens[-1])) if tokens else ""
        return text if 0 < len(text) <= 60 and "\n" not in text else "..."

    def mistake(self, message: str, hint: str) -> Mistake:
        return Mistake(message, self.token.span, hint)


def unclosed(bracket: Lexeme, *, incomplete: bool) -> Mistake:
    hint = f"add the closing `{CLOSERS[bracket.value]}`"
    return Mistake(f"this `{bracket}` is never closed", bracket.span, hint, incomplete=incomplete)


def explain(source: Source, tokens: list[Lexeme], error: UnexpectedToken, *, at_end: bool) -> Mistake:
    at = next((at for at, token in enumerate(tokens) if token is error.token), len(tokens))
    if at == len(tokens) and tokens[-1].type == "PIPE":
        return Mistake("nothing follows this `|>`", tokens[-1].span, "add a step, or remove it", incomplete=at_end)
    levels: list[tuple[Lexeme | None, list[Lexeme]]] = [(None, [])]
    for token in tokens[:at]:
        if token.type in OPENING:
            levels.append((token, []))
        elif token.type in CLOSING:
            levels.pop()
        elif token.type == "COMMA" and len(levels) > 1:
            levels[-1][1].clear()
        else:
            levels[-1][1].append(token)
    stop = _Stop(source, tokens, at, set(error.expected), *levels[-1])
    return next((mistake for rule in _RULES if (mistake := rule(stop))), None) or _unexpected(stop)


def _span(first: Lexeme, last: Lexeme) -> Span:
    return Span(first.line, first.column, last.end_line, last.end_column)


def _python_statement(stop: _Stop) -> Mistake | None:
    first = stop.tokens[0]
    if stop.at == 0 and first.value in _STATEMENTS and stop.kind(1) != "EQUAL":
        return stop.mistake(f"PyPlyne has no `{first}` statement", _STATEMENTS[first.value])
    if stop.at == 0 and first.type == "PIPE":
        return stop.mistake("this `|>` has nothing before it", "start with a value: sales |> where(amount > 0)")
    if stop.at == 0 and first.value == "//":
        return stop.mistake("`//` doesn't start a comment", "write #")
    if stop.at == 1 and first.value == "print" and stop.kind() in _VALUE_STARTS:
        return stop.mistake("`print` needs brackets", f"write print({stop.text(1, len(stop.tokens))})")
    if first.type == "FROM" and stop.kind() == "STAR":
        return stop.mistake("`import *` isn't supported", "name what you need: from module import a, b")
    if first.type == "FROM" and stop.at == 1 and stop.kind() in ("DOT", "ELLIPSIS"):
        return stop.mistake("an import can't start with a dot", "a file beside the pipeline is found by its name")
    if first.type in ("FROM", "IMPORT") and stop.kind(1) != "EQUAL" and stop.token.line == first.line:
        return _unexpected(stop, "write `import a.b as c` or `from a import b, c`, with no quotes or file extension")
    return None


def _foreign_spelling(stop: _Stop) -> Mistake | None:
    for token in stop.tokens[max(0, stop.at - 2) : stop.at + 1]:
        line = stop.source.line(token.line)
        for spelling, (message, hint) in _FOREIGN.items():
            end = token.column + len(spelling)
            reaches_stop = token.line == stop.token.line and end > stop.token.column
            if reaches_stop and line.startswith(spelling, token.column - 1):
                return Mistake(message, Span(token.line, token.column, token.line, end), hint)
    if stop.kind() == "BANG" and "NAME" in stop.expected:
        return stop.mistake("`!` isn't an operator", "write `not`")
    return None


def _reserved_word(stop: _Stop) -> Mistake | None:
    word = stop.token.value
    if not stop.kind() or not iskeyword(word):
        return None
    if word in ("await", "yield", "async") and stop.kind(1) in _VALUE_STARTS | {"FOR"}:
        return stop.mistake(f"`{word}` isn't supported", _IN_PYTHON)
    used_as_name = stop.kind() in ("RESERVED", "COLUMN", "FROM", "IMPORT", "AS") or stop.kind(-1) == "DOT"
    if "NAME" in stop.expected and (used_as_name or stop.kind(1) in {"EQUAL", "COMMA", *CLOSING}):
        hint = f"a column of that name goes in backticks: `{word}`" if stop.bracket else "choose another name"
        return stop.mistake(f"`{word}` is a reserved word", hint)
    return None


def _is_before_arrow(stop: _Stop) -> bool:
    """Whether `=>` follows the bracket that is open."""
    depth = 1
    for offset, token in enumerate(stop.tokens[stop.at :]):
        depth += (token.type in OPENING) - (token.type in CLOSING)
        if not depth:
            return stop.kind(offset + 1) == "ARROW"
    return False


def _assignment(stop: _Stop) -> Mistake | None:
    if stop.kind() == "COLON" and stop.at == 1 and stop.kind(-1) == "NAME":
        hint = f"write `{stop.tokens[0]} = ...`, or `param {stop.text(0, 3)}` for a parameter"
        return stop.mistake("only a `param` can have a type", hint)
    if stop.kind() != "EQUAL":
        return None
    kinds, before = [token.type for token in stop.beside], stop.tokens[stop.at - 1]
    target = stop.text(0, stop.at)
    if stop.bracket is not None:
        if kinds == ["STRING"] and stop.bracket.value == "(":
            return Mistake("a name left of `=` can't be in quotes", before.span, f"use backticks: `{before.meaning}`")
        if stop.bracket.value == "(" and _is_before_arrow(stop):
            return stop.mistake("the parameters before `=>` can't have defaults", "write lambda x, v=0: ...")
        hint = "a dict is written {key: value}" if stop.bracket.value == "{" else "to compare, write =="
        return stop.mistake("unexpected `=`", hint)
    span = _span(stop.tokens[0], before) if stop.at else stop.token.span
    if kinds == ["SHAPE", "NAME"]:
        return Mistake("shape annotations go on the right-hand side", span, f"write `{before} = {stop.tokens[0]} ...`")
    if kinds == ["PREFIX", "NAME"]:
        word = stop.tokens[0]
        return Mistake(f"`{word}` goes on the right-hand side", span, f"write `{before} = {word} ...`")
    if stop.at and before.value in LEVELS and before.touches(stop.token):
        name, value = stop.text(0, stop.at - 1), stop.text(stop.at + 1, len(stop.tokens))
        value = value if len(stop.tokens) == stop.at + 2 else f"({value})"
        hint = f"write `{name} = {name} {before} {value}`"
        return Mistake(f"`{before}=` isn't supported", _span(before, stop.token), hint)
    if "EQUAL" in kinds or "UNPACK" in kinds:
        return stop.mistake("a statement can assign only once", "use a statement for each name; to compare, write ==")
    if "COMMA" in kinds or stop.tokens[0].type in OPENING:
        return Mistake("only names can be assigned to", span, "write `a, b = ...`")
    if before.type in ("RSQB", "COLUMN"):
        return Mistake(f"can't assign to {target}", span, "to set a column, write `t = t |> mutate(name = ...)`")
    return Mistake("only a name can be assigned to", span, "write name = value; to compare, write ==")


def _pipe_target(stop: _Stop) -> Mistake | None:
    kinds = [token.type for token in stop.beside]
    if "PIPE" not in kinds or not stop.kind():
        return None
    if stop.kind() in ("LAMBDA", "FN", "ARROW") and "PIPE" in kinds[-2:]:
        return stop.mistake("a lambda after `|>` needs brackets", "write value |> (x => ...)")
    if kinds[-1] == "PIPE" and stop.kind(-1) == "PIPE":
        return stop.mistake(STAGE_RULE, "for example xs |> f(1)")
    in_stage = set(kinds[len(kinds) - kinds[::-1].index("PIPE") :]) <= {"NAME", "DOT"}
    if in_stage and (stop.token.value in LEVELS or stop.kind() == "IF"):
        start = stop.at - 1 if stop.bracket else 2 * (stop.tokens[1].type == "EQUAL")
        pipeline = "... |> ..." if stop.bracket else stop.text(start, stop.at)
        return stop.mistake(STAGE_RULE, f"put the pipeline in brackets: ({pipeline}) {stop.token} ...")
    return None


def _misplaced_form(stop: _Stop) -> Mistake | None:
    if stop.kind() == "PREFIX" and stop.kind(-1) == "SHAPE":
        shape = stop.tokens[stop.at - 1]
        return stop.mistake(f"`{stop.token}` comes before `{shape}`", f"write `{stop.token} {shape} ...`")
    if stop.kind() in ("SHAPE", "PREFIX", "LAMBDA", "FN") and "NAME" in stop.expected:
        return stop.mistake(f"`{stop.token}` needs brackets here", f"write ({stop.token} ...)")
    if "ELSE" in stop.expected and "IF" in [token.type for token in stop.beside] and stop.kind() not in _VALUE_STARTS:
        words = [token.type for token in stop.beside]
        if words.count("IF") > words.count("ELSE") and "FOR" not in words:
            return stop.mistake("this `if` has no `else`", "write `a if condition else b`")
    if stop.kind() == "RBRACE" and stop.kind(-1) == "LBRACE":
        return stop.mistake("this f-string has an empty field", "put a value in it, or write {{}} for braces")
    return None


def _next_line(stop: _Stop) -> Mistake | None:
    """A statement that was indented by accident, and so was read as more of the one above."""
    if stop.bracket is None and stop.at and stop.kind() in _VALUE_STARTS | {"IMPORT", "FROM"}:
        previous = stop.tokens[stop.at - 1]
        if previous.end_line < stop.token.line and previous.type != "PIPE":
            message = f"this line is indented, so it continues the statement on line {stop.tokens[0].line}"
            return stop.mistake(message, "remove the indentation to start a statement, or begin the line with |>")
    return None


def _unexpected(stop: _Stop, hint: str | None = None) -> Mistake:
    shown = "a string" if "STRING" in stop.token.type else f"`{stop.token[:40].strip('`')}`"
    if not stop.kind():
        hint = hint or "finish it; to go on in the next line, indent that line"
        return stop.mistake(f"the statement ends too soon, after {shown}", hint)
    previous = stop.tokens[stop.at - 1]
    if hint:
        pass
    elif "NUMBER" in stop.expected:
        hint = f"a value should follow `{previous}`" if stop.at else "a statement starts with a name or a value"
    elif stop.kind(-1) == "NUMBER" and previous.touches(stop.token) and re.match(r"\w", stop.token):
        hint = "a name can't start with a digit; a column of such a name goes in backticks"
    elif "NAME" in stop.expected:
        hint = f"a name should follow `{previous}`"
    elif stop.kind() in _VALUE_STARTS and stop.bracket:
        spaced_name = stop.kind() == stop.kind(-1) == "NAME" and previous.line == stop.token.line
        hint = "is a comma missing before it?"
        hint += f" A column with a space goes in backticks: `{previous} {stop.token}`" if spaced_name else ""
    elif stop.kind() in _VALUE_STARTS:
        hint = "is an operator or |> missing before it?"
    else:
        hint = "remove it, or check the brackets before it"
    return stop.mistake(f"unexpected {shown.removeprefix('a ')}", hint)


_RULES: tuple[Callable[[_Stop], Mistake | None], ...] = (
    _python_statement,
    _foreign_spelling,
    _reserved_word,
    _next_line,
    _assignment,
    _pipe_target,
    _misplaced_form,
)
