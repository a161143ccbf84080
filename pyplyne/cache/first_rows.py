"""The start of a stored table or a written file, as text. Nothing is unpickled, so nobody's code runs."""

import io
import pickletools
import re
from collections import deque
from itertools import islice
from typing import NamedTuple

import polars as pl

from pyplyne.cache.values import reduced_frame
from pyplyne.secrets import without_credentials

ROWS, COLUMNS, CELL_WIDTH, TEXT_BYTES = 20, 100, 200, 1 << 16
_PLUMBING = ("PROTO", "FRAME", "MEMOIZE", "STACK_GLOBAL")
_CELL_OR_SEPARATOR = re.compile(r'(?:://[^\s:/,]{0,128}:[^\s"]{1,2048}@|[^,\t|])+|.')  # a password may hold one


class FirstRows(NamedTuple):
    columns: dict[str, str]  # with their types; none for lines of text
    rows: list[list[str | None]]
    height: int | None = None
    width: int = 0


def of_stored(data: bytes) -> FirstRows | None:
    """None unless the value is a table, whose pickle names one function and then has the table in Arrow's format."""
    function = reduced_frame(pl.DataFrame())[0]
    try:
        steps = ((code.name, operand) for code, operand, _ in pickletools.genops(data) if code.name not in _PLUMBING)
        match list(islice(steps, 3)):
            case [(_, function.__module__), (_, name), (_, bytes(arrow))] if name == getattr(function, "__name__", ""):
                if [code for code, _ in deque(steps, 2)] == ["REDUCE", "STOP"]:  # or else it is a tuple's first item
                    return _of_table(pl.read_ipc(io.BytesIO(arrow)).lazy())
    except (ValueError, pl.exceptions.PolarsError):
        pass
    return None


def of_file(path: str) -> FirstRows | None:
    """None unless it is Parquet, Arrow or text."""
    try:
        with open(path, "rb") as file:
            start = file.read(TEXT_BYTES)
        if start.startswith((b"PAR1", b"ARROW1")):
            scan = pl.scan_parquet if start.startswith(b"PAR1") else pl.scan_ipc
            return _of_table(scan(path, glob=False, hive_partitioning=False))
    except (OSError, pl.exceptions.PolarsError):
        return None
    lines = start.decode("utf-8-sig", "replace").splitlines()[: ROWS + 1]
    return (
        None
        if b"\0" in start
        else FirstRows({}, [[_shown(_CELL_OR_SEPARATOR.findall(line), 5 * CELL_WIDTH)] for line in lines])
    )


def _of_table(table: pl.LazyFrame) -> FirstRows:
    schema, head = table.collect_schema(), table.head(ROWS).collect()
    shown = head.get_columns()[:COLUMNS]
    rows = [list(row) for row in zip(*map(_texts, shown), strict=True)]
    columns = {_shown([each.name]): str(each.dtype) for each in shown}
    return FirstRows(columns, rows, table.select(pl.len()).collect().item(), len(schema))


def _texts(column: pl.Series) -> list[str | None]:
    """Polars' dates reach further than Python's."""
    cells = column.dt.to_string() if column.dtype.is_temporal() else column
    return [None if cell is None else _shown([str(cell)]) for cell in cells.to_list()]


def _shown(cells: list[str], width: int = CELL_WIDTH) -> str:
    """A mask ends with its cell."""
    text = "".join(map(without_credentials, cells))
    return text if len(text) <= width else text[: width - 1] + "…"
