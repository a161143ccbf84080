"""The file in which a reader sets aside the rows that it can't read."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from pyplyne.context import warn
from pyplyne.formats.errors import naming
from pyplyne.formats.sinks import stage
from pyplyne.stores.locations import StorageOptions, file_location
from pyplyne.stores.preview import withholds


class Rejects:
    def __init__(self, file: IO[str]) -> None:
        self.file = file
        self.count = 0
        self.header = ""  # goes above the next row

    def add(self, row: str) -> None:
        self.file.write(self.header + (row if row.endswith(("\n", "\r")) else row + "\n"))
        self.count += 1
        self.header = ""


@contextmanager
def rejects_file(target: object, source: str, storage_options: StorageOptions) -> Iterator[Rejects]:
    """It is replaced even if no row is rejected, so that it never shows an earlier run's rows."""
    location = file_location(target, storage_options)
    path = location.name
    with naming("write", path):
        staged = stage(location)
        try:
            with open(staged.path, "w", encoding="utf-8", newline="") as file:
                yield (rejects := Rejects(file))
            if location.local_path or not withholds(location):
                staged.publish()
        finally:
            staged.discard()
    if rejects.count:
        warn(f"{source}: {rejects.count} row(s) set aside in {path}")
