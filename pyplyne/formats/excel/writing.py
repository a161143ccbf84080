"""Writes a workbook in which text stays text and nothing is rounded, cut or dropped."""

import io
import math
import os
import re
import warnings
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import Any
from xml.etree.ElementTree import ParseError, fromstring
from zipfile import BadZipFile, ZipFile

import polars as pl
import polars.selectors as cs
from xlsxwriter import Workbook
from xlsxwriter.utility import xl_cell_to_rowcol

from pyplyne import observation
from pyplyne.diagnostics import with_hint
from pyplyne.formats.excel.limits import MOST_COLUMNS, MOST_ROWS
from pyplyne.formats.excel.manifest import Manifest, add_manifest
from pyplyne.formats.excel.values import as_text, from_text
from pyplyne.formats.sinks import FileSink

LONGEST_TEXT, LONGEST_NAME = 32_767, 255
_EXACT_DIGITS = 15
_LONGEST_INDEX = 64 << 20  # of the part that lists a workbook's sheets
_UNFIT_NAME = re.compile(r"[\0-\x08\x0b-\x1f]|^\^.*\$$")  # Polars takes ^a$ for a pattern
_FIRST_DAY, _LAST_DAY = date(1900, 3, 1), date(9999, 12, 31)  # Excel's calendar is wrong before the first
_LONGEST_SPAN = timedelta(days=2_958_465)


class WorkbookSink(FileSink):
    def __init__(self, path: object, storage_options: Mapping[str, Any] | None, options: Mapping[str, Any]) -> None:
        super().__init__(path, storage_options, write=lambda rows, to: write_workbook(rows, to, options))
        self._sheet = options["worksheet"]

    def publish(self) -> None:
        """Only now, as an earlier writer of the same pass may have made the workbook."""
        sheets = _sheets_in(self.location.local_path or "")
        others = [name for name in sheets if name.casefold() != str(self._sheet).casefold()]
        if others and (self._sheet or len(sheets) > 1):
            error = ValueError(
                f"writing {self.label} replaces the whole workbook, and would lose its sheet {others[-1]}"
            )
            raise with_hint(error, "give each table a file of its own, or delete this one if its sheets may go")
        super().publish()


def _sheets_in(path: str) -> list[str]:
    with suppress(OSError, BadZipFile, KeyError, ParseError), observation.unobserved():
        if os.path.isfile(path):
            with ZipFile(path) as archive, archive.open("xl/workbook.xml") as part:
                return [sheet.attrib["name"] for sheet in fromstring(part.read(_LONGEST_INDEX)).iterfind(".//{*}sheet")]
    return []


def write_workbook(table: pl.DataFrame, path: str, options: Mapping[str, Any]) -> None:
    rows = table.with_columns(_storable(series) for series in table)
    _refuse_what_wont_fit(rows)
    packed = io.BytesIO()  # if XlsxWriter fails on a file of its own, it prints a traceback later
    with warnings.catch_warnings():
        # It only warns of an option that it refuses, and leaves the table out.
        warnings.filterwarnings("error", category=UserWarning, module="xlsxwriter")
        _pack(rows, packed, options)
    if options.get("include_header", True) and table.width:
        position = options.get("position", "A1")
        header_row = (xl_cell_to_rowcol(position) if isinstance(position, str) else position)[0]
        empty = {series.name: (series == "").arg_true().to_list() for series in rows.select(cs.string())}
        with ZipFile(packed, "a") as archive:
            add_manifest(archive, Manifest(table.schema, header_row + 1, table.height, empty))
    with open(path, "wb") as file:
        file.write(packed.getbuffer())


def _pack(rows: pl.DataFrame, packed: io.BytesIO, options: Mapping[str, Any]) -> None:
    settings = {"strings_to_formulas": False, "strings_to_urls": False, "use_zip64": True}
    with Workbook(packed, settings | {"default_date_format": "yyyy-mm-dd", "in_memory": True}) as book:
        book.set_properties({"created": datetime(2000, 1, 1)})  # equal tables give equal bytes
        sheet = book.add_worksheet(options["worksheet"])
        for kind, handler in ((str, _write_text), (float, _write_float), (timedelta, _write_duration)):
            sheet.add_write_handler(kind, handler)
        formats: dict[Any, str] = {pl.Duration: "[h]:mm:ss"}
        if "float_precision" not in options:
            formats |= {dtype: "General" for dtype in rows.dtypes if dtype.is_float()}
            formats |= {dtype: "0" for dtype in rows.dtypes if dtype.is_integer()}
        formats |= options.get("dtype_formats") or {}
        rows.write_excel(book, **{"autofit": True, **options, "dtype_formats": formats, "worksheet": sheet})


def _is_markup(text: str) -> bool:
    """XlsxWriter copies such text into the file as XML."""
    return text.startswith("<r>") and text.endswith("</r>")


def _write_text(sheet: Any, row: int, column: int, text: str, *style: Any) -> Any:
    """Even with strings_to_formulas off, XlsxWriter takes {=...} for an array formula."""
    if _is_markup(text):
        return sheet.write_rich_string(row, column, text[0], text[1], text[2:], *filter(None, style))
    return sheet.write_string(row, column, text, *style)


class _AllDigits(float):
    """XlsxWriter formats a number to 16 digits, and a float can need 17."""

    def __format__(self, _: str) -> str:
        return repr(float(self)).removesuffix(".0")


def _write_float(sheet: Any, row: int, column: int, number: float, *style: Any) -> Any:
    if math.isfinite(number):
        return sheet.write_number(row, column, _AllDigits(number), *style)
    return sheet.write_string(row, column, "NaN" if math.isnan(number) else str(number), *style)


def _write_duration(sheet: Any, row: int, column: int, span: timedelta, *style: Any) -> Any:
    return _write_float(sheet, row, column, span / timedelta(days=1), *style)


def _storable(series: pl.Series) -> pl.Series:
    """A column that a sheet can't hold exactly becomes text, if that gives it back."""
    dtype = series.dtype
    if _fits(series):
        return series
    if not (dtype.is_nested() or dtype in (pl.Binary, pl.Object, pl.Duration)):
        text = as_text(series)
        if from_text(text, dtype).equals(series):
            return text
    what = "durations this fine or this long" if dtype == pl.Duration else f"these {dtype} values"
    error = ValueError(f"a sheet can't hold {what}, as in the column {series.name}")
    raise with_hint(error, "convert the column first, or write Parquet")


def _fits(series: pl.Series) -> bool:
    dtype = series.dtype
    if dtype.is_integer() or dtype.is_decimal():
        digits = series.cast(pl.String).str.replace_all(r"[-.]", "").str.strip_chars_start("0")
        digits = digits.str.replace(rf"0{{0,{dtype.scale}}}$", "") if isinstance(dtype, pl.Decimal) else digits
        return not (digits.str.len_bytes() > _EXACT_DIGITS).any()
    if dtype == pl.Duration:
        return (
            series.cast(pl.Duration("ms")).cast(dtype).equals(series)
            and not (series.dt.total_days().abs() >= _LONGEST_SPAN.days).any()
        )
    if dtype in (pl.Datetime, pl.Time) and (series.dt.nanosecond() % 1_000_000 != 0).any():
        return False
    if dtype in (pl.Datetime, pl.Date):
        return not getattr(dtype, "time_zone", None) and series.cast(pl.Date).is_between(_FIRST_DAY, _LAST_DAY).all()
    return dtype.is_float() or dtype in (pl.String, pl.Boolean, pl.Time, pl.Null)


def _refuse_what_wont_fit(rows: pl.DataFrame) -> None:
    if rows.height >= MOST_ROWS or rows.width > MOST_COLUMNS:
        error = ValueError(
            f"a sheet holds {MOST_ROWS - 1:,} rows and {MOST_COLUMNS:,} columns, but the table is {rows.shape}"
        )
        raise with_hint(error, "write CSV or Parquet instead")
    if len({name.lower() for name in rows.columns}) < rows.width:
        raise with_hint(ValueError("two columns' names differ only in case, which Excel forbids"), "rename one")
    for name in rows.columns:
        if not 0 < len(name) <= LONGEST_NAME or _is_markup(name) or _UNFIT_NAME.search(name):
            raise with_hint(ValueError(f"an Excel table can't have a column named {name!r:.80}"), "rename it")
    for series in rows.select(cs.string()):
        long = series.filter(series.str.len_bytes() > LONGEST_TEXT)
        if any(len(text.encode("utf-16-le")) > 2 * LONGEST_TEXT for text in long):  # as Excel counts
            raise ValueError(f"a cell holds {LONGEST_TEXT:,} characters, but the column {series.name} has longer text")
