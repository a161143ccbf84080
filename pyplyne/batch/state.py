"""Where history, locks and schedules are kept, and how their databases are opened."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress

from pyplyne.cache.digests import digest
from pyplyne.cache.store import STATE_FOLDER, state_folder
from pyplyne.diagnostics import UsageError
from pyplyne.runner.project import split

BACKFILLS_VERSION = 1
_BACKFILLS_SCHEMA = """
create table if not exists unfinished (
    backfill text primary key,
    since integer not null -- the id in the history of the pipeline's last run before it
);
create table if not exists appends (
    value text not null, -- a digest of the pipeline's name and parameters
    given text not null, -- the same, of just the parameters that were given
    id text primary key, -- from here on, the fields of a LoggedAppend
    destination text not null,
    label text not null,
    foreseen integer not null,
    statement text not null,
    rows text not null,
    stage integer not null
);
create index if not exists appends_by_value on appends (value);
create index if not exists appends_by_given on appends (given);
create table if not exists migrated (pipeline text primary key);
"""


class StateError(UsageError):
    """The state can't be read or written."""


def home_of(file: str, *, create: bool) -> tuple[str, str]:
    """The folder of a pipeline's history and locks, and its name in them."""
    project, name = split(os.path.realpath(file))
    return folder_for(project, create=create), name


def folder_for(project: str, *, create: bool = True) -> str:
    """`.pyplyne` in the project, or else, if that is read-only, a folder of the user's own."""
    beside = os.path.join(project, STATE_FOLDER)
    if os.access(beside if os.path.lexists(beside) else project, os.W_OK) and not os.path.isfile(beside):
        if create:
            with suppress(OSError):  # whoever uses it will say so
                state_folder(project)
        return beside
    from platformdirs import user_state_dir

    private = os.path.join(user_state_dir("pyplyne"), "projects", digest(os.path.realpath(project)))
    if create:
        with suppress(OSError):
            os.makedirs(private, mode=0o700, exist_ok=True)
    return private if create or os.path.exists(private) else beside


def backfills(folder: str) -> AbstractContextManager[sqlite3.Connection]:
    return database(os.path.join(folder, "backfills.db"), _BACKFILLS_SCHEMA, BACKFILLS_VERSION)


@contextmanager
def reading(path: str, version: int) -> Iterator[sqlite3.Connection]:
    """It changes nothing, except that SQLite undoes the half-made commit of a process that died."""
    from pathlib import Path

    try:
        with closing(sqlite3.connect(f"{Path(path).absolute().as_uri()}?mode=rw", timeout=30, uri=True)) as connection:
            connection.row_factory = sqlite3.Row
            connection.execute("pragma query_only = on")
            _version_of(connection, path, version)
            yield connection
    except (sqlite3.Error, UnicodeError) as error:
        raise StateError(f"can't read {path}: {error}") from None


def _version_of(connection: sqlite3.Connection, path: str, known: int) -> int:
    found: int = connection.execute("pragma user_version").fetchone()[0]
    if found not in (0, known):
        raise StateError(f"{path} has format {found}, and this version of PyPlyne knows format {known}")
    return found


@contextmanager
def database(path: str, schema: str, version: int) -> Iterator[sqlite3.Connection]:
    """One transaction. A rollback journal, unlike WAL, also works on the shared storage of a cluster."""
    try:
        with closing(sqlite3.connect(path, timeout=30, isolation_level="IMMEDIATE")) as connection:
            connection.row_factory = sqlite3.Row
            found = _version_of(connection, path, version)
            connection.execute("pragma journal_mode = persist")
            if not found:
                connection.executescript(f"begin immediate; {schema} pragma user_version = {version}; commit")
            with connection:
                yield connection
    except (sqlite3.Error, UnicodeError) as error:
        raise StateError(f"can't use {path}: {error}") from None
