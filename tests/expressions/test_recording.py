"""A file whose last row changes its guessed types gives what its true types give, and the program's code runs once."""

import itertools
import textwrap

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from pyplyne.formats.delimited.source import CsvSource
from tests.evaluation import execute
from tests.project import Project

ROWS = "".join(f"{n % 3},{n},{n},2024-01-31,{'p' * 200}\n" for n in range(12_000))
PRELUDE = """
rate = 2
scaled = x => x * rate
centred = x => (x - mean(x)).abs().over("g")
"""
# The first kind can be recorded. In the second, `v` turns out to be a float, and `s` text.
RECORDED = [
    "mutate(y = v * tick(), z = scaled(y) // 3)",
    "where(v > tick() and g in [0, 1], v % 2 != 1)",
    "mutate(y = int(v) if v > tick() else 0.5 * v, q = d.dt.quarter()) |> drop(s)",
    "mutate(y = pl.when(v > tick()).then(v + 1).when(g == 0).then(0).otherwise(None).abs())",
    "mutate(y = sum(v).over(g) + tick())",
    "mutate(y = f'{v + tick()}!', n = rank(desc(v)), later = d + months(g), by=g)",
    "group_by(k = g + tick()) |> summarize(a = sum(v), b = a / count())",
    "arrange(desc(v * tick())) |> select(x * 2 for x in [v])",
    "check(cumsum(v) + tick() > 0, by=g, order=v)",
    "select(v) |> select(v = round(v, tick() - 1))",
    "mutate(y = v in (n + tick() for n in [1]))",
]
SETTLED = [
    "mutate(a = v + 1, y = tick() + (a * 2 if g > 0 else described(a * 2, a)))",
    "mutate(a = sum(v), y = tick() * centred(v + 1))",
    "mutate(y = (v + 1).pipe(x => x * tick()))",
    "mutate(y = str(tick()) + s.upper())",
    "where(g >= 0, tick() > 0 and g > 0 and s.isdigit() and int(s) > v)",
    "mutate(y = s.str.len_chars() + tick())",
    "mutate(y = pl.col('g', 'v').first().fill_null(v + tick()).pipe(pl.sum_horizontal))",
    "select(pl.selectors.string(), n = tick()) |> drop(pad)",
    "mutate(y = (v + tick()).shuffle(1))",
    "select(g, v) |> where(v > 11997 or v == 0.5) |> pivot(names=g, values=sum(v + tick()))",
]


def described(first, second):
    return first.cast(pl.Float64) + second + int(second.dtype == pl.Float64)


def run(steps, start, **variables):
    calls = itertools.count(1)
    source = f"{PRELUDE}r = {start} |> {steps}"
    names = execute(source, pl=pl, tick=lambda: next(calls), described=described, **variables)
    return names["r"], next(calls) - 1


def write(tmp_path, last):
    path = tmp_path / "t.csv"
    path.write_text(f"g,v,s,d,pad\n{ROWS}{last},2024-05-01,p\n")
    return str(path)


@pytest.mark.parametrize("steps", RECORDED + SETTLED)
def test_late_types_give_what_the_true_ones_give(tmp_path, steps):
    path = write(tmp_path, "1,0.5,x")
    expected, _ = run(steps, "t", t=pl.read_csv(path, infer_schema_length=None, try_parse_dates=True))
    found, calls = run(steps, "read_csv(path)", path=path)
    assert_frame_equal(found, expected)
    assert calls == 1


@pytest.mark.parametrize("steps", RECORDED)
def test_a_right_guess_needs_no_second_reading(tmp_path, monkeypatch, steps):
    monkeypatch.setattr(CsvSource, "settle", lambda self: pytest.fail("the file was read twice"))
    assert run(steps, "read_csv(path)", path=write(tmp_path, "1,1,1"))[1] == 1


def test_a_branch_is_retyped_after_another_has_settled_their_source(tmp_path):
    source = """
        t = read_csv(path) |> mutate(w = v + 0)
        a = t |> mutate(y = w * 2) |> summarize(s = sum(y))
        b = t |> mutate(y = magnitude(w)) |> mutate(y = magnitude(y)) |> summarize(s = sum(y))
        r = a |> concat(b)
    """
    project = Project(tmp_path)
    project.write(f"path = {write(tmp_path, '1,0.5,x')!r}\nmagnitude = x => x.abs()\n{textwrap.dedent(source)}")
    total = sum(range(12_000)) + 0.5
    assert project.value("r") == [{"s": 2 * total}, {"s": total}]


def test_a_chain_of_helpers_settles_its_source_once(tmp_path, monkeypatch):
    calls, settle = [], CsvSource.settle
    monkeypatch.setattr(CsvSource, "settle", lambda self: calls.append(1) or settle(self))
    run(" |> ".join(["mutate(v = described(v, v))"] * 5), "read_csv(path)", path=write(tmp_path, "1,1,1"))
    assert calls == [1]


def test_an_error_in_the_programs_code_is_not_retried(tmp_path):
    calls = []

    def failing():
        calls.append(1)
        raise ValueError("no")

    with pytest.raises(ValueError, match="no"):
        run("mutate(y = v + failing())", "read_csv(path)", path=write(tmp_path, "1,0.5,x"), failing=failing)
    assert calls == [1]


def test_a_regrouped_aggregate_is_evaluated_once():
    found, calls = run(
        "mutate(y = (sum(v) + tick()).over(g) / sum(v))", "t", t=pl.DataFrame({"g": [1, 2], "v": [1, 3]})
    )
    assert (found["y"].to_list(), calls) == ([0.5, 1.0], 1)
