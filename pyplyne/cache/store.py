"""The cache folder: small entries in one SQLite file, and large ones in files beside it."""

import json
import os
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from pyplyne.cache.digests import sealed, unsealed
from pyplyne.cache.files import remove_quietly
from pyplyne.diagnostics import UsageError
from pyplyne.secrets import mentions_known_secret
from pyplyne.stores.versions import stamp_of

FORMAT = 2
STATE_FOLDER = ".pyplyne"
DEFAULT_MEGABYTES = 4096
_TOUCH_SECONDS = 3600  # an entry's last use is known this roughly, so that a run that only reads writes nothing
_ROW_BYTES = 200
_DISPOSABLE = "key not like 'call:%' and key not like 'returned:%' and key not like 'system:%'"


class Usage(NamedTuple):
    kind: str
    entries: int
    size: int


def state_folder(pipeline_folder: str) -> str:
    """Creates the folder for the cache, history and locks, which git is told to ignore."""
    folder = os.path.join(pipeline_folder, STATE_FOLDER)
    os.makedirs(folder, exist_ok=True)
    with suppress(FileExistsError), open(os.path.join(folder, ".gitignore"), "x") as file:
        file.write("*\n")
    return folder


def size_bound() -> int:
    text = os.environ.get("PYPLYNE_CACHE_MB", str(DEFAULT_MEGABYTES))
    if not text.isdecimal():
        raise UsageError(f"PYPLYNE_CACHE_MB must be a whole number of megabytes, not {text!r}")
    return int(text) << 20


class Store:
    """Keys look like `kind:name`. Writes wait for `commit`. Any trouble with the folder looks like a missing entry."""

    def __init__(self, pipeline_folder: str, *, writable: bool = True) -> None:
        self.pipeline_folder = pipeline_folder
        self.folder = os.path.join(pipeline_folder, STATE_FOLDER, "cache")
        self.writable = writable
        self.bound = size_bound()
        self._index = os.path.join(self.folder, f"index-{FORMAT}.db")
        self._connection: sqlite3.Connection | None = None
        self._written: dict[str, tuple[bytes, str | None, int]] = {}
        self._used: set[str] = set()
        self._opened = time.time()

    def get_bytes(self, key: str) -> bytes | None:
        if key in self._written:
            return self._written[key][0]
        with self._tolerantly():
            if self._connection or os.path.exists(self._index):
                row = self._connect().execute("select data, used from entries where key = ?", [key]).fetchone()
                data = unsealed(row[0]) if row and isinstance(row[0], bytes) else None
                if data is not None and data.startswith(prefix := _prefix(key)):
                    if not isinstance(row[1], float) or row[1] < self._opened - _TOUCH_SECONDS:
                        self._used.add(key)
                    return data[len(prefix) :]
        return None

    def get(self, key: str) -> Any:
        data = self.get_bytes(key)
        return None if data is None else json.loads(data)

    def put_bytes(self, key: str, data: bytes) -> None:
        if self.writable:
            self._written[key] = data, None, len(data)

    def put(self, key: str, value: object) -> None:
        """One with a secret in it, as a path may have, becomes a missing entry."""
        text = json.dumps(value, ensure_ascii=False)
        self.put_bytes(key, b"null" if mentions_known_secret(text) else text.encode(errors="surrogatepass"))

    def get_file(self, key: str) -> tuple[str, Any] | None:
        """Its path and its note, if it is still as it was put."""
        with suppress(OSError):
            if entry := self.get(key):
                name, stamp, note = entry
                if list(stamp_of(path := os.path.join(self.folder, name))) == stamp:
                    self._used.add(key)
                    return path, note
        return None

    def put_file(self, key: str, path: str, note: object = None) -> None:
        """`path` is one from `new_file`, which goes when the entry does."""
        if earlier := self.get_file(key):
            remove_quietly(earlier[0])
        name, stamp = os.path.basename(path), stamp_of(path)
        self._written[key] = json.dumps([name, stamp, note]).encode(), name, stamp[0]

    def _make_folder(self) -> None:
        state_folder(self.pipeline_folder)
        os.makedirs(self.folder, mode=0o700, exist_ok=True)

    def new_file(self, suffix: str) -> str:
        self._make_folder()
        return os.path.join(self.folder, os.urandom(12).hex() + suffix)

    def commit(self) -> None:
        written, used, self._written, self._used = self._written, self._used, {}, set()
        if not self.writable or not (written or used):
            return
        now = time.time()
        rows = [
            (key, sealed(_prefix(key) + data), file, size + _ROW_BYTES, now)
            for key, (data, file, size) in written.items()
        ]
        for _ in range(2):  # a damaged index is gone by the second try
            with self._tolerantly(), self._connect() as connection:
                connection.executemany("insert or replace into entries values (?, ?, ?, ?, ?)", rows)
                connection.executemany("update entries set used = ? where key = ?", [(now, key) for key in used])
                return
            if self._connection:
                return

    def close(self) -> None:
        self.commit()
        if self._connection:
            if self._connection.total_changes:
                with self._tolerantly():
                    self._evict(self._connection)
            self._disconnect()

    def usage(self) -> list[Usage]:
        query = (
            "select substr(key, 1, instr(key, ':') - 1), count(*), sum(size) from entries group by 1 order by 3 desc"
        )
        with self._tolerantly():
            return [Usage(*row) for row in self._connect().execute(query)] if os.path.exists(self._index) else []
        return []

    def clear(self) -> None:
        self._disconnect()
        with suppress(FileNotFoundError):
            shutil.rmtree(self.folder)

    def _evict(self, connection: sqlite3.Connection) -> None:
        """What the runner stored of its own accord goes first, and of that the least recently used.

        So does any file that no entry has claimed for a day.
        """
        order = f"({_DISPOSABLE}), used desc, size, key"
        query = f"select key, file, sum(size) over (order by {order}) as kept from entries"
        if connection.execute("select total(size) from entries").fetchone()[0] > self.bound:
            with connection:
                evicted = connection.execute(
                    f"select key, file from ({query}) where kept > iif({_DISPOSABLE}, 0.9, 1) * ?", [self.bound]
                ).fetchall()
                connection.executemany("delete from entries where key = ?", [(key,) for key, _ in evicted])
            for _, file in evicted:
                if file:
                    remove_quietly(os.path.join(self.folder, os.path.basename(file)))
        claimed = {file for (file,) in connection.execute("select file from entries where file is not null")}
        for entry in os.scandir(self.folder):
            ours = entry.name in claimed or entry.path.startswith(self._index)
            if not ours and entry.stat().st_mtime < self._opened - _TOUCH_SECONDS * 24:
                remove_quietly(entry.path)

    def _connect(self) -> sqlite3.Connection:
        if self._connection is None:
            if self.writable:
                self._make_folder()
            self._connection = sqlite3.connect(self._index, timeout=5, check_same_thread=False)
            if self.writable:
                self._connection.executescript(
                    "pragma synchronous = off; pragma auto_vacuum = full; pragma journal_mode = truncate;"
                    " create table if not exists entries"
                    " (key text primary key, data blob, file text, size integer, used real)"
                )
            else:
                self._connection.execute("pragma query_only = on")
        return self._connection

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    @contextmanager
    def _tolerantly(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, UnicodeError) as error:
            busy_or_stuck = isinstance(error, OSError) or getattr(error, "sqlite_errorname", "").startswith(
                ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_FULL", "SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_IOERR")
            )
            if self.writable and not busy_or_stuck:
                with suppress(OSError):
                    self.clear()


def _prefix(key: str) -> bytes:
    """Sealed with the data, so that a damaged index can't hand one entry out for another."""
    return f"{key}\0".encode(errors="backslashreplace")
