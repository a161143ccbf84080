import json
import signal
import sys
import time

import pytest

from tests.batch.processes import ENDLESS, history, leftovers, lines, statuses, until
from tests.inprocess import command

HELD = "import gate\nparam n = 1\ngate.hold()\ngate.log(n)\n"


def test_a_second_run_exits_75_or_waits(project, start):
    project.write(HELD)
    first = start("run", "p.ply")
    until(lambda: lines(project.folder / "holding"))
    busy = project.run("-p", "n=01", exit=75)  # the default, spelled another way
    assert f"process {first.pid}" in busy.stderr and "--wait" in busy.stderr
    assert "timed out" in project.run("--wait", "--timeout", "0.3", exit=1).stderr
    waiting, other = start("run", "p.ply", "--wait"), start("run", "p.ply", "-p", "n=2")
    assert "waiting for another run" in waiting.stderr.readline()
    until(lambda: len(lines(project.folder / "holding")) == 2)
    assert statuses(project.folder) == ["running", "running", "timed out"]
    (project.folder / "go").touch()
    assert [process.wait() for process in (first, waiting, other)] == [0, 0, 0]
    assert sorted(lines(project.folder / "log")) == ["1", "1", "2"]
    assert not list((project.folder / ".pyplyne/locks").iterdir())


def test_of_runs_started_together_one_runs(project, start):
    project.write(HELD)
    runs = [start("run", "p.ply") for _ in range(3)]
    until(lambda: [run.poll() for run in runs].count(75) == 2)
    (project.folder / "go").touch()
    assert sorted(run.wait() for run in runs) == [0, 75, 75]
    assert lines(project.folder / "log") == ["1"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_a_polars_query(project, start, number):
    project.write(ENDLESS, out__sum_csv="old\n")
    run = start("run", "p.ply", "--summary", "record.json")
    until(lambda: leftovers(project.folder))
    time.sleep(0.3)  # well into the query
    run.send_signal(number)
    _, errors = run.communicate(timeout=30)
    assert run.returncode == 128 + number and f"stopped by {number.name}" in errors and "Traceback" not in errors
    assert project.read("out/sum.csv") == "old\n" and not leftovers(project.folder)
    assert json.loads(project.read("record.json"))["status"] == "stopped"
    assert history(project.folder)[0]["nodes"][-1]["status"] == "failed"
    assert "out/sum.csv (the run was stopped during it)" in errors


def test_a_timeout_stops_a_polars_query(project, cli):
    project.write(ENDLESS)
    done = cli("run", "p.ply", "--timeout", "2")
    assert done.returncode == 1 and "timed out after 2 s" in done.stderr
    assert not (project.folder / "out").exists() and statuses(project.folder) == ["timed out"]


def test_code_that_swallows_the_interruption_is_stopped_again(project, cli):
    stubborn = "import time\ndef f():\n    try: time.sleep(60)\n    except BaseException: pass\n    time.sleep(60)\n"
    project.write("import m\nm.f()\n", m_py=stubborn)
    assert cli("run", "p.ply", "--timeout", "0.5").returncode == 1
    assert history(project.folder)[0]["nodes"][0]["status"] == "failed"


def test_code_that_never_gives_way_loses_its_process(project, start):
    deaf = "import time\ndef f():\n    while True:\n        try: time.sleep(60)\n        except BaseException: pass\n"
    project.write("import m\nm.f()\n", m_py=deaf)
    script = "import pyplyne.processes.signals as s, pyplyne.cli as c; s.GRACE_SECONDS = 1; c.main()"
    run = start("-c", script, "run", "p.ply", "--timeout", "1.5", program=sys.executable)
    assert "timed out" in run.communicate(timeout=30)[1] and run.returncode == 1
    assert statuses(project.folder) == ["timed out"]


def test_a_signal_for_a_forked_helper_does_not_stop_the_run(project, cli):
    helper = (
        "import multiprocessing, time\ndef f():\n"
        "    p = multiprocessing.get_context('fork').Process(target=time.sleep, args=[60])\n"
        "    p.start(); time.sleep(0.1); p.terminate(); p.join(); time.sleep(0.1)\n    return p.exitcode\n"
    )
    project.write("import m\nprint(m.f())\n", m_py=helper)
    done = cli("run", "p.ply")
    assert (done.returncode, done.stdout) == (0, "-15\n")


def test_json_events(project):
    project.write('param token = "x"\nn = 1\nbad = n / 0\n')
    done = project.run("--log-format", "json", "-p", "token=hunter2hunter2", exit=1)
    events = [json.loads(line) for line in done.stderr.splitlines()]
    assert [events[0]["event"], events[-1]["event"], events[-1]["status"]] == ["run_started", "run_finished", "failed"]
    assert [(event["node"], event["line"]) for event in events if event["event"] == "error"] == [("bad", 3)]
    assert "hunter2" not in done.stderr
    project.write("x = = 1\n")
    events = map(json.loads, project.run("--log-format", "json", exit=2).stderr.splitlines())
    assert [event["event"] for event in events] == ["error", "run_finished"]


def test_quiet_says_only_errors(project):
    project.write("print(1)\n")
    done = project.run("--quiet")
    assert (done.stdout, done.stderr) == ("1\n", "")
    project.write("import sys\nsys.exit(3)\n")
    assert "status 3" in project.run("--quiet", exit=3).stderr


def test_a_dry_run_writes_nothing(project):
    project.write('df {"x": [1]} |> write_csv("a.csv")\n')
    assert command("run", "p.ply", "--dry-run", cwd=project.folder).returncode == 0
    assert history(project.folder) == []
    assert [path.name for path in project.folder.iterdir()] == ["p.ply"]


def test_a_folder_that_cannot_hold_state_does_not_stop_a_run(project):
    project.write("x = 1\n")
    (project.folder / ".pyplyne").touch()  # permissions wouldn't hold back root
    assert "warning" not in project.run().stderr
    assert statuses(project.folder) == ["ok"]
    done = project.run(env={"XDG_STATE_HOME": str(project.folder / "p.ply")})
    assert "no lock" in done.stderr and "isn't in the history" in done.stderr


@pytest.mark.parametrize("seconds", ["0", "-1", "nan"])
def test_a_bad_timeout(project, seconds):
    project.write("x = 1\n")
    assert command("run", "p.ply", "--timeout", seconds, cwd=project.folder).returncode == 2
