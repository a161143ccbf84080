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


CLEARING = {
    "rmtree": "shutil.rmtree('parts', ignore_errors=True)",
    "if it is there": "os.path.exists('parts') and shutil.rmtree('parts')",
    "file by file": "[os.remove(each) for each in glob.glob('parts/*/*')]",
}


def test_a_folder_that_a_call_clears_holds_only_what_it_left(tmp_path, run):
    helper, source = "import glob, os, shutil\n", "import h, glob\nparam n = 1\n"
    for at, clearing in enumerate(CLEARING.values()):
        fill = "os.makedirs('parts/a', exist_ok=True)\n for i in range(n): open(f'parts/a/{i}', 'w').close()"
        helper += f"def f{at}(n):\n {clearing}\n {fill}\n".replace("parts", f"parts{at}")
        source += f"cache h.f{at}(n)\nprint(len(glob.glob('parts{at}/a/*')))\n"
    helper += "def g(i):\n print('made')\n os.makedirs(f'out/{i}', exist_ok=True)\n"
    write(tmp_path, {"h.py": helper, "p.ply": source + "r = [cache h.g(i) for i in range(2)]"})
    assert run() == ["1", "1", "1", "made", "made"]
    assert run("-p", "n=3") == ["3"] * 3
    assert run() == ["1"] * 3


def test_the_time_of_a_file_counts_if_the_call_chose_by_it(tmp_path, run):
    helper = "import glob, os\ndef f():\n"
    helper += " return ''.join(open(p).read() for p in sorted(glob.glob('in/*'), key=os.path.getmtime))"
    source = "import h\nprint(cache h.f(), (cache sh('cat in/$(ls -t in | head -1)')).stdout)\n"
    write(
        tmp_path,
        {"h.py": helper, "p.ply": source + "cache sh(f\"echo >> log; cat {file('in/b')}\")", "in/a": "1", "in/b": "2"},
    )
    os.utime(tmp_path / "in/a", (2000, 2000))
    assert run() == ["12", "2"]
    os.utime(tmp_path / "in/b", (1000, 1000))
    assert run() == ["21", "1"]
    assert (tmp_path / "log").read_text() == "\n"


@pytest.mark.parametrize(
    ("on_import", "statement"),
    [("load()", ""), ("", "duckdb.sql(\"create table t as from 'c.csv'\")"), ("", "done = h.load()")],
)
def test_a_file_that_was_loaded_into_a_library_counts_for_the_calls_that_reach_it(tmp_path, run, on_import, statement):
    helper = "import duckdb\ndef load(): duckdb.sql(\"create table t as from 'c.csv'\")\n"
    helper += f"def f():\n print('made')\n return duckdb.sql('select sum(a) from t').fetchall()[0][0]\n{on_import}"
    source = f"import h, other, duckdb\n{statement}\nx = cache h.f()\ny = cache other.g()\nprint(x)"
    write(tmp_path, {"h.py": helper, "other.py": "def g(): print('other')", "p.ply": source, "c.csv": "a\n1\n"})
    assert run() == ["made", "other", "1"]
    assert run() == ["1"]
    write(tmp_path, {"c.csv": "a\n2\n"})
    assert run() == ["made", "2"]
