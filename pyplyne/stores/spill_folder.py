"""The private folder for rows that don't fit in memory."""

import atexit
import os
import sys
import tempfile
from contextlib import suppress
from functools import cache

from pyplyne import observation
from pyplyne.diagnostics import UsageError, with_hint
from pyplyne.stores.staging import Workspace

VARIABLE = "PYPLYNE_SPILL_DIR"
_IN_MEMORY = ("tmpfs", "ramfs")


class SpillError(OSError):
    """No verb or output is to blame for it, and to try again in another way would only fill the disk again."""


def no_room(reason: str) -> SpillError:
    error = SpillError(f"can't spill to {os.path.dirname(spill_folder())}: {reason}")
    return with_hint(error, f"free some space there, set {VARIABLE} to a folder on a larger disk, or raise --memory")


def spill_folder() -> str:
    """It lasts as long as the process, since Polars keeps to the first that it spills in."""
    with observation.unobserved():
        return _workspace_of(os.getpid()).folder


@cache
def _workspace_of(process: int) -> Workspace:
    workspace = new_spill_workspace()
    atexit.register(lambda: workspace.remove() if process == os.getpid() else None)  # not in a forked child
    return workspace


def new_spill_workspace() -> Workspace:
    """Making one clears away those of killed runs."""
    if not (chosen := os.environ.get(VARIABLE)):
        return Workspace(_on_disk(), "pyplyne-spill")
    try:
        os.makedirs(chosen, exist_ok=True)
        return Workspace(os.path.abspath(chosen), "pyplyne-spill")
    except OSError as error:
        raise UsageError(f"{VARIABLE} names {chosen}, which can't be written in: {error.strerror}") from None


def _on_disk() -> str:
    """/tmp is often in memory, where a spill would free none."""
    usual = tempfile.gettempdir()
    others = ("/var/tmp", os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    return next((each for each in (usual, *others) if os.access(each, os.W_OK) and not is_in_memory(each)), usual)


def is_in_memory(folder: str) -> bool:
    if sys.platform == "linux":
        with suppress(OSError), open("/proc/self/mountinfo", errors="replace") as mounts:
            device = os.stat(folder).st_dev
            number = f"{os.major(device)}:{os.minor(device)}"
            return any(line.split()[2] == number and line.split(" - ")[1].startswith(_IN_MEMORY) for line in mounts)
    return False
