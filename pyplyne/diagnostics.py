"""The one form in which a mistake in a program is reported, whichever stage finds it."""

import re
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple, TypeVar

from pyplyne.secrets import redact, redact_error
from pyplyne.source import Source, Span

Phase = Literal["parse", "compile", "runtime"]
E = TypeVar("E", bound=BaseException)

HINT = "hint: "
EXCERPT_WIDTH = 160


class Call(NamedTuple):
    """Where a statement calls a lambda."""

    source: Source
    span: Span


class Diagnostic(NamedTuple):
    message: str
    phase: Phase
    source: Source | None = None
    span: Span | None = None
    hint: str | None = None
    node: str | None = None
    error_type: str = "SyntaxError"
    severity: Literal["error", "warning"] = "error"
    call: Call | None = None  # for a mistake inside a lambda

    def reached_by(self, call: Call | None) -> "Diagnostic":
        """A call that the mistake lies in, as in one of its arguments, adds nothing."""
        if call is None or self.span is None:
            return self
        is_inside = call.source is self.source and call.span[:2] <= self.span[:2] and self.span[2:] <= call.span[2:]
        return self if is_inside else self._replace(call=call)

    def masked(self) -> "Diagnostic":
        """With no secrets in its own words."""
        return self._replace(message=redact(self.message), hint=self.hint and redact(self.hint))

    def excerpt(self) -> tuple[str, str]:
        """The source line, and a line of carets that marks the span in it."""
        if self.source is None or self.span is None:
            return "", ""
        line = self.source.line(self.span.line)
        end = self.span.end_column - 1 if self.span.end_line == self.span.line else len(line)
        shown = redact(line)
        start, end = (_offset_after_redaction(line, shown, offset) for offset in (self.span.column - 1, end))
        left = max(0, start - EXCERPT_WIDTH // 2) if end > EXCERPT_WIDTH else 0
        line = shown[left : left + EXCERPT_WIDTH].replace("\t", " ")
        before, marked = line[: start - left], line[start - left : end - left]
        return line, " " * _width(before) + "^" * max(1, _width(marked))

    def _quoted(self) -> list[str]:
        if not (self.source and self.span):
            return []
        (text, caret), number = self.excerpt(), str(self.span.line)
        return [f"  {number} | {text}", f"  {' ' * len(number)} | {caret}"]

    def display(self) -> str:
        place = f"{self.source.name}:" if self.source else ""
        place += f"{self.span.line}:{self.span.column}:" if self.span else ""
        within = f" in {self.node}" if self.node else ""
        lines = [f"{place} {self.severity}{within}: {self.message}".lstrip()]
        lines += self._quoted()
        if self.call:
            source, span = self.call
            lines += [f"  called at {source.name}:{span.line}:{span.column}:"]
            lines += self._replace(source=source, span=span)._quoted()
        if self.hint:
            lines.append(f"  {HINT}{self.hint}")
        return redact("\n".join(lines))

    def as_dict(self) -> dict[str, Any]:
        (text, caret), masked = self.excerpt(), self.masked()
        return {
            "phase": self.phase,
            "error_type": self.error_type,
            "message": masked.message,
            "filename": self.source.name if self.source else None,
            "line": self.span.line if self.span else None,
            "column": self.span.column if self.span else None,
            "source": text,
            "caret": caret,
            "hint": masked.hint,
            "display": self.display(),
        }


class CompileError(SyntaxError):
    """A program that can't run. `diagnostics` has every mistake found, and `diagnostic` the first."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        self.diagnostics = diagnostics
        self.diagnostic = first = diagnostics[0]
        super().__init__(first.message)
        if first.source and first.span:
            self.filename, self.text = first.source.name, first.source.line(first.span.line)
            self.lineno, self.offset, self.end_lineno, self.end_offset = first.span
        redact_error(with_hint(self, first.hint))  # every function of the Python API may raise it

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.diagnostics


class PyPlyneParseError(CompileError):
    """Text that isn't a program. `incomplete` says that more lines could still make it one."""

    incomplete = False


class UsageError(ValueError):
    """A bad target, parameter or option. Nothing has run."""


class PermanentError(ValueError):
    """A failure that no further attempt would mend, so `--retries` makes none."""


class LabelledMessage(str):
    """An exception's argument that already says which file or table failed, whatever the exception's type."""

    __slots__ = ()


def mentions_type(error: TypeError, kind: type) -> bool:
    """Python names the type that it refused only in its text, so this may choose a wording and nothing else."""
    return bool(re.search(rf"\b{kind.__name__}\b", str(error)))


def with_hint(error: E, hint: str | None) -> E:
    """Attaches advice to an exception, which keeps its own type: `raise with_hint(TypeError(...), "try ...")`."""
    if hint:
        error.add_note(HINT + hint)
    return error


def hint_of(error: BaseException) -> str | None:
    notes: list[str] = getattr(error, "__notes__", [])
    return next((note.removeprefix(HINT) for note in notes if note.startswith(HINT)), None)


def did_you_mean(name: str, candidates: Iterable[str]) -> str | None:
    from difflib import get_close_matches

    by_lower_case = {candidate.lower(): candidate for candidate in candidates}
    typed = name.lower()[:200]
    meant = next((each for each in get_close_matches(typed, by_lower_case, n=10) if _could_mean(typed, each)), None)
    return None if meant is None else f"did you mean `{by_lower_case[meant]}`?"


def _could_mean(typed: str, similar: str) -> bool:
    """Letters may be swapped, left out or added. A wrong one makes a short name another word, as in `log` and `lag`."""
    from difflib import SequenceMatcher

    shorter, longer = sorted((typed, similar), key=len)
    letters, starts_alike = iter(longer), typed[:1] == similar[:1]
    is_abridged = starts_alike and all(letter in letters for letter in shorter)
    is_close = SequenceMatcher(None, typed, similar).ratio() >= (0.75 if starts_alike else 0.8)
    return is_close or is_abridged or shorter in re.split(r"[\W_]", longer) or sorted(typed) == sorted(similar)


def _offset_after_redaction(line: str, shown: str, offset: int) -> int:
    """Masking a secret changes the line's length, and the carets have to follow."""
    if shown[:offset] == line[:offset]:
        return offset
    return max(0, len(shown) - len(redact(line[offset:])))


def _width(text: str) -> int:
    from unicodedata import combining, east_asian_width

    return sum(0 if combining(char) else 2 if east_asian_width(char) in "WF" else 1 for char in text)


def counted(number: int, noun: str = "row") -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
