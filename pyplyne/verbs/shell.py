"""Makes a bash script of a command's text and its values.

A value is put in a variable and never into the text, so bash can't take it for code. Only the way in which the text
refers to that variable depends on the quotes around it.
"""

import re
import shlex
from collections.abc import Sequence
from enum import Enum
from functools import lru_cache
from string import Formatter

_FIELD = "\0"
_NUMBER = re.compile(r"-?[0-9]+")
_HEREDOC = re.compile(r"""<<(-?)[ \t]*((?:'[^'\n]*'|"[^"\n]*"|[^\s;&|<>()'"])+)""")


class Quoting(Enum):
    """How a variable is referred to there."""

    NONE = '"${%s[@]}"'
    DOUBLE = "${%s[@]}"
    SINGLE = """'"${%s[@]}"'"""
    ESCAPES = """'"${%s[@]}"$'"""
    HEREDOC = "${%s[*]}"
    LITERAL_HEREDOC = "a here-document with a quoted delimiter takes no values"
    ARITHMETIC = "only a whole number can be put into the shell's arithmetic"


def script_of(template: str, values: Sequence[list[str]]) -> str:
    """`template` has `{}` for each value, which is a list of words."""
    if _FIELD in template:
        raise ValueError("a command can't hold a NUL character")
    text = "".join(part + _FIELD * (field is not None) for part, field, _, _ in Formatter().parse(template))
    if not values:
        return text
    variables, (script, *rest) = "", text.split(_FIELD)
    for number, (words, quoting, after) in enumerate(zip(values, _quoting_in(text), rest, strict=True)):
        if quoting not in (Quoting.SINGLE, Quoting.LITERAL_HEREDOC):
            script = _defused(script, quoting)
        if len(words) == 1 and _NUMBER.fullmatch(words[0]) and quoting in (Quoting.LITERAL_HEREDOC, Quoting.ARITHMETIC):
            script += words[0] + after
        elif quoting in (Quoting.LITERAL_HEREDOC, Quoting.ARITHMETIC):
            raise ValueError(quoting.value)
        else:
            variables += f"pyplyne_{number}=({shlex.join(words)}); "
            script += quoting.value % f"pyplyne_{number}" + after
    return variables + script


@lru_cache(maxsize=256)
def _quoting_in(text: str) -> tuple[Quoting, ...]:
    return tuple(_Scanner(text).scan())


def _defused(script: str, quoting: Quoting) -> str:
    """A backslash or dollar just before a value stands for itself."""
    is_dollar = script.endswith("$") and quoting is not Quoting.ESCAPES
    start = script[:-1] if is_dollar else script
    is_escaped = (len(start) - len(start.rstrip("\\"))) % 2
    if is_dollar:
        return script if is_escaped else start + "\\$"
    return script + "\\" * is_escaped


class _Scanner:
    """Finds the quoting at each field."""

    def __init__(self, text: str) -> None:
        self.text, self.at = text, 0
        self.found: list[Quoting] = []
        self.open: list[tuple[Quoting, str]] = [(Quoting.NONE, "")]  # each with what ends it
        self.heredocs: list[re.Match[str]] = []  # those that start on the next line

    def scan(self) -> list[Quoting]:
        while self.at < len(self.text):
            quoting, end = self.open[-1]
            if self._takes(_FIELD):
                self.found.append(quoting)
            elif end and self._takes(end):
                self.open.pop()
            elif quoting is not Quoting.SINGLE and self._takes("\\"):
                self.at += not self.text.startswith(_FIELD, self.at)
            elif quoting in (Quoting.SINGLE, Quoting.ESCAPES) or not self._opens(quoting):
                self.at += 1
        return self.found

    def _takes(self, start: str) -> bool:
        if found := self.text.startswith(start, self.at):
            self.at += len(start)
        return found

    def _opens(self, quoting: Quoting) -> bool:
        starts = [("$((", Quoting.ARITHMETIC, "))"), ("$(", Quoting.NONE, ")"), ("`", Quoting.NONE, "`")]
        if quoting is Quoting.ARITHMETIC:
            starts.append(("(", quoting, ")"))
        elif quoting is Quoting.NONE:
            if self._passes_lines():
                return True
            starts += [("((", Quoting.ARITHMETIC, "))"), ("(", quoting, ")"), ("$'", Quoting.ESCAPES, "'")]
            starts += [("'", Quoting.SINGLE, "'"), ('"', Quoting.DOUBLE, '"')]
        for start, inner, end in starts:
            if self._takes(start):
                self.open.append((inner, end))
                return True
        return False

    def _passes_lines(self) -> bool:
        """Comments and here-documents, in which a quote is just a character."""
        if self._takes("<<<"):
            return True
        if heredoc := _HEREDOC.match(self.text, self.at):
            if _FIELD in heredoc[0]:
                raise ValueError("a value can't be the delimiter of a here-document")
            self.heredocs.append(heredoc)
            self.at = heredoc.end()
        elif self.text[self.at] == "#" and (self.at == 0 or self.text[self.at - 1] in " \t\n;&|("):
            self._line(Quoting.NONE)
        elif self._takes("\n"):
            for heredoc in self.heredocs:
                delimiter = re.sub(r"""['"\\]""", "", heredoc[2])
                quoting = Quoting.HEREDOC if delimiter == heredoc[2] else Quoting.LITERAL_HEREDOC
                while self.at < len(self.text):
                    line = self._line(quoting)
                    self.at += 1
                    if line.lstrip("\t" * len(heredoc[1])) == delimiter:
                        break
            self.heredocs = []
        else:
            return False
        return True

    def _line(self, quoting: Quoting) -> str:
        line = self.text[self.at :].partition("\n")[0]
        self.found += [quoting] * line.count(_FIELD)
        self.at += len(line)
        return line
