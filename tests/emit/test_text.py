"""What the Python looks like."""

import subprocess
import sys

import pytest

from pyplyne import to_python
from pyplyne.diagnostics import CompileError
from pyplyne.syntax.limits import MAX_DEPTH, MAX_STAGES
from tests.examples import ROOT, blocks_of
from tests.syntax.test_limits import DEEP


def body(source, **options):
    """Less the docstring and the imports."""
    lines = to_python(source, **options).splitlines()[1:]
    return "\n".join(line for line in lines if not line.startswith(("import ", "from "))).strip()


def test_the_manual_shows_the_real_output():
    source, python = [each for each in blocks_of(ROOT / "docs" / "editors.md") if each.language in ("ply", "python")][
        :2
    ]
    assert to_python(source.text, "totals.ply") == python.text


@pytest.mark.parametrize(
    ("source", "python"),
    [
        ("x = 1_000 |> abs |> str", "x = abs(1_000)\nx = str(x)"),
        ("x = 1\nx = x |> abs |> max(x)", "x = 1\nresult = abs(x)\nx = max(result, x)"),
        ("r = read_csv('a')\nr", 'r = ply.read_csv("a").collect()\nr'),
        ("r = read_csv('a')\ns = cache r", 'r = ply.read_csv("a").collect()\ns = r'),
        ("f = (a, b) => a + b", "def f(a, b):\n    return a + b"),
        (
            "seq [1] |> filter(_ > 1) |> map(str)",
            "result = [item for item in [1] if item > 1]\n[str(item) for item in result]",
        ),
        (
            "seq xs |> filter(qty > 1 and ok)",
            "ply.filter(ply.rows(xs), ply.fields(lambda qty, ok=None: qty > 1 and ok))",
        ),
        ("df t |> where(a is None or not b < 2)", 'ply.table(t).where(col("a").is_null() | ~(col("b") < 2)).collect()'),
        (
            "t = df {'a': [1]}\nu = t |> where(a > 0, a / 0 > 0)",
            't = pl.DataFrame({"a": [1]})\nu = ply.table(t).where(pl.col("a") > 0, col("a") / 0 > 0).collect()',
        ),
        ("x = [\n  1,  # one\n  # two\n]  # end\n\n# last", "x = [\n    1,  # one\n    # two\n]  # end\n\n# last"),
    ],
)
def test_forms(source, python):
    assert body(source) == python


def test_schemas_allow_plain_polars_only_where_it_means_the_same():
    source = 'read_parquet("t.parquet") |> where(n > 1, x > 1, day == "2024-01-01")'
    python = body(source, schemas={"t.parquet": {"n": "int", "x": "float", "day": "date"}})
    assert 'where(pl.col("n") > 1, col("x") > 1, col("day") == "2024-01-01")' in python


def test_a_target_leaves_out_the_rest_with_its_comments_and_parameters():
    source = "import math\nparam n = 1\n# For a.\na = 2\n# For b.\nb = math.sqrt(n)  # too\n"
    assert body(source, targets=["a"]) == '# For a.\na = 2\n\nply.show({"a": a})'


def test_mistakes_are_raised():
    with pytest.raises(CompileError, match="where is a df verb"):
        to_python("seq [1] |> where(a)")


@pytest.mark.parametrize(
    "source",
    [
        "df t" + " |> where(a > 1) |> f" * (MAX_STAGES // 2),
        "df t |> where(a > 0" + " or a > 1" * 100 + ")",
        *(make(100) for make in DEEP.values()),
    ],
    ids=["stages", "conditions", *DEEP],
)
def test_long_statements(source):
    assert compile(to_python(source), "p.py", "exec")


@pytest.mark.parametrize("kind", DEEP)
def test_the_deepest_are_written_or_refused_with_their_place(kind):
    try:
        assert compile(to_python(DEEP[kind](MAX_DEPTH - 3)), "p.py", "exec")
    except CompileError as error:
        assert "too deep" in error.msg and error.lineno == 1


def test_it_needs_no_polars_and_no_hash_order():
    code = "import sys, pyplyne; print(pyplyne.to_python(sys.stdin.read()), 'polars' in sys.modules)"
    source = (ROOT / "pipelines" / "tpch.ply").read_text()
    done = subprocess.run([sys.executable, "-c", code], input=source, capture_output=True, text=True, check=True)
    assert done.stdout == f"{to_python(source)} False\n"
