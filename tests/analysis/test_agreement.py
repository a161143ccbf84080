"""What the checker predicts is what really runs."""

import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pyplyne import analyze
from pyplyne.catalogue import BY_ATTRIBUTE, FUNCTIONS
from pyplyne.runner.schemas import analyze_file, read_header
from tests.analysis.oracle import compare_tables, execute

PIPELINES = Path(__file__).parents[2] / "pipelines"


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


# The tables of these two come from Python and from commands, so their columns can't be known beforehand.
@pytest.mark.parametrize("name", sorted({path.name for path in PIPELINES.glob("*.ply")} - {"wine.ply", "exports.ply"}))
def test_the_example_pipelines(name, tmp_path):
    shutil.copytree(PIPELINES, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".pyplyne", "out", "tpch"))
    if name == "tpch.ply":
        generator = Path(sys.executable).with_name("tpchgen-cli")
        subprocess.run([generator, "parquet", "-s", "0.001", "--output-dir", "tpch"], check=True, capture_output=True)
    analysis, _ = analyze_file(name, {})
    assert [each.display() for each in analysis.diagnostics] == []
    columns, typed = compare_tables(analysis, execute(analysis))
    assert typed >= 0.8 * columns > 0


@pytest.mark.parametrize("entry", [*BY_ATTRIBUTE.values(), *FUNCTIONS.values()], ids=lambda entry: entry.implementation)
def test_the_catalogue_examples(entry):
    example = entry.example
    if getattr(entry, "gives", None) == "df" and example.endswith("\n  |> to_rows() |> print"):
        example = "result = " + example.removesuffix("\n  |> to_rows() |> print")
    analysis = analyze(example, schemas=read_header)
    assert [each.display() for each in analysis.diagnostics] == []
    compare_tables(analysis, execute(analysis))


TABLE = """\
k = 2
t = df {"i": [1, 2], "f": [0.5, 2.5], "s": ["1", "2"], "b": [True, False], "d": [date(2024, 1, 1), date(2024, 3, 1)]}
  |> mutate(m = decimal(f, 2), w = datetime(d), p = hours(i), l = s.split(","), n = None)
"""
LEAVES = [
    *"ifsbdmwplnifmdk",
    "1",
    "0.5",
    '"a"',
    '"2024-01-01"',
    "True",
    "None",
    "date(2024, 1, 1)",
    "days(2)",
    "months(1)",
]
FORMS = [
    *(
        f"({{}} {symbol} {{}})"
        for symbol in ["+", "-", "*", "/", "//", "%", "**", "==", "<", "and", "or", "&", "+", "-", "*"]
    ),
    *(f"{name}({{}})" for name, entry in FUNCTIONS.items() if not (entry.volatile or entry.selects)),
    *("({} if {} else {})", "({} if b else {})", "(not {})", "(-{})", "(~{})", "({} in [{}, {}])", "({} is None)"),
    *("coalesce({}, {})", "max({}, {})", "round({}, 1)", "lag({}, default={})", "quantile({}, 0.5)", "({} < {} < {})"),
    *(
        "rolling_sum({}, 2)",
        'trunc({}, "month")',
        "({}).upper()",
        "({}).year",
        "({})[:1]",
        "sum([{}, {}])",
        "({} in {})",
    ),
]


def expression(rng, depth):
    if depth == 0:
        return rng.choice(LEAVES)
    form = rng.choice(FORMS)
    return form.format(*(expression(rng, rng.randrange(depth)) for _ in range(form.count("{}"))))


def check_generated_expressions(seed, count):
    rng, alarms, typed = random.Random(seed), 0, 0
    for _ in range(count):
        verb = rng.choice(["mutate(x = {})", "mutate(x = {})", "group_by(s) |> summarize(x = {})", "where({})"])
        step = verb.format(expression(rng, rng.randint(1, 3)))
        analysis = analyze(f"{TABLE}r = t |> {step}")
        assert not analysis.program.diagnostics, step
        try:
            variables = execute(analysis)
        except Exception:
            alarms += not analysis.ok
        else:
            assert [each.display() for each in analysis.diagnostics] == []
            typed += bool(compare_tables(analysis, variables) and analysis.columns["r"].get("x"))
    return alarms, typed


def test_generated_expressions_raise_no_false_alarm_and_have_the_predicted_type():
    alarms, typed = check_generated_expressions(seed=0, count=400)
    assert alarms > 60 and typed > 30
