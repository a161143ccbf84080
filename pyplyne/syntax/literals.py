"""What numbers, strings and names mean. Each function raises `Mistake` for text that means nothing."""

import codecs
import keyword
import re
import unicodedata

from pyplyne.source import Span
from pyplyne.syntax.limits import MAX_DIGITS
from pyplyne.syntax.tree import Lexeme, Mistake

_BYTE_ESCAPES = r"""\\(?:[0-7]{1,3}|x[0-9a-fA-F]{0,2}|[\n\\'"abfnrtv]"""
_BYTE_ESCAPE = re.compile(_BYTE_ESCAPES + ")")
_ESCAPE = re.compile(_BYTE_ESCAPES + r"|u[0-9a-fA-F]{0,4}|U[0-9a-fA-F]{0,8}|N(?:\{[\w -]*\})?)")
_DRIVE = re.compile(r"[A-Za-z]:[\\/]")


def number(token: Lexeme) -> int | float | complex:
    text = token.value.lower()
    if len(text) > MAX_DIGITS:
        raise Mistake(f"this number is too long: the limit is {MAX_DIGITS:,} digits", token.span, "put it in quotes")
    try:
        if text.endswith("j"):
            return complex(text)
        return float(text) if "." in text or ("e" in text and "x" not in text) else int(text, 0)
    except ValueError:
        if text.isdigit():
            hint = f'write {text.lstrip("0")}, or "{text}" for text; a date is date(2024, 1, 5)'
            raise Mistake("a whole number can't start with 0", token.span, hint) from None
        hint = "numbers look like 1_000, 2.5 or 1e6; a column whose name starts with a digit goes in backticks"
        raise Mistake(f"`{token}` isn't a number", token.span, hint) from None


def name(token: Lexeme) -> str:
    """A name that isn't all ASCII, in the form in which Python compares names."""
    text: str = token.value
    if not text.isidentifier():
        offset = next(at for at, char in enumerate(text) if not ("_" + char if at else char).isidentifier())
        raise stray_character(text[offset], token.line, token.column + offset)
    normal = unicodedata.normalize("NFKC", text)
    if keyword.iskeyword(normal):
        raise Mistake(f"`{text}` is the keyword `{normal}` in other letters", token.span, f"write {normal}")
    return normal


def stray_character(char: str, line: int, column: int) -> Mistake:
    span = Span(line, column, line, column + 1)
    described = f"U+{ord(char):04X} {unicodedata.name(char, '').lower()}".strip()
    category = unicodedata.category(char)
    if char in "“”„‘’‚«»´":
        return Mistake(f"{char} is a curly quote ({described})", span, "use straight quotes: \" or '")
    if category == "Zs":
        kind = "non-breaking" if "no-break" in described else "special"
        return Mistake(f"this is a {kind} space ({described})", span, "replace it with an ordinary space")
    if not char.isprintable():
        hint = "save the file as UTF-8" if char == "\0" else "delete it"
        return Mistake(f"there is an invisible character here ({described})", span, hint)
    plain = "-" if category == "Pd" else _LOOKALIKES.get(char, unicodedata.normalize("NFKC", char))
    hint = "text goes in quotes, and a column's name in backticks"
    if plain != char and plain.isascii() and not plain.isalnum():
        hint = f"write {plain}"
    return Mistake(f"unexpected character {char} ({described})", span, _ADVICE.get(char, hint))


_LOOKALIKES = {"−": "-", "×": "*", "÷": "/", "≤": "<=", "≥": ">=", "≠": "!=", "▷": "|>", "⇒": "=>"}
_ADVICE = {
    ";": "put each statement on a line of its own",
    "?": "a conditional is written `a if condition else b`",
    "$": 'a column is t["name"], or just its name inside a verb',
    "\\": "a path goes in quotes; a backslash that joins lines must be the last character of its line",
}


def string(token: Lexeme) -> str | bytes:
    text: str = token.value
    quoted = text.lstrip("rRbBuU")
    prefix = text[: -len(quoted)].lower()
    width = 3 if quoted.startswith(('"""', "'''")) else 1
    body = quoted[width:-width]
    if "b" in prefix and not body.isascii():
        raise Mistake("bytes can only hold ASCII characters", token.span, 'write "...".encode()')
    ends_in_backslash = (len(body) - len(body.rstrip("\\"))) % 2  # only a Windows folder is scanned so
    if "r" not in prefix and "\\" in body and not ends_in_backslash:
        (body,) = unescape([body], token.span, as_bytes="b" in prefix)
    return bytes(ord(char) % 256 for char in body) if "b" in prefix else body


def unescape(parts: list[str], span: Span, *, as_bytes: bool = False) -> list[str]:
    """The parts of one literal, with Python's escapes applied; a Windows path that Python rejects stays as typed."""
    try:
        return [(_BYTE_ESCAPE if as_bytes else _ESCAPE).sub(_character, part) for part in parts]
    except UnicodeDecodeError as error:
        if _DRIVE.match(parts[0]):
            return parts
        hint = 'to keep backslashes as typed, write r"..."'
        raise Mistake(f"`{error.object.decode()}` isn't a valid escape in this string", span, hint) from None


def _character(match: re.Match[str]) -> str:
    escape = match.group()
    return chr(int(escape[1:], 8)) if escape[1].isdigit() else codecs.decode(escape.encode(), "unicode_escape")
