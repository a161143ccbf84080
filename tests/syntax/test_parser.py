import ast

import pytest
from lark import Tree

from pyplyne.compiler import surface
from pyplyne.source import Source, Span
from pyplyne.syntax import comments, parse_source
from tests.syntax.programs import build, dump


def value(text):
    return build(text)[0].value


def test_the_tree_is_a_positioned_lark_tree():
    tree = parse_source("# note\né = f(1,\n  2)\n", "p.ply")
    assert isinstance(tree, Tree)
    assert tree.source.name == "p.ply"
    meta = next(tree.find_data("call")).meta
    assert (meta.line, meta.column, meta.end_line, meta.end_column) == (2, 5, 3, 5)


@pytest.mark.parametrize("text", ["", "\n\n", "# only a comment", "  \t"])
def test_empty_programs(text):
    assert parse_source(text).children == []


@pytest.mark.parametrize(
    "text",
    [
        "x = a\n|> f(1, 2)\ny = 1",
        "x = a |>\n\n# why\nf(1, 2)\ny = 1\n",
        "x =\n  a\n\n# why\n  |> f(1, 2)\ny = 1",
        "x = a |> f(\n1,\n2\n)\ny = 1",
        "x = a \\\n|> f(1, 2)\ny = 1",
        "\n    x = a\n      |> f(1, 2)\n    y = 1\n    ",
        "x = a\n\t|> f(1, 2)\ny = 1",
        "\ufeffx = a\r\n  |> f(1, 2)\r\ny = 1\r\n",
    ],
)
def test_ways_to_continue_a_statement(text):
    assert dump(text) == dump("x = a |> f(1, 2)\ny = 1")


@pytest.mark.parametrize("word", ["df", "seq", "defer", "cache", "fn", "param", "notes", "deferred", "important"])
def test_soft_keywords_are_names_wherever_python_would_take_a_name(word):
    forms = (
        "W = 1;W.height;W + 1;W - 1;W * W;W @ m;W[0];W(1);x.W (1);f(W=W);W if W else W;W not in W;lambda W: W;{W: W}"
    )
    forms += ";[W for W in W if W];x[W:W];import W.W as W;from W import W as W;f'{W:{W}}';W"
    for text in forms.replace("W", word).split(";"):
        assert [each.replace("ShapeWord(", "Name(") for each in dump(text)] == [ast.dump(ast.parse(text).body[0])]
    assert value(f"{word} |> {word}").subject.id == word
    assert build(f"param {word} = 1")[0].target.id == word


@pytest.mark.parametrize(
    "text", ["df [1]", "df (a)", "df{}", "df a", "df df", "seq[]", "seq[x for x in y]", "seq @a", "df `a`"]
)
def test_annotations(text):
    assert isinstance(value(text), surface.Annotate)


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("seq a + b |> f", "(seq (a + b)) |> f"),
        ("defer df a |> f |> g", "defer ((df a) |> f |> g)"),
        ("x => cache x |> f", "lambda x: (cache (x |> f))"),
        ("a if b else c |> f", "(a if b else c) |> f"),
        ("not a or b |> f", "((not a) or b) |> f"),
        ("a if b |> f else c", "a if (b |> f) else c"),
        ("[x for x in seq t |> f if x]", "[x for x in ((seq t) |> f) if x]"),
        ("(a, b) => () => a", "lambda a, b: lambda: a"),
        ("(a, *rest) => a", "lambda a, *rest: a"),
        ("fn a, b: a", "lambda a, b: a"),
        ("a @b @ @c", "(a @ b) @ (@c)"),
        ("f(class == 1, class = 2)", "f(`class` == 1, `class` = 2)"),
        ('f"{row["a"]}"', "f\"{row['a']}\""),
    ],
)
def test_precedence_and_spellings(text, meaning):
    assert dump(text) == dump(meaning)


def test_stages():
    call, bracketed, method = value("v |> m.f(k=1, `a b`=2, c) |> (make(2)) |> .m(a)").stages
    assert [type(keyword) for keyword in call.keywords] == [ast.keyword, surface.ColumnKeyword]
    assert isinstance(bracketed, surface.Bracketed)
    assert isinstance(method.func.value, surface.Piped)


def test_params():
    typed, defaulted = build("param region: str\nparam limit = 100")
    assert (typed.target.id, typed.annotation.id, typed.default) == ("region", "str", None)
    assert (defaulted.annotation, defaulted.default.value) == (None, 100)


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        (r'"C:\Users\me\new"', r"C:\Users\me\new"),
        (r'"C:\new"', "C:\new"),
        (r'"C:\data\"', "C:\\data\\"),
        (r'r"C:\new\"', "C:\\new\\"),
        (r'("C:\data\" + "x", "D:\b\")', ("C:\\data\\x", "D:\\b\\")),
        (r'"C:\\a\", b"', 'C:\\a", b'),
        (r'f"C:\Users\{1}\new"', r"C:\Users\1\new"),
        (r'"\d"', r"\d"),
    ],
)
def test_backslashes(text, meaning):
    assert eval(compile(ast.Expression(value(text)), "p", "eval")) == meaning


def test_fields_of_an_f_string_have_true_positions():
    text = 'x = f"""é {`unit price`}\n{@größe |> f:>{w}}"""'
    source, (column, pipe) = Source(text), value(text).values[1::2]
    parts = [column.value, pipe.value.subject, pipe.value.stages[0], pipe.format_spec.values[1].value]
    assert [source.excerpt(source.span_of(part)) for part in parts] == ["`unit price`", "@größe", "f", "w"]


def test_comments():
    text = '# top\nx = "#no" # é\n  # inside\n  |> f(`#no`)\n\n # end'
    assert comments(Source(text)) == [
        ("# top", Span(1, 1, 1, 6)),
        ("# é", Span(2, 11, 2, 14)),
        ("# inside", Span(3, 3, 3, 11)),
        ("# end", Span(6, 2, 6, 7)),
    ]


def test_an_unchanged_statement_is_reused_and_follows_its_line():
    before = parse_source("a = 1\nreused = f(\n  2)")
    assert parse_source("a = 12\nreused = f(\n  2)").children[1] is before.children[1]
    assert parse_source("a = 1\n\n\nreused = f(\n  2)").children[1].span == Span(4, 1, 5, 5)
    assert before.children[1].span == Span(2, 1, 3, 5)
