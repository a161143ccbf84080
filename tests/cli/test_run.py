"""The command as a process: on a terminal, watching, completing, and starting a project."""

import subprocess
import sys

import pexpect
import pytest

from tests.conftest import PYPLYNE


def test_a_new_project_runs_and_is_never_overwritten(cli, tmp_path):
    assert cli("init", "shop").returncode == 0
    assert cli("run", "-C", "shop", "pipeline.ply", "-t", "totals+", "--format", "csv").stdout.startswith(
        "region,total,orders\neast,315,2\n"
    )
    assert (tmp_path / "shop/out/totals.csv").exists()
    assert "nightly" in cli("schedule", "list", cwd=tmp_path / "shop").stdout
    assert cli("fmt", "shop", "--check").returncode == 0
    assert cli("init", "shop").returncode == 2


@pytest.mark.parametrize("arguments", [["--help"], ["graph", "p.ply"], ["run", "p.ply", "--dry-run"]])
def test_commands_that_need_no_data_do_not_load_polars(project, arguments):
    project.write('t = read_csv("a.csv") |> where(x > 1)')
    command = [sys.executable, "-X", "importtime", "-m", "pyplyne", *arguments]
    done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True)
    assert done.returncode == 0 and " polars" not in done.stderr


def test_an_unchanged_run_loads_nothing_slow(project):
    project.write('read_csv("a.csv") |> where(x > 1) |> write_csv("b.csv")')
    (project.folder / "a.csv").write_text("x\n2\n")
    command = [sys.executable, "-X", "importtime", "-m", "pyplyne", "run", "p.ply"]
    for _ in range(2):
        done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "pyplyne.runner.reuse" in loaded
    assert not loaded & {"polars", "typer", "dataclasses", "inspect", "dis", "pyplyne.syntax", "pyplyne.cache.code"}


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("run p.ply -t to", ["totals", "top"]),
        ("run p.ply -p ", ["limit="]),
        ("p.ply -t o", ["other", "out/t.csv"]),
        ("backfill p.ply --over l", ["limit="]),
    ],
)
def test_the_shell_completes_names(project, cli, words, expected):
    project.write("param limit = 1\ntotals = 2\ntop = 3\nother = df {'a': [1]}\nother |> write_csv('out/t.csv')")
    last = str(len(words.split(" ")))
    request = {"_PYPLYNE_COMPLETE": "complete_bash", "COMP_WORDS": f"pyplyne {words}", "COMP_CWORD": last}
    assert cli(env=request).stdout.split() == expected


def test_a_dry_run_claims_no_outputs(project):
    project.write("df {'a': [1]} |> write_csv('a.csv')")
    assert "outputs a.csv" in project.run().stderr
    assert "outputs" not in project.run("--dry-run").stderr


def test_a_terminal_shows_progress_until_the_summary(project):
    project.write("slow = sum(n for n in range(2 * 10 ** 7))")
    terminal = pexpect.spawn(PYPLYNE, ["p.ply"], cwd=project.folder, env={"TERM": "xterm"}, encoding="utf-8")
    terminal.expect(r"\d s  slow")
    terminal.expect(r"\r\x1b\[K\x1b\[32mran")
    terminal.expect(pexpect.EOF)


def test_watching_reruns_what_an_edit_or_a_new_input_affects(project):
    project.write('r = read_csv("in/*.csv") |> summarize(s = sum(x)) |> write_csv("r.csv")\nn = 1', in__a_csv="x\n1\n")
    terminal = pexpect.spawn(PYPLYNE, ["run", "p.ply", "--watch"], cwd=project.folder, encoding="utf-8")
    terminal.expect("watching")
    project.write(in__b_csv="x\n2\n")
    terminal.expect(r"r \(in/b.csv is new\).*1 cached.*watching")
    assert project.read("r.csv") == "s\n3\n"
    project.edit("sum(x)", "sum(x")
    terminal.expect("error.*watching")
    project.edit("sum(x", "max(x)")
    terminal.expect("code changed.*watching")
    assert project.read("r.csv") == "s\n2\n"
    terminal.sendintr()
    terminal.expect(pexpect.EOF)
    assert terminal.wait() == 130


@pytest.mark.parametrize(
    "line",
    [
        "p.ply",
        "run -t a p.ply --target b -p x=1 --param y=-2 --format json -C here --summary s.json --log-format json -q",
        "run p.ply --dry-run --explain --force --no-cache --keep-going --wait --quiet",
    ],
)
def test_the_shortcut_reads_a_command_line_as_typer_does(monkeypatch, line):
    from pyplyne.cli import running
    from pyplyne.cli.app import app
    from pyplyne.cli.shortcut import read_run

    defaults, calls = running.run_command.__kwdefaults__, []
    monkeypatch.setattr(running, "run_command", lambda **options: calls.append(options) or 0)
    app(line.split(), standalone_mode=False)
    assert calls == [defaults | read_run(line.split())]


def test_a_closed_pipe_ends_it_quietly(project):
    project.write('x = df {"x": list(range(200000))}')
    line = f"{PYPLYNE} run p.ply -t x --format csv | head -1"
    done = subprocess.run(line, shell=True, cwd=project.folder, capture_output=True, text=True)
    assert done.stdout == "x\n" and "Traceback" not in done.stderr


def test_watching_follows_paths_and_modules_that_only_the_run_reveals(project):
    project.write("from a.b.c import name\nprint(read_csv(name()).item())", d_csv="x\n11\n", e_csv="x\n33\n")
    project.write(a__b__c_py="def name(): return 'd.csv'")
    terminal = pexpect.spawn(PYPLYNE, ["run", "p.ply", "--watch"], cwd=project.folder, encoding="utf-8")
    terminal.expect("11.*watching")
    project.write(d_csv="x\n22\n")
    terminal.expect("22.*watching")
    project.write(a__b__c_py="def name(): return 'e.csv'")
    terminal.expect("33.*watching")
    terminal.close(force=True)


def test_results_are_utf8_in_any_locale(project, cli):
    project.write('r = "Köln"')
    assert (
        cli("p.ply", "-t", "r", env={"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}).stdout == "Köln\n"
    )


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ('Path("a")', "o\na"),
        ("object()", "o\n<object object at "),
        ('[1, "a", Path("b"), [2], None]', "o\n1\na\nb\n[2]\n"),
        ('[{"p": Path("a"), "n": 1}, {"n": "z", "q": [Path("b")]}]', 'p,n,q\na,1,\n,z,"[""b""]"'),
        ('df {"p": [Path("a")]}', "p\na"),
    ],
)
def test_any_value_can_be_printed_as_csv(value, expected, cli, tmp_path):
    (tmp_path / "p.ply").write_text(f"from pathlib import Path\no = {value}\n")
    assert cli("run", "p.ply", "-t", "o", "--format", "csv").stdout.startswith(expected)
