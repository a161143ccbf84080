"""Cuts the text into statements, and a statement into tokens."""

import keyword
import re
from functools import cache
from itertools import accumulate

from pyplyne.source import Source, Span
from pyplyne.syntax import literals
from pyplyne.syntax.layout import LineStarts
from pyplyne.syntax.limits import MAX_NESTING
from pyplyne.syntax.tables import terminal_names
from pyplyne.syntax.tree import Comment, Lexeme, Mistake, UnclosedString, lexeme

NUMBER = r"0[xX][0-9a-fA-F_]+|0[oObB][0-9_]+|(?:[0-9][0-9_]*\.?[0-9_]*|\.[0-9][0-9_]*)(?:[eE][-+]?[0-9][0-9_]*)?[jJ]?"


def _string(q: str) -> str:
    triple = rf"{q * 3}(?:[^{q}\\]++|\\.|{q}(?!{q * 2}))*+{q * 3}"
    # "C:\data\" ends at that quote if an argument or the line ends there, and the line's other quotes pair up.
    other = rf"[^{q}\n]{{0,999}}+"
    paired = rf"(?=(?:{other}{q}{other}{q}){{0,20}}{other}(?:\n|\Z))"
    folder = rf"{q}[A-Za-z]:(?=\\)[^{q}\n]*\\{q}(?= *(?:[,)\]}}+|#\n]|\Z)){paired}"
    return rf"{triple}|{folder}|(?!{q * 3}){q}(?:[^{q}\\\n]++|\\.)*+{q}"


_TOKEN = re.compile(
    r"[ \t\f]*+(?:"
    + "|".join(
        f"(?P<{kind}>{pattern})"
        for kind, pattern in {
            "OPEN": r"[(\[{]",
            "CLOSE": r"[)\]}]",
            "FSTRING_START": r"""(?i:fr?|rf)(?:"{3}|'{3}|"|')""",
            "STRING": r"(?i:rb?|br?|u)?(?:" + _string('"') + "|" + _string("'") + ")",
            "UNCLOSED": r"""(?i:rb?|br?|u)?(?:"{3}|'{3}|"|')""",
            "NAME": r"(?:[A-Za-z_]|[^\0-\x7f])(?:\w|[^\0-\x7f])*+",
            "NUMBER": NUMBER,
            "MARK": r"\|>|=>|\*\*|//|<<|>>|[<>=!]=|\.\.\.|[-+*/%@&|^~<>=!.,:]",
            "NEWLINE": r"\n",
            "COLUMN": r"`[^`\n]*`",
            "COMMENT": r"#[^\n]*",
            "JOINT": r"\\(?:\n|\Z)",
            "END": r"\Z",
            "STRAY": r".",
        }.items()
    )
    + ")",
    re.DOTALL,
)
_NEW_STATEMENT = re.compile(r"(?:param +)?\w+ *=(?![=>])|(?:import|from) ")
CLOSERS = {"(": ")", "[": "]", "{": "}"}
# No variable can have these names, and they mean nothing inside brackets: `where(class == 1)` reads a column.
STATEMENT_WORDS = set(keyword.kwlist) - {"async", "await", "yield", "import", "from", "as"}


@cache
def _fstring_text(quote: str, raw: bool, in_spec: bool) -> re.Pattern[str]:
    named = "" if raw else r"\\N\{[\w -]*\}|"
    doubled = "" if in_spec else r"|\{\{|\}\}"
    newline = r"\n" if len(quote) == 1 else ""
    return re.compile(rf"(?:{named}\\[^{{}}]|(?!{quote})[^{{}}{newline}]{doubled})*+")


class Scanner:
    """After `scan`, whether it raised or not, `tokens` and `opened` say how far it got."""

    def __init__(self, source: Source, layout: LineStarts) -> None:
        self.comments: list[Comment] = []
        self.tokens: list[Lexeme] = []
        self.opened: list[Lexeme] = []  # brackets and f-strings
        self.line = 1
        self._text, self._layout, self._terminals = source.text, layout, terminal_names()
        self._starts = [0, *accumulate((len(line) + 1 for line in source.lines), initial=0)]
        self._position = 0

    def scan(self, line: int) -> None:
        """Reads the statement that starts on this line. It stops early, with brackets open, at another statement."""
        self.tokens, self.opened, self.line, self._position = [], [], line, self._starts[line]
        indent = self._layout.indent(line)
        while self._scan_line():
            following = self._layout.next_code(self.line + 1)
            if following == self._layout.end or not self._goes_on(following, indent):
                return
            while self.line < following - 1:  # for the comments in between
                self.line += 1
                self._scan_line()
            self.line = following

    @property
    def at_end(self) -> bool:
        return self._layout.next_code(self.line + 1) == self._layout.end

    def _goes_on(self, line: int, indent: int) -> bool:
        last = self.tokens[-1].value if self.tokens else ""
        if self._layout.continues(line, indent):
            return True
        starts_anew = _NEW_STATEMENT.match(self._layout.code(line))
        if not self.opened:
            return last == "|>" and not starts_anew
        return last in ("(", ",", "lambda") or not starts_anew

    def _scan_line(self, field: Lexeme | None = None) -> bool:
        """Reads past the next line end, or up to the end of an f-string's `field`. False at the end of the text."""
        terminals, opened = self._terminals, self.opened
        while True:
            match = _TOKEN.match(self._text, self._position)
            assert match and match.lastgroup
            kind = match.lastgroup
            text = match[kind]
            self._position = match.end() - len(text)
            if field is not None and opened[-1] is field and text in ("}", ":"):
                return False
            if kind == "NAME":
                self._word(text)
            elif kind == "MARK":
                self._take(terminals[text], text)
            elif kind == "OPEN":
                self._open(self._take(terminals[text], text))
            elif kind == "CLOSE":
                self._close(self._take(terminals[text], text))
            elif kind in ("NEWLINE", "END"):
                self._position += len(text)
                return kind == "NEWLINE"
            else:
                self._other(kind, text)

    def _take(self, kind: str, text: str) -> Lexeme:
        line, start = self.line, self._position
        self._position = end = start + len(text)
        if "\n" in text:
            self.line += text.count("\n")
        column, end_column = start - self._starts[line] + 1, end - self._starts[self.line] + 1
        token = lexeme(kind, text, text, line, column, self.line, end_column)
        self.tokens.append(token)
        return token

    def _word(self, text: str) -> None:
        token = self._take(self._terminals.get(text, "NAME"), text)
        if not text.isascii():
            token.meaning = literals.name(token)
        elif token.type == "NAME" and keyword.iskeyword(text):
            token.type = "COLUMN" if self.opened and text in STATEMENT_WORDS else "RESERVED"

    def _other(self, kind: str, text: str) -> None:
        token = self._take(kind, text)
        if kind == "NUMBER":
            token.meaning = literals.number(token)
        elif kind == "STRING":
            token.meaning = literals.string(token)
        elif kind == "FSTRING_START":
            self._fstring(token)
        elif kind == "COLUMN" and text != "``":
            token.meaning = text[1:-1]
        else:
            self.tokens.pop()
            if kind == "COMMENT":
                self.comments.append(Comment(text, token.span))
            elif kind != "JOINT" or not self.tokens or self._position == len(self._text):
                raise self._unreadable(token)

    def _unreadable(self, token: Lexeme) -> Mistake:
        if token.type == "JOINT":
            return Mistake("this backslash joins nothing", token.span, "remove it", incomplete=bool(self.tokens))
        if token.type == "UNCLOSED":
            in_field = self.opened[-2:-1] and self.opened[-2].type == "FSTRING_START"
            return _unclosed_field(self.opened[-1]) if in_field else _unclosed_string(token)
        if token.value.startswith("`"):
            problem = "these backticks are empty" if token.type == "COLUMN" else "this backtick is never closed"
            return Mistake(problem, token.span, "a column's name goes between two backticks: `unit price`")
        return literals.stray_character(token.value, token.line, token.column)

    def _open(self, token: Lexeme) -> None:
        if len(self.opened) == MAX_NESTING:
            message = f"brackets are nested too deeply: the limit is {MAX_NESTING}"
            raise Mistake(message, token.span, "give the inner parts names of their own")
        self.opened.append(token)

    def _close(self, token: Lexeme) -> None:
        opener = self.opened[-1] if self.opened else None
        if opener is not None and CLOSERS[opener.value] == token.value:
            self.opened.pop()
            return
        self.tokens.pop()
        if opener is None:
            raise Mistake(f"this `{token}` closes nothing", token.span, "remove it, or add its opening bracket")
        message = f"this `{token}` doesn't match the `{opener}` on line {opener.line}"
        raise Mistake(message, token.span, f"close that with `{CLOSERS[opener.value]}` first")

    def _fstring(self, start: Lexeme) -> None:
        self._open(start)
        quote = start.value.lstrip("fFrR")
        parts: list[Lexeme] = []
        self._fstring_parts(start, parts, in_spec=False)
        if not self._text.startswith(quote, self._position):
            if self._text.startswith("}", self._position):
                raise Mistake("this `}` closes nothing", self._take("RBRACE", "}").span, "write }} for a brace")
            raise _unclosed_string(start)
        end = self._take("FSTRING_END", quote)
        self.opened.pop()
        if "r" not in start.value.lower():
            span = Span(start.line, start.column, end.end_line, end.end_column)
            for part, text in zip(parts, literals.unescape([part.meaning for part in parts], span), strict=True):
                part.meaning = text

    def _fstring_parts(self, start: Lexeme, parts: list[Lexeme], *, in_spec: bool) -> None:
        """Reads text and fields, and adds the tokens of text to `parts`."""
        pattern = _fstring_text(start.value.lstrip("fFrR"), "r" in start.value.lower(), in_spec)
        is_triple = start.value.endswith(('"""', "'''"))
        while True:
            match = pattern.match(self._text, self._position)
            if match and match[0]:
                parts.append(self._take("FSTRING_TEXT", match[0]))
                parts[-1].meaning = _undouble(match[0])
            if not self._text.startswith("{", self._position):
                return
            self._open(field := self._take("LBRACE", "{"))
            while self._scan_line(field):
                if not is_triple:
                    raise _unclosed_field(field)
                self.line += 1
            if self._text.startswith(":", self._position):
                self._take("COLON", ":")
                self._fstring_parts(start, parts, in_spec=True)
            if not self._text.startswith("}", self._position):
                raise _unclosed_field(field, incomplete=is_triple and self._position == len(self._text))
            self._close(self._take("RBRACE", "}"))


def _undouble(text: str) -> str:
    return re.sub(r"(\\\\|\\N\{[\w -]+\})|([{}])\2", r"\1\2", text) if "{" in text or "}" in text else text


def _unclosed_string(start: Lexeme) -> Mistake:
    quote = start.value.lstrip("rRbBuUfF")
    hint = f"end it with {quote}" + ("" if len(quote) == 3 else f" on this line, or use {quote * 3} for several lines")
    return UnclosedString("this string is never closed", start.span, hint, incomplete=len(quote) == 3)


def _unclosed_field(field: Lexeme, *, incomplete: bool = False) -> Mistake:
    hint = "end the field with }, or write {{ for a brace"
    return Mistake("this `{` in an f-string is never closed", field.span, hint, incomplete=incomplete)
