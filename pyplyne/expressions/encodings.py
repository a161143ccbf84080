"""JSON text and digests."""

import hashlib
from collections.abc import Callable
from typing import Any

import polars as pl

from pyplyne.expressions.column import Column
from pyplyne.expressions.draft import Draft
from pyplyne.expressions.scalars.encodings import check_json_type, not_json
from pyplyne.expressions.text import to_convert
from pyplyne.plan.polars_internals import pure_batches

_LEAVES = {int: pl.Int64(), float: pl.Float64(), str: pl.String(), bool: pl.Boolean()}


def to_json(draft: Draft, x: Any) -> pl.Expr:
    value = draft.reusable(draft.lift(x)).expr
    text = pl.struct(value.alias("x")).struct.json_encode().str.strip_prefix('{"x":').str.strip_suffix("}")
    return pl.when(value.is_not_null()).then(text)


def from_json(draft: Draft, x: Column, type: Any) -> pl.Expr:
    check_json_type(type)
    text = draft.reusable(draft.wrap(to_convert(x))).expr
    # Polars parses all rows as one array, so a row that isn't one whole value would shift the others.
    broken = pl.when(text.str.json_path_match("$").is_null() & (text != "null")).then(text)
    text = pl.coalesce(pure_batches(broken, _refuse, pl.String()), text)
    # Numbers are read as text, since Polars would cut 1.5 to an integer.
    as_text = _dtype(type, {**_LEAVES, int: pl.String(), float: pl.String()})
    if not _has(type, str):
        return text.str.json_decode(as_text).cast(_dtype(type, _LEAVES))
    return _converted(_numbers_quoted(draft.reusable(draft.wrap(text)).expr).str.json_decode(as_text), type)


def _numbers_quoted(text: pl.Expr) -> pl.Expr:
    """Polars would spell a fraction anew. With a last number added, no search starts inside a string."""
    having = pl.when(text.str.contains(r"(^|[:,\[])\s*-?\d+[.eE]")).then(text)
    quoted = (having + " 0").str.replace_all(r'((?:"(?:[^"\\]|\\.)*"|[^"0-9-])*)(-?[0-9][-+.eE0-9]*)', '$1"$2"')
    return pl.coalesce(quoted.str.strip_suffix(' "0"'), text)


def _converted(value: pl.Expr, kind: Any) -> pl.Expr:
    """From text, in which a whole number may be spelt 2.0 or 1e3."""
    if not _has(kind, int):
        return value.cast(_dtype(kind, _LEAVES))
    if isinstance(kind, list):
        return value.list.eval(_converted(pl.element(), kind[0]))
    if isinstance(kind, dict):
        numbered = value.struct.rename_fields([str(position) for position in range(len(kind))])
        fields = (_converted(pl.field(str(position)), each) for position, each in enumerate(kind.values()))
        return numbered.struct.with_fields(fields).struct.rename_fields(list(kind))
    fraction = pl.when(value.str.contains(r"\d[.eE]")).then(value).cast(pl.Float64, strict=False)
    return pl.coalesce(fraction.cast(pl.String).str.strip_suffix(".0"), value).cast(pl.Int64)


def _has(kind: Any, leaf: type) -> bool:
    parts = kind.values() if isinstance(kind, dict) else kind if isinstance(kind, list) else ()
    return kind is leaf or any(_has(each, leaf) for each in parts)


def _dtype(kind: Any, leaves: dict[Any, pl.DataType]) -> pl.DataType:
    if isinstance(kind, dict):
        return pl.Struct({name: _dtype(each, leaves) for name, each in kind.items()})
    return pl.List(_dtype(kind[0], leaves)) if isinstance(kind, list) else leaves[kind]


def _refuse(broken: pl.Series) -> pl.Series:
    if broken.count():
        raise not_json(broken.drop_nulls()[0])
    return broken


def md5(draft: Draft, x: Column) -> pl.Expr:
    return pure_batches(_bytes(x), _md5, pl.Binary()).bin.encode("hex")


def sha256(draft: Draft, x: Column) -> pl.Expr:
    return pure_batches(_bytes(x), _sha256, pl.Binary()).bin.encode("hex")


def _bytes(x: Column) -> pl.Expr:
    return x.expr if x.dtype == pl.Binary else x.text.cast(pl.Binary)


def _md5(values: pl.Series) -> pl.Series:
    return _digests(values, hashlib.md5)


def _sha256(values: pl.Series) -> pl.Series:
    return _digests(values, hashlib.sha256)


def _digests(values: pl.Series, algorithm: Callable[..., Any]) -> pl.Series:
    """Polars has neither."""
    return pl.Series([None if each is None else algorithm(each).digest() for each in values.to_list()], dtype=pl.Binary)
