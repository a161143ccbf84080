import sqlite3
from contextlib import closing
from pathlib import Path

from tests.batch.processes import history, statuses
from tests.inprocess import command


def test_runs_are_listed_newest_first_and_outlast_the_cache(project):
    project.write("param n = 1\nr = 10 // n\n", other_ply="x = 1\n")
    project.run()
    project.run("-p", "n=0", exit=1)
    project.run("-t", "nothing", exit=2)
    command("run", "other.ply", cwd=project.folder)
    assert command("cache", "clean", "p.ply", cwd=project.folder).returncode == 0
    runs = [(run["id"], run["status"], run["params"]) for run in history(project.folder)]
    assert runs == [(3, "refused", {"n": 1}), (2, "failed", {"n": 0}), (1, "ok", {"n": 1})]
    heading, _, failed = command("history", "p.ply", "-n", "2", cwd=project.folder).stdout.splitlines()
    assert heading.startswith("run  started") and "n=0" in failed and "by zero" in failed
    assert command("history", "missing.ply", cwd=project.folder).returncode == 2


def test_secrets_stay_out(project):
    source = 'param token = "default-made-up"\nparam password: str\nuri = "postgresql://me:written-in-it@db/x"\n'
    project.write(source + "int(password + env('API_KEY'))\n")
    project.run("-p", "password=given-made-up", env={"API_KEY": "from-the-environment"}, exit=1)
    stored = b"".join(path.read_bytes() for path in (project.folder / ".pyplyne").glob("history*"))
    page = command("report", "p.ply", cwd=project.folder).stdout.encode()
    for secret in (b"default-made-up", b"given-made-up", b"written-in-it", b"from-the-environment"):
        assert secret not in stored + page
    assert b"invalid literal" in stored and b"<svg" in page


def test_it_is_bounded(project, monkeypatch):
    monkeypatch.setattr("pyplyne.batch.history.KEPT_RUNS", 4)
    monkeypatch.setattr("pyplyne.batch.history.KEPT_IN_FULL", 2)
    for n in range(7):
        project.write(f"x = {n}\n")
        project.run()
    assert [(run["id"], len(run["nodes"])) for run in history(project.folder)] == [(7, 1), (6, 1), (5, 0), (4, 0)]
    with closing(sqlite3.connect(project.folder / ".pyplyne/history.db")) as connection:
        assert connection.execute("select count(*) from graphs").fetchone() == (4,)  # each with its tables
    assert "run 4" in command("report", "p.ply", "--run", "4", cwd=project.folder).stdout
    assert "has no run 3" in command("report", "p.ply", "--run", "3", cwd=project.folder).stderr


def test_version_1_is_read_and_a_later_one_left_alone(project):
    project.write("x = 1\n")
    (project.folder / ".pyplyne").mkdir()
    path = project.folder / ".pyplyne/history.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(Path(__file__).with_name("history-1.sql").read_text())
        project.run()
        assert statuses(project.folder) == ["ok", "failed", "ok"]
        assert "<svg" in command("report", "p.ply", "--run", "2", cwd=project.folder).stdout
        connection.execute("pragma user_version = 2")
    before = path.read_bytes()
    assert "has format 2" in project.run().stderr and path.read_bytes() == before


def test_damage_does_not_stop_a_run(project):
    project.write("x = 1\n")
    project.run()
    (project.folder / ".pyplyne/history.db").write_bytes(b"junk" * 100)
    assert "isn't in the history" in project.run().stderr
    done = command("history", "p.ply", cwd=project.folder)
    assert done.returncode == 2 and "history.db" in done.stderr
