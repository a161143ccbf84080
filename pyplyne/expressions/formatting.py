"""`str(x)` and f-strings on columns, spelt as Python spells them. Null stays null."""

import re
from collections.abc import Iterable
from decimal import Decimal
from functools import partial
from itertools import count
from string import Formatter
from typing import Any

import polars as pl

from pyplyne.catalogue import types
from pyplyne.diagnostics import with_hint
from pyplyne.expressions import digits, strings, time
from pyplyne.expressions.column import Column
from pyplyne.expressions.draft import Draft
from pyplyne.expressions.literals import holds_column, is_array
from pyplyne.expressions.rounding import scaled_to_whole
from pyplyne.plan.dtypes import decimal_type, last_place, scale_of
from pyplyne.plan.polars_internals import pure_batches

_SPEC = re.compile(
    r"(?:(?P<fill>.)?(?P<align>[<>^=]))?(?P<sign>[-+ ])?(?P<prefix>#)?(?P<zero>0)?(?P<width>\d+)?"
    r"(?P<group>[,_])?(?:\.(?P<places>\d+))?(?P<type>[sdf%eEgGxXob])?",
    re.DOTALL,
)
_SAMPLES = {"str": "", "int": 0, "bool": 0, "float": 0.0, "decimal": Decimal(0)}


def interpolate(draft: Draft, parts: Iterable[str | tuple[Any, str, str]]) -> Any:
    pieces = [part if isinstance(part, str) else _field(draft, *part) for part in parts]
    if not holds_column(pieces):
        return "".join(pieces)
    return draft.record(_joined, pieces)


def _joined(draft: Draft, pieces: list[Any]) -> Column:
    return Column(draft, pl.concat_str(pl.lit(each) if isinstance(each, str) else each for each in pieces), pl.String())


def fill_in(draft: Draft, template: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """`"...".format(...)`."""
    parts: list[str | tuple[Any, str, str]] = []
    formatter, positions = Formatter(), count()
    for text, field, spec, conversion in formatter.parse(template):
        parts.append(text)
        if field is not None:
            value, _ = formatter.get_field(field or str(next(positions)), arguments, options)
            parts.append((value, conversion or "", spec or ""))
    return interpolate(draft, parts)


def spell(x: Column) -> pl.Expr:
    match x.kind:
        case "bool":
            return x.text.str.to_titlecase()
        case "float":
            text = x.text.str.replace(r"^(-?)0\.0000(\d)(\d*)$", "$1$2.${3}e-5").str.replace(".e", "e", literal=True)
            return text.str.replace(r"e-(\d)$", "e-0$1").str.replace("NaN", "nan", literal=True)
        case "datetime" | "time":
            return time.isoformat(x.draft, x, " ")
        case "duration":
            ticks, day = x.expr.dt.total_microseconds(), 86_400_000_000
            clock = spell(x.draft.wrap((ticks % day * 1000).cast(pl.Time))).str.strip_prefix("0")
            days = pl.format("{} days, ", ticks // day).str.replace(r"^(-?1 day)s", "$1").str.replace("^0 days, ", "")
            return days + clock
        case "list" | "struct":
            hint = 'join its items: ", ".join(x)' if x.kind == "list" else "pick a field, as in x.name"
            raise with_hint(TypeError(f"can't turn {types.describe(x.kind)} into text"), hint)
    return x.text


def _field(draft: Draft, value: Any, conversion: str, spec: Any) -> Any:
    if isinstance(spec, pl.Expr):
        raise TypeError("a format can't come from a column")
    if not (holds_column(value) or is_array(value)):
        return format(Formatter().convert_field(value, conversion or None), spec)
    return draft.record(lambda draft, *field: draft.wrap(_formatted(draft, *field)), value, conversion, spec)


def _formatted(draft: Draft, value: Any, conversion: str, spec: str) -> pl.Expr:
    x = draft.reusable(draft.lift(value))
    if conversion:
        x = Column(draft, spell(x) if conversion == "s" else _represent(x, conversion), pl.String())
    if not spec or x.kind == "null":
        return spell(x)
    if x.kind in (*types.MOMENTS, "time"):
        return time.strftime(draft, x, spec)
    parts = _SPEC.fullmatch(spec)
    if x.kind not in _SAMPLES:
        error = ValueError(f"the format {spec!r} isn't available for {types.describe(x.kind)}")
        raise with_hint(error, f"to pad its text, write {{x!s:{spec}}}")
    format(_SAMPLES[x.kind], spec)  # Python's own errors
    if parts is None:
        return _by_python(x, spec)
    fill = parts["fill"] or ("0" if parts["zero"] else " ")
    width = int(parts["width"] or 0)
    if x.kind == "str":
        text = x.text.str.head(int(parts["places"])) if parts["places"] else x.text
        return _pad(text, parts["align"] or "<", width, fill)
    align = parts["align"] or ("=" if parts["zero"] else ">")
    if _is_unusual(x, parts) or (parts["group"] and (align, fill) == ("=", "0")):
        return _by_python(x, spec)
    text = draft.reusable(draft.wrap(_number(x, parts))).expr
    if align != "=":
        return _pad(text, align, width, fill)
    start = text.str.extract("^[-+ ]?" + ".." * bool(parts["prefix"]), 0)
    length = start.str.len_chars().cast(int)
    return start + text.str.slice(length).str.pad_start((width - length).clip(0), fill)


def _is_unusual(x: Column, parts: re.Match[str]) -> bool:
    if parts["type"] in digits.BITS_PER_DIGIT:
        return bool(parts["group"])
    if parts["type"] in ("f", "%") and x.kind != "decimal" and int(parts["places"] or 0) > digits.MOST_SIGNIFICANT:
        return True
    too_fine = x.kind == "decimal" or _significant(parts) > digits.MOST_SIGNIFICANT
    return bool(parts["prefix"]) or (_significant(parts) > 0 and too_fine)


def _significant(parts: re.Match[str]) -> int:
    """The number of digits, if the format counts those and not decimal places."""
    if parts["type"] in ("e", "E"):
        return int(parts["places"] or 6) + 1
    is_general = parts["type"] in ("g", "G") or (parts["places"] and not parts["type"])
    return max(1, int(parts["places"] or 6)) if is_general else 0


def _by_python(x: Column, spec: str) -> pl.Expr:
    """For the rare formats that Polars has nothing to build from. The type `n` follows the locale, which may change."""
    spelt = partial(digits.by_python, spec=spec)
    if spec.endswith("n"):
        return x.expr.map_batches(spelt, pl.String, is_elementwise=True)
    return pure_batches(x.expr, spelt, pl.String())


def _represent(x: Column, conversion: str) -> pl.Expr:
    if x.kind in ("int", "float", "bool", "null"):
        return spell(x)
    if x.kind != "str" or conversion != "r":
        raise with_hint(TypeError(f"!{conversion} isn't available for {types.describe(x.kind)} in a table"), "drop it")
    escapes = {chr(code): repr(chr(code))[1:-1] for code in range(256) if not chr(code).isprintable() or code == 92}
    text = x.text.str.replace_many(escapes)
    double = text.str.contains("'", literal=True) & ~text.str.contains('"', literal=True)
    return pl.when(double).then('"' + text + '"').otherwise("'" + text.str.replace_all("'", r"\'", literal=True) + "'")


def _number(x: Column, parts: re.Match[str]) -> pl.Expr:
    x = x.draft.wrap(x.to(pl.Int64)) if x.kind == "bool" else x
    if parts["type"] in digits.BITS_PER_DIGIT:
        text = digits.in_base(x, parts["type"], bool(parts["prefix"]))
    elif length := _significant(parts):
        text = digits.significant(x, length, (parts["type"] or "").lower())
    elif parts["type"] in ("f", "%"):
        if parts["type"] == "%":
            x = x * (100 if x.kind == "decimal" else 100.0)
        usual = scale_of(x.dtype) if x.kind == "decimal" else 6
        text = _fixed(x, int(parts["places"] or usual))
    else:
        text = spell(x)
    if parts["type"] in ("E", "G", "X"):
        text = text.str.to_uppercase()
    if parts["group"]:
        text = x.draft.reusable(x.draft.wrap(text)).expr
        whole = text.str.extract(r"^-?(\d*)").str.reverse().str.replace_all(r"(\d{3})\B", "${1}" + parts["group"])
        text = text.str.extract("^-?", 0) + whole.str.reverse() + text.str.replace(r"^-?\d*", "")
    if parts["sign"] in ("+", " "):
        text = text.str.replace("^([^-])", parts["sign"] + "$1")
    return text + "%" if parts["type"] == "%" else text


def _fixed(x: Column, places: int) -> pl.Expr:
    if x.kind != "float":
        return x.to(decimal_type(places)).cast(pl.String)
    value = x.to(pl.Float64)
    sign = pl.when(x.text.str.starts_with("-")).then(pl.lit("-")).otherwise(pl.lit(""))
    size = x.draft.reusable(x.draft.wrap(value.abs())).expr
    # A large float's fraction is rounded apart, as scaling the whole of it would lose digits.
    whole = size.floor() if places else size.round()
    fraction = scaled_to_whole(size - whole, places).cast(decimal_type(0), strict=False)
    digits = whole.cast(pl.Int128, strict=False).cast(decimal_type(places), strict=False) + fraction * last_place(
        places
    )
    return pl.coalesce(sign + digits.cast(pl.String), spell(x))


def _pad(text: pl.Expr, align: str, width: int, fill: str) -> pl.Expr:
    if align == "^":
        return strings.centre(text, width, fill, extra_on_left=False)
    return text.str.pad_end(width, fill) if align == "<" else text.str.pad_start(width, fill)
