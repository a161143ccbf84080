import random
import re
import subprocess
import sys
from pathlib import Path

from pyplyne import analyze
from pyplyne.analysis.edits import Baseline
from pyplyne.analysis.lineage import described_tables
from pyplyne.catalogue import BY_ATTRIBUTE, FUNCTIONS
from pyplyne.dag.render import render, to_networkx
from pyplyne.source import Source
from tests.analysis.test_checker import MISTAKES, RIGHT, TABLES

SCHEMAS = {"s.csv": {"region": "str", "amount": "float"}}


def test_a_half_typed_file_gives_answers_for_the_rest():
    analysis = analyze(
        's = read_csv("./s.csv")\nbad = s |> where(\nxs = seq [1]\nn = s |> select(x = amount * 2)', schemas=SCHEMAS
    )
    assert [each.span.line for each in analysis.diagnostics] == [2]
    assert not analysis.ok
    assert analysis.names == ["s", "bad", "xs", "n"]
    assert analysis.shapes == {"s": "df", "xs": "seq", "n": "df"}
    assert analysis.columns == {"s": SCHEMAS["s.csv"], "n": {"x": "float"}}
    assert list(to_networkx(analysis.graph).edges) == [("./s.csv", "s"), ("s", "n")]


def test_a_schema_may_be_names_alone_and_a_source_without_one_is_not_judged():
    program = 'read_csv("s.csv") |> where(region > 1, nope)\nread_csv("other.csv") |> where(nope)'
    [mistake] = analyze(program, schemas={"s.csv": ["region"]}).diagnostics
    assert (mistake.span.line, mistake.message) == (1, "there is no column `nope`")


def test_a_loader_that_fails_is_a_diagnostic():
    [mistake] = analyze("import clean", loader=lambda name: 1 / 0).diagnostics
    assert "ZeroDivisionError" in mistake.message


def test_it_loads_no_polars_and_runs_nothing(tmp_path):
    (tmp_path / "a").write_text("")
    program = """import os
from pathlib import Path
open("made", "w")
x = max(["a"], key=os.remove)
y = Path("a").replace("b")
read_csv("s.csv") |> where(year(day) > 1) |> write_csv("o.csv")"""
    script = f"import sys, pyplyne; assert pyplyne.analyze({program!r}).ok; assert 'polars' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert [path.name for path in tmp_path.iterdir()] == ["a"]


CORPUS = [
    *(TABLES + program for program in (*RIGHT, *(program for program, _, _ in MISTAKES))),
    *(entry.example for entry in (*BY_ATTRIBUTE.values(), *FUNCTIONS.values())),
    (Path(__file__).parents[2] / "pipelines/sales.ply").read_text(),
]
TOKENS = re.compile(r'"[^"\n]*"|\w+|\|>|=>|\s+|.')
WORDS = sorted(
    {token for text in CORPUS for token in TOKENS.findall(text)} | {*"`@*\\\0é😀", "**", "defer ", "_", "_2"}
)


def mutated(rng, text):
    tokens = TOKENS.findall(text)
    for _ in range(rng.randint(1, 3)):
        at, word = rng.randrange(len(tokens) + 1), rng.choice(WORDS)
        if rng.random() < 0.6:  # a word for a word mostly still parses, and so reaches the checker
            at = rng.choice([n for n, token in enumerate(tokens) if token[0].isalnum() or token[0] == '"'] or [0])
            tokens[at : at + 1] = [
                word if word[0].isalnum() else rng.choice(["[]", "*t", "None", "t", "()", "(x => x)"])
            ]
        else:
            tokens[at : at + rng.randrange(4)] = [word] * rng.randrange(2)
    return "".join(tokens)


def fuzz(seed, count):
    rng = random.Random(seed)
    for _ in range(count):
        text = mutated(rng, rng.choice(CORPUS))
        analysis = analyze(text, schemas=lambda reading: None, loader={"polars": "all = 1"}.get if seed % 2 else None)
        for each in analysis.diagnostics:
            assert each.error_type != "InternalError", f"{each.message}\n{text}"
            assert 1 <= each.span.line <= len(each.source.lines) and each.display(), text
        assert render(analysis.graph, "dot", tables=described_tables(analysis.graph, analysis.findings))


def test_mutated_programs_never_break_it():
    fuzz(seed=0, count=1000)


LONG = "import math\nleast = 1\nkeep = rows => df rows |> where(amount > least)\ns = read_csv('s.csv')\n" + "".join(
    f"a{n} = {f'a{n - 1}' if n % 3 else 's'}\n  |> mutate(c{n} = amount * math.pi)\n  |> keep\n"
    f"b = a{n} |> select(region, c{n})\nprint(b |> where(c{n - (n == 4)} > least))\n"
    for n in range(8)
)


def test_the_diagnostics_just_after_an_edit_are_those_of_a_whole_analysis():
    def places(diagnostics):
        return sorted((each.span, each.message) for each in diagnostics)

    def analyze_part(source, context):
        sizes.append(len(source.text.split()))
        return analyze(source, schemas=SCHEMAS, context=context)

    rng, sizes, baseline = random.Random(0), [], Baseline(analyze(LONG, schemas=SCHEMAS))
    for _ in range(80):
        lines = LONG.split("\n")
        at = rng.randrange(4, len(lines))
        edits = [[], ["", lines[at]], [lines[at].replace("c", "k", 1)], [lines[at][:-1]], [lines[at], "b = s"]]
        lines[at : at + 1] = rng.choice(edits)
        source = Source("\n".join(lines))
        whole = analyze(source, schemas=SCHEMAS)
        assert places(baseline.diagnostics(source, analyze_part)) == places(whole.diagnostics), source.text
    assert sum(sizes) / len(sizes) < len(LONG.split()) / 2
