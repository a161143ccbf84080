"""With a real Dask scheduler and two worker processes, all on loopback."""

import os
import shutil
import signal
import socket
from itertools import count

import polars as pl
import pytest
from distributed import Client, LocalCluster, get_task_stream

from tests.batch.processes import GATE, leftovers, lines, until
from tests.inprocess import command

PROGRAM = """
sales = read_csv("in/*.csv")
stores = df {"store": [0, 1, 2], "region": ["north", "south", "north"]}
totals = sales |> join(stores, on=store) |> group_by(region) |> summarize(total = sum(amount), average = mean(amount))
totals |> check(total > 0, "positive") |> write_csv("out/totals.csv")
read_csv("a.csv") |> arrange(desc(x)) |> write_parquet("out/parts", partition_by=x)
read_csv("a.csv") |> mutate(d = date(2024, 1, x), p = decimal(x, 2)) |> write_json("out/a.json")
read_csv("wide.csv") |> write_csv("out/decoded.csv")
unread = read_csv("a.csv") |> where(x > 1)
print(totals)
"""
SHUFFLED = """
t = read_parquet("t.parquet")
t |> join(t |> select(id, other = c), on=id) |> mutate(before = lag(id), by=c, order=other) |> arrange(desc(c))
  |> write_csv("out/all.csv")
"""


@pytest.fixture(scope="module")
def client():
    settings = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        LocalCluster(host="127.0.0.1", n_workers=2, threads_per_worker=1, silence_logs=50, **settings) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def outputs(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.glob("out/**/*") if path.is_file()}


def kill_a_busy_worker(client):
    processes = client.run(os.getpid)
    [address, *_] = until(lambda: [address for address, tasks in client.processing().items() if tasks])
    os.kill(processes[address], signal.SIGKILL)


@pytest.fixture
def data(project):
    files = {f"in__{day}_csv": "store,amount\n" + "".join(f"{n % 3},{n + day}\n" for n in range(9)) for day in range(6)}
    project.write(PROGRAM, a_csv="x\n1\n2\n3\n", **files)
    (project.folder / "wide.csv").write_bytes("name\nZoë\n".encode("utf-16"))


@pytest.mark.parametrize("cache", ["--force", "--no-cache"])
def test_results_equal_the_local_ones(project, data, client, cache):
    printed, local = project.run("--no-cache").stdout, outputs(project.folder)
    shutil.rmtree(project.folder / "out")
    with get_task_stream(client) as tasks:
        done = project.run("--scheduler", client.scheduler.address, "--explain", cache)
    assert (done.stdout, outputs(project.folder)) == (printed, local) and not leftovers(project.folder)
    assert ("6 of 6 files read" in done.stderr) == (cache == "--force") and ", 1 in this process" in done.stderr
    assert len(tasks.data) >= 4 and len({task["worker"] for task in tasks.data}) == 2
    assert max(task["nbytes"] for task in tasks.data) < 1000  # no table came back through Dask


def test_a_deep_plan_is_cut_in_shared_storage(project, client):
    project.write('r = read_csv("a.csv")' + " |> mutate(x = x + 1) |> where(x > 0)" * 30, a_csv="x\n1\n")
    assert project.value("r", "--scheduler", client.scheduler.address) == [{"x": 31}]


def test_an_error_on_a_worker_is_traced_to_its_verb(project, client):
    project.write('t = read_csv("a.csv")\n  |> mutate(n = int(x))\nt |> write_csv("out/a.csv")\n', a_csv="x\nq\n")
    assert "p.ply:2:" in project.run("--scheduler", client.scheduler.address, exit=1).stderr
    assert not (project.folder / "out").exists()


@pytest.fixture
def shuffled(project, monkeypatch):
    """Each worker meets the categories in another order. Gives the local outputs."""
    monkeypatch.setattr("pyplyne.cluster.sizes.PARTITION_BYTES", 100_000)
    rows = pl.select(id=pl.int_range(20_000)).with_columns(c=(pl.col.id // 7 % 500).cast(str).cast(pl.Categorical))
    rows.write_parquet(project.folder / "t.parquet", row_group_size=1000)
    project.write(SHUFFLED)
    project.run("--no-cache")
    local = outputs(project.folder)
    shutil.rmtree(project.folder / "out")
    return local


def test_a_worker_is_killed_during_a_shuffle(project, shuffled, client, monkeypatch):
    processes, rounds, gather = client.run(os.getpid), count(), Client.gather

    def gather_after_a_kill(self, futures):
        if next(rounds) == 2:  # it has written files that later rounds need
            os.kill(min(processes.values()), signal.SIGKILL)
        return gather(self, futures)

    monkeypatch.setattr(Client, "gather", gather_after_a_kill)
    done = project.run("--scheduler", client.scheduler.address, "--explain")
    assert "is split by id" in done.stderr and "is split by c" in done.stderr and "a task failed" not in done.stderr
    assert outputs(project.folder) == shuffled and not leftovers(project.folder) and next(rounds) > 2
    client.wait_for_workers(2)


def test_a_killed_run_leaves_no_exchange_folder(project, start, client):
    project.write("import gate\ngate.hold()\n")
    run = start("run", "p.ply", "--scheduler", client.scheduler.address)
    until(lambda: lines(project.folder / "holding"))
    assert leftovers(project.folder)
    run.kill()
    until(lambda: not leftovers(project.folder))


def test_a_worker_is_killed_during_a_backfill(project, start, client):
    project.write('import gate\nparam n = 0\ngate.hold()\ndf {"n": [n]} |> write_csv(f"out/{n}.csv")\ngate.log(n)\n')
    run = start("backfill", "p.ply", "--over", "n=1..6", "--scheduler", client.scheduler.address)
    until(lambda: len(lines(project.folder / "holding")) == 2)
    kill_a_busy_worker(client)
    until(lambda: "killed" in command("history", "p.ply", cwd=project.folder).stdout)
    (project.folder / "go").touch()
    assert run.wait(60) == 0, run.stderr.read()
    assert outputs(project.folder) == {f"out/{n}.csv": b"n\n%d\n" % n for n in range(1, 7)}
    assert sorted(lines(project.folder / "log")) == list("123456")


def test_a_local_cluster(project, cli):
    project.write('r = read_csv("a.csv") |> summarize(x = sum(x))\n', a_csv="x\n1\n2\n", gate_py=GATE)
    done = cli("run", "p.ply", "--scheduler", "local", "-t", "r", "--format", "csv", "--quiet")
    assert (done.returncode, done.stdout, done.stderr) == (0, "x\n3\n", "")


def test_a_scheduler_that_is_not_there(project, monkeypatch):
    monkeypatch.setattr("pyplyne.runner.cluster.CONNECT_SECONDS", 0.2)
    project.write("print(1)\n")
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        done = project.run("--scheduler", f"tcp://127.0.0.1:{silent.getsockname()[1]}", exit=2)
    assert done.stdout == "" and "can't reach a Dask scheduler" in done.stderr
    assert "missing port" in project.run("--scheduler", "127.0.0.1", exit=2).stderr
