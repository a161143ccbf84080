"""How a CSV file says that it is to be read as it stands, which the format has no way to do.

Programs quote all the names of a header, or those that need it, or those with spaces. A marked file follows none of
these rules: one name has needless quotes beside one that has none. In a single column, either the name or the values
have them. Other readers see ordinary CSV. To ours, its first line is the header, every line is a row, and a column
whose values are in quotes is text. Its numbers have no groups, so a point or a comma in one is the decimal mark.
"""

import re
from collections.abc import Iterable, Sequence

MARKED_ROWS = 100  # in a single column, the mark shows in this many rows


def written_fields(lines: Iterable[str], separator: str) -> list[str]:
    """A row's fields with their quotes."""
    field = rf'("(?:[^"]|"")*+"|[^"{separator}\r\n]*)(?:[{separator}]|\r?\n|\Z)'
    return re.findall(field, "".join(lines))[:-1] or [""]


def quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _needs_quotes(text: str, separator: str) -> bool:
    return any(mark in text for mark in f'",\r\n{separator}')


def is_marked(names: Sequence[str], values: Iterable[str], separator: str) -> bool:
    """Given a header's fields as written, and those of the first column."""

    def is_needless(field: str) -> bool:
        return field.startswith('"') and not _needs_quotes(field[1:-1], separator)

    if len(names) == 1:
        values = list(filter(None, values))
        has_quotes = any(map(is_needless, values))
        return not has_quotes if is_needless(names[0]) else has_quotes and all(text[0] == '"' for text in values)
    spaces = [" " in name for name in names if is_needless(name) and name != '""']
    bare = [" " in name for name in names if not name.startswith('"') and any(map(str.isalpha, name))]
    return bool(spaces and bare) and min(spaces) <= max(bare)


def marked_header(names: Sequence[str], values: Sequence[str], separator: str) -> str | None:
    """None if these names can't carry the mark."""
    plain = [quoted(name) if _needs_quotes(name, separator) else name for name in names]
    choices = ([*plain[:at], *map(quoted, names[at : at + 1]), *plain[at + 1 :]] for at in range(len(names), -1, -1))
    return next((separator.join(fields) for fields in choices if is_marked(fields, values, separator)), None)
