import json
from xml.etree import ElementTree

import pytest

from pyplyne import analyze
from pyplyne.dag.render import FORMATS, render
from pyplyne.dag.render.picture import describe
from tests.inprocess import command

PROGRAM = """\
import clean, math
param least = 1
plan = defer clean.orders |> where(x > least)
rows = plan |> to_rows()
total = rows |> reduce(_1 + _2)
kept = plan |> write_csv("out/a.csv")
read_csv("out/*.csv") |> write_csv("b.csv")
print(total)
"""
SVG = "{http://www.w3.org/2000/svg}"


def graph_of(text):
    analysis = analyze(text, "p.ply", loader={"clean": 'orders = read_csv("orders.csv")'}.get)
    assert not analysis.program.diagnostics
    return analysis.graph


def test_json_has_every_kind_and_no_imports():
    data = json.loads(render(graph_of(PROGRAM), "json"))
    assert {node["name"]: (node["kind"], node["shape"], node["deferred"]) for node in data["nodes"]} == {
        "orders.csv": ("input", None, False),
        "clean.orders": ("value", "df", False),
        "least": ("param", None, False),
        "plan": ("value", "df", True),
        "rows": ("value", "seq", False),
        "total": ("value", None, False),
        "kept": ("value", "df", False),
        "out/a.csv": ("output", None, False),
        "out/*.csv": ("input", None, False),
        "b.csv": ("output", None, False),
        "line 8": ("effect", None, False),
    }
    assert {" > ".join(edge) for edge in data["edges"]} == {
        *("orders.csv > clean.orders", "clean.orders > plan", "least > plan", "plan > rows", "rows > total"),
        *("plan > kept", "kept > out/a.csv", "out/a.csv > out/*.csv", "out/*.csv > b.csv", "total > line 8"),
    }


def test_svg_tells_kinds_apart_and_has_clusters_and_tooltips():
    root = ElementTree.fromstring(render(graph_of(PROGRAM)))
    classes = {group.get("class") for group in root.iter(f"{SVG}g")}
    looks = ("param", "input", "table", "deferred", "sequence", "scalar", "effect", "output")
    assert classes >= {"cluster", *(f"node {look}" for look in looks)}
    tooltips = [link.get("{http://www.w3.org/1999/xlink}title") for link in root.iter(f"{SVG}a")]
    assert "p.ply:4\nrows = plan |> to_rows()" in tooltips


@pytest.mark.parametrize(
    "text", ["<script>&amp;</script>", 'a"b\\N\\', "{a|b} <c>", "é😀 --> %%{x}%%", "\\", "<b>", "a & b &lt; &#38;"]
)
def test_users_text_stays_text(text):
    graph = graph_of(f"t = read_csv({text!r})")
    tables = {0: {"columns": [{"name": text, "type": "str", "sources": []}], "complete": True}}
    root = ElementTree.fromstring(render(graph, tables=tables))
    shown = [element.text for element in root.iter(f"{SVG}text")]
    assert text in shown and f"{text}: str" in shown
    tooltips = {link.get("{http://www.w3.org/1999/xlink}title") for link in root.iter(f"{SVG}a")}
    assert tooltips >= {f"p.ply:1\nt = read_csv({text!r})", f"{text} → t"}
    mermaid = render(graph, "mermaid", tables=tables).decode()
    assert mermaid.count('"') == 4 and "<script" not in mermaid and "%%" not in mermaid


@pytest.mark.parametrize("format", ["svg", "dot", "mermaid", "json", "html"])
def test_a_password_is_in_no_format(format):
    graph = graph_of('t = read_database("select 1", "postgresql://me:hunter2@localhost/shop")')
    assert b"hunter2" not in render(graph, format)


@pytest.mark.parametrize("format", FORMATS)
def test_an_empty_program(format):
    assert render(graph_of(""), format)


def test_a_long_chain_with_a_shared_parameter_is_laid_out():
    steps = "".join(f"t{n + 1} = t{n} |> where(x > least)\n" for n in range(300))
    assert render(graph_of(f'param least = 1\nt0 = read_csv("a.csv")\n{steps}')).count(b'class="node table"') == 301


def test_columns_behind_a_missing_input_are_marked_as_partial(tmp_path):
    (tmp_path / "p.ply").write_text('a = read_csv("absent.csv")\nb = a |> mutate(x = 1)\nc = b |> select(x)')

    def drawn(format):
        return command("graph", "p.ply", "--columns", "--format", format, cwd=tmp_path).stdout

    nodes = json.loads(drawn("json"))["nodes"][1:]
    assert [(list(node["columns"]), node["columns_complete"]) for node in nodes] == [
        ([], False),
        (["x"], False),
        (["x"], True),
    ]
    for text in map(drawn, ("dot", "mermaid")):
        assert (text.count("columns unknown"), text.count("other columns unknown")) == (2, 1)


def test_a_comment_is_not_taken_from_a_string_or_across_a_gap():
    graph = graph_of('# title\n\na = """\n# text"""\nb = 1\n# about c\nc = "#"')
    assert [box["comment"] for box in describe(graph)["boxes"]] == ["", "", "about c"]


@pytest.mark.parametrize("read", ["out/*.parquet", "out/**/*.parquet", "out"])
def test_a_written_file_feeds_the_glob_or_folder_that_covers_it(read):
    source = f'df {{"n": [1]}} |> write_parquet("out/a.parquet")\nt = read_parquet("{read}")'
    assert describe(analyze(source).graph)["arrows"] == [(0, 1, "data"), (1, 2, "data")]
