"""Keeps an aggregate's partial result for each batch of a glob's files, so that only new files are read."""

from typing import cast

import polars as pl

from pyplyne.cache import values
from pyplyne.cache.digests import digest
from pyplyne.cache.fingerprints import Snapshot
from pyplyne.cache.results import LARGEST_VALUE_BYTES, Results
from pyplyne.cache.signatures import Signer, files_of, sources_of
from pyplyne.runtime.engine.by_file import Partials, Shelf
from pyplyne.runtime.engine.table import Table
from pyplyne.secrets import holds_secret

Kept = tuple[list[tuple[list[str], int]], pl.DataFrame]  # each batch's files and row count, and all their rows


class StoredParts(Shelf):
    def __init__(self, results: Results) -> None:
        self.results = results
        self._seen: dict[Table, tuple[str | None, list[str], Snapshot]] = {}

    def fetch(self, partial: Table, scan: Table) -> Partials:
        [source], fingerprints = sources_of(scan), self.results.fingerprints
        snapshot = Snapshot(fingerprints, lambda: files_of(partial))
        signer = Signer(fingerprints)
        signer.stand_in(scan, digest(source.label))
        plan = signer.sign(partial)
        files = [digest(file, snapshot.digests[file], source.recipe(file)) for file in source.files]
        self._seen[partial] = plan, files, snapshot
        kept = self.results.load(f"part:{plan}") if plan and not self.results.force else []
        if not kept:
            return {}
        batches, rows = cast(Kept, kept[0])
        positions = {file: position for position, file in enumerate(files)}
        found, offset = {}, 0
        for members, height in batches if len(positions) == len(files) else ():
            start = positions.get(members[0], 0)
            if files[start : start + len(members)] == members:
                found[start, start + len(members)] = rows.slice(offset, height)
            offset += height
        return found

    def keep(self, partial: Table, scan: Table, results: Partials) -> None:
        plan, files, snapshot = self._seen.pop(partial)
        kept: Kept = (
            [(files[slice(*batch)], rows.height) for batch, rows in results.items()],
            pl.concat(results.values()),
        )
        data = values.encode(kept, LARGEST_VALUE_BYTES) if plan and snapshot.holds() else None
        if data and not holds_secret(data):
            self.results.store.put_bytes(f"part:{plan}", data)
