import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor

from pyplyne.cache.store import Store
from tests.inprocess import command

SOURCE = 'param n = 1\nr = read_csv("a.csv") |> summarize(s = sum(x) * n)'


def test_the_least_recently_used_entries_make_room(tmp_path, monkeypatch):
    monkeypatch.setenv("PYPLYNE_CACHE_MB", "1")
    for number in range(5):
        store = Store(str(tmp_path))
        store.put_bytes(f"value:{number}", os.urandom(400_000))
        store.close()
    assert [number for number in range(5) if store.get_bytes(f"value:{number}")] == [3, 4]
    assert sum(path.stat().st_size for path in tmp_path.rglob("*") if path.is_file()) < 1 << 20


def test_info_and_clean(project):
    project.write(SOURCE, a_csv="x\n2\n")
    project.value("r")
    assert "small values" in command("cache", "info", "p.ply", cwd=project.folder).stdout
    assert command("cache", "clean", "p.ply", cwd=project.folder).stdout.startswith("removed")
    assert project.run().ran["r"] == "first run"


def test_a_folder_that_cannot_be_written_costs_only_time(project):
    project.write(SOURCE, a_csv="x\n2\n")
    (project.folder / ".pyplyne").mkdir()
    (project.folder / ".pyplyne" / "cache").write_text("in the way")
    assert project.value("r") == project.value("r") == [{"s": 2}]


def test_a_full_cache_costs_only_time(project, monkeypatch):
    connect = sqlite3.connect

    def cramped(path, **options):
        connection = connect(path, **options)
        connection.execute("pragma max_page_count = 4")
        return connection

    monkeypatch.setattr(sqlite3, "connect", cramped)
    project.write('r = df {"x": list(range(9000))} |> where(x >= 0)')
    assert len(project.value("r")) == len(project.value("r")) == 9000


def test_processes_share_a_cache(project, cli):
    project.write(SOURCE, a_csv="x\n2\n")
    with ThreadPoolExecutor() as pool:
        runs = pool.map(lambda n: cli("run", "p.ply", "-p", f"n={n}", "-t", "r", "--format", "csv"), range(4))
    assert [done.stdout for done in runs] == [f"s\n{2 * n}\n" for n in range(4)]
    assert "r" not in project.run("-p", "n=3").ran
