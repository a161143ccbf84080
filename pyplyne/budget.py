"""How much memory a run may use."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

from pyplyne import context, observation
from pyplyne.diagnostics import UsageError, with_hint

LEAST_BYTES = 64_000_000  # about what Python and Polars take by themselves
DEFAULT_SHARE = 0.8  # of what the machine or container allows
_SIZE = re.compile(r"(\d{1,18}(?:\.\d*)?|\.\d+|\d{1,18},\d\d?) ?(?:(%)|(?:([kmgt])(i)?)?b?)", re.IGNORECASE | re.ASCII)
_EXAMPLES = "write it like 500MB, 1.5GB, 2GiB or 50%"


def parse_memory(size: object, setting: str) -> int:
    """In bytes. `setting` says where the user has put it."""
    found = _SIZE.fullmatch(" ".join(str(size).split()))
    if not found:
        raise with_hint(UsageError(f"{setting} must be a size, not {size!r}"), _EXAMPLES)
    number, is_share, prefix, is_binary = found.groups()
    unit = (1024 if is_binary else 1000) ** " kmgt".index((prefix or " ").lower())
    count = round(float(number.replace(",", ".")) * (allowed_bytes() / 100 if is_share else unit))
    if count < LEAST_BYTES:
        refusal = UsageError(f"{setting} is {in_words(count)}, and a run needs at least {in_words(LEAST_BYTES)}")
        raise with_hint(refusal, None if prefix or is_share else f"a plain number counts bytes; {_EXAMPLES}")
    return count


def in_words(count: float) -> str:
    power = min((len(str(int(count))) - 1) // 3, 4)
    return f"{count / 1000**power:.1f} {('bytes', 'kB', 'MB', 'GB', 'TB')[power]}".replace(".0 ", " ")


def budget_bytes() -> int:
    """Of the running program."""
    with observation.unobserved():  # no result depends on it
        given = context.memory.get()
        if given is None and (text := os.environ.get("PYPLYNE_MEMORY")):  # outside a run, as in the REPL
            given = parse_memory(text, "PYPLYNE_MEMORY")
        return shared(given, 1)


def shared(given: int | None, processes: int) -> int:
    """What each of them gets."""
    whole = min(given, allowed_bytes()) if given else round(DEFAULT_SHARE * allowed_bytes())
    return max(LEAST_BYTES, whole // processes)


def refuse_too_many(given: int | None, runs: int) -> None:
    if given and given // runs < LEAST_BYTES:
        message = f"{runs} runs at a time can't share {in_words(given)}, as each needs {in_words(LEAST_BYTES)}"
        raise with_hint(UsageError(message), f"raise --memory, or lower --jobs to {given // LEAST_BYTES}")


@cache
def allowed_bytes() -> int:
    return min([_physical_bytes(), *container_limits()])


def _physical_bytes() -> int:
    if sys.platform == "win32":
        import ctypes

        status = (ctypes.c_uint64 * 8)(64)  # MEMORYSTATUSEX, which starts with its own length
        ctypes.windll.kernel32.GlobalMemoryStatusEx(status)
        return int(status[1])
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def container_limits(root: str = "/") -> Iterator[int]:
    """Of our control groups and those above them. A container may see its own group at the top, under any name."""
    for line in _read(Path(root, "proc/self/cgroup")).splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        top, path = Path(root, "sys/fs/cgroup", controllers), PurePosixPath(group.lstrip("/"))
        names = ["memory.limit_in_bytes"] if controllers else ["memory.max", "memory.high"]
        texts = (_read(top / folder / name).strip() for folder in (path, *path.parents) for name in names)
        yield from (int(text) for text in texts if text.isdecimal())


def _read(path: Path) -> str:
    with suppress(OSError):
        return path.read_text(errors="surrogateescape")
    return ""
