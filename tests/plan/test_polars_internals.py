"""These fail when Polars changes what we rely on."""

import re
import threading
import zlib

import msgpack
import polars as pl
import polars.selectors as cs
import pytest

from pyplyne.plan import polars_internals as internals

x = pl.col("x")
TAGS = ["Random", "Unique", "Over", "Ternary", "Map", "python_udf", "a.shuffle(", "when("]


@pytest.mark.parametrize(
    "expr",
    [
        *(x.shuffle(), x.sample(1), x.unique(), x.mode(), x.value_counts(), x.rank("random"), x.list.sample(1)),
        *(x.list.unique(), x.list.eval(pl.element().shuffle()), x.map_elements(lambda v: v), x.rolling_map(sum, 2)),
        pl.fold(0, lambda a, b: a + b, [x]),
        x.map_batches(threading.Lock().acquire),
    ],
)
def test_what_may_differ_or_have_effects_is_volatile(expr):
    assert internals.is_volatile(pl.coalesce(expr, 1).alias("y"))


@pytest.mark.parametrize("name", TAGS)
def test_names_and_values_are_not_taken_for_structure(name):
    expr = (pl.col(name).struct.field(name) + pl.lit(name) + pl.lit({name: 1}) + pl.col(name, "b").rank()).alias(name)
    assert not (internals.is_volatile(expr) or internals.regroups(expr, {}) or internals.has_conditional(expr))


def test_structure_is_found():
    for expr in (x.sum().over("g"), x.sum().rolling("t", period="1d"), pl.int_range(x.max())):
        assert internals.regroups(expr, {})
    assert internals.has_conditional(pl.when(x > 1).then(1) + 1)
    assert all(map(internals.may_fail, [x.cast(int), x.str.to_date(), x.list.get(3), x.replace_strict({1: 2})]))
    assert not any(map(internals.may_fail, [x.cast(int, strict=False), x.dt.quarter(), x.is_null(), x.abs().sum()]))
    assert internals.is_larger_than(x + x, 2) and not internals.is_larger_than(x + x, 3)


def test_rewriting_keeps_all_else():
    def around(inner):
        return (inner + float("nan") + pl.lit(2**100, pl.Int128)).is_in([1.5]).over(pl.lit("x")).alias("x")

    found = internals.with_columns_replaced(around(x), lambda name: pl.col(name).sum())
    assert internals.serialized(found) == internals.serialized(around(x.sum()))
    listed = internals.with_selectors_listed(pl.sum_horizontal(cs.numeric(), "z"), lambda selector: ["a", "b"])
    assert sorted(internals.columns_of(listed)) == ["a", "b", "z"]


@pytest.mark.parametrize(
    ("node", "checksum"),
    [
        ({"?": 1}, 587332472),
        ({"Function": [[], "?"]}, 404868714),
        ({"Function": [[], {"ListExpr": "?"}]}, 511844454),
        ({"Function": [[], {"ArrayExpr": "?"}]}, 426176441),
    ],
)
def test_polars_has_no_new_kind_of_expression(node, checksum):
    """If it has, see whether the kind is volatile or regroups, and then update the number."""
    with pytest.raises(pl.exceptions.PolarsError) as refusal:
        pl.Expr.deserialize(msgpack.packb(node))
    kinds = sorted(re.findall(r"`(\w+)`", str(refusal.value)))
    assert zlib.crc32(" ".join(kinds).encode()) == checksum, kinds


def error_of(expr):
    with pytest.raises(pl.exceptions.PolarsError) as raised:
        pl.LazyFrame({"x": ["a b", "c"], "n": [13, 13]}).with_columns(expr).collect()
    return raised.value


def test_errors_are_recognised():
    assert internals.failed_conversion(error_of(x.cast(pl.Int64))) == ("str", "i64", "a b")
    assert internals.invalid_components(error_of(pl.date(2024, "n", 1))) == ("date", "(2024, 13, 1)")
    assert internals.is_length_mismatch(error_of(pl.col("n").append(pl.col("n"))))
    large = pl.lit("9" * 38).cast(pl.Decimal(38, 0))
    assert internals.is_decimal_overflow(error_of(large * pl.col("n")))
    assert internals.regex_fault(error_of(x.str.contains("(a"))) == "unclosed group"


def test_an_element_or_field_outside_its_list_or_struct_is_found():
    for expr in (pl.element() + 1, pl.field("a").abs(), pl.element().list.eval(pl.element())):
        assert internals.is_out_of_context(expr)
    for expr in (x.list.eval(pl.element()) + 1, x.struct.with_fields(pl.field("a")), x.alias("Element")):
        assert not internals.is_out_of_context(expr)


def test_batches_come_in_order_and_as_an_arrow_stream():
    frame = pl.LazyFrame({"x": [1, 2, 3]})
    assert [batch["x"].to_list() for batch in internals.batches(frame, 2)] == [[1, 2], [3]]
    assert pl.DataFrame(internals.batches(frame)).equals(frame.collect())


def test_discarded_rows_are_still_computed():
    with pytest.raises(pl.exceptions.InvalidOperationError):
        internals.discard_rows(pl.LazyFrame({"x": ["a"]}).select(x.cast(int))).collect()
