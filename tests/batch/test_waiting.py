import json

import pytest

from tests.batch.processes import GATE, lines, until
from tests.inprocess import command

LOAD = 'param d = "x"\ndf {"d": [f"on {d}"]} |> check(@d != "2024-05-03", "bad day") |> write_csv("mid.csv")'
MART = 'param d = "x"\nread_csv("mid.csv") |> write_csv(f"out/{d}.csv")'


def job(name, more="", cron="@daily"):
    return f'[jobs.{name}]\npipeline = "{name}.ply"\ncron = "{cron}"\n{more}\n'


DATED = 'params = { d = "{date}" }\n'


def tick(cli, day, time="06:00"):
    return cli("schedule", "tick", "--now", f"2024-05-0{day}T{time}Z")


def shown(project, *arguments):
    return json.loads(command(*arguments, "--format", "json", cwd=project.folder).stdout)


def test_a_failure_blocks_all_that_needs_it_until_it_succeeds(project, cli):
    jobs = job("mail", 'after = ["mart"]') + job("mart", DATED) + job("load", DATED) + job("other")
    project.write(load_ply=LOAD, mart_ply=MART, mail_ply="print('sent')", other_ply="x = 1", pyplyne_toml=jobs)
    assert tick(cli, 2).stdout == "sent\n"
    done = tick(cli, 3)
    assert (done.returncode, done.stdout) == (1, "") and not (project.folder / "out/2024-05-03.csv").exists()
    listed = [(row["status"], row["after"]) for row in shown(project, "schedule", "list")]
    assert listed == [("blocked", ["mart"]), ("blocked", ["load"]), ("failed", []), ("ok", [])]
    last = shown(project, "history", "mart.ply")[0]
    assert last["status"] == "blocked" and "needs load" in last["errors"][0]["message"]
    assert command("report", "mart.ply", "-o", "r.html", cwd=project.folder).returncode == 0
    assert tick(cli, 4).stdout == "sent\n"


def test_a_job_that_no_longer_compiles_blocks_those_that_read_its_outputs(project, cli):
    project.write(load_ply=LOAD, mart_ply=MART, pyplyne_toml=job("mart", DATED) + job("load", DATED))
    assert tick(cli, 1).returncode == 0
    project.write(load_ply=LOAD + " |>")
    assert tick(cli, 2).returncode == 1
    assert [row["status"] for row in shown(project, "schedule", "list")] == ["blocked", "refused"]


def test_jobs_catch_up_tick_by_tick(project, cli):
    settings = DATED + "catch_up = true"
    project.write(load_ply=LOAD, mart_ply=MART, pyplyne_toml=job("mart", settings) + job("load", settings))
    assert (tick(cli, 1).returncode, tick(cli, 4).returncode) == (0, 1)
    made = {file.stem: lines(file)[1] for file in (project.folder / "out").iterdir()}
    assert made == {day: f"on {day}" for day in ("2024-05-01", "2024-05-02", "2024-05-04")}


def test_a_job_waits_for_one_that_an_earlier_tick_started(project, start, cli):
    project.write(load_ply="import gate\ngate.log('in')\ngate.hold()\n" + LOAD, mart_ply=MART, gate_py=GATE)
    project.write(pyplyne_toml=job("load", DATED))
    first = start("schedule", "tick", "--now", "2024-05-01T00:00Z")
    until(lambda: lines(project.folder / "log"))
    project.write(pyplyne_toml=job("load", DATED) + job("mart", DATED, "0 1 * * *"))
    done = tick(cli, 1, "01:00")
    assert done.returncode == 75 and "mart waits for load" in done.stderr
    (project.folder / "go").touch()
    assert first.wait() == tick(cli, 1, "01:01").returncode == 0
    assert project.read("out/2024-05-01.csv") == "d\non 2024-05-01\n"


def test_after_decides_between_jobs_that_read_each_others_outputs(project, cli):
    step = 'read_csv("{}.csv") |> mutate(n = n + 1) |> write_csv("{}.csv")'
    project.write(a_ply=step.format("b", "a"), b_ply=step.format("a", "b"), a_csv="n\n0\n", b_csv="n\n10\n")
    project.write(pyplyne_toml=job("a", 'after = ["b"]') + job("b"))
    assert tick(cli, 1).returncode == 0
    assert (project.read("a.csv"), project.read("b.csv")) == ("n\n2\n", "n\n1\n")


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (job("a", 'after = ["b"]') + job("b", 'after = ["a"]'), "makes a cycle: a after b after a"),
        (job("a", 'after = ["a"]'), "jobs.a.after makes a cycle"),
        (job("a", 'after = ["c"]'), "names c, and there is no such job"),
        (job("a", 'after = "b"'), "jobs.a.after must be a list"),
        (job("a", 'env = "prod"'), "has no environment 'prod'"),
        ("[env.prod]\nparam = {}", "env.prod.param isn't a setting"),
        ("env = 1", "env must be a table"),
        ("jobs = 0", "jobs must be a table"),
    ],
)
def test_a_bad_setting_is_named(project, config, message):
    project.write(a_ply="", b_ply="", pyplyne_toml=config)
    done = command("schedule", "list", cwd=project.folder)
    assert done.returncode == 2 and message in done.stderr
