"""Kills runs and fills their disk. Every output must be whole, old or new, and the next run must put things right."""

import os
import resource
import shutil
import subprocess
import sys

import polars as pl
import pytest

from tests.batch.processes import ENDLESS, kill_group, leftovers, statuses, until
from tests.conftest import PYPLYNE

PROGRAM = """
rows = read_csv("in.csv")
rows |> write_csv("out/a.csv")
rows |> mutate(part = n % 2) |> write_parquet("out/parts", partition_by=part)
print("half way")
rows |> summarize(n = count(), version = max(version)) |> write_json("out/c.json")
"""
# Loads Polars once, which starts no query, then forks a run for each line. That run kills itself at its Nth step.
KILLER = """
import os, signal, sys
import polars, pyplyne.cli.running, pyplyne.runner.passes, pyplyne.verbs.writers

STEPS = ("os.rename", "os.mkdir", "os.rmdir", "os.remove", "os.chmod", "os.truncate", "sqlite3.connect")

def count(event, arguments):
    global left
    if event in STEPS and (left := left - 1) == 0:
        os.kill(os.getpid(), signal.SIGKILL)

for line in sys.stdin:
    if not os.fork():
        left = int(line)
        os.dup2(2, 1)
        sys.addaudithook(count)
        sys.argv = ["pyplyne", "run", "p.ply", "--quiet"]
        pyplyne.cli.main()
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


def give(project, version, rows=50):
    project.write(PROGRAM, in_csv="n,version\n" + "".join(f"{n},{version}\n" for n in range(rows)))


def versions(folder, rows=(50,)):
    """Of each output, which must be whole."""
    summary = pl.read_json(folder / "out/c.json")
    tables = [pl.read_csv(folder / "out/a.csv"), pl.read_parquet(folder / "out/parts")]
    assert all(table.height in rows for table in tables) and summary["n"].item() in rows
    return [table["version"].unique().item() for table in (*tables, summary)]


def test_kill_9_at_any_step(project):
    give(project, 0)
    project.run()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    seen = set()
    with subprocess.Popen([sys.executable, "-c", KILLER], cwd=project.folder, text=True, **pipes) as killer:
        for version, step in enumerate(range(2, 200, 2), 1):
            give(project, version)
            print(step, file=killer.stdin, flush=True)
            if (status := int(killer.stdout.readline())) == 0:
                break
            found = versions(project.folder)
            assert status == -9 and set(found) <= {version - 1, version}
            seen.add(found.count(version))
            after = project.run()
            assert versions(project.folder) == [version] * 3 and not leftovers(project.folder)
            if found[2] == version:  # the first half had been recorded
                assert after.statuses["out/a.csv"] == after.statuses["out/parts"] == "cached"
    assert status == 0 and seen == {0, 1, 2, 3}
    assert set(statuses(project.folder)) == {"ok", "killed"}


def test_leftovers_go_even_if_their_output_is_up_to_date(project, start):
    project.write(ENDLESS)
    project.run("-p", "n=3")
    run = start("run", "p.ply")
    until(lambda: leftovers(project.folder))
    kill_group(run)
    assert project.run("-p", "n=3").ran == {}
    assert not leftovers(project.folder) and statuses(project.folder) == ["ok", "killed", "ok"]


def test_a_file_that_cannot_grow(project):
    give(project, 1)
    project.run()
    give(project, 2, rows=50_000)

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    done = subprocess.run([PYPLYNE, "run", "p.ply"], cwd=project.folder, preexec_fn=limit, capture_output=True)
    assert done.returncode == 1 and b"out/a.csv" in done.stderr and b"Traceback" not in done.stderr
    assert versions(project.folder) == [1, 1, 1] and not leftovers(project.folder)
    project.run()
    assert versions(project.folder, [50_000]) == [2, 2, 2] and statuses(project.folder)[0] == "ok"


def test_a_full_disk(project):
    """A small file system, in a mount namespace that ends with the shell."""
    shell = ["unshare", "--mount", "--map-root-user", "sh", "-c"]
    (project.folder / "disk").mkdir()
    mount = "mount -t tmpfs -o size=1m tmpfs disk"
    if not shutil.which("unshare") or subprocess.run([*shell, mount], cwd=project.folder).returncode:
        pytest.skip("mount namespaces aren't allowed here")
    give(project, 1)
    script = f"""{mount} && cp p.ply in.csv disk && cd disk && "$PYPLYNE" run p.ply || exit
        sed s/,1$/,2/ ../in.csv > in.csv; cat /dev/zero > filler
        "$PYPLYNE" run p.ply 2> ../errors; echo "full: $?"; mkdir ../full ../freed; cp -r out ../full; rm filler
        "$PYPLYNE" run p.ply; echo "freed: $?"; cp -r out ../freed; "$PYPLYNE" history p.ply"""
    environment = os.environ | {"PYPLYNE": PYPLYNE}
    done = subprocess.run([*shell, script], cwd=project.folder, env=environment, capture_output=True, text=True)
    assert "full: 1" in done.stdout and "freed: 0" in done.stdout and done.returncode == 0, done.stderr
    assert "No space left" in project.read("errors") and "Traceback" not in project.read("errors")
    assert versions(project.folder / "full") == [1, 1, 1] and versions(project.folder / "freed") == [2, 2, 2]
    assert not leftovers(project.folder)
