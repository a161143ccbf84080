"""`Pipeline.run` is the command's run, with its lock and history."""

import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from pyplyne import Pipeline
from tests.batch.processes import GATE, history, lines, statuses, until

HOLDS = "import gate\ngate.hold()\ngate.log('done')\n"


@pytest.fixture
def pipeline(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    project.write(gate_py=GATE)
    yield Pipeline("p.ply")
    (project.folder / "go").touch()


def test_every_run_is_in_the_history_and_signals_are_left_alone(project, pipeline):
    project.write("param n = 1\nr = 10 // n\n")
    handlers = signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM)
    assert pipeline.run("r", {"n": 5}) == {"r": 2}
    with pytest.raises(ZeroDivisionError):
        pipeline.run(params={"n": 0})
    with pytest.raises(ValueError, match="no target"):
        pipeline.run("nothing")
    runs = [(run["status"], run["params"]) for run in history(project.folder)]
    assert runs == [("refused", {"n": 1}), ("failed", {"n": 0}), ("ok", {"n": 5})]
    assert handlers == (signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM))


def test_an_interruption_is_recorded_and_frees_the_lock(project, pipeline):
    project.write("import m\nm.f()\n", m_py="def f():\n    raise KeyboardInterrupt\n")
    with pytest.raises(KeyboardInterrupt):
        pipeline.run()
    assert statuses(project.folder) == ["stopped"] and not list((project.folder / ".pyplyne/locks").iterdir())


@pytest.mark.parametrize("holder", ["command", "thread"])
def test_it_waits_for_the_lock(project, pipeline, start, capsys, holder):
    project.write(HOLDS)
    with ThreadPoolExecutor(2) as pool:
        try:
            start("run", "p.ply") if holder == "command" else pool.submit(pipeline.run)
            until(lambda: lines(project.folder / "holding"))
            second = pool.submit(pipeline.run)
            until(lambda: "waiting for another run" in capsys.readouterr().err)
            assert start("run", "p.ply").wait(30) == 75 and len(lines(project.folder / "holding")) == 1
        finally:
            (project.folder / "go").touch()
        second.result(30)
    assert statuses(project.folder) == ["ok", "ok"]


ITSELF = """
import subprocess, sys, threading
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from pyplyne import Pipeline

def directly():
    return Pipeline("p.ply").run("a")["a"]

def from_a_thread():
    with ThreadPoolExecutor() as pool:
        return pool.submit(copy_context().run, directly).result()

def from_a_plain_thread():
    with ThreadPoolExecutor() as pool:
        return pool.submit(directly).result()

def from_a_thread_with_a_folder():
    with ThreadPoolExecutor() as pool:
        return pool.submit(lambda: Pipeline("p.ply", ".").run("a")["a"]).result()

def from_a_joined_thread():
    found = []
    (thread := threading.Thread(target=lambda: found.append(directly()))).start()
    thread.join()
    return found[0]

def from_a_process():
    return int(subprocess.check_output([sys.executable, "-c", "import m; print(m.directly())"]))
"""


COMMAND, PYTHON = ["-m", "pyplyne", "run", "p.ply"], ["-c", "import pyplyne; pyplyne.Pipeline('p.ply').run()"]


@pytest.mark.parametrize(
    ("outer", "way"),
    [
        (COMMAND, "directly"),
        (COMMAND, "from_a_plain_thread"),
        (COMMAND, "from_a_process"),
        (PYTHON, "directly"),
        (PYTHON, "from_a_thread"),
        (PYTHON, "from_a_plain_thread"),
        (PYTHON, "from_a_joined_thread"),
        (["-c", "import pyplyne; pyplyne.Pipeline('p.ply', '.').run()"], "from_a_thread_with_a_folder"),
    ],
)
def test_a_pipeline_may_run_itself(project, start, way, outer):
    project.write(f"import m\na = 20 + 1\nprint(2 * m.{way}())\n", m_py=ITSELF)
    assert start(*outer, program=sys.executable).communicate(timeout=60)[0] == "42\n"
    assert statuses(project.folder) == ["ok", "ok"]


THROUGH_A_QUEUE = """
import queue, threading
from pyplyne import Pipeline

def attempt(path, answers):
    try:
        Pipeline(path).run("a")
    except Exception as error:
        answers.put(str(error))

def go(path):
    threading.Thread(target=attempt, args=(path, answers := queue.Queue())).start()
    return answers.get(timeout=30)
"""


def test_a_thread_that_may_be_awaited_is_refused_in_the_end(project, pipeline, monkeypatch):
    monkeypatch.setattr("pyplyne.batch.embedded.STUCK_SECONDS", 0.1)
    project.write(f"import m\na = 1 + 1\nb = m.go({pipeline.path!r})", m_py=THROUGH_A_QUEUE)
    assert "waiting for a thread" in pipeline.run("b")["b"]


def test_cwd_is_where_relative_paths_start(tmp_path):
    (tmp_path / "in.csv").write_text("x\n1\n")
    (tmp_path / "p.ply").write_text('read_csv("in.csv") |> write_csv("out.csv")\nr = open("out.csv").read()\n')
    before = os.getcwd()
    for path in ("p.ply", tmp_path / "p.ply", os.path.relpath(tmp_path / "p.ply")):
        assert Pipeline.load(path, cwd=tmp_path).run("r") == {"r": "x\n1\n"}
    (tmp_path / "in.csv").unlink()
    with pytest.raises((OSError, SyntaxError)):
        Pipeline.load("p.ply", cwd=tmp_path).run()
    assert os.getcwd() == before
    with pytest.raises(ValueError, match="no such folder"):
        Pipeline.load(tmp_path / "p.ply", cwd=tmp_path / "missing")
