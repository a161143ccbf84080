"""Programs for the syntax tests: the project's own, generated ones and damaged ones."""

import ast
import tomllib
from pathlib import Path

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from pyplyne.compiler.builder import AstBuilder
from pyplyne.source import Source
from pyplyne.syntax import parse_recovering, parse_source

ROOT = Path(__file__).parents[2]
seeded = settings(
    max_examples=200, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)


def build(text):
    tree = parse_source(text)
    return [AstBuilder(tree.source).build(statement) for statement in tree.children]


def dump(text):
    return [ast.dump(statement) for statement in build(text)]


def corpus():
    """Every program in the cases, pipelines and benchmarks that parses."""
    texts = [
        path.read_text("utf-8")
        for folder in ("pipelines", "benchmarks")
        for path in sorted((ROOT / folder).rglob("*.ply"))
    ]
    for path in sorted((ROOT / "tests").rglob("*.toml")):
        texts += [case.get("source") for case in tomllib.loads(path.read_text("utf-8")).get("case", [])]
    return [text for text in texts if isinstance(text, str) and not parse_recovering(Source(text))[1]]


# In a form, E stands for any expression, and a space for any gap between tokens.
PYTHON_ATOMS = [
    *["a", "b", "größe", "ﬁn", "notes", "df", "seq", "fn", "cache", "param", "defer", "_", "_1"],
    *["None", "True", "...", "0", "1_000", "0x1F", "0o7", "0b1", "1.5", ".5e-3", "2j"],
    *["'s'", '"é\\n"', "r'\\d'", "'\\x41\\N{DASH SIGN}\\101'".replace("DASH SIGN", "EM DASH"), "'''x\n y'''", "u'u'"],
    *["b'\\xff'", "'a' 'b'", "f'{a!r:>{b}}{{x}}'", "f'{a=}' 'z'", "rf'\\d{a:%H:%M}'", "()", "[]", "{}"],
]
OPERATORS = [
    *["or", "and", "in", "not in", "is", "is not", "<", ">=", "==", "!="],
    *["|", "^", "&", "<<", ">>", "+", "-", "*", "/", "//", "%", "@", "**"],
]
PYTHON_FORMS = [
    *(f"E {operator} E" for operator in OPERATORS),
    *["- E", "+ E", "~ E", "not E", "( E )", "( E , )", "( E , * E )", "E if E else E", "E . name", "E . df"],
    *["[ E , E , ]", "{ E , * E }", "{ E : E , ** E }", "E[ E ]", "E[ E : ]", "E[ : E : E , E ]", "E[ E , ]"],
    *["E( )", "E( E , * E , k = E , ** E )", "E( E for x in E )", "E( seq = E , )", "lambda : E"],
    *["[ E for x , ( y , * z ) in E if E for w in E ]", "{ E : E for x in E }", "{ E for x in E }", "( E for x in E )"],
    *["lambda x , / , y = E , * z , k , j = E , ** w : E", "lambda * , k : E"],
]
OWN_ATOMS = [
    "`unit price`",
    "( @ limit )",
    "f'{`a b`} {@x |> f}'",
    "a_name_that_is_long_enough_to_need_a_line_of_its_own",
]
OWN_FORMS = [
    *["( E |> f )", "E |> f( E ) |> . m( E ) |> ( E )", "t |> mutate( x = E , `y z` = E , by = E )", "( x => E )"],
    *["( ( a , b ) => E )", "( fn x : E )", "( df [ E ] )", "( seq ( E ) )", "( defer t |> g( E ) )"],
    "a . b( E ) . c( E ) . d( )",
]


def expressions(atoms, forms, gaps):
    @st.composite
    def filled(draw, inner):
        return "".join(
            draw(inner) if char == "E" else draw(gaps) if char == " " else char for char in draw(st.sampled_from(forms))
        )

    return st.recursive(st.sampled_from(atoms), filled, max_leaves=12)


python_expressions = expressions(PYTHON_ATOMS, PYTHON_FORMS, st.sampled_from([" ", " ", "  ", "\n "]))
_gaps = st.sampled_from([" "] * 12 + ["\n   ", " # after\n ", "\n\n# above\n  ", " \\\n "])
_statements = st.builds(
    str.format,
    st.sampled_from(
        ["{}", "x = {}", "param p: int = {}", "x = {}, 1", "from a.b import (c as d, e)\n{}", "import a,b\n{}"]
    ),
    expressions(PYTHON_ATOMS + OWN_ATOMS * 3, PYTHON_FORMS + OWN_FORMS * 3, _gaps),
)
programs = st.lists(
    st.tuples(_statements, st.sampled_from(["\n", "  # end\n", "\n\n\n# next\n", "\n  # off\n"])), max_size=3
).map(lambda pairs: "".join(map("".join, pairs)))

DEBRIS = [
    *"()[]{}\"'`@#\\\n\t ,:=!.*;\0\u00a0“é\ud800",
    '"""',
    "f'{",
    "|>",
    "=>",
    "df ",
    "not ",
    "for ",
    "class ",
    "\n  ",
]


@st.composite
def mangled(draw, originals):
    text = draw(originals)
    for _ in range(draw(st.integers(1, 4))):
        at = draw(st.integers(0, len(text)))
        text = text[:at] + draw(st.sampled_from(["", *DEBRIS])) + text[at + draw(st.integers(0, 6)) :]
    return text
