"""Keeps an aggregate's partial result for each batch of a glob's files, so that only new files are read.

The merged result of all the files is kept too. While files are only added, it is all that has to be loaded.
"""

from typing import NamedTuple, cast

import polars as pl

from pyplyne.cache import values
from pyplyne.cache.digests import digest
from pyplyne.cache.fingerprints import Snapshot
from pyplyne.cache.results import Results
from pyplyne.cache.signatures import Signer, files_of, sources_of
from pyplyne.cache.values import LARGEST_VALUE_BYTES
from pyplyne.optimizer.by_file import PartialResults, Partials
from pyplyne.plan.table import Table
from pyplyne.secrets import holds_secret

Members = list[str]  # a batch's files, each as a digest of its name, its contents and how it is read


class _Lookup(NamedTuple):
    plan: str
    files: Members
    batches: list[Members]  # those of earlier runs that are still whole
    snapshot: Snapshot


class StoredParts(PartialResults):
    def __init__(self, results: Results) -> None:
        self.results, self.store = results, results.store
        self._lookups: dict[Table, _Lookup] = {}

    def fetch(self, partial: Table, scan: Table) -> Partials:
        [source], fingerprints = sources_of(scan), self.results.fingerprints
        snapshot = Snapshot(fingerprints, lambda: files_of(partial))
        signer = Signer(fingerprints)
        signer.stand_in(scan, digest(source.label))
        plan = signer.sign(partial)
        files = [digest(file, snapshot.digests[file], source.recipe(file)) for file in source.files]
        positions = {file: position for position, file in enumerate(files)}
        if plan is None or len(positions) < len(files):
            return {}

        def is_whole(members: Members) -> bool:
            start = positions.get(members[0], 0)
            return files[start : start + len(members)] == members

        index = (not self.results.force and self.store.get(f"parts:{plan}")) or {"all": [], "batches": []}
        batches = list(filter(is_whole, index["batches"]))
        self._lookups[partial] = _Lookup(plan, files, batches, snapshot)
        offers = [("all", index["all"])] if index["all"] and is_whole(index["all"]) else []
        found: Partials = {}
        covered: set[str] = set()
        for name, members in [*offers, *((digest(members), members) for members in batches)]:
            kept = self.results.load(f"part:{plan}:{name}") if covered.isdisjoint(members) else []
            for label, rows in cast(list[tuple[str, pl.DataFrame]], kept):
                if label == digest(members):  # another run may have replaced "all" since the index was read
                    found[positions[members[0]], positions[members[0]] + len(members)] = rows
                    covered.update(members)
        return found

    def keep(self, partial: Table, fresh: Partials, merged: pl.DataFrame) -> None:
        lookup = self._lookups.pop(partial, None)
        if lookup is None or not lookup.snapshot.holds():
            return
        plan, files, batches, _ = lookup
        entries = [(digest(files[slice(*batch)]), files[slice(*batch)], rows) for batch, rows in fresh.items()]
        for name, members, rows in [*entries, ("all", files, merged)]:
            data = values.encode((digest(members), rows), LARGEST_VALUE_BYTES)
            if data and not holds_secret(data):
                self.store.put_bytes(f"part:{plan}:{name}", data)
        known = {tuple(members) for members in (*batches, *(members for _, members, _ in entries))}
        self.store.put(f"parts:{plan}", {"all": files, "batches": sorted(known)})
