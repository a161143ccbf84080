"""Every program that the project has, compiled to Python, prints and writes the same bytes as a run."""

import argparse
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pyplyne.catalogue import BY_ATTRIBUTE, FUNCTIONS
from tests.emit.running import compare, files_in
from tests.examples import PAGES, ROOT, blocks_of
from tests.test_cases import CASES, prepare

PIPELINES = ROOT / "pipelines"
RUN = argparse.ArgumentParser()
RUN.add_argument("--target", "-t", action="append", default=[])
RUN.add_argument("--param", "-p", action="append", default=[])
RUN.add_argument("--format")


def plain_run(case):
    """Its targets and parameters, if it starts with a run that has no other options."""
    options, rest = RUN.parse_known_args(shlex.split(case.get("args", "run p.ply")))
    return options if rest == ["run", "p.ply"] else None


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


@pytest.mark.parametrize("case", [each for each in CASES if plain_run(each.values[0])])
def test_cases(case, folder):
    prepare(case, folder)
    options = plain_run(case)
    targets = options.target + ["r"] * ("r" in case)
    _, printed = compare(folder, targets=targets, params=options.param, env=case.get("env"))
    assert printed is not None or "error" in case or "exit" in case


@pytest.mark.parametrize("entry", [*BY_ATTRIBUTE.values(), *FUNCTIONS.values()], ids=lambda entry: entry.implementation)
def test_catalogue(entry, folder):
    (folder / "p.ply").write_text(entry.example)
    assert compare(folder)[1].strip() == entry.prints.strip()


@pytest.mark.parametrize("page", [page for page in PAGES if page.name != "reference.md"], ids=lambda page: page.name)
def test_manual(page, folder):
    """The reference is made from the catalogue."""
    for block in blocks_of(page):
        is_program = block.language == "ply" and "fragment" not in block.flags
        if name := block.title or (is_program and "example.ply"):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(block.text)
        if is_program:
            compare(folder, name)


@pytest.mark.parametrize("name", sorted(path.name for path in PIPELINES.glob("*.ply")))
def test_pipelines(name, folder):
    shutil.copytree(PIPELINES, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".pyplyne", "out", "tpch"))
    if name == "tpch.ply":
        generator = Path(sys.executable).with_name("tpchgen-cli")
        subprocess.run([generator, "parquet", "-s", "0.005", "--output-dir", folder / "tpch"], check=True)
    before = files_in(folder)
    python, printed = compare(folder, name, targets=["q*"] if name == "tpch.ply" else [])
    assert printed or files_in(folder) != before
    assert "lambda c" not in python and "__" not in python.replace('__name__ == "__main__"', "")
