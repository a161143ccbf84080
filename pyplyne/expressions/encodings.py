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
    return text.str.json_decode(as_text).cast(_dtype(type, _LEAVES))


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
