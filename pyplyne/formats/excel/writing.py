"""Writes a workbook in which text stays text and nothing is cut short."""

import io
from collections.abc import Mapping
from datetime import date, datetime
from typing import Any

import polars as pl
import polars.selectors as cs
from xlsxwriter import Workbook

from pyplyne.diagnostics import with_hint

MOST_ROWS, MOST_COLUMNS, LONGEST_TEXT = 1_048_575, 16_384, 32_767
_EXACT_DIGITS = 15
_FIRST_DAY = date(1900, 3, 1)  # Excel's calendar is wrong before it


def write_workbook(rows: pl.DataFrame, path: str, options: Mapping[str, Any]) -> None:
    rows = rows.with_columns(_storable(series) for series in rows)
    _refuse_what_wont_fit(rows)
    settings = {"strings_to_formulas": False, "strings_to_urls": False, "nan_inf_to_errors": True, "use_zip64": True}
    packed = io.BytesIO()  # if XlsxWriter fails on a file of its own, it prints a traceback later
    with Workbook(packed, settings | {"default_date_format": "yyyy-mm-dd", "in_memory": True}) as book:
        book.set_properties({"created": datetime(2000, 1, 1)})  # equal tables give equal bytes
        sheet = book.add_worksheet(options["worksheet"])
        # Even with strings_to_formulas off, XlsxWriter takes {=...} for an array formula.
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        plain = {
            dtype: "General" if dtype.is_float() else "0"
            for dtype in rows.dtypes
            if dtype.is_float() or dtype.is_integer()
        }
        defaults: dict[str, Any] = {"autofit": True, "dtype_formats": {} if "float_precision" in options else plain}
        rows.write_excel(book, **{**defaults, **options, "worksheet": sheet})
    with open(path, "wb") as file:
        file.write(packed.getbuffer())


def _storable(series: pl.Series) -> pl.Series:
    """A column that a sheet can't hold exactly becomes text."""
    dtype = series.dtype
    if dtype.is_integer() or dtype.is_decimal():
        digits = series.cast(pl.String).str.replace_all(r"[-.]", "").str.strip_chars_start("0")
        digits = digits.str.strip_chars_end("0") if dtype.is_decimal() else digits
        return series.cast(pl.String) if (digits.str.len_bytes() > _EXACT_DIGITS).any() else series
    if isinstance(dtype, pl.Datetime | pl.Date):
        inexact = getattr(dtype, "time_zone", None) or (series.cast(pl.Date) < _FIRST_DAY).any()
        return series.dt.to_string() if inexact else series
    return series.cast(pl.String) if isinstance(dtype, pl.Categorical | pl.Enum) else series


def _refuse_what_wont_fit(rows: pl.DataFrame) -> None:
    if rows.height > MOST_ROWS or rows.width > MOST_COLUMNS:
        error = ValueError(
            f"a sheet holds {MOST_ROWS:,} rows and {MOST_COLUMNS:,} columns, but the table is {rows.shape}"
        )
        raise with_hint(error, "write CSV or Parquet instead")
    if len({name.lower() for name in rows.columns}) < rows.width:
        raise with_hint(ValueError("two columns' names differ only in case, which Excel forbids"), "rename one")
    for series in rows.select(cs.string()):
        if (series.str.len_chars() > LONGEST_TEXT).any():
            raise ValueError(f"a cell holds {LONGEST_TEXT:,} characters, but the column {series.name} has longer text")
