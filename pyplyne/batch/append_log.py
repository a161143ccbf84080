"""The appends that backfills have committed for one value, as they are stored."""

import os
from collections.abc import Iterable, Mapping
from enum import IntEnum
from typing import NamedTuple

from pyplyne.batch import state
from pyplyne.batch.history import RunHistory
from pyplyne.cache.digests import digest
from pyplyne.runner.loading import Loaded
from pyplyne.runner.record import shown_params
from pyplyne.secrets import without_credentials

_SAVE = "replace into appends values (?, ?, ?, ?, ?, ?, ?, ?, ?)"


class AppendStage(IntEnum):
    INTENDED = -1  # its commit was about to be made, and may have been
    COMMITTED = 0
    FOLLOWED = 1  # since then, a step that could undo it has finished
    FINISHED = 2  # and so has the value's run


class LoggedAppend(NamedTuple):
    id: str
    destination: str  # a digest of its identity; for a migrated append, the label
    label: str
    foreseen: bool  # the destination was known before the run
    statement: str = ""  # its digest, unless it was migrated
    rows: str = ""  # their digest, likewise
    stage: int = AppendStage.COMMITTED


class AppendLog:
    """To be used under the value's lock."""

    def __init__(self, folder: str, pipeline: str, loaded: Loaded) -> None:
        self.folder = folder
        # A value is also known by just the parameters given, as a default may be edited or come from the clock.
        given = {name: loaded.params.get(name, text) for name, text in loaded.given.items()}
        self.keys = _value_key(pipeline, loaded.params), _value_key(pipeline, given)

    def read(self) -> list[LoggedAppend]:
        with state.backfills(self.folder) as connection:
            found = connection.execute("select * from appends where value in (?1, ?2) or given in (?1, ?2)", self.keys)
            return [LoggedAppend(*row[2:]) for row in found]

    def save(self, appends: Iterable[LoggedAppend]) -> None:
        if rows := [(*self.keys, *append) for append in appends]:
            with state.backfills(self.folder) as connection:
                connection.executemany(_SAVE, rows)

    def forget(self, appends: Iterable[LoggedAppend]) -> None:
        if ids := [[append.id] for append in appends]:
            with state.backfills(self.folder) as connection:
                connection.executemany("delete from appends where id = ?", ids)


def new_id() -> str:
    return os.urandom(16).hex()


def migrate_appends(folder: str, pipeline: str) -> None:
    """Release 0.1 kept only the labels of all that a value wrote, in the history."""
    with state.backfills(folder) as connection:
        if connection.execute("insert or ignore into migrated values (?)", [pipeline]).rowcount:
            for record in sorted(RunHistory(folder).backfilled_by_release_0_1(pipeline), key=lambda run: run.ok):
                key = _value_key(pipeline, record.params)
                stage = AppendStage.FINISHED if record.ok else AppendStage.FOLLOWED
                for label in record.outputs:
                    append = LoggedAppend(digest(key, label), label, label, foreseen=True, stage=stage)
                    connection.execute(_SAVE, (key, key, *append))


def _value_key(pipeline: str, params: Mapping[str, object]) -> str:
    """With credentials masked, so that a new password makes no new value."""
    return digest(pipeline, sorted(shown_params(params, without_credentials).items()))
