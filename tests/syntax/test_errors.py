import pytest

from pyplyne.diagnostics import CompileError, PyPlyneParseError
from pyplyne.syntax import parse_source
from tests.syntax.programs import build

# The program, the text that is marked, a part of the message and a part of the hint.
MISTAKES = [
    ("def f(x):\n  return x", "def", "no `def` statement", "=>"),
    ("for x in xs:\n  print(x)", "for", "no `for` statement", "map("),
    ("if x > 1:\n  y = 2", "if", "no `if` statement", "else"),
    ("class = 1", "class", "reserved word", "another name"),
    ("t |> select(from)", "from", "reserved word", "`from`"),
    ("t |> mutate(yield = 1)", "yield", "reserved word", "`yield`"),
    ("x = await f()", "await", "isn't supported", ".py file"),
    ("n += 1", "+=", "`+=` isn't supported", "n = n + 1"),
    ("n *= a + 1", "*=", "`*=` isn't supported", "n = n * (a + 1)"),
    ("a.x, b = 1, 2", "a.x, b", "only names", "a, b"),
    ("a = b = 1", "=", "only once", "=="),
    ('t["x"] = 1', 't["x"]', "can't assign", "mutate"),
    ("n: int = 1", ":", "only a `param`", "param n: int"),
    ("(n := 1)", ":=", "isn't supported", "name = value"),
    ("df sales = t", "df sales", "shape annotations go on the right-hand side", "sales = df ..."),
    ("defer a = t", "defer a", "right-hand side", "a = defer ..."),
    ("x = df defer t", "defer", "comes before", "defer df"),
    ("x = 1 + df [1]", "df", "needs brackets", "(df ...)"),
    ("n = xs |> len > 3", ">", "pipe's target", "brackets: (xs |> len) >"),
    ("xs |> sorted()[0]", "sorted()[0]", "pipe's target", "brackets"),
    ("xs |> 3", "3", "pipe's target", "f(1)"),
    ("xs |> x => x", "=>", "needs brackets", "(x => ...)"),
    ("|> f", "|>", "nothing before it", "start with a value"),
    ("t %>% f()", "%>%", "isn't the pipe", "|>"),
    ("t | > f()", "| >", "no space", "|>"),
    ("a && b", "&&", "isn't an operator", "and"),
    ("f(!a)", "!", "isn't an operator", "not"),
    ("a == not b", "not", "can't follow", "brackets"),
    ("x = “a”", "“", "curly quote", "straight"),
    ("x =\u00a01", "\u00a0", "non-breaking space", "ordinary space"),
    ("x\u200b = 1", "\u200b", "invisible", "delete"),
    ("a – b", "–", "en dash", "write -"),
    ("a = 1; b = 2", ";", "unexpected character", "line of its own"),
    ("print 'a'", "'a'", "needs brackets", "print('a')"),
    ("x = 1\n  y = 2", "y", "continues the statement on line 1", "remove the indentation"),
    ("x = 1 +\n2", "+", "ends too soon", "indent"),
    ("x = a if b", "b", "has no `else`", "else b"),
    ("where(unit price > 1)", "price", "unexpected `price`", "`unit price`"),
    ("select(2024_sales)", "2024_", "isn't a number", "backticks"),
    ('mutate("a b" = 1)', '"a b"', "can't be in quotes", "`a b`"),
    ("where(a > 1 and b = 2)", "=", "unexpected `=`", "=="),
    ("date(2024, 01, 5)", "01", "can't start with 0", "write 1"),
    ("from a import *", "*", "isn't supported", "name what you need"),
    ("from . import a", ".", "can't start with a dot", "beside"),
    ('import "a.ply"', '"a.ply"', "unexpected string", "no quotes"),
    ("f(a]", "]", "doesn't match", "`)`"),
    ("f(a))", ")", "closes nothing", "remove"),
    ("f(a\ny = 1", "(", "never closed", "`)`"),
    ('f("a)', '"', "never closed", "this line"),
    ("f(`a)", "`", "never closed", "two backticks"),
    ('f"{a"', "{", "never closed", "{{"),
    ("\\\n\nx = 1", "\\\n", "joins nothing", "remove it"),
    ('f"a}"', "}", "closes nothing", "}}"),
    ('f"{}"', "}", "empty field", "{{}}"),
    ('f"{a +* b}"', "*", "unexpected `*`", "a value"),
    (r'"data\x.csv"', r'"data\x.csv"', r"`\x` isn't a valid escape", 'r"'),
    ("b'é'", "b'é'", "ASCII", "encode"),
    ('f"{a!x}"', "x", "isn't a conversion", "!r"),
    ("f(a=1, a=2)", "a", "repeated", "keep one"),
    ("(a, a) => 1", "a", "repeated", "own name"),
    ("where(a.b => 1)", "a.b", "only names", ">="),
    ("lambda a=1, b: 0", "b", "out of order", "order is"),
    ("lambda *: 0", "*", "must follow", "*rest"),
    ("[1 for f() in x]", "f()", "only names", "for x in"),
    ("(*a)", "*a", "can't spread", "[*xs]"),
    ("'a' b'b'", "'a' b'b'", "can't be joined", "every part"),
    ("__debug__ = 1", "__debug__", "can't be given a value", "another name"),
]


@pytest.mark.parametrize(("text", "marked", "message", "hint"), MISTAKES, ids=[ascii(row[0]) for row in MISTAKES])
def test_mistakes(text, marked, message, hint):
    with pytest.raises(CompileError) as caught:
        build(text)
    found = caught.value.diagnostic
    assert message in found.message
    assert hint in found.hint
    assert found.source.excerpt(found.span) == marked
    assert not getattr(caught.value, "incomplete", False)


@pytest.mark.parametrize(
    "text", ["f(1,", "x = [\n  1,\n\n", 'x = """a\nb', 'f"""{a', "x |>", "x |>\n# more\n", "x + \\"]
)
def test_more_lines_could_complete_it(text):
    with pytest.raises(PyPlyneParseError) as caught:
        parse_source(text)
    assert caught.value.incomplete


@pytest.mark.parametrize("text", ["f(1 2,", "x = 1 +", "x = 'a", 'a b """'])
def test_no_more_lines_could_complete_it(text):
    with pytest.raises(PyPlyneParseError) as caught:
        parse_source(text)
    assert not caught.value.incomplete
