"""Keeps parsed text files and costly joins as Arrow files, once reruns have shown that this pays."""

import os
import shutil
from dataclasses import dataclass, field
from functools import partial

import polars as pl

from pyplyne.cache.files import remove_quietly
from pyplyne.cache.fingerprints import Snapshot
from pyplyne.cache.results import Results
from pyplyne.cache.signatures import Signer, files_of, mentions_secret
from pyplyne.executor.blame import QUERY_ERRORS
from pyplyne.executor.queries import Queries
from pyplyne.plan import thresholds
from pyplyne.plan.demand import demands
from pyplyne.plan.lowering import Root, replaced
from pyplyne.plan.operations import Data, Join, Scan
from pyplyne.plan.properties import estimate_bytes
from pyplyne.plan.rewrites import Rewrite
from pyplyne.plan.table import Table, ancestry, place_of

JOIN_BYTES_PER_SECOND = 50e6  # a join is kept once reruns have cost what writing it would, at this rate


@dataclass
class _History:
    """Of one table, with one content."""

    columns: list[str] = field(default_factory=list)  # all that any run has asked for
    passes: int = 0
    seconds: float = 0.0  # of the passes that have computed it again
    refused: bool = False  # keeping it failed


class KeptTables:
    def __init__(self, results: Results) -> None:
        self.results, self.store = results, results.store
        self._first_seen: set[str] = set()  # in this run

    def __call__(self, roots: list[Root], queries: Queries) -> list[Root]:
        tables = ancestry(root.table for root in roots)
        sizes = estimate_bytes(tables)
        signer = Signer(self.results.fingerprints, thresholds.KEPT_TABLE_BYTES)
        costly = [
            table
            for table in tables
            if _is_costly(table) and thresholds.KEPT_TABLE_BYTES < sizes[table] < self.store.bound
        ]
        signed = {table: signature for table in costly if (signature := signer.sign(table))}
        if not signed:
            return roots
        asked = demands(tables, roots)
        kept = {
            table: found
            for table, signature in signed.items()
            if not self.results.force and (found := self._stored(table, signature, asked[table].columns))
        }
        for table in ancestry((root.table for root in roots), lambda table: () if table in kept else table.inputs):
            if table in kept:
                queries.applied(Rewrite.FROM_CACHE, table=_named(table))
            elif table in signed:
                history = self._note(signed[table], asked[table].columns, queries)
                if self._pays(table, signed[table], history, sizes[table]):
                    [root] = replaced([Root(table, history.columns)], kept)
                    if found := self._keep(table, root, signed[table], history, queries):
                        queries.applied(Rewrite.KEPT, table=_named(table))
                        kept[table] = found
        return replaced(roots, kept)

    def _note(self, signature: str, columns: set[str], queries: Queries) -> _History:
        history = _History(**self.store.get(f"seen:{signature}") or {})
        history.columns, history.passes = sorted({*history.columns, *columns}), history.passes + 1
        if history.passes == 1:
            self._first_seen.add(signature)
        self._record(signature, history, 0.0)
        queries.timers.append(partial(self._record, signature, history))
        return history

    def _record(self, signature: str, history: _History, seconds: float) -> None:
        history.seconds += seconds if history.passes > 1 else 0.0
        self.store.put(f"seen:{signature}", vars(history))

    def _pays(self, table: Table, signature: str, history: _History, size: float) -> bool:
        if history.refused or self.results.force or history.passes < (3 if signature in self._first_seen else 2):
            return False
        if isinstance(table.operation, Scan):
            return True
        return history.seconds * JOIN_BYTES_PER_SECOND > size and not mentions_secret(table)

    def _stored(self, table: Table, signature: str, columns: set[str]) -> Table | None:
        path, kept = self.store.get_file(f"table:{signature}") or (None, ())
        if path is None or not columns <= set(kept):
            return None
        try:  # Polars is given the open file, which stays whole even if another run evicts it
            with open(path, "rb") as file:
                return Table(Data(pl.scan_ipc(file), path, os.path.getsize(path)), schema=table.schema)
        except OSError:
            return None

    def _keep(self, table: Table, root: Root, signature: str, history: _History, queries: Queries) -> Table | None:
        path = ""
        history.refused = True
        try:
            snapshot = Snapshot(self.results.fingerprints, lambda: files_of(table))
            path = self.store.new_file(".arrow")
            if shutil.disk_usage(self.store.folder).free > 4 * snapshot.size:  # outputs need room too
                queries.run_as_given([root], [lambda frame: frame.sink_ipc(path, lazy=True)])
                same = snapshot.holds() and Signer(self.results.fingerprints).sign(table) == signature
                history.refused = not same or os.path.getsize(path) > self.store.bound / 2
        except QUERY_ERRORS:  # the pass itself will show whether the data is at fault
            pass
        finally:
            self._record(signature, history, 0.0)
            if history.refused:
                remove_quietly(path)
        if history.refused:
            return None
        self.store.put_file(f"table:{signature}", path, history.columns)
        self.store.commit()
        return self._stored(table, signature, set())


def _is_costly(table: Table) -> bool:
    operation = table.operation
    if isinstance(operation, Scan):
        return operation.source.parses_text
    return isinstance(operation, Join) and operation.how != "cross"


def _named(table: Table) -> str:
    if isinstance(table.operation, Scan):
        return f"the parsed {table.operation.source.label}"
    return f"the join{place_of(table)}"
