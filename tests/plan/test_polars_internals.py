"""These fail when Polars changes what we rely on."""

import re
import threading

import msgpack
import polars as pl
import polars.selectors as cs
import pytest

from pyplyne.plan import polars_internals as internals
from pyplyne.plan.errors import explain
from pyplyne.plan.polars_kinds import NAMESPACES, REPEATABLE

x = pl.col("x")
TAGS = ["Random", "Unique", "Over", "Ternary", "Map", "python_udf", "a.shuffle(", "when("]


@pytest.mark.parametrize(
    "expr",
    [
        *(x.shuffle(), x.sample(1), x.unique(), x.mode(), x.value_counts(), x.rank("random"), x.list.sample(1)),
        *(x.list.unique(), x.list.eval(pl.element().shuffle()), x.map_elements(lambda v: v), x.rolling_map(sum, 2)),
        *(x.top_k(2), x.min_by("y"), x.implode(maintain_order=False), x.name.map(str.upper), x.shuffle().sum()),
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


def kinds_offered(node):
    with pytest.raises(pl.exceptions.PolarsError) as refusal:
        pl.Expr.deserialize(msgpack.packb(node))
    return set(re.findall(r"`(\w+)`", str(refusal.value)))


def test_each_kind_of_expression_has_been_looked_at():
    """A new kind is safe but slow: it is computed at once and never stored. List it if it is repeatable."""
    kinds = kinds_offered({"?": 1}) | {f"Agg.{name}" for name in kinds_offered({"Agg": "?"})}
    for name in kinds_offered({"Function": [[], "?"]}):
        inner = kinds_offered({"Function": [[], {name: "?"}]}) if name in NAMESPACES else ()
        kinds |= {f"{name}.{each}" for each in inner} or {name}
    assert REPEATABLE - kinds == {"StrictCast", "PureBatches"}
    assert kinds - REPEATABLE - {"Agg", "Function"} == {
        *("AnonymousFunction", "SubPlan", "PipeWithDtype", "Display", "Extension", "FfiPlugin", "Random", "Unique"),
        *("FoldHorizontal", "ReduceHorizontal", "CumReduceHorizontal", "CumFoldHorizontal", "Mode", "ValueCounts"),
        *("MinBy", "MaxBy", "TopK", "TopKBy", "ApproxQuantile", "ListExpr.Sample", "StructExpr.MapFieldNames"),
        *("Categorical.To", "Categorical.Physical"),
    }


@pytest.mark.parametrize("node", [{"Novel": {}}, {"Function": {"input": [], "function": {"StringExpr": "Novel"}}}])
def test_an_unknown_kind_may_do_anything(node, monkeypatch):
    monkeypatch.setattr(internals, "serialized", lambda _: msgpack.packb({"Alias": [node, "y"]}))
    assert internals.is_volatile(x) and internals.may_fail(x) and internals.regroups(x, {})


def test_only_our_own_batch_functions_are_repeatable():
    ours = internals.pure_batches(x + 1, pl.Series.abs, pl.Int64())
    assert pl.DataFrame({"x": [-3]}).select(ours).item() == 2 and not internals.is_volatile(ours)
    assert internals.is_volatile(internals.pure_batches(x.shuffle(), pl.Series.abs, pl.Int64()))
    assert internals.is_volatile(x.map_batches(pl.Series.shuffle, pl.Int64(), is_elementwise=True))


@pytest.mark.parametrize(
    "expr",
    [
        *(x.cast(pl.Datetime("us", "UTC")), x.cast(pl.Struct({"A": pl.Int8})), x.name.suffix("a"), pl.len(), x.min()),
        *(x.cumulative_eval(pl.element().first()), x.struct.with_fields(pl.field("A")), x.forward_fill(), x.sqrt()),
        *(x.rolling_sum_by("t", "1d"), x.sum().over("g", order_by="t"), x.str.to_date(), x.sort_by("y"), x.implode()),
    ],
)
def test_options_are_not_taken_for_unknown_kinds(expr):
    assert not internals.is_volatile(expr)


def error_of(expr):
    with pytest.raises(pl.exceptions.PolarsError) as raised:
        pl.LazyFrame({"x": ["a b", "1"], "n": [13, 13]}).with_columns(expr).collect()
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


@pytest.mark.parametrize(
    ("dtype", "message"),
    [(pl.Int64, r"can't read 'a\n\nb!' as an integer"), (pl.Enum(["a"]), r"'a\n\nb!' isn't one of the enum's values")],
)
def test_a_failed_cast_names_the_value_and_no_working_column(dtype, message):
    failing = pl.LazyFrame({"x": ["a\n\nb"]}).select((x + "!").shift(0).cast(dtype).first())
    with pytest.raises(pl.exceptions.PolarsError) as raised:
        failing.collect(engine="streaming")
    assert str(explain(raised.value)) == message
    assert internals.message_of(ValueError("it failed in column '_POLARS_TMP_PHYS_9' twice")) == "it failed twice"


def test_batches_come_in_order_and_as_an_arrow_stream():
    frame = pl.LazyFrame({"x": [1, 2, 3]})
    assert [batch["x"].to_list() for batch in internals.batches(frame, 2)] == [[1, 2], [3]]
    assert pl.DataFrame(internals.arrow_stream(frame)).equals(frame.collect())


def test_discarded_rows_are_still_computed():
    with pytest.raises(pl.exceptions.InvalidOperationError):
        internals.discard_rows(pl.LazyFrame({"x": ["a"]}).select(x.cast(int))).collect()
