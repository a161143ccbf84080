import json
import random
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import pexpect
import pytest

from pyplyne.batch.execution import RunRequest
from pyplyne.batch.worker import RunWorker
from pyplyne.runner.options import Options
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
    summary = backfill("--over", "n=1..5").stderr
    assert "2 done already" in summary and "left as the unfinished backfill made them" in summary
    assert lines(project.folder / "log")[4:] == ["2", "3", "4"] and project.read("out/3.csv") == "x\n33\n"


FAILS_FOR_2 = "import gate\nparam n = 0\ngate.log(n)\n1 / (n - 2)\n"


@pytest.mark.parametrize(
    ("change", "arguments", "again"),
    [
        ({}, (), ["2"]),
        ({"p_ply": "# a comment\n" + FAILS_FOR_2.replace(" / ", "/")}, (), ["2"]),
        ({"p_ply": FAILS_FOR_2.replace("1 /", "5 /")}, (), ["1", "2"]),
        ({"gate_py": GATE + "LIMIT = 1\n"}, (), ["1", "2"]),
        ({}, ["--force"], ["1", "2"]),
    ],
)
def test_resuming_needs_the_same_code(project, backfill, change, arguments, again):
    project.write(FAILS_FOR_2)
    backfill("--over", "n=1..2", exit=1)
    project.write(**change)
    backfill("--over", "n=1..2", *arguments, exit=1)
    assert lines(project.folder / "log")[2:] == again


def test_a_finished_backfill_is_run_like_any_other(project, backfill):
    project.write('param n = 0\nread_csv(f"in/{n}.csv") |> write_csv(f"out/{n}.csv")\n')
    project.write(in__1_csv="x\n1\n", in__2_csv="x\n2\n", in__3_csv="x\n3\n")
    assert "backfill: 3 ran in" in backfill("--over", "n=1..3").stderr
    assert backfill("--over", "n=1..3").stderr.startswith("backfill: 3 up to date in")
    project.write(in__2_csv="x\n22\n")
    assert "backfill: 1 ran, 2 up to date in" in backfill("--over", "n=1..3").stderr
    assert project.read("out/2.csv") == "x\n22\n"


def test_a_backfill_that_others_have_completed_is_not_resumed(project, backfill):
    project.write('import gate\nparam n = 0\ngate.log(n)\nread_csv(f"{n}.csv")\n', **{"1_csv": "x\n1\n"})
    backfill("--over", "n=1..2", exit=1)
    project.write(**{"2_csv": "x\n1\n"})
    backfill("--over", "n=2..2")
    assert "2 ran" in backfill("--over", "n=1..2").stderr


def test_each_run_starts_afresh_and_a_crash_costs_one(project, backfill):
    helper = (
        "import os\nseen = []\ndef f(n):\n    if n == 3: os._exit(9)\n    seen.append(os.environ.get('N'))\n"
        "    os.environ['N'] = 'set'\n    os.chdir('..')\n    return seen\n"
    )
    project.write("import m\nparam n = 0\nprint(n, m.f(n))\n", m_py=helper)
    done = backfill("--over", "n=1..4", exit=1)
    assert done.stdout == "1 [None]\n2 [None]\n4 [None]\n" and "status 9" in done.stderr
    assert statuses(project.folder) == ["ok", "killed", "ok", "ok"]


def test_no_value_sees_the_state_of_libraries_that_another_has_used(project, backfill):
    helper = (
        "import atexit, logging\ndef f(n):\n    atexit.register(print, 'end', n)\n"
        "    log = logging.getLogger('job')\n    log.addHandler(logging.NullHandler())\n    return len(log.handlers)\n"
    )
    project.write("import m\nparam n = 0\nprint(m.f(n))\n", m_py=helper)
    assert backfill("--over", "n=1..3").stdout == "1\nend 1\n1\nend 2\n1\nend 3\n"


def test_a_process_is_kept_while_it_runs_only_known_code(project):
    project.write("import random\nparam n = 0\nrandom.seed(1) if n == 1 else print(random.random())\n")
    worker, children = RunWorker(), set()
    with closing(worker):
        for n in "1212":
            reply = worker.run(RunRequest("p.ply", {"n": n}, Options()), str(project.folder))
            assert reply.record.ok and str(random.Random(1).random()).encode() not in reply.printed
            children.add(worker.child)
    assert len(children) == 1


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


APPEND = 'write_database("t", "sqlite:///a.db", mode="append")'
APPENDS_N = f'param n: int\ndf {{"n": [n]}} |> {APPEND}\n'


def appended(folder):
    with closing(sqlite3.connect(folder / "a.db")) as connection:
        return sorted(n for (n,) in connection.execute("select n from t"))


def test_runs_may_append_to_one_table_and_do_so_once(project, backfill):
    project.write(APPENDS_N)
    backfill("--over", "n=1..2")
    assert backfill("--over", "n=1..3", "--no-cache").stderr.count("already; --force appends again") == 2
    assert appended(project.folder) == [1, 2, 3]
    backfill("--over", "n=3..3", "--force")
    assert appended(project.folder) == [1, 2, 3, 3]


def test_another_parameter_or_table_is_another_append(project, backfill):
    project.write('param shop = "a"\n' + APPENDS_N)
    for arguments in [(), ("-p", "shop=a"), ("-p", "shop=b")]:
        backfill("--over", "n=1..1", *arguments)
    (project.folder / "there").mkdir()
    assert command("backfill", "../p.ply", "--over", "n=1..1", cwd=project.folder / "there").returncode == 0
    assert (appended(project.folder), appended(project.folder / "there")) == ([1, 1], [1])


CLEARS = (
    "import sqlite3\ndef clear(n):\n    with sqlite3.connect('a.db') as db:\n"
    "        db.execute('create table if not exists t (n integer)')\n"
    "        db.execute('delete from t where n = ?', [n])\n"
)
FAILS_AT_FIRST = 'read_csv("go.csv") |> write_csv(f"out/{n}.csv")\n'


@pytest.mark.parametrize(
    ("undoing", "rows"),
    [
        ("import m\nm.clear(1)\n", [1]),
        ("import clears_on_import\n", [1]),
        ('df {"n": [7]} |> write_database("t", "sqlite:///./a.db")\n', [1, 7]),
    ],
)
def test_an_append_is_not_left_out_of_a_run_that_could_undo_it(project, backfill, undoing, rows):
    project.write(undoing + APPENDS_N + FAILS_AT_FIRST, m_py=CLEARS, clears_on_import_py=CLEARS + "clear(1)\n")
    backfill("--over", "n=1..1", exit=1)
    project.write(go_csv="x\n1\n")
    refusal = backfill("--over", "n=1..1", exit=1).stderr
    assert "p.ply:1 again could undo" in refusal and "--force" in refusal and appended(project.folder) == rows
    backfill("--over", "n=1..1", "--force")
    again = backfill("--over", "n=1..1").stderr
    assert "1 skipped" in again and "--force" in again and appended(project.folder) == rows


def test_a_forced_value_that_fails_before_its_append_makes_it_when_resumed(project, backfill):
    source = f'import m\nparam n: int\nm.clear(n)\nread_csv("go.csv") |> {APPEND}\n'
    project.write(source, m_py=CLEARS, go_csv="n\n1\n")
    backfill("--over", "n=1..1")
    (project.folder / "go.csv").unlink()
    backfill("--over", "n=1..1", "--force", exit=1)
    project.write(go_csv="n\n1\n")
    backfill("--over", "n=1..1")
    assert appended(project.folder) == [1]


def test_a_retry_does_not_undo_an_append(project, backfill):
    steps = f'[m.clear(n), df {{"n": [n]}} |> {APPEND}, print(n), open("missing")]\n'
    project.write("import m\nparam n: int\n" + steps, m_py=CLEARS)
    assert "missing" in backfill("--over", "n=1..1", "--retries", "1", exit=1).stderr
    assert appended(project.folder) == [1]


@pytest.mark.parametrize("ending", ["raise OSError", "os._exit(9)"])
def test_a_value_goes_on_if_its_python_comes_after_the_append_and_had_not_finished(project, backfill, ending):
    helper = f"import os\nif not os.path.exists('go'): {ending}\n"
    project.write(f'{APPENDS_N}import m\ndf {{"n": [2]}} |> {APPEND}\n', m_py=helper)
    backfill("--over", "n=1..1", "--retries", "1", exit=1)
    assert appended(project.folder) == [1]
    (project.folder / "go").touch()
    for _ in range(2):
        backfill("--over", "n=1..1")
        assert appended(project.folder) == [1, 2]


@pytest.mark.parametrize(
    ("later", "exit"),
    [
        (f'open("log", "a").close()\n{FAILS_AT_FIRST}', 1),
        (f'u = df {{"x": [open("log", "a").tell()]}} |> mutate(y = 1)\n{FAILS_AT_FIRST}u |> write_csv("u.csv")\n', 1),
        (f'df {{"x": [1]}} |> write_database("u", "sqlite:///a.db")\n{FAILS_AT_FIRST}', 1),
        ('read_csv("go.csv") |> write_database("u", "sqlite:///a.db")\n', 0),
    ],
)
def test_what_has_finished_after_an_append_is_not_run_again_without_it(project, backfill, later, exit):
    project.write(APPENDS_N + later)
    backfill("--over", "n=1..1", exit=1)
    project.write(go_csv="x\n1\n")
    assert ("could undo" in backfill("--over", "n=1..1", exit=exit).stderr) == bool(exit)
    assert appended(project.folder) == [1]


@pytest.mark.parametrize(
    ("fixed", "exit", "rows"),
    [
        ({}, 0, [1, 2, 3]),
        ({"b_csv": "n\n2\n1\n"}, 0, [1, 2, 3]),
        ({"c_csv": "n\n1\n2\n"}, 0, [1, 1, 2, 2]),
        ({"b_csv": "n\n1\n5\n"}, 1, [1, 2]),
        ({"a_csv": "n\n9\n"}, 1, [1, 2]),
    ],
)
def test_an_unfinished_value_leaves_out_only_the_same_rows(project, backfill, fixed, exit, rows):
    save = f'save = f => read_csv(f) |> check(n > 0, "bad") |> {APPEND}\n'
    source = f'import glob\nparam day: int\n{save}seq sorted(glob.glob("*.csv")) |> map(save)\n'
    project.write(source, b_csv="n\n1\n2\n", c_csv="n\n0\n")
    backfill("--over", "day=1..1", exit=1)
    project.write(**{"c_csv": "n\n3\n", **fixed})
    for _ in range(2):
        assert "--force" in backfill("--over", "day=1..1", exit=exit).stderr
        assert appended(project.folder) == rows


def test_an_append_that_failed_is_not_taken_for_one_that_was_made(project, backfill):
    project.write(f'{APPENDS_N}df {{"n": [2]}} |> check(`n` > 5, "bad") |> {APPEND}\n')
    backfill("--over", "n=1..1", exit=1)
    project.write(f'param n: int\ndf {{"n": [2]}} |> {APPEND}\n')
    assert "appended other rows" in backfill("--over", "n=1..1", exit=1).stderr
    assert appended(project.folder) == [1]


def test_two_backfills_at_once_append_once(project, start):
    project.write(APPENDS_N)
    both = [start("backfill", "p.ply", "--over", "n=1..6", "--wait") for _ in range(2)]
    assert [run.wait(60) for run in both] == [0, 0] and appended(project.folder) == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("uri", ['"sqlite:///a.db"', 'env("SHOP")'])
def test_appends_in_a_version_1_history_are_not_repeated(project, backfill, monkeypatch, uri):
    """Its backfill appended for 1, failed after appending for 2, and failed before appending for 3."""
    monkeypatch.setenv("SHOP", "sqlite:///a.db")
    project.write(APPENDS_N.replace('"sqlite:///a.db"', uri))
    (project.folder / ".pyplyne").mkdir()
    with closing(sqlite3.connect(project.folder / ".pyplyne/history.db")) as connection:
        connection.executescript(Path(__file__).with_name("history-1-backfill.sql").read_text())
    assert "run it again for n=2" in backfill("--over", "n=1..4", exit=1).stderr
    assert appended(project.folder) == [3, 4]


def test_runs_that_read_each_other_go_in_order(project, backfill):
    project.write('param n: int\nread_csv(f"{n - 1}.csv") |> mutate(x = x + n) |> write_csv(f"{n}.csv")\n')
    project.write(**{"0_csv": "x\n0\n"})
    assert "one at a time" in backfill("--over", "n=1..4", "--jobs", "4").stderr
    assert project.read("4.csv") == "x\n10\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--over n", "isn't NAME=FROM..TO"),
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


@pytest.mark.parametrize(
    ("default", "span", "values"),
    [('""', "08..10", "08 09 10"), ('""', "9..10", "9 10"), ('""', "-1..0", "-1 0"), ("0", "08..10", "8 9 10")],
)
def test_a_range_keeps_its_leading_zeros(project, backfill, default, span, values):
    project.write(f"param month = {default}\nprint(month)\n")
    assert backfill("--over", f"month={span}").stdout.split() == values.split()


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
