"""A script that kills the sessions of a process's commands when that process ends, however it does.

It reads a session's number as each starts, and the negative as it finishes. The end of its input is the death.
"""

import os
import sys

_KILL = 9


def kill_sessions(sessions: set[int]) -> None:
    killed: set[int] = set()
    groups = sessions
    while groups:  # until none has been started meanwhile
        for group in groups:
            try:  # noqa: SIM105 (an import would slow its start)
                os.killpg(group, _KILL)
            except OSError:
                pass
        killed |= groups
        groups = _groups_in(sessions) - killed


def _groups_in(sessions: set[int]) -> set[int]:
    groups = set()
    for name in os.listdir("/proc") if os.access("/proc/self", os.R_OK) else ():
        try:
            if name.isdigit() and os.getsid(int(name)) in sessions:
                groups.add(os.getpgid(int(name)))
        except OSError:
            pass
    return groups


if __name__ == "__main__":
    running: set[int] = set()
    for number in map(int, sys.stdin.buffer):
        running = running | {number} if number > 0 else running - {-number}
    kill_sessions(running)
