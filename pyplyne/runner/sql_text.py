"""What the SQL of an `execute` says that it reads and fills. This is evidence for an order, and no proof."""

import re

TABLE_NAME = r'(?:"[^"]+"|[\w$]+)(?:\.(?:"[^"]+"|[\w$]+))*'

_INERT = re.compile(r"""("[^"]*")|'[^']*'|--[^\n]*|/\*.*?(?:\*/|$)""", re.DOTALL)
_DELETE = re.compile(r"\bdelete\s+from\b", re.IGNORECASE)
_USING = re.compile(
    rf"\b(?:delete|merge\s+into)\s+{TABLE_NAME}(?:\s+as)?(?:\s+\w+)?\s+using\b",
    re.IGNORECASE,
)
_QUERY = re.compile(r"\b(?:select|from|call)\b.*", re.IGNORECASE | re.DOTALL)
_FILLED = re.compile(
    rf"\b(?:into|update|(?:table|view)(?:\s+if\s+not\s+exists)?(?=\s+{TABLE_NAME}\s+as\b))\s+({TABLE_NAME})",
    re.IGNORECASE,
)


def queries_in(sql: str) -> list[str]:
    """The parts that read. A statement's own target is left out, as clearing or creating a table needs no load."""
    code = _USING.sub("from", _DELETE.sub("delete", _code_of(sql)))
    return [query[0] for statement in code.split(";") if (query := _QUERY.search(statement))]


def tables_filled_by(sql: str) -> list[str]:
    return [name.replace('"', "") for name in _FILLED.findall(_code_of(sql))]


def _code_of(sql: str) -> str:
    """Without its comments and strings."""
    return _INERT.sub(lambda found: found[1] or " ", sql)
