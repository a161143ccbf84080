import time

import pytest

from pyplyne import PyPlyneSession
from pyplyne.interactive.recovery import CLOCK_RESOLUTION, Journal, rebuild


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def journal_of(*snippets):
    session, journal, entries = PyPlyneSession(), Journal(), []
    session.on_statement = lambda *heard: entries.append(journal.entry(*heard))
    session.on_input = journal.note_input
    for snippet in snippets:
        session.run(snippet, raise_on_error=False)
    return b"".join(entries)


def rebuilt(journal):
    session = PyPlyneSession()
    names, lost = rebuild(session, journal)
    assert not lost.keys() & session.env.keys()
    return {name: session.get(name) for name in names if not hasattr(session.get(name), "__name__")}, set(lost)


@pytest.mark.parametrize(
    ("snippets", "values", "lost"),
    [
        (["a = 1", "b = a + 1", "a = 10", "b * 2"], {"a": 10, "b": 2, "_": 4}, set()),
        (["import random", "a = random.random()", "b = a + 1\nc = 2"], {"c": 2}, {"a", "b"}),
        (["import random", "a = 1", "b = a", "a = random.random()"], {"b": 1}, {"a"}),
        (["xs = [1]", "n = len(xs)", "xs.append(2)\nm = len(xs)"], {"xs": [1, 2], "n": 1, "m": 2}, set()),
        (["import random", "xs = [1, 2]\nys = xs", "random.shuffle(ys)\nn = 1"], {"n": 1}, {"xs", "ys"}),
        (
            ['a = env("NO_SUCH", "")', "import os", 'os.putenv("X", "")', 'b = env("NO_SUCH", "")'],
            {"a": ""},
            {"_", "b"},
        ),
        (["xs = [1]", "y = xs.pop() / 0"], {}, {"xs"}),
        (["x = 1", "x = x / 0", "y = (", "f = n => n + x", "z = f(1)"], {"x": 1, "z": 2}, set()),
    ],
)
def test_only_what_is_sure_to_be_the_same_comes_back(snippets, values, lost):
    assert rebuilt(journal_of(*snippets)) == (values, lost)


def test_a_statement_too_deep_to_keep_is_named_as_lost():
    """How deep that is depends on the version of Python."""
    outcome = rebuilt(journal_of("n = seq [1] " + "|> head(1) " * 200, "m = 1"))
    assert outcome in [({"m": 1}, {"n"}), ({"n": [1], "m": 1}, set())]


def test_no_effect_happens_again(tmp_path, capsys):
    journal = journal_of(
        't = df {"n": [1]} |> write_csv("out.csv")', 'p = print("hello")', 'f = open("log", "w").close()'
    )
    for file in ("out.csv", "log"):
        (tmp_path / file).unlink()
    assert rebuilt(journal) == ({}, {"t", "p", "f"})
    assert not list(tmp_path.iterdir()) and capsys.readouterr().out == ""


def test_a_file_is_read_again_only_if_it_is_unchanged(tmp_path):
    for name in ("same", "edited", "part-1", "part-2", "kept-1"):
        (tmp_path / f"{name}.csv").write_text("n\n1\n")
    time.sleep(2 * CLOCK_RESOLUTION)
    journal = journal_of(
        *(f'{name.strip("-*")} = read_csv("{name}.csv").height' for name in ("same", "edited", "part-*", "kept-*"))
    )
    (tmp_path / "edited.csv").write_text("n\n2\n")
    (tmp_path / "part-2.csv").unlink()
    assert rebuilt(journal) == ({"same": 1, "kept": 1}, {"edited", "part"})


def test_an_older_file_that_has_taken_its_place_is_a_change(tmp_path):
    for folder, text in {"data": "n\n1\n", "old": "n\n2\n"}.items():
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "a.csv").write_text(text)
    time.sleep(2 * CLOCK_RESOLUTION)
    journal = journal_of('t = read_csv("data/a.csv")', "n = t.item()")
    (tmp_path / "data").rename("new")
    (tmp_path / "old").rename("data")
    assert rebuilt(journal) == ({}, {"t", "n"})
