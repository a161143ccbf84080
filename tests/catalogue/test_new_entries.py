"""A new verb or reader needs only its entry and its implementation."""

import sys
from types import ModuleType

import polars as pl
import pytest

from pyplyne import Pipeline, to_python
from pyplyne.catalogue import BY_ATTRIBUTE, VERBS, ColumnRule, Format, Mode, Verb
from pyplyne.plan.protocols import TableSource
from pyplyne.runner.schemas import analyze_file
from pyplyne.verbs.tables import columns

_TEXTS = "", "", "", ""
ENTRIES = [
    Verb("omit", "made_up:omit", *_TEXTS, "df", "df", rest=Mode.COLUMN, columns=ColumnRule.DROP),
    Verb("stamp", "made_up:stamp", *_TEXTS, "df", "df"),
    Verb(
        "read_words",
        "verbs.readers:read_words",
        *_TEXTS,
        None,
        "df",
        arguments=(Mode.PATH,),
        access="reads",
        format=Format("made_up:WordSource"),
    ),
]


class WordSource(TableSource):
    def __init__(self, path):
        self.label, self.files = path, (path,)
        self.schema = pl.Schema({"word": pl.String, "size": pl.Int64})

    def scan(self, columns):
        with open(self.label) as file:
            return pl.LazyFrame([(word, len(word)) for word in file.read().split()], self.schema, orient="row")


@pytest.fixture
def write(tmp_path, monkeypatch):
    module = ModuleType("pyplyne.made_up")
    module.WordSource, module.omit = WordSource, columns.drop
    module.stamp = lambda table: columns.mutate(table, ("seen", lambda scope: True))
    monkeypatch.setitem(sys.modules, module.__name__, module)
    for entry in ENTRIES:
        monkeypatch.setitem(BY_ATTRIBUTE, entry.attribute, entry)
        monkeypatch.setitem(VERBS, entry.name, [entry])
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.txt").write_text("one three")

    def write(program):
        (tmp_path / "p.ply").write_text(program)
        return "p.ply"

    return write


def test_the_checker_follows_the_declared_rule(write):
    analysis, _ = analyze_file(write('t = read_words("a.txt") |> omit(word)\nt |> select(word)'), {})
    assert analysis.columns == {"t": {"size": "int"}}
    assert [each.message for each in analysis.diagnostics] == ["there is no column `word`"]


def test_an_entry_without_a_rule_gives_unknown_columns(write):
    analysis, _ = analyze_file(write('t = read_words("a.txt") |> stamp()\nt |> select(seen)'), {})
    assert (analysis.diagnostics, analysis.columns) == ([], {})


def test_they_run_and_notice_a_changed_file(write, tmp_path):
    path = write('t = read_words("a.txt") |> omit(word) |> stamp()\nt |> write_csv("o.csv")')
    for words, rows in ("one three", "3,true\n5,true\n"), ("four", "4,true\n"):
        (tmp_path / "a.txt").write_text(words)
        Pipeline(path).run()
        assert (tmp_path / "o.csv").read_text() == f"size,seen\n{rows}"


def test_they_compile(write):
    variables = {}
    exec(to_python('t = read_words("a.txt") |> omit(word) |> stamp() |> to_rows()'), variables)
    assert variables["t"] == [{"size": 3, "seen": True}, {"size": 5, "seen": True}]
