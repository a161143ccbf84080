"""Lets a backfill decide whether an append happens, and hear when it has been committed."""

from collections.abc import Callable

Committed = Callable[[], None]
# Given the identity of the destination, and its label. None means that the append is to be left out.
AppendGuard = Callable[[str, str], Committed | None]

# For the whole process, as a program may append from any thread, and a backfill's worker does one run at a time.
guards: list[AppendGuard] = []
