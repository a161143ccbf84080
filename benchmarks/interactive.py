"""How long a person at a prompt or in an editor waits."""

import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path

from benchmarks.harness import PYPLYNE, Row, process, side_by_side
from pyplyne import PyPlyneSession

HISTORY = 10_000
SNIPPETS = {
    "sequence": "xs |> filter(_ > {n} % 3) |> map(_ * 2)",
    "table": "sales |> where(amount > {n} % 3) |> group_by(shop) |> summarize(total = sum(amount))",
}
START = 'xs = seq [1, 2, 3]\nsales = df {"shop": ["a", "b", "a"], "amount": [5, 1, 7]}'


def measure(data: Path) -> Iterable[Row]:
    young, old = _session_after(10), _session_after(HISTORY)
    for kind, snippet in SNIPPETS.items():
        # No two snippets are the same, so none is spared the parser.
        times = [
            [_milliseconds(session, snippet.format(n=2 * n + turn)) for turn, session in enumerate((young, old))]
            for n in range(200)
        ]
        early, late = map(statistics.median, zip(*times, strict=True))
        yield Row(f"A small {kind} snippet in a warm session", early, at_most=5, unit="ms")
        yield Row(f"The same after {HISTORY:,} snippets", late, "after 10", early, at_most=1.1, unit="ms")
    yield _send()


def _session_after(count: int) -> PyPlyneSession:
    session = PyPlyneSession()
    session.run(START)
    for n in range(count):
        session.run(f"value_{n} = {n} + 1" if n % 10 else f"items_{n} = xs |> map(_ + {n})")
    return session


def _milliseconds(session: PyPlyneSession, source: str) -> float:
    start = time.perf_counter()
    session.run(source)
    return (time.perf_counter() - start) * 1000


def _send() -> Row:
    env = {"PYPLYNE_TOKEN": os.urandom(16).hex()}
    command = [PYPLYNE, "serve", "--port", "0"]
    with subprocess.Popen(command, env=os.environ | env, stderr=subprocess.PIPE, text=True) as server:
        try:
            [url] = re.findall(r"http://\S+", server.stderr.readline())
            costs = side_by_side(
                {
                    "send": lambda: process(
                        [PYPLYNE, "send", "--url", url, "--expr", "seq [1] |> map(_ * 2)"], env=env
                    ),
                    "polars": lambda: process([sys.executable, "-c", "import polars"]),
                }
            )
        finally:
            server.terminate()
    return Row("`pyplyne send`", costs["send"].seconds, "`import polars`", costs["polars"].seconds, at_most=0.6)
