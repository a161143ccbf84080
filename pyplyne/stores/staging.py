"""An output is made in a hidden folder beside its destination, then moved into place in one step."""

import errno
import filecmp
import os
import re
import shutil
import stat
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import IO

from pyplyne import observation
from pyplyne.context import observer
from pyplyne.diagnostics import with_hint
from pyplyne.stores.flock import try_lock
from pyplyne.stores.globs import STAGING_SUFFIX
from pyplyne.stores.paths import descriptor_of, is_stream
from pyplyne.stores.preview import current_preview, withholds
from pyplyne.stores.versions import digest_file, digest_listing

_MARKERS = re.compile(r"_SUCCESS|\.DS_Store|Thumbs\.db|\..*\.crc|.*_\$folder\$")
EMPTY_PARTITION = "no-rows.parquet"
_SEARCH_SECONDS = 5
_new_folders: set[str] = set()  # made for outputs that may yet fail; several outputs can share one


class Workspace:
    """A private folder, locked for as long as its process lives. Whoever finds it unlocked clears it away."""

    def __init__(self, parent: str, name: str, *, clears: bool = True) -> None:
        if clears:
            clear_leftovers(parent, name)
        self.lock: IO[bytes] | None = None
        while True:
            self.folder = tempfile.mkdtemp(STAGING_SUFFIX, _prefix(name), parent)
            lock = os.path.join(self.folder, "lock")
            try:
                self.lock = _locked(lock)
                os.stat(lock)
                return
            except (FileNotFoundError, BlockingIOError):  # another run took it for a leftover before it was locked
                self.remove()
            except OSError:
                self.remove()
                raise

    def remove(self) -> None:
        if self.lock:
            self.lock.close()
        try:  # as it is once its output has been published
            os.unlink(f"{self.folder}/lock")
            with suppress(FileNotFoundError):
                os.rmdir(f"{self.folder}/new")
            os.rmdir(self.folder)
        except OSError:
            shutil.rmtree(self.folder, ignore_errors=True)


def _locked(path: str) -> IO[bytes]:
    """The lock lasts until the file is closed."""
    file = open(path, "ab", buffering=0)  # noqa: SIM115
    try:
        if not try_lock(file.fileno()):
            raise BlockingIOError(f"another run has {path}")
    except OSError as error:
        if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP):  # a file system without locks
            file.close()
            raise
    return file


def _prefix(name: str) -> str:
    return f".{name[:50]}."


def clear_leftovers(parent: str, name: str) -> None:
    """Removes what killed runs staged for this destination, and puts back a folder that one had moved aside."""
    ours = re.compile(rf"{re.escape(_prefix(name))}\w{{8}}{re.escape(STAGING_SUFFIX)}")
    with suppress(OSError), observation.unobserved():
        for folder in [os.path.join(parent, entry) for entry in os.listdir(parent) if ours.fullmatch(entry)]:
            with suppress(OSError), _locked(os.path.join(folder, "lock")):
                aside, destination = os.path.join(folder, "old", name), os.path.join(parent, name)
                if os.path.isdir(aside) and not os.path.lexists(destination):
                    os.rename(aside, destination)
                shutil.rmtree(folder, ignore_errors=True)


class Staged:
    """The next version of a local file. Write it at `path`."""

    def __init__(self, destination: str) -> None:
        self.descriptor, self.is_stream = descriptor_of(destination), is_stream(destination)
        self.destination = destination if self.is_stream else os.path.realpath(destination)
        self.refuse_unsafe()
        self.parent, name = os.path.split(self.destination)
        if preview := current_preview():
            self.parent = preview.folder
        try:
            _make_folders(self.parent)
            beside = tempfile.gettempdir() if self.is_stream else self.parent
            self.workspace = Workspace(beside, name, clears=self.may_have_leftovers(beside, name))
        except OSError:
            _remove_new_folders(self.parent)
            raise
        self.path = os.path.join(self.workspace.folder, "new")

    def may_have_leftovers(self, parent: str, name: str) -> bool:
        return True

    def refuse_unsafe(self) -> None:
        if not os.path.exists(self.destination):
            return
        if os.path.isdir(self.destination):
            raise with_hint(IsADirectoryError("it is a folder"), "add the file's name to the path")
        if not os.access(self.destination, os.W_OK):
            raise PermissionError("the file is read-only")

    def publish(self) -> None:
        if not withholds(self.destination, None if self.is_stream else self.path):
            self.replace()
            observer.get().published(self.destination)

    def replace(self) -> None:
        if self.is_stream:
            sys.stdout.flush()
            target = os.dup(self.descriptor) if self.descriptor else self.destination
            with open(self.path, "rb") as source, open(target, "ab") as stream:
                shutil.copyfileobj(source, stream)
            return
        observer.get().publishing(self.destination, self.path)
        if not _same_bytes(self.path, self.destination):
            if is_durable := self.must_outlast_a_crash():
                _sync(self.path)
            _copy_access(self.destination, self.path)
            os.replace(self.path, self.destination)
            if is_durable:
                _sync(self.parent)

    def must_outlast_a_crash(self) -> bool:
        return True

    def discard(self) -> None:
        self.workspace.remove()
        _remove_new_folders(self.parent)


class StagedOutput(Staged):
    """For another program to write. It has its destination's name, which many go by."""

    def __init__(self, destination: str) -> None:
        super().__init__(destination)
        os.mkdir(self.path)
        self.path = os.path.join(self.path, os.path.basename(os.path.normpath(destination)))
        self._beside = os.path.dirname(destination)

    def may_have_leftovers(self, parent: str, name: str) -> bool:
        """A fan-out may put thousands into one folder, so that is searched only now and then."""
        return _prefix(name) in _leftovers_in(parent, int(time.monotonic() / _SEARCH_SECONDS))

    def must_outlast_a_crash(self) -> bool:
        """A cached call's new file puts no old one at risk, and is made again if it is found cut short."""
        return not observation.is_observing() or os.path.exists(self.destination)

    def companions(self) -> Iterator["StagedOutput"]:
        """What the program has put beside it, such as an index."""
        folder, own = os.path.split(self.path)
        for name in () if os.listdir(folder) == [own] else files_under(folder):
            if name != own:
                yield (companion := StagedOutput(os.path.join(self._beside, name)))
                shutil.move(os.path.join(folder, name), companion.path)


@lru_cache(maxsize=64)
def _leftovers_in(parent: str, period: int) -> frozenset[str]:
    """Their prefixes."""
    with suppress(OSError):
        names = (name.removesuffix(STAGING_SUFFIX) for name in os.listdir(parent) if name.endswith(STAGING_SUFFIX))
        return frozenset(name.rpartition(".")[0] + "." for name in names)
    return frozenset()


class StagedFolder(Staged):
    """The next version of a folder of partitions."""

    def refuse_unsafe(self) -> None:
        if os.path.lexists(self.destination) and not os.path.isdir(self.destination):
            raise with_hint(NotADirectoryError("it is a file"), "partition_by= writes a folder")
        refuse_foreign(files_under(self.destination))

    def replace(self) -> None:
        self.refuse_unsafe()
        observer.get().publishing(self.destination, self.path)
        names = files_under(self.path)
        pairs = [(os.path.join(self.path, name), os.path.join(self.destination, name)) for name in names]
        if names == files_under(self.destination) and all(_same_bytes(*pair) for pair in pairs):
            return
        pairs = [pair for pair in pairs if not _same_file(*pair)]
        for new, old in pairs:
            _sync(new)
            _copy_access(old, new)
        _copy_access(self.destination, self.path)
        if not os.path.exists(self.destination):
            os.rename(self.path, self.destination)
        elif not _exchange(self.path, self.destination):
            aside = os.path.join(self.workspace.folder, "old", os.path.basename(self.destination))
            os.mkdir(os.path.dirname(aside))
            try:
                os.rename(self.destination, aside)
                os.rename(self.path, self.destination)
            finally:
                if not os.path.exists(self.destination):
                    os.rename(aside, self.destination)
        _sync(self.parent)

    def add(self, present: Mapping[str, str]) -> None:
        """In place of `publish`, moves its one subfolder in beside the files that are `present`, by their digests."""
        [top], new = os.listdir(self.path), {name: os.path.join(self.path, name) for name in files_under(self.path)}
        version = digest_listing({**present, **{name: digest_file(path) for name, path in new.items()}})
        observer.get().publishing_version(self.destination, lambda: version)
        for path in new.values():
            _sync(path)
        os.rename(os.path.join(self.path, top), os.path.join(self.destination, top))
        _sync(self.destination)


def files_under(folder: str) -> list[str]:
    """Relative paths with forward slashes. A link to a folder counts as a file."""
    found = []
    for parent, folders, names in os.walk(folder):
        links = [name for name in folders if os.path.islink(os.path.join(parent, name))]
        inside = os.path.join(parent, "")[len(os.path.join(folder, "")) :].replace(os.sep, "/")
        found += [inside + name for name in names + links]
    return sorted(found)


def refuse_foreign(files: list[str]) -> None:
    """Replacing a folder deletes what it held, so that must be nothing but partitions."""
    for file in files:
        *folders, name = file.split("/")
        is_partition = name.endswith(".parquet") if folders else name == EMPTY_PARTITION
        if not (all("=" in folder for folder in folders) and (is_partition or _MARKERS.fullmatch(name))):
            error = FileExistsError(f"the folder holds {file}, which is not a partition and would be deleted")
            raise with_hint(error, "give the partitions a folder of their own")


def _exchange(first: str, second: str) -> bool:
    """Swaps two paths in one step, where the system can."""
    import ctypes

    swap = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    here, exchange = -100, 2  # AT_FDCWD and RENAME_EXCHANGE
    return swap is not None and swap(here, os.fsencode(first), here, os.fsencode(second), exchange) == 0


def _same_file(new: str, old: str) -> bool:
    return os.path.isfile(old) and os.path.samefile(new, old)


def _same_bytes(new: str, old: str) -> bool:
    filecmp.clear_cache()
    with observation.unobserved():  # a cached writer doesn't depend on what it replaces
        return os.path.isfile(old) and (
            os.path.samefile(new, old) or (os.access(old, os.R_OK) and filecmp.cmp(new, old, shallow=False))
        )


def _copy_access(old: str, new: str) -> None:
    with suppress(FileNotFoundError):
        status = os.stat(old)
        for owner in (-1, status.st_uid):  # the group may be ours to give even if the owner isn't
            with suppress(OSError, AttributeError):
                os.chown(new, owner, status.st_gid)
        os.chmod(new, stat.S_IMODE(status.st_mode))


def _sync(path: str) -> None:
    is_folder = os.path.isdir(path)
    try:  # a command's output may be read-only, and only Windows needs to write in order to sync
        descriptor = os.open(path, os.O_RDWR if sys.platform == "win32" and not is_folder else os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if not is_folder and error.errno not in (errno.EINVAL, errno.ENOTSUP):
            raise


def _make_folders(folder: str) -> None:
    if os.path.isdir(missing := folder):
        return
    while not os.path.lexists(missing):
        _new_folders.add(missing)
        missing = os.path.dirname(missing)
    if not os.path.isdir(missing):
        raise NotADirectoryError(f"{os.path.relpath(missing)} is a file, not a folder")
    os.makedirs(folder, exist_ok=True)


def _remove_new_folders(folder: str) -> None:
    with suppress(OSError):  # the first that isn't empty ends it
        while folder in _new_folders:
            if os.path.exists(folder):
                os.rmdir(folder)
            _new_folders.discard(folder)
            folder = os.path.dirname(folder)
