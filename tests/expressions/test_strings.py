import pytest

from pyplyne.expressions.scalars.text import parse_number
from tests.evaluation import assert_as_python, complaint, execute, values

TEXTS = [
    *("", " ", "a", "abc", "aaa", "a,b,,c", ",a,", "  two  words ", "\ttab\x1f\u00a0\n", "a\r\nb\n\nc\x0bd\n"),
    *("Straße", "İstanbul", "ΟΔΥΣΣΕΥΣ ΑΣ", "ǆungla ǅ", "ﬁn", "né,日本語,🙂a", "o'neil mcDonald-x 3rd", "Title Case"),
    *("-42", "+7", "007", "²", "½", "٣", "x_1", "UP 1", "$1.*", "a.b", "e\u0301a\u0301,e"),
]
ROWS = [{"s": text} for text in TEXTS]
PLAIN = """upper lower casefold capitalize title swapcase strip lstrip rstrip split rsplit splitlines isalpha isalnum
    isdigit isdecimal isnumeric isspace isupper islower istitle isascii isprintable isidentifier"""
SEARCHES = "startswith endswith removeprefix removesuffix count find rfind strip lstrip rstrip"
CUTS = "split rsplit partition rpartition"


def test_methods_without_arguments():
    assert_as_python([f"s.{name}()" for name in PLAIN.split()], ROWS)


@pytest.mark.parametrize("part", ["a", "aa", ",", ".", "本", "$1", ""])
def test_methods_that_look_for_text(part):
    names = SEARCHES.split() + (CUTS.split() if part else [])
    calls = [f"s.{name}(%s)" for name in names] + ["s.replace(%s, '$0')", "%s in s", "s in %s"]
    assert_as_python([call % repr(part) for call in calls] + [f"s.replace({part!r}, '$0', 2)"], ROWS)
    assert_as_python([call % "p" for call in calls], [row | {"p": part} for row in ROWS])


def test_searches_within_bounds():
    names = ("find", "rfind", "count", "startswith", "endswith")
    bounds = ("1", "-2", "1, 3", "None, -1", "9", "2, 1")
    assert_as_python([f"s.{name}({part!r}, {span})" for name in names for span in bounds for part in ("a", "")], ROWS)


def test_limits_and_widths():
    splits = [f"s.{name}({sep}, {n})" for name in ("split", "rsplit") for sep in ("None", "','") for n in (0, 1, 2)]
    pads = [f"s.{name}({n})" for name in ("zfill", "ljust", "rjust", "center") for n in (-1, 4, 5)]
    others = ["s.center(6, 'é')", "s.split(maxsplit=1)", "s.startswith(('a', '-'))", "s.splitlines(True)"]
    assert_as_python([*splits, *pads, *others, "'-'.join(s.split(','))", "s.join(['<', s, '>'])"], ROWS)


def test_operators_and_slices():
    bounds = ("", "0", "2", "-2", "50", "-50")
    slices = [f"s[{start}:{stop}:{step}]" for start in bounds for stop in bounds for step in ("", "2", "-1", "-2")]
    others = ["s[0]", "s[-1]", "s[3]", "s[-4]", "s + '!'", "s * 2", "0 * s", "len(s)", "s < 'b'", "s.split(',')[1]"]
    assert_as_python([*slices, *others, "s.split(',')[1:]", "s[: len(s) // 2]"], ROWS, IndexError)


@pytest.mark.parametrize("call", ["title()", "find('a')", "find('')", "rfind('a')", "partition(',')", "split(',', 1)"])
def test_null_stays_null(call):
    assert values(f"s.{call}", s=["a", None])[1] is None
    assert values(f"s.{call}", s=[None]) == [None]


def test_a_missing_substring_fails_index():
    assert values("s.index('é')", s=["ñé"]) == [1]
    assert "substring not found" in complaint("select(y = s.index('z'))", {"s": ["a"]})


def test_patterns():
    assert values(r'like(s, "a\\%_.")', s=["a%é.", "ab..", "a%éx", None]) == [True, False, False, None]
    assert values('like(s, "%a%b%")', s=["x\nay\nb", "ba"]) == [True, False]
    assert values('like(s, "")', s=["", "a"]) == [True, False]
    assert values(r'extract(s, r"(?P<k>\w)=(?P<v>\d)", "v")', s=["a=1", "-"]) == ["1", None]
    assert "look-around" in complaint('where(matches(s, "a(?=b)"))', {"s": ["a"]})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *[("$5 $10", None), ("10 20", None), ("5$5", None), ("1.5 200", None), ("0.123 456", 0.123456)],
        *[("1 234\u202f567.5 €", 1234567.5), ("-$ 5", -5), ("$ −5", -5)],
    ],
)
def test_parse_number_does_not_run_two_numbers_together(text, expected):
    assert values("parse_number(s, default=None)", s=[text]) == [expected]
    assert execute("n = parse_number(s, default=None)", s=text)["n"] == expected


def test_parse_number_reads_an_accountant_s_negatives():
    texts = ["(7.50)", "($1,045.10)", "$(300.00)", "7.50-", "EUR 12.50", "12.50 USD", "-$5"]
    expected = [-7.5, -1045.1, -300, -7.5, 12.5, 12.5, -5]
    assert values("parse_number(s)", s=texts) == list(map(parse_number, texts)) == expected
    assert values("parse_number(s, default=None)", s=["(7", "7)", "-7-", "(-7)"]) == [None] * 4


def test_parse_number():
    assert values("parse_number(s)", s=["$1,234.50", " -3 ", "", None, "1e3"]) == [1234.5, -3, None, None, 1000]
    assert "'1,5'" in complaint("select(y = parse_number(s))", {"s": ["1", "1,5"]})


def test_a_decimal_mark_that_is_given_wins_over_the_readers_guess(tmp_path):
    (tmp_path / "a.csv").write_text("id,x\n1,1.234\n2,5.600\n")
    source = 'r = read_csv(path) |> select(given = parse_number(x, decimal=","), guessed = parse_number(x))'
    assert execute(source, path=tmp_path / "a.csv")["r"].rows() == [(1234, 1.234), (5600, 5.6)]


def test_replace_with_a_dict_swaps_whole_values():
    assert values("s.replace({'a': 'b'})", s=["a", "aa"]) == ["b", "aa"]
