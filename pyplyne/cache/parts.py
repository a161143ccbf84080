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
from pyplyne.optimizer.by_file import KeptPartials, PartialResults, Partials
from pyplyne.plan.lowering import Root
from pyplyne.plan.table import Table
from pyplyne.secrets import holds_secret

Members = list[str]  # a batch's files, each as a digest of its name, its contents and how it is read


class GlobPlan(NamedTuple):
    """A plan over a glob, apart from that glob's files."""

    signature: str
    files: Members
    snapshot: Snapshot


def glob_plan(root: Root, scan: Table, results: Results) -> GlobPlan | None:
    [source], signer = sources_of(scan), Signer(results.fingerprints)
    snapshot = Snapshot(results.fingerprints, files_of(root.table).copy)
    signer.stand_in(scan, digest(source.label))
    contents = [snapshot.digests[file] for file in source.files]
    files = list(map(digest, source.files, contents, source.recipes()))
    signature = (whole := signer.sign(root.table)) and digest(whole, root.ordered)
    return GlobPlan(signature, files, snapshot) if signature and len(set(files)) == len(files) else None


class _Index(NamedTuple):
    merged: Members = []  # noqa: RUF012
    batches: list[Members] = []  # noqa: RUF012
    too_large_at: int = 0  # that many files; with twice as many, it may no longer be


class StoredParts(PartialResults):
    def __init__(self, results: Results) -> None:
        self.results, self.store = results, results.store
        self._lookups: dict[Table, tuple[GlobPlan, list[Members]]] = {}  # with the batches that are still whole

    def fetch(self, partial: Root, scan: Table) -> KeptPartials:
        if not (plan := glob_plan(partial, scan, self.results)):
            return KeptPartials({})
        files, positions = plan.files, {file: position for position, file in enumerate(plan.files)}

        def is_whole(members: Members) -> bool:
            start = positions.get(members[0], 0)
            return files[start : start + len(members)] == members

        index = _Index(*(not self.results.force and self.store.get(f"batches:{plan.signature}")) or ())
        batches = list(filter(is_whole, index.batches))
        self._lookups[partial.table] = plan, batches
        offers = [("all", index.merged)] if index.merged and is_whole(index.merged) else []
        found: Partials = {}
        covered: set[str] = set()
        for name, members in [*offers, *((None, members) for members in batches)]:
            if covered.isdisjoint(members):
                kept = self.results.load(f"part:{plan.signature}:{name or _label(members)}")
                for label, rows in cast(list[tuple[str, pl.DataFrame]], kept):
                    if label == _label(members):  # another run may have replaced "all" since the index was read
                        found[positions[members[0]], positions[members[0]] + len(members)] = rows
                        covered.update(members)
        earlier = set(index.merged)
        edges = [at for at in range(1, len(files)) if (files[at - 1] in earlier) != (files[at] in earlier)]
        return KeptPartials(found, edges, len(files) < 2 * index.too_large_at)

    def keep(self, partial: Table, fresh: Partials, merged: pl.DataFrame | None) -> None:
        plan, batches = self._lookups.pop(partial, (None, []))
        if plan is None or not plan.snapshot.holds():
            return
        if merged is None:
            return self.store.put(f"batches:{plan.signature}", _Index(too_large_at=len(plan.files)))
        pieces = [(plan.files[slice(*batch)], rows) for batch, rows in fresh.items()]
        # The only batch is the merged result too, and has to outlast that one's next version.
        entries = [
            (_label(members), members, rows) for members, rows in pieces or [(plan.files, merged)] * (not batches)
        ]
        batches += [members for _, members, _ in entries if members not in batches]
        for name, members, rows in entries + [("all", plan.files, merged)] * (batches != [plan.files]):
            data = values.encode((_label(members), rows), LARGEST_VALUE_BYTES)
            if data and not holds_secret(data):
                self.store.put_bytes(f"part:{plan.signature}:{name}", data)
        return self.store.put(f"batches:{plan.signature}", _Index(plan.files, batches))


def _label(members: Members) -> str:
    return digest("".join(members))
