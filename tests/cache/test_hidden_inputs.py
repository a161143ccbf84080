"""What a cached call depends on without naming it. Whole runs, so that the kernel observes them."""

import os

import pytest

from tests.project import write


@pytest.fixture
def run(cli):
    def once(*arguments, **env):
        done = cli("run", "p.ply", *arguments, env=env)
        assert done.returncode == 0, done.stderr
        return done.stdout.split()

    return once


def test_links_on_the_way_and_the_files_behind_them_count(tmp_path, run):
    commands = [
        "cd latest && cat x",
        "cat latest/../y",
        "ln -s in s && cat s && rm s",
        "ln -s a d && cat d/y && rm d",
        "t=$(mktemp -d) && ln -s $PWD/in $t/x && cat $t/x && rm -r $t",
    ]
    source = "".join(f"print((cache sh('echo >> log; {command}')).stdout)\n" for command in commands)
    write(tmp_path, {"p.ply": source, "a/v/x": "1", "b/v/x": "2", "a/y": "1", "b/y": "2", "in": "1"})
    (tmp_path / "latest").symlink_to("a/v")
    assert run() == run() == ["1"] * 5
    assert (tmp_path / "log").read_text() == "\n" * 5
    (tmp_path / "latest").unlink()
    (tmp_path / "latest").symlink_to("b/v")
    assert run() == ["2", "2", "1", "1", "1"]
    write(tmp_path, {"in": "3", "a/y": "4"})
    assert run() == ["2", "2", "3", "4", "3"]


@pytest.mark.parametrize("way", ["kernel", "python"])
def test_a_process_or_a_computed_name_depends_on_the_environment(tmp_path, run, way):
    helper = "import os\ndef f(n): return os.environ['QC_' + n]\ndef g(): return os.getenv('QC_B'), os.urandom(8).hex()"
    source = "import h\nprint((cache sh('echo >> log; tool')).stdout, cache h.f('A'), (cache h.g())[1])"
    write(tmp_path, {"p.ply": source, "h.py": helper} | {f"{n}/tool": f"#!/bin/sh\necho {n}$QC_A" for n in "ab"})
    for name in "ab":
        (tmp_path / name / "tool").chmod(0o755)

    def under(folder, value, **others):
        return run(PATH=f"{tmp_path / folder}:{os.environ['PATH']}", QC_A=value, PYPLYNE_OBSERVE=way, **others)

    *first, token = under("a", "1")
    assert first == ["a1", "1"]
    assert under("a", "1", SHLVL="9", OLDPWD="/") == ["a1", "1", token]
    assert (tmp_path / "log").read_text() == "\n"
    assert under("b", "1") == ["b1", "1", token]
    assert under("b", "2") == ["b2", "2", token]


STATEFUL = {
    "a generator": "import random\nR = random.Random(0)\ndef f(i): return R.random()",
    "a seed": "import numpy as np\nnp.random.seed(0)\ndef f(i): return np.random.rand()",
    "a default": "def f(i, seen=[]):\n seen.append(i)\n return len(seen)",
    "numbering": "M = {}\ndef f(i):\n if i not in M: M[i] = len(M)\n return M[i]",
}


@pytest.mark.parametrize("helper", STATEFUL.values(), ids=STATEFUL)
def test_a_call_that_changes_its_module_runs_in_order_every_time(tmp_path, run, cli, helper):
    write(tmp_path, {"h.py": helper, "p.ply": "import h\nparam n = 3\nprint([cache h.f(i) for i in range(n)])"})
    assert "runs every time and in order" in cli("run", "p.ply", "-p", "n=1").stderr
    assert run("-j", "2") == run() == run("--no-cache")


def test_a_memo_is_no_change(tmp_path, run):
    helper = "import os\nM = {}\ndef f(i):\n if i not in M: M[i] = os.urandom(8).hex()\n return M[i]"
    write(tmp_path, {"h.py": helper, "p.ply": "import h\nprint([cache h.f(i) for i in range(3)])"})
    assert run() == run()


@pytest.mark.parametrize("options", [[], ["-j", "2"], ["--no-cache"]])
def test_exit_in_a_task_is_its_failure(tmp_path, cli, options):
    helper = "import sys\ndef f(i): return open(f'o{i}', 'w').close() if i else sys.exit(0)"
    write(tmp_path, {"h.py": helper, "p.ply": "import h\nr = [cache h.f(i) for i in range(2)]"})
    done = cli("run", "p.ply", "--keep-going", *options)
    assert done.returncode and "tried to end the program with exit(0)" in done.stderr
    assert (tmp_path / "o1").exists()


def test_permissions_count(tmp_path, run):
    write(tmp_path, {"p.ply": "print((cache sh('test -x tool && echo yes || echo no')).stdout)", "tool": ""})
    assert run() == ["no"]
    (tmp_path / "tool").chmod(0o755)
    assert run() == ["yes"]
