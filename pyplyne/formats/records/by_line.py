"""Polars has a second parser, `json_decode`, which takes a line at a time.

It builds lists several times quicker than `scan_ndjson`, but spends longer on each other field, used or not, and
refuses some lines that the scan takes. So it reads only narrow records with lists, where it is shown to agree.
"""

from collections.abc import Iterator, Mapping

import polars as pl

from pyplyne.formats.records.shapes import MIXED, Shape, type_of

_MOST_FIELDS = 20  # at every depth, for each list that is read


def scan_by_line(source: list[str] | bytes, schema: Mapping[str, pl.DataType]) -> pl.LazyFrame:
    line = pl.col("line")
    records = pl.scan_lines(source, name="line").filter(line.str.contains("{", literal=True))
    return records.select(line.str.json_decode(pl.Struct(schema))).unnest("line")


def suits(fields: dict[str, Shape], schema: Mapping[str, pl.DataType]) -> bool:
    """Whether it is the quicker way to get these columns from records with these fields, and can give their types."""
    leaves = list(_leaves(fields))
    lists = sum(isinstance(dtype, pl.List) for dtype in schema.values())
    return (
        0 < len(leaves) <= _MOST_FIELDS * lists
        and MIXED not in leaves
        and all(dtype in (pl.Null, type_of(fields.get(name, "NoneType"))) for name, dtype in schema.items())
    )


def agrees(data: bytes, fields: dict[str, Shape]) -> bool:
    """Whether it suits the fields, and reads these lines as the scan does."""
    schema = {name: type_of(shape) for name, shape in fields.items()}
    try:
        return suits(fields, schema) and scan_by_line(data, schema).collect().equals(
            pl.read_ndjson(data, schema=schema)
        )
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return False


def _leaves(shape: Shape) -> Iterator[Shape]:
    if isinstance(shape, str):
        yield shape
    else:
        for inner in shape.values() if isinstance(shape, dict) else shape:
            yield from _leaves(inner)
