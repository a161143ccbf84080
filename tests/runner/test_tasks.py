import json
import os
import pty
import signal
import subprocess
import sys
import time

import pytest

from pyplyne.runner.record import NodeRecord, RunRecord
from tests.conftest import PYPLYNE

LOAD = """
import os, sys
def load(i):
    print("load", i)
    return int(open(f"{i}.txt").read())
def pid(i): return os.getpid()
def has_polars(i): return "polars" in sys.modules
"""
FAN_OUT = "import h\nr = [cache h.load(i) for i in [1, 2, 3]]"


@pytest.fixture
def items(project):
    project.write(FAN_OUT, h_py=LOAD, **{f"{i}_txt": str(i) for i in (1, 2, 3)})
    return project


def rows(done):
    return [(task["name"], task["status"], task["reason"]) for task in done.record["tasks"]]


def until(condition):
    for _ in range(1200):
        if condition():
            return
        time.sleep(0.05)
    pytest.fail("it never happened")


def is_alive(pid):
    try:
        with open(f"/proc/{pid}/stat") as file:
            return file.read().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize("jobs", [1, 2])
def test_each_item_has_its_row(items, jobs):
    assert items.run("-j", jobs).stdout == "load 1\nload 2\nload 3\n"
    items.write(**{"2_txt": "20"})
    assert "2.txt changed" in items.run("--dry-run").stdout
    done = items.run("-j", jobs)
    assert rows(done) == [("1", "cached", "up to date"), ("2", "ran", "2.txt changed"), ("3", "cached", "up to date")]
    assert done.ran == {"r": "2.txt changed"} and "r: 2 cached, 1 ran" in done.stderr
    assert [status for _, status, _ in rows(items.run())] == ["cached"] * 3
    assert "up to date" in items.run("--dry-run").stdout


def test_rows_are_an_addition_to_the_record(items):
    record = items.run().record
    assert RunRecord.from_json(record).as_json() == record
    assert set(record["nodes"][0]) == set(vars(NodeRecord(0, "", 1, ""))) - {"tasks"}
    del record["tasks"]
    assert RunRecord.from_json(record).nodes[0].tasks == []


def test_a_failure_reads_the_same_from_a_worker(items, cli):
    items.write(**{"2_txt": "x"})
    here, there = (cli("run", "p.ply", "--keep-going", "--force", "-q", "-j", jobs) for jobs in (1, 2))
    assert (here.stdout, here.stderr) == (there.stdout, there.stderr)
    assert "p.ply:2:12: error in r: ValueError" in there.stderr and "h.py:5" in there.stderr
    done = items.run("--keep-going", exit=1)
    assert [status for _, status, _ in rows(done)] == ["cached", "failed", "cached"]
    assert "r[2] (ValueError: invalid literal" in done.stderr


@pytest.mark.parametrize("options", [("-j", 1), ("-j", 2), ("--no-cache",)])
def test_only_the_failed_item_is_tried_again(project, cli, options):
    flaky = "import os\ndef f(i):\n    print(i)\n    if i == 2 and not os.path.exists('tried'):\n"
    project.write(
        "import h\nr = [cache h.f(i) for i in [1, 2]]", h_py=flaky + "        os.mkdir('tried')\n        1 / 0\n"
    )
    done = cli("run", "p.ply", "--retries", 1, "--summary", "record.json", *options)
    assert done.stdout == "1\n2\n2\n" and "r[2] failed (ZeroDivisionError" in done.stderr
    assert [task["attempts"] for task in json.loads(project.read("record.json"))["tasks"]] == [1, 2]


def test_a_worker_that_dies_fails_only_its_item(project):
    project.write(
        "import h\nr = [cache h.f(i) for i in [1, 2, 3]]", h_py="import os\nf = lambda i: i == 2 and os._exit(9)"
    )
    done = project.run("-j", 2, "--keep-going", exit=1)
    assert [status for _, status, _ in rows(done)] == ["ran", "failed", "ran"]
    assert "its worker exited with status 9" in done.stderr


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL, signal.SIGTERM])
def test_finished_items_outlast_the_run(project, cli, jobs, ending):
    helper = "import os, time\ndef f(i):\n    print(i)\n"
    helper += "    if i > 2 and 'PLY_HANG' in open('/proc/self/environ').read():\n"  # which no result depends on
    helper += "        open(f'hung-{i}', 'w').write(str(os.getpid()))\n        time.sleep(600)\n"
    project.write("import h\nr = [cache h.f(i) for i in [1, 2, 3, 4]]", h_py=helper)
    command, hung = [PYPLYNE, "run", "p.ply", "-j", str(jobs)], lambda: list(project.folder.glob("hung-*"))
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=project.folder, env=os.environ | {"PLY_HANG": "1"}, **quiet) as running:
        until(lambda: len(hung()) == jobs and all(file.read_text() for file in hung()))
        running.send_signal(ending)
    until(lambda: not any(is_alive(file.read_text()) for file in hung()))
    assert cli("run", "p.ply").stdout == "3\n4\n"


def test_workers_are_light_and_so_is_an_unchanged_run(items, cli):
    items.write(
        "import h\nprint([cache h.has_polars(i) for i in [1, 2]], h.pid(0) not in [cache h.pid(i) for i in [1, 2]])"
    )
    (items.folder / "pyplyne.toml").write_text("jobs = 2\n")
    assert cli("run", "p.ply").stdout == "[False, False] True\n"
    items.write(
        "import h\nt = df {'i': [1, 2]}\nr = t |> to_rows() |> map(cache h.load(i)) |> map({'n': _}) |> to_table()"
    )
    assert cli("run", "p.ply").returncode == 0
    imported = cli("run", "p.ply", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "2 cached" in imported and " polars" not in imported


@pytest.mark.parametrize(
    ("source", "why"),
    [
        ("h.use(2)\nr = [cache h.k(i) for i in [1, 2]]", "modules in another state"),
        (
            "import random\nrandom.seed(1)\nr = [cache h.k(i) for i in [1, 2]]",
            "settings of a library",
        ),
        ("r = [cache h.lock(i) for i in [1, 2]]", "its result can't be pickled"),
        ("x = h.lock(0)\nr = [cache h.k([i, x]) for i in [1, 2]]", "its arguments can't be pickled"),
    ],
)
def test_explain_says_why_a_call_stays(project, cli, source, why):
    helper = "import threading\nK = 1\ndef use(k):\n    global K\n    K = k\nk = lambda i: K\n"
    helper += "lock = lambda i: threading.Lock()"
    project.write(f"import h\n{source}", h_py=helper)
    done = cli("run", "p.ply", "-j", 2, "--explain")
    assert done.returncode == 0 and "r runs in place, as " in done.stderr and why in done.stderr


def test_tables_readers_and_writers_go_to_workers(project, cli):
    source = "t = read_csv('d.csv')\n"
    source += "r = [cache t |> concat(read_csv('d.csv')) |> write_csv(f'o{n}.csv') for n in [1, 2]]"
    for cells in ("1.50", "2.50"):
        project.write(source, d_csv=f"x\n{cells}\n")
        done = cli("run", "p.ply", "-j", 2, "--explain")
        assert "r: 2 ran" in done.stderr and "in place" not in done.stderr
        assert project.read("o2.csv") == f"x\n{cells[:3]}\n{cells[:3]}\n"


def test_a_fan_out_is_one_node_with_its_count(items, cli):
    def counts():
        nodes = json.loads(cli("graph", "p.ply", "--format", "json").stdout)["nodes"]
        return {node["name"]: node["tasks"] for node in nodes if "tasks" in node}

    others = "fs = files('[12].txt')\ns = fs |> map(cache _.read_text())\nu = [cache abs(n) for n in r if n > 2]"
    items.write(f"{FAN_OUT}\n{others}")
    assert counts() == {"r": 3, "s": 2}
    items.run()
    assert counts() == {"r": 3, "s": 2, "u": 1}
    assert "3 tasks" in cli("graph", "p.ply", "--format", "dot").stdout


def test_a_timeout_keeps_finished_commands_and_leaves_no_part_of_the_others(project, cli):
    line = "echo {n} > {output(f'{n}.out')}; if [ {n} = 3 ]; then echo $$ > pid; sleep 600; fi"
    project.write(f'r = [cache sh(f"{line}") for n in [1, 2, 3]]')
    assert "timed out" in cli("run", "p.ply", "-j", 2, "--timeout", 4).stderr
    assert {file.name for file in project.folder.iterdir()} == {".pyplyne", "p.ply", "pid", "1.out", "2.out"}
    until(lambda: not is_alive(project.read("pid").strip()))
    project.edit(", 3]", "]")
    assert project.run().statuses == {"r": "cached"}


def test_tasks_on_a_cluster(items, cli):
    items.write(f"{FAN_OUT}\nprint(r, (cache h.pid(0)) != h.pid(0))")
    assert cli("run", "p.ply", "--scheduler", "local").stdout == "load 1\nload 2\nload 3\n[1, 2, 3] True\n"
    items.write(**{"3_txt": "30"})
    assert cli("run", "p.ply").stdout == "load 3\n[1, 2, 30] True\n"


def test_a_costly_result_outlasts_an_upgrade_and_disposable_entries(project, monkeypatch):
    project.write("import h\nr = cache h.f()", h_py="def f():\n    print('f')\n    return 'x' * 400_000")
    assert project.run().stdout == "f\n"
    monkeypatch.setattr("pyplyne.runner.reuse.software", lambda: "another release")
    project.edit("r =", "big = 'y' * 800_000\nr =")
    for _ in range(2):
        done = project.run(env={"PYPLYNE_CACHE_MB": "1"})
        assert done.stdout == "" and done.statuses["r"] == "cached"


@pytest.mark.parametrize("jobs", [1, 2])
def test_secrets_stay_out_of_results_and_rows(project, jobs):
    project.write("r = [cache word.upper() + word for word in [env('API_TOKEN'), 'plain']]")
    project.run("-j", jobs, env={"API_TOKEN": "hunter2-hunter2"})
    kept = b"".join(file.read_bytes() for file in project.folder.rglob("*") if file.is_file())
    assert b"PLAINplain" in kept and b"hunter2-hunter2" not in kept


def test_watch_follows_observed_files(items):
    log = items.folder.parent / f"{items.folder.name}.log"
    with (
        log.open("w") as out,
        subprocess.Popen([PYPLYNE, "run", "p.ply", "--watch"], cwd=items.folder, stdout=out, stderr=out) as watching,
    ):
        try:
            until(lambda: "watching" in log.read_text())
            items.write(**{"2_txt": "22"})
            until(lambda: log.read_text().count("watching") == 2)
        finally:
            watching.kill()
    assert [log.read_text().count(f"load {i}") for i in (1, 2, 3)] == [1, 2, 1]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a terminal")
def test_a_terminal_shows_items_done_and_time_left(items):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    subprocess.run(
        [PYPLYNE, "run", "p.ply"], cwd=items.folder, stdout=theirs, stderr=theirs, env=environment, check=True
    )
    shown = os.read(ours, 1 << 16).decode(errors="replace")
    os.close(ours), os.close(theirs)
    assert "3/3" in shown and "left" in shown and "load 2" in shown
