"""Finds the calls that ran side by side and didn't leave each other's files alone."""

import os
import time
from collections.abc import Collection
from typing import NamedTuple

from platformdirs import user_cache_dir

from pyplyne.cache.causes import shown_path
from pyplyne.cache.observed import Aspect, FileRecord, TimedUses
from pyplyne.diagnostics import PermanentError, with_hint


class CallsClashed(PermanentError):
    pass


class Clash(NamedTuple):
    path: str
    keys: tuple[str, str]  # of the two calls, whose results can't be trusted

    def error(self) -> CallsClashed:
        error = CallsClashed(f"this call changed {shown_path(self.path)} while an earlier call could still be using it")
        return with_hint(error, "give each call a file of its own, or run with --jobs 1")


class Clashes:
    """It is told of calls in program order. What a later one has overwritten is lost, so nothing can be redone."""

    def __init__(self) -> None:
        self._used: dict[str, tuple[int, str]] = {}  # by path: when the last call to need it ended, and its key
        self._looked_for: dict[str, int] = {}
        self._shared = os.path.join(user_cache_dir(), "")  # where libraries keep what any process may make again

    def add(self, key: str, files: FileRecord, timed_uses: TimedUses | None = None) -> Clash | None:
        """With no `timed_uses`, it has a stored result, whose files have only just been compared."""
        if timed_uses is None:
            now, read = time.time_ns(), [path for path, aspect, _ in files.read if aspect == Aspect.CONTENTS]
            timed_uses = TimedUses(now, now, read)
        clash = None
        for path in timed_uses.changed:
            ended, other = self._used.get(path, (0, ""))
            if ended > timed_uses.started and not path.startswith(self._shared):
                clash = clash or Clash(path, (other, key))
        for path in timed_uses.used:
            self._used[path] = max(self._used.get(path, (0, "")), (timed_uses.ended, key))
        for path in (path for path, _, then in files.read if then != "folder"):
            self._looked_for[path] = max(self._looked_for.get(path, 0), timed_uses.ended)
        return clash

    def seen_early(self, made: Collection[str], started: int) -> str | None:
        """One of these paths, or its folder, that an earlier call may have looked at since then."""
        paths = (each for path in made if not path.startswith(self._shared) for each in (path, os.path.dirname(path)))
        return next((path for path in paths if self._looked_for.get(path, 0) > started), None)
