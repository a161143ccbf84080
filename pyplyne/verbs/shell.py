"""Makes a bash script of a command's text and its values.

A value is put in a variable and never into the text, so bash can't take it for code. Only the way in which the text
refers to that variable depends on the quotes around it, and no way lets bash split it, even if we misjudge those.
"""

import re
import shlex
from collections.abc import Sequence
from enum import Enum
from functools import lru_cache
from string import Formatter

from pyplyne.diagnostics import with_hint

_FIELD = "\0"
_NUMBER = re.compile(r"-?[0-9]+")
_HEREDOC = re.compile(r"""<<(-?)[ \t]*((?:'[^'\n]*'|"[^"\n]*"|[^\s;&|<>()'"])+)""")

_CASE = re.compile(r"(?:^|[;&|(){!\n`]|\b(?:if|then|elif|else|while|until|do|time)\s)\s*case\Z")
_ARITHMETIC_IN_BRACES = re.compile(r"\$\{[#!]?(?:\w+(?:\[[@*]\])?|[@*])(?:(\[)(?![@*])|:(?![-=?+]))")
_CONDITION = re.compile(r"\[\[\s.*?\s\]\]", re.DOTALL)
_COMPARISON = re.compile(r"\S+\s+-(?:eq|ne|lt|le|gt|ge)\s+\S+")
_PLAIN_ARITHMETIC = re.compile(r"\$\(\([-+*/%<>\s0-9]*\)\)|\$\{\w+:[-: 0-9]+\}")
# Where bash reads text as arithmetic or as a variable's name, it runs the commands in a subscript. A value can get
# there through any variable, pipe or function, so these count wherever they are in the command.
_EVALUATES = re.compile(
    r"""(?<![<>])\(\( | \$\[ | \[\[\s.*\s-(?:eq|ne|lt|le|gt|ge)\s | \[\[\s(?:.*\W)?-v\s
    | \$\{! | \$\{\#?\w+\[(?![@*0-9]\]) | \$\{[^}:]*:(?![-=?+]) | @P\} | \]\+?= | >&\s*["']*[$`\0]
    | (?<![\w./-])(?:let|declare|typeset|local|readonly|compgen|wait\s+-\w*p)\s
    | \b(?:S?RANDOM|OPTIND|HISTCMD|SECONDS|PS4)\b(?<!\$RANDOM)
    | (?<![\w./-])(?:read|unset|mapfile|readarray|getopts|export)\s[^;&|<>\n=]*[$`\0]
    | (?<![\w./\[-])(?:printf|test|\[)\s+(?:!\s+)?["']*(?:-v|[$`\0])""",
    re.VERBOSE | re.DOTALL,
)
_HAS_EFFECT = re.compile(r"[$`\[=]|[<>]\(")  # if it is evaluated


class Quoting(Enum):
    """How a variable is referred to there."""

    NONE = '${NAME+"${NAME[@]}"}'  # this is quoted whether or not it is between double quotes
    DOUBLE = '${NAME[@]+"${NAME[@]}"}'  # so is this, and there an empty list is no word
    SINGLE = """'${NAME+"${NAME[@]}"}'"""
    ESCAPES = """'${NAME+"${NAME[@]}"}$'"""
    HEREDOC = '${NAME+"${NAME[*]}"}'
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
        if quoting in (Quoting.LITERAL_HEREDOC, Quoting.ARITHMETIC):
            if not _is_number(words):
                raise ValueError(quoting.value)
            is_negative = quoting is Quoting.ARITHMETIC and words[0].startswith("-")
            script += " " * is_negative + words[0] + after  # `${s:-1}` means something else
        else:
            variables += f"pyplyne_{number}=({shlex.join(words)}); "
            script += quoting.value.replace("NAME", f"pyplyne_{number}") + after
    _refuse_evaluated(text, values)
    return variables + script


def _is_number(words: list[str]) -> bool:
    return len(words) == 1 and bool(_NUMBER.fullmatch(words[0]))


def _refuse_evaluated(text: str, values: Sequence[list[str]]) -> None:
    first, *rest = text.split(_FIELD)
    text = first + "".join(("0" if _is_number(v) else _FIELD) + after for v, after in zip(values, rest, strict=True))
    if any(_FIELD in each for condition in _CONDITION.findall(text) for each in _COMPARISON.findall(condition)):
        raise ValueError(Quoting.ARITHMETIC.value)
    effect = next((found for words in values for word in words if (found := _HAS_EFFECT.search(word))), None)
    if effect and (construct := _EVALUATES.search(_PLAIN_ARITHMETIC.sub("0", text))):
        shown = construct[0].replace(_FIELD, "{...}").strip()
        error = ValueError(f"a value holds {effect[0]}, which bash could run as code in a command that has {shown}")
        raise with_hint(error, "do that part in the pipeline, or in a command of its own")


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

    def __init__(self, text: str, quoting: Quoting = Quoting.NONE) -> None:
        self.text, self.at = text, 0
        self.found: list[Quoting] = []
        self.open: list[tuple[Quoting, str]] = [(quoting, "")]  # each with what ends it
        self.heredocs: list[re.Match[str]] = []  # those that start on the next line

    def scan(self) -> list[Quoting]:
        while self.at < len(self.text):
            quoting, end = self.open[-1]
            if self._takes(_FIELD):
                self.found.append(quoting)
            elif end and (self._takes_word(end) if end.isalpha() else self._takes(end)):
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

    def _takes_word(self, word: str) -> bool:
        before, after = self.text[self.at - 1 : self.at], self.text[self.at + len(word) :][:1]
        return before in " \t\n;&|()`" and after in " \t\n;&|<>)`" and self._takes(word)

    def _opens(self, quoting: Quoting) -> bool:
        starts = [("$((", Quoting.ARITHMETIC, "))"), ("$(", Quoting.NONE, ")"), ("`", Quoting.NONE, "`")]
        starts.append(("$[", Quoting.ARITHMETIC, "]"))
        if braces := _ARITHMETIC_IN_BRACES.match(self.text, self.at):
            starts.append((braces[0], Quoting.ARITHMETIC, "]" if braces[1] else "}"))
        if quoting is Quoting.ARITHMETIC:
            starts += [("(", quoting, ")"), ("[", quoting, "]"), ("{", quoting, "}")]
        elif quoting is Quoting.NONE:
            if self._passes_lines():
                return True
            if self._takes_word("case"):
                if _CASE.search(self.text, 0, self.at):  # its patterns end in a `)` that closes nothing
                    self.open.append((quoting, "esac"))
                return True
            starts += [("<(", quoting, ")"), (">(", quoting, ")")]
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
            self.found += [Quoting.NONE] * self._line().count(_FIELD)
        elif self._takes("\n"):
            for heredoc in self.heredocs:
                delimiter = re.sub(r"""['"\\]""", "", heredoc[2])
                start = self.at
                while self.at < len(self.text):
                    line = self._line()
                    self.at += 1
                    if line.lstrip("\t" * len(heredoc[1])) == delimiter:
                        break
                body = self.text[start : self.at]
                if delimiter == heredoc[2]:
                    self.found += _Scanner(body, Quoting.HEREDOC).scan()
                else:
                    self.found += [Quoting.LITERAL_HEREDOC] * body.count(_FIELD)
            self.heredocs = []
        else:
            return False
        return True

    def _line(self) -> str:
        line = self.text[self.at :].partition("\n")[0]
        self.at += len(line)
        return line
