import pytest

from pyplyne.diagnostics import CompileError
from pyplyne.syntax.formatter import format_source

CANONICAL = """\
# Sales by region.
param since: date = date(2024, 1, 1)

large = defer sales
  |> where(day >= since and amount > 100)  # why
  # a whole line
  |> mutate(net = amount - discount, by=region)
  |> join(stores, on = store == id, how="left")
  # |> head(3)
rows = seq [
  {"region": "north", "amount": 100},
  {"region": "south", "amount": -200, **defaults},  # a refund
]
primes = [
  2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53, 59, 61, 67, 71, 73, 79,
  83, 89, 97,
]
sized = large
  |> where(
    region in ["north", "south"]
    and `unit price` * quantity > @least_amount_worth_a_look
    and not cancelled
  )
  |> mutate(
    size = "very large indeed" if amount > 1_000_000
      else "large" if amount > 1000
      else "small",
    kind = pl.when(amount_before_any_discount > 0)
      .then(pl.lit("a sale"))
      .otherwise(pl.lit("a refund")),
  )
labels = [
  f"{row['region']}: {row['amount']:>10}"
  for row in rows_of_the_report
  if row["amount"] is not None
]
"""


def test_the_canonical_layout_is_reached_from_any_other():
    assert format_source(CANONICAL) == CANONICAL
    squeezed = CANONICAL.replace("\n    ", " ").replace(" = ", "=").replace(", ", ",").replace('"north"', "'north'")
    assert format_source(squeezed) == CANONICAL


@pytest.mark.parametrize(
    ("text", "formatted"),
    [
        ("", ""),
        ("x=seq[1,2]|>map(_*2)  # doubled\nprint( x )", "x = seq[1, 2] |> map(_ * 2)  # doubled\nprint(x)\n"),
        ("\n\n    a=1\n\n\n\n    # note  \n    b=2\n\n", "a = 1\n\n# note\nb = 2\n"),
        ("x=t\n|>f\n|>.g( )", "x = t |> f |> .g()\n"),
        ("f=(a,b,)=>fn x:- x**2", "f = (a, b) => fn x: -x ** 2\n"),
        ("t[1 : 2 , ],( 1 , ),1 .real", "t[1:2,], (1,), 1 .real\n"),
        ("print('a', 'b\"', sep = '')", 'print("a", \'b"\', sep="")\n'),
        ("a = 1\nf(a # one\n, b\n# two\n)", "a = 1\nf(\n  a,  # one\n  b,\n  # two\n)\n"),
        ("\ufeffa=1\r\nb='''x\r\n y'''", "\ufeffa = 1\r\nb = '''x\r\n y'''\r\n"),
    ],
)
def test_layouts(text, formatted):
    assert format_source(text) == formatted


def test_a_layout_that_would_change_the_meaning_is_refused():
    with pytest.raises(CompileError, match="without changing its meaning"):
        format_source('f("C:\\data\\",\n  \'"\')')
