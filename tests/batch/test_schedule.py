import json
import os
import signal
import sqlite3
import sys
from contextlib import closing
from datetime import datetime
from pathlib import Path

import pytest

from pyplyne.batch.jobs import read_jobs
from pyplyne.batch.progress import STARTED, Mark, set_mark
from tests.batch.processes import GATE, history, kill_group, lines, statuses, until
from tests.inprocess import command

JOB = '[jobs.nightly]\npipeline = "p.ply"\ncron = "30 2 * * *"\nparams = { d = "{date}" }\n'
LOGGED = "import gate\nparam d: date\ngate.log(d)\n"
HELD = "import gate\nparam d: date\ngate.hold()\ngate.log(d)\n"
TICK = ("schedule", "tick", "--now", "2024-05-01T12:00Z")


def listed(project, now="2024-05-01T12:00Z"):
    return json.loads(command("schedule", "list", "--now", now, "--format", "json", cwd=project.folder).stdout)


def test_without_catch_up_only_the_latest_tick_runs(project, cli):
    project.write(LOGGED, gate_py=GATE, pyplyne_toml="\ufeff" + JOB + 'timezone = "Asia/Tokyo"\n')
    for now in ("2024-05-01T18:00Z", "2024-05-05T12:00Z", "2024-05-03T12:00Z"):  # the clock may go back
        assert cli("schedule", "tick", "--now", now).returncode == 0
    assert lines(project.folder / "log") == ["2024-05-02", "2024-05-05"]
    [job] = listed(project, "2024-05-05T12:00Z")
    assert (job["last"], job["status"], job["due"]) == ("2024-05-05T02:30:00+09:00", "ok", None)
    assert history(project.folder)[0]["trigger"] == "nightly at 2024-05-05T02:30:00+09:00"


def test_a_failure_calls_the_hook_once_and_spares_other_jobs(project, cli):
    hook = json.dumps([sys.executable, "-c", "import sys, gate; gate.log(sys.stdin.read(), 'hook')"])
    failing = f'[jobs.slow]\npipeline = "slow.ply"\ncron = "@daily"\ntimeout = 0.5\non_failure = {hook}\n'
    broken = '[jobs.broken]\npipeline = "broken.ply"\ncron = "@daily"\non_failure = ["./missing", "hush"]\n'
    project.write(LOGGED, gate_py=GATE, pyplyne_toml=failing + broken + JOB)
    project.write(slow_ply="import time\ntime.sleep(60)\n", broken_ply="x = = 1\n")
    done = cli(*TICK)
    assert done.returncode == 1 and "jobs.broken.on_failure" in done.stderr and "hush" not in done.stderr
    assert cli(*TICK).returncode == 0
    [record] = map(json.loads, lines(project.folder / "hook"))
    assert (record["ok"], record["status"], record["job"]) == (False, "timed out", "slow")
    assert [job["status"] for job in listed(project)] == ["timed out", "refused", "ok"]


def test_a_job_outlives_its_scheduler_and_does_not_overlap(project, start, cli):
    project.write(HELD, pyplyne_toml=JOB)
    first = start(*TICK)
    until(lambda: lines(project.folder / "holding"))
    first.kill()
    assert cli("schedule", "tick", "--now", "2024-05-02T12:00Z").returncode == 75
    (project.folder / "go").touch()
    first.communicate(timeout=30)
    assert cli(*TICK).returncode == 0
    assert lines(project.folder / "log") == ["2024-05-01"] and len(lines(project.folder / "holding")) == 1


@pytest.mark.parametrize("how", ["killed", "stopped"])
def test_a_tick_that_is_cut_short_is_not_lost(project, start, cli, how):
    project.write(HELD, pyplyne_toml=JOB + "catch_up = true\n")
    first = start(*TICK)
    until(lambda: lines(project.folder / "holding"))
    if how == "killed":
        kill_group(first)
    else:
        first.terminate()
        assert first.wait(30) == 143
    (project.folder / "go").touch()
    assert cli("schedule", "tick", "--now", "2024-05-02T12:00Z").returncode == 0
    assert lines(project.folder / "log") == ["2024-05-01", "2024-05-02"]
    assert statuses(project.folder) == ["ok", "ok", how]


def test_a_tick_that_ended_just_before_a_kill_is_not_repeated(project, cli):
    project.write(LOGGED, gate_py=GATE, pyplyne_toml=JOB)
    cli(*TICK)
    [job] = read_jobs(str(project.folder))
    set_mark(job, Mark(datetime.fromisoformat("2024-05-01T02:30Z"), STARTED, 1))
    assert cli(*TICK).returncode == 0 and lines(project.folder / "log") == ["2024-05-01"]
    set_mark(job, Mark(datetime.fromisoformat("2024-05-02T02:30Z"), STARTED, 3))
    assert "died during each of 3" in cli("schedule", "tick", "--now", "2024-05-02T12:00Z").stderr


def test_run_keeps_ticking(project, start):
    config = '[jobs.j]\npipeline = "p.ply"\ncron = "* * * * * *"\nparams = { t = "{datetime}" }\n'
    project.write("import gate\nparam t: datetime\ngate.log(t)\n", pyplyne_toml=config)
    scheduler = start("schedule", "run")
    until(lambda: lines(project.folder / "log"))
    project.write(pyplyne_toml=config + "cronn = 1\n")
    assert any("jobs.j.cronn" in line for line in scheduler.stderr)
    count = len(lines(project.folder / "log"))
    until(lambda: len(lines(project.folder / "log")) > count)
    scheduler.send_signal(signal.SIGINT)
    ticks = lines(project.folder / "log")
    assert scheduler.wait(30) == 130 and ticks == sorted(set(ticks))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("30 2", "61 2", "jobs.nightly.cron isn't a schedule: bad minute"),
        ("30 2 * * *", "@reboot", "jobs.nightly.cron"),
        ("cron", "chron", "did you mean `cron`"),
        ('cron = "30 2 * * *"', "", "jobs.nightly.cron is missing"),
        ("p.ply", "q.ply", "jobs.nightly.pipeline"),
        ("{date}", "{day}", "jobs.nightly.params.d has {day}"),
        ('"{date}"', "[[1]]", "jobs.nightly.params.d"),
        ("params", 'timezone = "Europe/Berlim"\nparams', "did you mean `Europe/Berlin`"),
        ("params", 'timezone = "../x"\nparams', "jobs.nightly.timezone"),
        ("params", "retries = true\nparams", "jobs.nightly.retries"),
        ("params", "timeout = 0\nparams", "jobs.nightly.timeout"),
        ("params", 'on_failure = "./notify.sh"\nparams', "jobs.nightly.on_failure must be a list"),
        ("jobs.", "job.", "job isn't a setting"),
        (".nightly", "", "jobs.pipeline must be a table"),
        ("]", "", "line 1"),
    ],
)
def test_a_bad_config_names_its_key(project, old, new, message):
    project.write(LOGGED, pyplyne_toml=JOB.replace(old, new))
    done = command(*TICK, cwd=project.folder)
    assert done.returncode == 2 and message in done.stderr


def test_state_of_version_1_is_read_and_a_later_one_refused(project):
    project.write(LOGGED, pyplyne_toml=JOB + "catch_up = true\n")
    (project.folder / ".pyplyne").mkdir()
    with closing(sqlite3.connect(project.folder / ".pyplyne/schedule.db")) as connection:
        connection.executescript(Path(__file__).with_name("schedule-1.sql").read_text())
        assert listed(project, "2024-05-09T00:00Z")[0]["due"] == "2024-05-02T02:30:00+00:00"
        connection.execute("pragma user_version = 2")
    done = command(*TICK, cwd=project.folder)
    assert done.returncode == 2 and "has format 2" in done.stderr


@pytest.mark.parametrize(
    ("old", "new", "saved", "due"),
    [
        ("30 2", "0 4", "2024-05-03T12:00Z", "2024-05-04T04:00:00+00:00"),
        ("30 2", "0 4", "2024-05-06T11:00Z", None),
        ("30 2", "0 4", "1980-01-01T00:00Z", "2024-05-06T04:00:00+00:00"),
        ("true", 'true\ntimezone = "Asia/Tokyo"', "2024-05-04T12:00Z", "2024-05-05T02:30:00+09:00"),
        ("30 2", "0  30 2", "2024-05-06T11:00Z", "2024-05-02T02:30:00+00:00"),  # the same times
        ("true", "true\nretries = 1", "2024-05-06T11:00Z", "2024-05-02T02:30:00+00:00"),
    ],
)
def test_an_edited_cron_starts_from_the_edit(project, cli, old, new, saved, due):
    config = JOB + "catch_up = true\n"
    project.write(LOGGED, gate_py=GATE, pyplyne_toml=config)
    cli(*TICK)
    project.write(pyplyne_toml=config.replace(old, new))
    os.utime(project.folder / "pyplyne.toml", (0, datetime.fromisoformat(saved).timestamp()))
    assert listed(project, "2024-05-06T12:00Z")[0]["due"] == due


def test_ticks_are_neither_lost_nor_repeated_across_the_upgrade_and_an_edit(project, cli):
    config = JOB + "catch_up = true\n"
    project.write(LOGGED, gate_py=GATE, pyplyne_toml=config)
    (project.folder / ".pyplyne").mkdir(exist_ok=True)
    with closing(sqlite3.connect(project.folder / ".pyplyne/schedule.db")) as connection:
        connection.executescript(Path(__file__).with_name("schedule-1.sql").read_text())
    cli("schedule", "tick", "--now", "2024-05-03T12:00Z")
    project.write(pyplyne_toml=config.replace("30 2", "0 4"))
    for now in ("2024-05-03T12:01Z", "2024-05-05T12:00Z"):
        cli("schedule", "tick", "--now", now)
    assert lines(project.folder / "log") == ["2024-05-02", "2024-05-03", "2024-05-04", "2024-05-05"]


def test_a_datetime_parameter_tells_the_repeated_hours_apart(project, cli):
    config = 'cron = "@hourly"\ntimezone = "America/Chicago"\ncatch_up = true\nparams = { t = "{datetime}" }\n'
    program = "import gate\nparam t: datetime\ngate.log(t.timetz())\n"
    project.write(program, gate_py=GATE, pyplyne_toml='[jobs.j]\npipeline = "p.ply"\n' + config)
    for now in ("2024-11-03T05:00Z", "2024-11-03T08:00Z"):
        assert cli("schedule", "tick", "--now", now).returncode == 0
    assert lines(project.folder / "log") == ["00:00:00", "01:00:00-05:00", "01:00:00-06:00", "02:00:00"]


@pytest.mark.parametrize("now", ["0001-01-01", "9999-12-31", "9999-12-31T23:00-05:00", "soon"])
def test_a_time_that_the_calendar_cannot_work_with_is_refused(project, cli, now):
    project.write(LOGGED, gate_py=GATE, pyplyne_toml=JOB + 'timezone = "Asia/Tokyo"\n')
    done = cli("schedule", "list", "--now", now)
    assert done.returncode == 2 and f"--now {now} isn't a time" in done.stderr
