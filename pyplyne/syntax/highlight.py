"""The Pygments lexer: Python's, with pipes, columns, soft keywords and the catalogue's names."""

from typing import Any, ClassVar

from pygments.lexer import bygroups, inherit, words
from pygments.lexers.python import PythonLexer
from pygments.token import Keyword, Name, Operator, Whitespace

from pyplyne.catalogue import FUNCTIONS, VERBS

_START = r"(?<![\w.@])"
_VALUE_FOLLOWS = r"""(?=\{|[ \t]+(?!(?:if|else|for|in|is|not|and|or|as|import)\b)(?:[\w"'`(\[{]|@\w))"""


class PyPlyneLexer(PythonLexer):
    name = "PyPlyne"
    url = None
    aliases = ("pyplyne", "ply")
    filenames = ("*.ply", "*.pyplyne")
    mimetypes = ("text/x-pyplyne",)

    tokens: ClassVar[dict[str, list[Any]]] = {
        "root": [(r"^([ \t]*)(param)(?=[ \t]+\w+[ \t]*[:=])", bygroups(Whitespace, Keyword.Declaration)), inherit],
        "expr": [
            (words(VERBS, prefix=r"(?<=\|> )", suffix=r"\b(?!\.)"), Name.Function),
            (words(VERBS, prefix=_START, suffix=r"(?=\()"), Name.Function),
            (words(FUNCTIONS, prefix=_START, suffix=r"(?=\()"), Name.Builtin),
            (rf"{_START}(?:df|seq|defer|cache|fn){_VALUE_FOLLOWS}", Keyword),
            (rf"{_START}_[0-9]*\b", Name.Builtin.Pseudo),
            (r"\|>|=>", Operator),
            (r"`[^`\n]*`", Name.Attribute),
            (r"(?<![\w)\]])@\w+", Name.Variable),
            inherit,
        ],
    }

    @staticmethod
    def analyse_text(text: str) -> float:
        """Without this, Pygments could guess this lexer for Python."""
        return 0.0
