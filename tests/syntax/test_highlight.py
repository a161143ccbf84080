import pytest
from pygments.lexers import get_lexer_by_name
from pygments.token import Error, Keyword, Name, Operator

from pyplyne.syntax.highlight import PyPlyneLexer
from tests.syntax.programs import corpus


@pytest.mark.parametrize(
    ("source", "text", "kind"),
    [
        ("t |> where(x)", "|>", Operator),
        ("t |> where(x)", "where", Name.Function),
        ("t |> collect", "collect", Name.Function),
        ("np.where(x)", "where", Name),
        ("coalesce(a, 1)", "coalesce", Name.Builtin),
        ("x = defer df [1]", "df", Keyword),
        ("df = 1", "df", Name),
        ("df if a else b", "df", Name),
        ("a = 1\nparam n = 1", "param", Keyword.Declaration),
        ("param = 1", "param", Name),
        ("f'{`a b`}'", "`a b`", Name.Attribute),
        ("x > @limit", "@limit", Name.Variable),
        ("map(_1)", "_1", Name.Builtin.Pseudo),
    ],
)
def test_tokens(source, text, kind):
    assert (kind, text) in PyPlyneLexer().get_tokens(source)


def test_pygments_finds_the_lexer_and_it_reads_real_programs():
    lexer = get_lexer_by_name("ply")
    assert isinstance(lexer, PyPlyneLexer)
    assert [text for program in corpus() for kind, text in lexer.get_tokens(program) if kind is Error] == []
