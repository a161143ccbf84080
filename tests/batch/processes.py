"""Commands that run in the background, to be signalled and killed."""

import json
import os
import signal
import time
from contextlib import suppress

from tests.inprocess import command

# Pipelines import this, to leave a trace and to stay in one place until the test lets them go.
GATE = """
import os, time

def log(text, name="log"):
    with open(name, "a") as file:
        file.write(f"{text}\\n")

def hold():
    log(os.getpid(), "holding")
    while not os.path.exists("go"):
        time.sleep(0.01)
"""
# It takes minutes, in little memory, and is large enough to be streamed into its staging file.
ENDLESS = """
import polars as pl
param n = 3000000
a = df pl.select(x=pl.int_range(n))
b = a |> head(100000) |> rename(y = x)
a |> join(b, how="cross") |> where(x * 0.5 * y == -1) |> write_csv("out/sum.csv")
"""


def kill_group(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.communicate()


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return found


def lines(path):
    return path.read_text().splitlines() if path.exists() else []


def leftovers(folder):
    return [path.name for path in folder.rglob("*.pyplyne-tmp")]


def history(folder, file="p.ply"):
    done = command("history", file, "--format", "json", cwd=folder)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def statuses(folder):
    return [run["status"] for run in history(folder)]
