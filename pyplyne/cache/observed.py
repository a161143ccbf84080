"""The files that a call was seen to use, as they are stored with its result, and whether they are still so."""

import os
import stat
import sys
import time
from collections.abc import Container, Iterator, Mapping, Sequence
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

import pyplyne
from pyplyne import observation
from pyplyne.cache.causes import Cause, Why, shown_path
from pyplyne.cache.digests import digest, digest_bytes, is_installed
from pyplyne.cache.fingerprints import MISSING, Fingerprints
from pyplyne.observation import accesses as uses
from pyplyne.observation.accesses import FileAccess, FileStatus, SystemFile, names_in, status_of

_SYSTEM = tuple(
    os.path.join(root, folder, "")
    for root in ("/", "/usr", "/usr/local", sys.prefix, sys.base_prefix)
    for folder in ("bin", "sbin", "lib", "lib64", "libexec", "share")
)
_OUR_CODE = os.path.join(os.path.dirname(pyplyne.__file__), "")
_WRITING = uses.UPDATE | uses.APPEND | uses.CREATE | uses.REPLACE | uses.MENTION


class Aspect(StrEnum):
    """What matters of a path."""

    KIND = "kind"  # whether it is missing, a file or a folder
    STATUS = "status"  # its size and time
    CONTENTS = "contents"
    NAMES = "names"
    TARGET = "target"  # of a link
    TREE = "tree"  # the contents of all that is in a folder
    ADDITION = "addition"  # the bytes that were appended, as others may append too


FileFact = Sequence[str]  # a path, an aspect of it, and how that was. Plain, as thousands are read from JSON.


class FileRecord(NamedTuple):
    folder: str  # the working directory
    read: Sequence[FileFact] = ()
    written: Sequence[FileFact] = ()
    system: Sequence[FileFact] | str = ()  # what it read of installed files, or the key of that in the store
    unsteady: str | None = None  # a path that changed after the call had first used it
    modes: Mapping[str, int] = {}  # the permissions of the files among `read`

    @property
    def inputs(self) -> list[str]:
        return list(dict.fromkeys(fact[0] for fact in self.read))

    @property
    def has_read_data(self) -> bool:
        """More than installed files, and that some folders exist."""
        return any(then != "folder" for _, _, then in self.read)

    @property
    def outputs(self) -> list[str]:
        """Without folders that it only made, and what it removed."""
        return [path for path, aspect, _ in self.written if aspect not in (Aspect.KIND, Aspect.NAMES)]


class TimedUses(NamedTuple):
    """What a call that runs at the same time could spoil, or be spoilt by. Temporary files count."""

    started: int = 0  # in nanoseconds
    ended: int = 0
    used: Sequence[str] = ()  # for their contents
    changed: Sequence[str] = ()


def timed_uses_of(seen: observation.Observation, started: int) -> TimedUses:
    used, changed = [], []
    for path, (use, before, _, after) in seen.accesses.items():
        if is_system(path) or any(each and not stat.S_ISREG(each.mode) for each in (before, after)):
            continue
        if not seen.started_process:  # or else a mention is all that may be known of a use
            use &= ~uses.MENTION
        if not (before or after):  # exclusive creation, as of a lock, is how programs take turns
            is_used = is_changed = bool(use & uses.REPLACE and not use & uses.CREATE)
        else:
            is_used = bool(use & (uses.READ | uses.READ_BACK | uses.MENTION))
            is_changed = bool(use & _WRITING) and before != after
        used += [path] * is_used
        changed += [path] * is_changed
    return TimedUses(started, time.time_ns(), used, changed)


def record_of(
    seen: observation.Observation, fingerprints: Fingerprints, code: Container[str] = (), *, reads_times: bool = False
) -> FileRecord:
    """Call it as soon as the call has ended. `code` has the source files that its key takes into account."""
    read: list[FileFact] = []
    written: list[FileFact] = []
    system = list(_system_facts(seen.system))
    unsteady, modes, cleared = seen.overflow, {}, set[str]()
    made = {path for path, access in seen.accesses.items() if access.uses & _WRITING and access.before is None}
    inside_made = tuple(path + os.sep for path in made if seen.accesses[path].uses & uses.MOVE_IN)
    with observation.unobserved():
        for path, access in sorted(seen.accesses.items()):
            if path.startswith(_OUR_CODE) or path.startswith(inside_made):
                continue
            now = access.after
            # By size and time alone, as an installer that links to a file changes its status.
            is_as_before = (access.before and access.before[:3]) == (now and now[:3])
            if access.names is None and is_as_before and (known := _installed_facts(path, access.uses, now)):
                system += known
                continue
            if path in made and _is_empty_scratch(path):
                continue
            if _was_written(access, now):
                written += _written_facts(path, access, now, fingerprints)
                if written[-1][1:] == (Aspect.KIND, "folder") and _may_clear(seen, path, cleared):
                    cleared.add(path)
                    written[-1] = path, Aspect.NAMES, _digest_names(names_in(path))
                is_steady = not (access.uses & uses.READ and access.before) or _is_same(access.before, now)
            elif path in made and access.uses & ~uses.MENTION & _WRITING:  # a temporary file
                continue
            else:
                shared = is_system(path) or path.startswith("/etc/")
                facts = list(_read_facts(path, access, fingerprints))
                (system if shared else read).extend(facts)
                if not shared and access.before and stat.S_ISREG(access.before.mode):
                    modes[path] = access.before.mode
                was_hashed = facts[-1][1] == Aspect.CONTENTS
                is_steady = _is_same(access.before, status_of(path) if was_hashed else now)
            unsteady = unsteady or (None if is_steady else path)
        for path in sorted(seen.imported):
            if path not in code and not (is_system(path) or path.startswith(_OUR_CODE)):
                read.append((path, Aspect.CONTENTS, fingerprints.of_file(path)))
        has_links = any(access.uses & uses.LINK for access in seen.accesses.values())
        folders = {os.path.dirname(path) for path, _, _ in written if has_links}
        linked = {folder: real for folder in folders if (real := os.path.realpath(folder)) != folder}
    if linked:  # an output goes by the path that the call gave, and not by its real one too
        pairs = (os.path.split(path) for path, _, _ in written)
        doubles = {os.path.join(linked[folder], name) for folder, name in pairs if folder in linked}
        written = [fact for fact in written if fact[0] not in doubles]
    read += _time_facts(seen, read, reads_times)
    own = _own_names(written)
    for position, (path, aspect, _) in enumerate(read):
        if aspect == Aspect.NAMES and path in own:
            read[position] = path, aspect, _digest_names(seen.accesses[path].names or [], own[path])
    return FileRecord(seen.folder, read, written, system, unsteady, modes)


def _is_empty_scratch(path: str) -> bool:
    """Libraries such as joblib keep such a folder until the process ends."""
    if os.path.dirname(path) not in ("/dev/shm", os.environ.get("TMPDIR", "/tmp").rstrip("/")):
        return False
    return os.path.isdir(path) and not os.listdir(path)


def _may_clear(seen: observation.Observation, folder: str, cleared: Container[str]) -> bool:
    """Of one that the call made: whether it might have removed, or gone by, any other file in it."""
    used, parent, maker = seen.accesses[folder].uses, os.path.dirname(folder), seen.folder_makers.get(folder)
    if maker == "pyplyne" and seen.accesses[folder].before is None:  # it tries to remove those that stay empty
        return parent in cleared
    if used & (uses.REPLACE | uses.LIST) or parent in cleared:
        return True
    # Python lists the working directory to import from it.
    is_in_listing = parent != seen.folder and parent in seen.accesses and seen.accesses[parent].names is not None
    return is_in_listing or bool(used & (uses.SOUGHT_TWICE if maker else uses.SOUGHT))


def _time_facts(seen: observation.Observation, read: Sequence[FileFact], reads_times: bool) -> list[FileFact]:
    """Most programs look at a file before they read it. One that looks at others beside it may choose by time."""
    compared = {os.path.dirname(path) for path, aspect, _ in read if aspect == Aspect.STATUS}
    listed = {path for path, aspect, _ in read if aspect == Aspect.NAMES}
    return [
        (path, Aspect.STATUS, _size_and_time(access.before))
        for path, aspect, _ in read
        if aspect == Aspect.CONTENTS and (access := seen.accesses.get(path)) and access.before
        if (reads_times and (access.uses & uses.LOOK or seen.limitation))
        or (access.uses & uses.LOOK and (folder := os.path.dirname(path)) in compared and folder in listed)
    ]


@lru_cache(maxsize=16)
def _system_facts(files: tuple[SystemFile, ...]) -> tuple[FileFact, ...]:
    found = (_installed_facts(path, used, status and FileStatus(*status)) for path, used, status in sorted(files))
    return tuple((path, str(aspect), then) for facts in found for path, aspect, then in facts)


@lru_cache(maxsize=4096)
def _installed_facts(path: str, used: int, status: FileStatus | None) -> tuple[FileFact, ...]:
    """Of an installed file that was only read or looked for, as every command does with the same few dozen."""
    if used & (_WRITING | uses.LINK) or not is_system(path):
        return ()
    if status and stat.S_ISREG(status.mode) and used & (uses.READ | uses.LOOK):
        return ((path, Aspect.STATUS, _size_and_time(status)),)
    return ((path, Aspect.KIND, _kind(status)),)


def _was_written(access: FileAccess, now: FileStatus | None) -> bool:
    if access.uses & uses.REPLACE:
        return bool(access.before or now)
    return bool(access.uses & _WRITING) and not _is_same(access.before, now)


def _is_same(before: FileStatus | None, now: FileStatus | None) -> bool:
    """A folder's times move with its temporary files, and a pipe's with its use."""
    if before and now and not stat.S_ISREG(before.mode):
        return _kind(before) == _kind(now)
    return before == now


def _written_facts(path: str, access: FileAccess, now: FileStatus | None, prints: Fingerprints) -> Iterator[FileFact]:
    if os.path.islink(path):
        yield path, Aspect.TARGET, _target(path)
    if now is None or not stat.S_ISREG(now.mode):
        if _kind(now) == "folder" and access.uses & (uses.MOVE_IN | uses.MENTION):
            yield path, Aspect.TREE, prints.of_output(path)
        else:
            yield path, Aspect.KIND, _kind(now)
    elif access.uses & _WRITING == uses.APPEND:
        yield path, Aspect.ADDITION, _addition(path, access.before.size if access.before else 0, now.size)
    else:
        yield path, Aspect.CONTENTS, prints.of_used_file(path, now[1:])


def _read_facts(path: str, access: FileAccess, fingerprints: Fingerprints) -> Iterator[FileFact]:
    used, before, names, after = access
    if used & uses.LINK and os.path.islink(path):
        yield path, Aspect.TARGET, _target(path)
    if names is not None and before:
        yield path, Aspect.NAMES, _digest_names(names)
    elif before is None or not stat.S_ISREG(before.mode) or not used & (uses.READ | uses.LOOK | uses.MENTION):
        yield path, Aspect.KIND, _kind(before)
    elif used & (uses.READ | uses.MENTION) and not is_system(path):
        yield path, Aspect.CONTENTS, fingerprints.of_used_file(path, (after or before)[1:])
    else:
        yield path, Aspect.STATUS, _size_and_time(before)


class FileChecker:
    """Looks at each path once, until it is told to forget."""

    def __init__(self, fingerprints: Fingerprints) -> None:
        self._fingerprints, self._store = fingerprints, fingerprints.store
        self._states: dict[tuple[str, str], str] = {}
        self._statuses: dict[str, FileStatus | None] = {}
        self._system: dict[str, Sequence[FileFact] | None] = {}
        self._verdicts: dict[str, Cause | None] = {}

    def forget(self) -> None:
        """After anything that may have written files."""
        self._states.clear()
        self._statuses.clear()
        self._verdicts.clear()

    def read_in(self, seen: observation.Observation) -> Sequence[FileFact]:
        """By code that has just ended, without the modules that it imported."""
        return record_of(seen, self._fingerprints, seen.imported).read

    def keep(self, record: FileRecord) -> FileRecord:
        """The form to store. Calls of one kind read the same installed files, which so are stored and checked once."""
        if isinstance(record.system, str) or not record.system:
            return record
        key = _system_key(tuple(map(tuple, record.system)))
        if not self._system.get(key):
            self._system[key] = record.system
            self._store.put(key, record.system)
        return record._replace(system=key)

    def why_stale(self, record: FileRecord) -> Cause | None:
        """If it stands, a call that is being observed comes to depend on its files too."""
        with observation.unobserved():
            cause = self._why_stale(record)
            if cause is None and observation.is_observing():
                self._pass_on(record)
        return cause and cause._replace(is_stale=True)

    def _why_stale(self, record: FileRecord) -> Cause | None:
        if record.unsteady:
            return Cause.of(Why.UNSTEADY, _shown(record.unsteady))
        if record.folder != os.getcwd():
            return Cause.of(Why.CHANGED, "the working directory")
        if cause := self._changed(record.read, record.written):
            return cause
        for path, mode in record.modes.items():
            if (status := self._status(path)) and status.mode != mode:
                return Cause.of(Why.CHANGED, f"the permissions of {_shown(path)}")
        for path, aspect, then in record.written:
            if self._state(path, aspect, then) != then:
                why = Why.OUTPUT_EDITED if os.path.lexists(path) else Why.OUTPUT_MISSING
                return Cause.of(Why.NEW_FILE if then == MISSING else why, _shown(path))
        if not isinstance(record.system, str):
            return self._changed(record.system)
        if record.system not in self._verdicts:
            facts = self._system_facts(record)
            self._verdicts[record.system] = Cause(Why.NOT_STORED) if facts is None else self._changed(facts)
        return self._verdicts[record.system]

    def _system_facts(self, record: FileRecord) -> Sequence[FileFact] | None:
        if not isinstance(record.system, str):
            return record.system
        if record.system not in self._system:
            self._system[record.system] = self._store.get(record.system)
        return self._system[record.system]

    def _changed(self, read: Sequence[FileFact], written: Sequence[FileFact] = ()) -> Cause | None:
        changed: dict[str, Why] = {}
        for path, aspect, then in read:
            if aspect == Aspect.NAMES and (own := _own_names(written).get(path)):
                now = _digest_names(names_in(path), own)
            else:
                now = self._state(path, aspect, then)
            if now != then:
                changed[path] = Why.NEW_FILE if then == MISSING else Why.LOST_FILE if now == MISSING else Why.CHANGED
        first = next(iter(changed), None)
        return None if first is None else Cause(changed[first], (_shown(first),), more=len(changed) - 1)

    def _state(self, path: str, aspect: str, then: str) -> str:
        if aspect == Aspect.ADDITION:
            return _addition(path, *map(int, then.split()[:2]))
        if (state := self._states.get((path, aspect))) is None:
            state = self._states[path, aspect] = self._look(path, aspect)
        return state

    def _status(self, path: str) -> FileStatus | None:
        if path not in self._statuses:
            self._statuses[path] = status_of(path)
        return self._statuses[path]

    def _look(self, path: str, aspect: str) -> str:
        if aspect == Aspect.TARGET:
            return _target(path)
        status = self._status(path)
        match aspect, _kind(status):
            case Aspect.CONTENTS, "file":
                assert status
                try:
                    return self._fingerprints.at_stamp(path, status[1:])
                except OSError:
                    return MISSING
            case Aspect.STATUS, "file":
                assert status
                return _size_and_time(status)
            case Aspect.NAMES, "folder":
                return _digest_names(names_in(path))
            case Aspect.TREE, "folder":
                return self._fingerprints.of_output(path)
        return _kind(status)

    def _pass_on(self, record: FileRecord) -> None:
        for path, aspect, _ in (*record.read, *(self._system_facts(record) or ())):
            observation.note(path, _USE_BEHIND[aspect])
        for path, aspect, _ in record.written:
            if aspect == Aspect.ADDITION:
                observation.note(path, uses.PROBE)
            else:
                observation.note(path, uses.REPLACE | (uses.MOVE_IN if aspect == Aspect.TREE else 0))


@lru_cache(maxsize=16)
def _system_key(facts: tuple[FileFact, ...]) -> str:
    return f"system:{digest([[str(part) for part in fact] for fact in facts])}"


_USE_BEHIND: dict[str, int] = {
    Aspect.KIND: uses.PROBE,
    Aspect.STATUS: uses.LOOK,
    Aspect.CONTENTS: uses.READ,
    Aspect.NAMES: uses.LIST,
    Aspect.TARGET: uses.LINK,
}


@lru_cache(maxsize=4096)
def is_system(path: str) -> bool:
    return path.startswith(_SYSTEM) or is_installed(path)


def _kind(status: FileStatus | None) -> str:
    if status is None:
        return MISSING
    return "file" if stat.S_ISREG(status.mode) else "folder" if stat.S_ISDIR(status.mode) else "special"


def _size_and_time(status: FileStatus) -> str:
    return f"{status.size} {status.written}"


def _target(path: str) -> str:
    try:
        return f"-> {os.readlink(path)}"
    except OSError:
        return _kind(status_of(path))


def _addition(path: str, start: int, end: int) -> str:
    try:
        with open(path, "rb") as file:
            file.seek(start)
            blocks = [digest_bytes(file.read(min(1 << 22, end - at))) for at in range(start, end, 1 << 22)]
    except OSError:
        return MISSING
    return f"{start} {end} {digest(blocks)}"


def _own_names(written: Sequence[FileFact]) -> dict[str, set[str]]:
    """By folder. What a call wrote is no change to a folder that it listed."""
    own: dict[str, set[str]] = {}
    for path, _, _ in written:
        folder, name = os.path.split(path)
        own.setdefault(folder, set()).add(name)
    return own


def _digest_names(names: list[str], own: set[str] | None = None) -> str:
    return digest([name for name in names if name.rstrip("/") not in own] if own else names)


def _shown(path: str) -> str:
    return "." if path == os.getcwd() else shown_path(path)
