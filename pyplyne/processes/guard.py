"""A script that kills what a process's commands and calls have started when that process ends, however it does.

It reads the number of a session or a mark as each starts, and the negative as it finishes. The end of its input is the
death. A line that starts with a slash has a scratch folder to remove then, in hexadecimal.

A mark is a value of Linux's limit on file locks, which it no longer applies. Every descendant inherits it, whatever
becomes of its parent, session, environment and descriptors.
"""

import os
import sys

if sys.platform == "linux":
    import resource

MARK_LIMIT = 10  # RLIMIT_LOCKS
FIRST_MARK = 1 << 32  # above any session's number
_KILL = 9


def kill_all(owners: set[int]) -> None:
    """The processes that have any of these sessions or marks."""
    if sys.platform != "linux":
        for session in owners:
            _kill(-session)
    killed = {os.getpid()}
    while found := processes_of(owners) - killed:  # until none has been started meanwhile
        for process in sorted(found):  # parents first, or a script would go on to its next line
            _kill(process)
        killed |= found


def _kill(process: int) -> None:
    try:  # noqa: SIM105 (an import would slow its start)
        os.kill(process, _KILL)
    except OSError:
        pass


def processes_of(owners: set[int]) -> set[int]:
    """With those that have ended and not been waited for. Only Linux can tell."""
    found: set[int] = set()
    if sys.platform != "linux" or not owners:
        return found
    has_marks, seen, is_whole = max(owners) >= FIRST_MARK, set[int](), False
    while not is_whole:
        is_whole, new = True, _all_processes() - seen
        for process in new:
            try:
                if os.getsid(process) in owners or (has_marks and resource.prlimit(process, MARK_LIMIT)[0] in owners):
                    found.add(process)
            except ProcessLookupError:  # it may have left a child since the listing
                is_whole = False
            except PermissionError:
                pass
        seen |= new
    return found


def _all_processes() -> set[int]:
    while True:
        try:
            return {int(name) for name in os.listdir("/proc") if name.isdigit()}
        except InterruptedError:  # where files are observed, a signal can break off any use of a path
            pass
        except OSError:
            return set()


if __name__ == "__main__":
    if sys.platform == "linux":  # the run may be part of another's call, whose guard mustn't kill this one
        resource.setrlimit(MARK_LIMIT, (resource.getrlimit(MARK_LIMIT)[1],) * 2)
    if os.fork():  # so that a program which waits for all its children doesn't wait for us
        os._exit(0)
    running: set[int] = set()
    folders: set[bytes] = set()
    for line in sys.stdin.buffer:
        if line.startswith(b"/"):
            folders.add(bytes.fromhex(line[1:].decode()))
        else:
            running = running | {int(line)} if int(line) > 0 else running - {-int(line)}
    kill_all(running)
    for folder in filter(os.path.exists, folders):
        import shutil

        shutil.rmtree(folder, ignore_errors=True)
