"""Spells constants. Unlike `ast.unparse`, it gives the same text on every version of Python."""

import ast
import re

from pyplyne.source import Source
from pyplyne.syntax.scanner import NUMBER

_ESCAPES = {"\\": "\\\\", "\n": "\\n", "\t": "\\t", "\r": "\\r"}


def constant(node: ast.Constant, source: Source, quote: str) -> str:
    value = node.value
    if isinstance(value, str):
        spans_lines = getattr(node, "lineno", None) != getattr(node, "end_lineno", None)
        return string(value, quote, spans_lines)
    if isinstance(value, bytes):
        return f"b{quote}{escaped(value.decode('latin-1'), quote).encode('ascii', 'backslashreplace').decode()}{quote}"
    if value is None or value is ... or isinstance(value, bool):
        return "..." if value is ... else repr(value)
    written = source.excerpt(source.span_of(node)) if hasattr(node, "lineno") else ""
    return written if re.fullmatch(NUMBER, written) else repr(value)


def string(text: str, quote: str = '"', spans_lines: bool = False) -> str:
    needs_escapes = escaped(text, "") != text.replace("\n", "\\n") or '"""' in text + '""'
    if spans_lines and "\n" in text and quote == '"' and not needs_escapes:
        return f'"""{text}"""'
    if quote == '"' and '"' in text and "'" not in text:
        quote = "'"
    if "\\" in text and text.isprintable() and quote not in text and not text.endswith("\\"):
        return f"r{quote}{text}{quote}"
    return f"{quote}{escaped(text, quote)}{quote}"


def escaped(text: str, quote: str) -> str:
    return "".join(
        _ESCAPES.get(char) or (f"\\{char}" if char == quote else char if char.isprintable() else ascii(char)[1:-1])
        for char in text
    )


def doubled(text: str) -> str:
    """As the fixed part of a template."""
    return text.replace("{", "{{").replace("}", "}}")
