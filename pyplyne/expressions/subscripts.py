"""`x[i]` and `x[a:b]` on text, lists and structs. An index past the end gives null."""

from typing import Any

import polars as pl

from pyplyne.catalogue import types
from pyplyne.diagnostics import did_you_mean, with_hint
from pyplyne.expressions.column import Column


def subscript(subject: Column, key: Any) -> Any:
    if isinstance(subject.dtype, pl.Struct) and isinstance(key, str):
        fields = [field.name for field in subject.dtype.fields]
        if key not in fields:
            raise with_hint(LookupError(f"the struct has no field `{key}`"), did_you_mean(key, fields))
        return subject.expr.struct.field(key)
    if subject.table and isinstance(key, str):
        return subject.table()[key]
    if subject.kind not in ("str", "list", "null"):
        raise with_hint(TypeError(f"can't index {types.describe(subject.kind)}"), "for its digits, write str(x)[...]")
    subject = subject.draft.reusable(subject)
    if subject.kind == "list":
        whole = subject.expr.arr.to_list() if subject.dtype == pl.Array else subject.expr
        if not isinstance(key, slice):
            return whole.list.get(_position(subject, key), null_on_oob=True)
        return _slice(subject, whole, key, "list", whole.list.len())
    text = subject.text
    if isinstance(key, slice):
        return _slice(subject, text, key, "str", text.str.len_chars())
    character = text.str.slice(_position(subject, key), 1)
    return pl.when(character != "").then(character)


def backwards(text: pl.Expr) -> pl.Expr:
    """By code point, where Polars would keep an accent with its letter."""
    return text.str.split("").list.reverse().list.join("")


def _position(subject: Column, key: Any) -> pl.Expr:
    position = subject.draft.lift(key)
    if position.kind not in ("int", "null"):
        raise TypeError(f"an index must be a whole number, not {types.describe(position.kind)}")
    return position.to(pl.Int64)


def _slice(subject: Column, whole: pl.Expr, key: slice, space: str, size: pl.Expr) -> Any:
    start, stop, step = key.start, key.stop, 1 if key.step is None else key.step
    if not isinstance(step, int) or step == 0:
        raise TypeError("a slice's step must be a whole number other than 0")
    size = size.cast(pl.Int64)

    def bound(given: Any, default: pl.Expr) -> pl.Expr:
        if given is None:
            return default
        position = _position(subject, given)
        position = pl.when(position < 0).then(position + size).otherwise(position)
        return pl.when(position.is_not_null()).then((position if step > 0 else size - 1 - position).clip(0, size))

    items = getattr(whole if step > 0 else whole.list.reverse() if space == "list" else backwards(whole), space)
    start = 0 if start is None and step > 0 else start
    if step > 0 and isinstance(start, int) and start >= 0 and (stop is None or (isinstance(stop, int) and stop >= 0)):
        part = items.slice(start, None if stop is None else max(0, stop - start))
    else:
        first, last = bound(start, pl.lit(0)), bound(stop, size)
        part = pl.when((last - first).is_not_null()).then(items.slice(first, (last - first).clip(0)))
    if abs(step) == 1:
        return part
    if space == "list":
        return part.list.gather_every(abs(step))
    return part.str.replace_all(f"(?s)(.).{{0,{abs(step) - 1}}}", "$1")
