"""A key describes the very bytes that were written, and the very code that ran."""

import os
import shutil
import subprocess
import sys

import pytest

import pyplyne
from pyplyne import Pipeline
from pyplyne.stores.staging import Staged


@pytest.mark.parametrize(
    ("writer", "file"),
    [
        ('write_csv("o")', "o"),
        ('write_excel("o")', "o"),
        ('mutate(k = 1) |> write_parquet("o", partition_by=k)', "o/k=1/00000000.parquet"),
    ],
)
def test_an_output_that_another_run_replaces_at_once_is_not_ours(project, monkeypatch, writer, file):
    project.write(f'df {{"x": [1]}} |> {writer}')
    discard = Staged.discard

    def replace_after_publishing(staged):
        discard(staged)
        (project.folder / file).write_text("theirs")

    with monkeypatch.context() as patch:
        patch.setattr(Staged, "discard", replace_after_publishing)
        project.run()
    assert project.run().ran == {"o": "o was edited"}
    assert project.run().ran == {}


def test_only_the_contents_of_our_own_files_count(project):
    copy = shutil.copytree(os.path.dirname(pyplyne.__file__), project.folder / "lib/pyplyne")
    project.write('r = df {"x": [1]} |> write_csv("o.csv")')

    def summary():
        command = [sys.executable, "-m", "pyplyne", "run", "p.ply"]
        environment = os.environ | {"PYTHONPATH": "lib"}
        return subprocess.run(command, cwd=project.folder, env=environment, capture_output=True, text=True).stderr

    project.run()
    os.utime(copy / "source.py", (1, 1))
    assert "1 cached" in summary()
    with open(copy / "source.py", "a") as file:
        file.write("CHANGED = True\n")
    assert "PyPlyne, Polars or Python changed" in summary()


@pytest.fixture
def library(project, monkeypatch):
    """A module on Python's path, not beside the pipeline."""
    project.write(
        "import rules\nr = cache rules.f(1)", src__rules_py="from rates import RATE\ndef f(x): return x + RATE"
    )
    project.write(src__rates_py="RATE = 1")
    monkeypatch.syspath_prepend(project.folder / "src")
    yield Pipeline(project.folder / "p.ply")
    for name in ("rules", "rates"):
        sys.modules.pop(name, None)


def in_a_new_process(project, cli):
    return cli("run", "p.ply", "-t", "r", env={"PYTHONPATH": "src"}).stdout.strip()


def test_a_long_lived_process_sees_an_edited_module(project, library, cli):
    assert library.run("r") == {"r": 2}
    project.write(src__rates_py="RATE = 7")
    assert library.run("r") == {"r": 8}
    assert in_a_new_process(project, cli) == "8"


def test_code_that_the_caller_imported_before_an_edit_is_not_stored(project, library, cli):
    __import__("rules")
    project.write(src__rates_py="RATE = 7")
    assert library.run("r") == {"r": 2}  # as Python itself would have it
    assert in_a_new_process(project, cli) == "8"


def test_a_module_that_is_edited_between_its_import_and_the_call(project):
    source = 'import h\nopen("h.py", "w").write("def f(): return 2")\nr = cache h.f()\nprint(r)'
    project.write(source, h_py="def f(): return 1")
    assert [project.run().stdout for _ in "12"] == ["1\n", "2\n"]
