"""Lets a backfill decide whether an append happens, once when it is asked for and again when its rows are ready."""

from collections.abc import Callable

# Appends the rows. It reports True just before it commits, and False if that is then known not to have happened.
Append = Callable[[Callable[[bool], None]], None]
# Given the digest of the rows, or None if there are none, and the function that appends them.
Commit = Callable[[str | None, Append], None]
# Given the identity of the destination, and its label. None means that the append is to be left out.
AppendGuard = Callable[[str, str], Commit | None]

# For the whole process, as a program may append from any thread, and a backfill's worker does one run at a time.
guards: list[AppendGuard] = []
