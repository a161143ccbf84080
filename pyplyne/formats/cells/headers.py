"""Finds the header among a table's first rows, and names the columns."""

import re
from collections import Counter
from collections.abc import Sequence

from pyplyne.formats.cells.spellings import TEXT, name_of

Row = Sequence[str]
ROWS_FOR_HEADER = 200
MOST_TITLE_ROWS = 50
_TOTAL = re.compile(r"((grand )?total[es]?|sum|summe|gesamt(summe)?|totaal|合計|合计|итого):?", re.IGNORECASE)
_INVISIBLE = "\ufeff\u200b"


def filled(row: Row) -> int:
    return sum(1 for cell in row if cell.strip())


def header_position(rows: Sequence[Row]) -> int:
    """The first row that isn't blank and isn't a title. In doubt a row is the header, so that no data is dropped."""
    used = [position for position, row in enumerate(rows) if filled(row)]
    if not used:
        return 0
    lengths = Counter(len(rows[position]) for position in used[len(used) // 2 :])
    length = max(lengths, key=lambda each: (lengths[each], each))
    width = max(filled(rows[position]) for position in used if len(rows[position]) == length)
    if width == 1:
        return _below_lone_title(rows, used)
    top = used[:MOST_TITLE_ROWS]
    first = next((position for position in top if not _is_remark(rows[position], width)), used[0])
    if not any(map(_is_label, rows[first])):
        return used[0]
    if _is_full_header(rows[first], width):
        return first
    # Lines such as `Account:,1234` can stand above a header that names every column.
    full = next((position for position in top if position > first and _is_full_header(rows[position], width)), None)
    if full is not None:
        above = [rows[position] for position in top if first <= position < full]
        set_apart = not filled(rows[full - 1])
        if all(_is_caption(row, width, length, set_apart) for row in above):
            return full
    return first


def _is_remark(row: Row, width: int) -> bool:
    beside_unnamed_index = width == len(row) == 2 and not row[0].strip()
    return (filled(row) == 1 and not beside_unnamed_index) or (row[0].startswith("#") and filled(row) < width - 1)


def _is_caption(row: Row, width: int, length: int, set_apart: bool) -> bool:
    cells = [cell.strip() for cell in row if cell.strip()]
    if len(cells) == 1 or cells[0].endswith(":") or cells[0].startswith("# "):
        return True
    if set_apart:
        return len(row) != length or len(cells) < width - 1 or not all(map(_is_label, cells[1:]))
    return len(cells) * 2 <= width


def _below_lone_title(rows: Sequence[Row], used: list[int]) -> int:
    """In a single column, a title shows only by a gap below it and by a label above values of another kind."""
    cells = ["".join(rows[position]) for position in used]
    labels = next((count for count, cell in enumerate(cells) if not _is_label(cell)), 0)
    if 1 < labels <= 4 and used[labels - 1] - used[labels - 2] > 1 and not any(map(_is_label, cells[labels:])):
        return used[labels - 1]
    return used[0]


def _is_label(cell: str) -> bool:
    cell = cell.strip()
    return any(map(str.isalpha, cell)) and name_of(cell) == TEXT


def _is_full_header(row: Row, width: int) -> bool:
    cells = [cell.strip() for cell in row if cell.strip()]
    return len(cells) >= width and all(map(_is_label, cells)) and not cells[0].endswith(":")


def looks_like_data(header: Row) -> bool:
    """Whether a header holds a value that hardly names a column. Years and months often do."""
    values = [cell.strip() for cell in header if cell.strip() and not _is_label(cell)]
    starts_as_table = bool(header) and (_is_label(header[0]) or not header[0].strip())
    periods = all(cell[:2] in ("19", "20") and len(cell) in (4, 7, 10) for cell in values)
    return any(name_of(cell) != TEXT for cell in values) and not (starts_as_table and periods)


def looks_like_total(row: Row) -> bool:
    cells = [cell.strip() for cell in row if cell.strip()]
    return len(cells) > 1 and bool(_TOTAL.fullmatch(cells[0])) and not any(map(_is_label, cells[1:]))


def column_names(header: Row, width: int) -> list[str]:
    """Distinct names. A column that has none is `column_N`, counted from 0 as in Polars."""
    cells = [" ".join(cell.strip(_INVISIBLE).strip().splitlines()) for cell in header]
    cells = [cell or f"column_{position}" for position, cell in enumerate(cells + [""] * (width - len(cells)))]
    names: dict[str, None] = {}
    taken, repeats = set(cells), Counter[str]()
    for cell in cells:
        name = cell
        while name in names or (name != cell and name in taken):
            repeats[cell] += 1
            name = f"{cell}_{repeats[cell] + 1}"
        names[name] = None
    return list(names)
