import json
import signal
import sqlite3

import pexpect
import pytest

from tests.batch.processes import GATE, lines, statuses, until
from tests.conftest import PYPLYNE
from tests.inprocess import command


@pytest.fixture
def backfill(project):
    project.write(gate_py=GATE)

    def run(*arguments, exit=0):
        done = command("backfill", "p.ply", *arguments, cwd=project.folder)
        assert done.returncode == exit, done.stderr
        return done

    return run


def test_only_what_is_not_done_runs_again(project, backfill):
    project.write(
        'import gate\nparam n = 0\nread_csv(f"in/{n}.csv") |> write_csv(f"out/{n}.csv")\ngate.log(n)\n',
        **{f"in__{n}_csv": f"x\n{n}\n" for n in (1, 3, 4, 5)},
    )
    done = backfill("--over", "n=1..5", "--jobs", "2", exit=1)
    assert "4 ran" in done.stderr and "run it again for n=2" in done.stderr and "in/2.csv" in done.stderr
    assert sorted(lines(project.folder / "log")) == ["1", "3", "4", "5"]
    project.write(in__2_csv="x\n2\n", in__3_csv="x\n33\n", in__5_csv="x\n5\n")
    (project.folder / "out/4.csv").unlink()
    assert "2 done already" in backfill("--over", "n=1..5").stderr
    assert lines(project.folder / "log")[4:] == ["2", "3", "4"] and project.read("out/3.csv") == "x\n33\n"


def test_edited_code_and_force_run_again(project, backfill):
    project.write("import gate\nparam n = 0\ngate.log(n)\n")
    for arguments, change, total in [((), "", 2), ((), "", 2), ((), "# edited", 4), (["--force"], "# edited", 6)]:
        project.write(gate_py=GATE + change)
        backfill("--over", "n=-1..0", *arguments)
        assert len(lines(project.folder / "log")) == total


def test_each_run_starts_afresh_and_a_crash_costs_one(project, backfill):
    helper = (
        "import os\nseen = []\ndef f(n):\n    if n == 3: os._exit(9)\n    seen.append(os.environ.get('N'))\n"
        "    os.environ['N'] = 'set'\n    os.chdir('..')\n    return seen\n"
    )
    project.write("import m\nparam n = 0\nprint(n, m.f(n))\n", m_py=helper)
    done = backfill("--over", "n=1..4", exit=1)
    assert done.stdout == "1 [None]\n2 [None]\n4 [None]\n" and "status 9" in done.stderr
    assert statuses(project.folder) == ["ok", "killed", "ok", "ok"]


@pytest.mark.parametrize(
    "write",
    [
        'write_csv("out.csv")',
        'write_csv(f"out/{d.month}.csv")',
        'write_csv(f"out/{d}/../same.csv")',
        'write_database("t", "sqlite:///a.db")',
        'write_delta("table")',
        'write_parquet("out" if d.day == 1 else f"out/x={d.day}", partition_by=x)',
    ],
)
def test_runs_that_would_write_the_same_output_are_refused(project, backfill, write):
    project.write(f'param d: date\nprint("ran")\ndf {{"x": [1]}} |> {write}\n')
    done = backfill("--over", "d=2024-01-01..2024-01-03", exit=2)
    assert done.stdout == "" and "d=2024-01-02" in done.stderr and "p.ply:3" in done.stderr


def test_runs_may_append_to_one_table_and_do_so_once(project, backfill):
    project.write('param n: int\ndf {"n": [n]} |> write_database("t", "sqlite:///a.db", mode="append")\n')
    backfill("--over", "n=1..2")
    backfill("--over", "n=1..3")
    assert sqlite3.connect(project.folder / "a.db").execute("select n from t").fetchall() == [(1,), (2,), (3,)]


def test_runs_that_read_each_other_go_in_order(project, backfill):
    project.write('param n: int\nread_csv(f"{n - 1}.csv") |> mutate(x = x + n) |> write_csv(f"{n}.csv")\n')
    project.write(**{"0_csv": "x\n0\n"})
    assert "one at a time" in backfill("--over", "n=1..4", "--jobs", "4").stderr
    assert project.read("4.csv") == "x\n10\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--over n=1", "isn't NAME=FROM..TO"),
        ("--over n=3..1", "ends before it starts"),
        ("--over n=1..x", "'x' isn't a whole number"),
        ("--over n=2023-02-28..2023-02-30", "isn't a date"),
        ("--over n=2023-02-27..2023-02-28", "takes an int"),
        (f"--over n=1..{10**30}", "more than 100,000"),
        ("--over m=1..2", "no parameter 'm'"),
        ("--over n=1..2 -p n=3", "both"),
        ("--over n=1..2 -t nothing", "no target"),
    ],
)
def test_bad_options(project, backfill, arguments, message):
    project.write("param n = 0\n")
    assert message in backfill(*arguments.split(), exit=2).stderr


def test_two_ranges_and_json_events(project, backfill):
    project.write("param a = 0\nparam b = 0\nprint(a, b)\n")
    done = backfill("--over", "a=1..2", "--over", "b=3..4", "--log-format", "json")
    events = list(map(json.loads, done.stderr.splitlines()))
    assert done.stdout == "1 3\n1 4\n2 3\n2 4\n" and events[-1]["counts"] == {"ok": 4}


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_it_resumes_after_being_stopped(project, start, backfill, number):
    project.write("import gate\nparam n = 0\ngate.hold() if n == 2 else None\ngate.log(n)\n")
    run = start("backfill", "p.ply", "--over", "n=1..3")
    until(lambda: lines(project.folder / "holding"))
    run.send_signal(number)
    run.communicate(timeout=30)  # its worker shares the pipes, so that has ended too
    assert (run.returncode, statuses(project.folder)) in [(143, ["stopped", "ok"]), (-9, ["killed", "ok"])]
    (project.folder / "go").touch()
    backfill("--over", "n=1..3")
    assert lines(project.folder / "log") == ["1", "2", "3"]


def test_a_terminal_shows_progress(project):
    project.write("param n = 0\n")
    line = f"{PYPLYNE} backfill p.ply --over n=1..3"
    shown, status = pexpect.run(f"env TERM=xterm {line}", cwd=project.folder, withexitstatus=True, encoding="utf-8")
    assert status == 0 and "2/3" in shown and "backfill: 3 ran" in shown
