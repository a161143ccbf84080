"""Times rivals side by side, in turns, so that a slow minute on the machine slows them all."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
PYPLYNE = str(Path(sys.executable).with_name("pyplyne"))
PEERS = Path(sys.prefix, "peers", "bin")
DATA = Path(os.environ.get("BENCH_DATA", ROOT / "benchmarks" / "data"))
ROUNDS = int(os.environ.get("BENCH_ROUNDS", "5"))
QUIET_PEERS = {"HAMILTON_TELEMETRY_ENABLED": "false", "DO_NOT_TRACK": "1", "DBT_SEND_ANONYMOUS_USAGE_STATS": "false"}

# A child's peak memory starts at its parent's, so each is started by a process that has next to none.
_LAUNCHER = """
import _thread, os, sys, time
start, silence = time.perf_counter(), (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)
child, anonymous = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=[silence]), [0]
def watch():
    try:
        while True:
            with open(f"/proc/{child}/status") as file:
                anonymous.extend(int(line.split()[1]) for line in file if line.startswith("RssAnon"))
            time.sleep(0.02)
    except OSError:
        pass
_thread.start_new_thread(watch, ())
_, status, usage = os.wait4(child, 0)
print(time.perf_counter() - start, usage.ru_maxrss / 1024, max(anonymous) / 1024, usage.ru_utime + usage.ru_stime)
sys.exit(status != 0)
"""


class Row(NamedTuple):
    """One line of the results. With a peer, the figure is ours / theirs; with none, it is ours."""

    work: str
    ours: float
    peer: str = ""
    theirs: float | None = None
    at_most: float | None = None  # the target for the figure
    unit: str = "s"

    @property
    def figure(self) -> float:
        return self.ours / self.theirs if self.theirs else self.ours


class Cost(NamedTuple):
    seconds: float
    megabytes: float = 0.0  # peak resident memory, of a process
    anonymous_megabytes: float = 0.0  # the same without mapped files, which the kernel can drop; sampled
    cpu_seconds: float = 0.0


def tpch_data() -> Path:
    """Scale factor 1, generated on first use."""
    folder = DATA / "sf1"
    if not (folder / "orders.csv").exists():
        generator = Path(sys.executable).with_name("tpchgen-cli")
        subprocess.run([generator, "parquet", "-s", "1", "-o", folder], check=True)
        subprocess.run([generator, "csv", "-s", "1", "-o", folder, "-T", "lineitem,customer,orders"], check=True)
    return folder


def process(command: Sequence[object], cwd: Path | None = None, env: Mapping[str, str] | None = None) -> Cost:
    """Runs a whole process, which must succeed."""
    launch = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
    done = subprocess.run(
        launch, cwd=cwd, env=os.environ | QUIET_PEERS | dict(env or {}), capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stderr}")
    return Cost(*map(float, done.stdout.split()))


def side_by_side(
    rivals: Mapping[str, Callable[[], object]], rounds: int = ROUNDS, warm_up: bool = True
) -> dict[str, Cost]:
    """Medians, after one round to warm up. A rival that returns a Cost is taken at its word; any other is timed."""
    costs: dict[str, list[Cost]] = {name: [] for name in rivals}
    for _ in range(rounds + warm_up):
        for name, rival in rivals.items():
            start = time.perf_counter()
            result = rival()
            costs[name].append(result if isinstance(result, Cost) else Cost(time.perf_counter() - start))
    return {name: Cost(*map(statistics.median, zip(*found[warm_up:], strict=True))) for name, found in costs.items()}
