import pytest

from pyplyne.source import Source, Span
from pyplyne.syntax import parse_recovering


@pytest.mark.parametrize(
    "broken",
    [
        "x = 1 +* 2",
        "x = f(1",
        "x = f(1,",
        "x = f(",
        "x = t\n  |> where(a >\n  |> head(3)",
        "x = f(\n1,\n2 +* 3,\n)",
        "x = [\n  1 2,\n]",
        'x = f("open)\n  |> g',
        'x = """open',
        'x = f"{a',
        "x = f(a]",
        "x = “a”",
        "x = t |>",
        "x = t\n  |> where(a)\n  |>",
        "x =",
        "x += 1",
        "df x = t",
        "param x: = 1",
        "def x(a):\n  b = 1\n\n  return b",
        "from m import x,",
        "x = " + "[" * 1000,
    ],
    ids=lambda text: ascii(text[:30]),
)
@pytest.mark.parametrize("after", ["b = 2\nprint(b)", "print(a)\nb = 2", "b = 2\nimport c"])
def test_a_broken_statement_spoils_no_other(broken, after):
    if broken.endswith("|>") and after.startswith("print"):
        after = "b = 2\nc = 3"  # a call would be the next stage
    tree, (diagnostic,) = parse_recovering(Source(f"a = 1\n{broken}\n{after}\n"))
    lines = broken.split("\n")
    last = len(lines) + 1
    assert [statement.span.line for statement in tree.children] == [1, last + 1, last + 2]
    assert tree.broken == [("x", Span(2, 1, last, len(lines[-1]) + 1))]
    assert 2 <= diagnostic.span.line <= last


def test_every_mistake_is_reported_with_the_names_that_it_would_bind():
    tree, diagnostics = parse_recovering(Source("a, b = 1 2\nok = 1\nprint(1 2)\nc = (\nd = 'open\nok"))
    assert [diagnostic.span.line for diagnostic in diagnostics] == [1, 3, 4, 5]
    assert [name for name, _ in tree.broken] == ["a", "b", None, "c", "d"]
    assert [statement.span.line for statement in tree.children] == [2, 6]
