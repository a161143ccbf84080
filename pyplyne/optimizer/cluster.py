"""Runs a pass's queries as Dask tasks. Plans and results pass through a shared folder, so Dask carries only paths."""

import os
import tempfile
from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any

import polars as pl

from pyplyne.diagnostics import with_hint
from pyplyne.executor.blame import QUERY_ERRORS, ClusterError
from pyplyne.executor.queries import Finish, Queries
from pyplyne.optimizer.by_file import ByFile, PartialResults
from pyplyne.plan.lowering import Root, lower
from pyplyne.plan.operations import Data, Scan
from pyplyne.plan.properties import is_volatile
from pyplyne.plan.rewrites import Rewrite
from pyplyne.plan.table import Table, ancestry
from pyplyne.secrets import holds_secret

Group = list[pl.LazyFrame]


class ClusterQueries(Queries):
    def __init__(self, local: Queries, client: Any, exchange: str) -> None:
        super().__init__()
        self.explanation = local.explanation
        # The cache's large tables are open files of this process, which no worker could read.
        self.rewriters = [step for step in local.rewriters if isinstance(step, ByFile)] or [ByFile(PartialResults())]
        self.client, self.exchange, self._numbers = client, exchange, count()

    def run_as_given(self, roots: Sequence[Root], finishes: Sequence[Finish | None] = ()) -> list[pl.DataFrame]:
        finishes = finishes or [None] * len(roots)
        regions, groups, movable = _independent(roots), [], []
        for region in regions:
            own = [roots[position] for position in region]
            movable.append(all(map(_can_move, ancestry(root.table for root in own))))
            frames = lower(own, self._cut_remotely if movable[-1] else self._cut)
            self._explain(frames)
            ends = (finishes[position] for position in region)
            groups.append([finish(frame) if finish else frame for frame, finish in zip(frames, ends, strict=True)])
        results: dict[int, pl.DataFrame] = {}
        for region, tables in zip(regions, self._spread(groups, movable), strict=True):
            results.update(zip(region, tables, strict=True))
        return [results[position] for position in range(len(roots))]

    def collect_groups(self, groups: Iterable[Group]) -> list[list[pl.DataFrame]]:
        groups = list(groups)
        return self._spread(groups, [True] * len(groups))

    def _cut_remotely(self, frame: pl.LazyFrame, reason: str, size: float) -> pl.LazyFrame:
        self.applied(Rewrite.CUT, reason=reason, columns=", ".join(frame.collect_schema()))
        path = self._new_path()
        self.collect_groups([[frame.sink_ipc(path, lazy=True)]])
        return pl.scan_ipc(path, glob=False)

    def _spread(self, groups: list[Group], movable: list[bool]) -> list[list[pl.DataFrame]]:
        sent = {
            number: paths for number, group in enumerate(groups) if movable[number] and (paths := self._save(group))
        }
        kept = [number for number in range(len(groups)) if number not in sent]
        self.note(f"tasks: {len(sent)} on the cluster, {len(kept)} in this process")
        results = dict(zip(kept, super().collect_groups([groups[number] for number in kept]), strict=True))
        self._run_tasks(list(sent.values()))
        results |= {number: list(map(_take_result, paths)) for number, paths in sent.items()}
        return [results[number] for number in range(len(groups))]

    def _run_tasks(self, tasks: list[list[str]]) -> None:
        """Waits for them all even after an error, as a worker may be writing to a staging file."""
        try:
            errors = self.client.gather(self.client.map(run_saved, tasks, version=pl.__version__, pure=False))
        except Exception as cause:
            hint = "workers need this PyPlyne and Polars, and the same files at the same paths"
            raise with_hint(ClusterError(f"the cluster failed: {type(cause).__name__}: {cause}"), hint) from None
        for error in filter(None, errors):
            raise error

    def _save(self, group: Group) -> list[str]:
        """Nothing, if the queries have to run here."""
        try:
            plans = [query.serialize() for query in group]
        except QUERY_ERRORS:  # it holds an open file or a Python object
            return []
        # The scratch files of this machine: repaired text, downloads, and outputs on their way to a bucket.
        scratch = os.path.join(tempfile.gettempdir(), ".").encode()
        if any(holds_secret(plan) or scratch in plan for plan in plans):
            return []
        paths = [self._new_path() for _ in plans]
        for path, plan in zip(paths, plans, strict=True):
            with open(path, "wb") as file:
                file.write(plan)
        return paths

    def _new_path(self) -> str:
        return os.path.join(self.exchange, str(next(self._numbers)))


def run_saved(paths: list[str], version: str) -> Exception | None:
    """The task, which is run again if its worker is lost. It returns a query's error, and raises the cluster's."""
    if pl.__version__ != version:
        raise ValueError(f"a worker has Polars {pl.__version__}, and the run has {version}")
    queries = list(map(pl.LazyFrame.deserialize, paths))
    try:
        tables = Queries().collect(queries)
    except QUERY_ERRORS as error:
        return error if isinstance(error, Exception) else RuntimeError(f"Polars crashed: {error}")
    for path, table in zip(paths, tables, strict=True):
        table.serialize(f"{path}.result")
    return None


def _take_result(path: str) -> pl.DataFrame:
    table = pl.DataFrame.deserialize(f"{path}.result")
    os.remove(path)
    os.remove(f"{path}.result")
    return table


def _can_move(table: Table) -> bool:
    """Databases and buckets need credentials, and Python functions may have effects or read the program's state."""
    match table.operation:
        case Scan(source):
            return bool(source.files)
        case Data():
            return table.rows is not None
    return not is_volatile(table.operation)


def _independent(roots: Sequence[Root]) -> list[list[int]]:
    """The roots' positions, in groups that share no work."""
    import networkx

    graph: networkx.Graph[object] = networkx.Graph()
    graph.add_nodes_from(range(len(roots)))
    graph.add_edges_from((position, root.table) for position, root in enumerate(roots) if root.table.rows is None)
    tables = ancestry(root.table for root in roots)
    graph.add_edges_from((table, parent) for table in tables for parent in table.inputs if parent.rows is None)
    return sorted(sorted(x for x in part if isinstance(x, int)) for part in networkx.connected_components(graph))
