"""The symbolic links on the way to a file."""

import os
from typing import NamedTuple

_MOST_LINKS = 40  # as in Linux


class Resolution(NamedTuple):
    links: tuple[str, ...]
    real: str


class LinkResolver:
    """Asks about each path once, until it is told to forget."""

    def __init__(self) -> None:
        self._targets: dict[str, str | None] = {}

    def forget(self) -> None:
        self._targets.clear()

    def resolve(self, path: str, *, follows_last: bool) -> Resolution:
        """For an absolute path. It stops at /proc, where links differ by who asks."""
        links: list[str] = []
        real, waiting = "", path.split("/")[::-1]
        while waiting and real != "/proc" and len(links) <= _MOST_LINKS:
            name = waiting.pop()
            if name == "..":
                real = real.rpartition("/")[0]
            elif name not in ("", "."):
                step = f"{real}/{name}"
                if (waiting or follows_last) and (target := self._target(step)):
                    links.append(step)
                    waiting += target.split("/")[::-1]
                    real = "" if target[0] == "/" else real
                else:
                    real = step
        return Resolution(tuple(links), real or "/")

    def _target(self, path: str) -> str | None:
        if path not in self._targets:
            try:
                self._targets[path] = os.readlink(path)
            except (OSError, ValueError):
                self._targets[path] = None
        return self._targets[path]
