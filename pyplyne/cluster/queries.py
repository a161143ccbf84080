"""Takes over a run's passes. Plans that share no work become separate tasks, and those with large inputs are split."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import polars as pl

from pyplyne.cluster.splitting import Splitter, can_move
from pyplyne.cluster.tasks import Group, TaskRunner
from pyplyne.executor.blame import QUERY_ERRORS, ClusterError
from pyplyne.executor.queries import Finish, Queries
from pyplyne.optimizer.by_file import ByFile
from pyplyne.plan.lowering import Root, lower
from pyplyne.plan.polars_internals import message_of
from pyplyne.plan.rewrites import Rewrite
from pyplyne.plan.table import ancestry


class ClusterQueries(Queries):
    def __init__(self, local: Queries, client: Any, exchange: str) -> None:
        super().__init__()
        self.explanation = local.explanation
        # The cache's large tables are open files of this process, which no worker could read.
        self.rewriters = [step for step in local.rewriters if isinstance(step, ByFile)]
        self.client, self.exchange = client, exchange

    def run_as_given(self, roots: Sequence[Root], finishes: Sequence[Finish | None] = ()) -> list[pl.DataFrame]:
        finishes = finishes or [None] * len(roots)
        with self._tasks() as tasks:
            groups: list[Group] = []
            movable: list[bool] = []
            positions = []
            for region in _independent(roots):
                ends = (finishes[position] for position in region)
                for frames, may_move in self._groups([roots[position] for position in region], tasks):
                    groups.append([end(frame) if end else frame for frame, end in zip(frames, ends, strict=False)])
                    movable.append(may_move)
                positions += region
            tables = (table for group in tasks.collect(groups, movable) for table in group)
            results = dict(zip(positions, tables, strict=True))
        return [results[position] for position in range(len(roots))]

    def collect_groups(self, groups: Iterable[Group]) -> list[list[pl.DataFrame]]:
        groups = list(groups)
        with self._tasks() as tasks:
            return tasks.collect(groups, [True] * len(groups))

    @contextmanager
    def _tasks(self) -> Iterator[TaskRunner]:
        tasks = TaskRunner(self.client, tempfile.mkdtemp(dir=self.exchange))
        try:
            yield tasks
            self.note(f"tasks: {tasks.sent} on the cluster, {tasks.kept} in this process")
        finally:
            shutil.rmtree(tasks.folder, ignore_errors=True)

    def _groups(self, roots: list[Root], tasks: TaskRunner) -> list[tuple[Group, bool]]:
        """The roots' queries in order, in groups that are a task each, and whether a worker may take it."""
        movable = all(map(can_move, ancestry(root.table for root in roots)))
        splitter = Splitter(roots, tasks, self.note)
        if splitter.is_worthwhile():
            try:
                return [([frame], may_move) for frame, may_move in splitter.run()]
            except ClusterError:
                raise
            except QUERY_ERRORS as error:
                # A partition may hold a bad row that the whole query would never have reached.
                self.note(f"a task failed ({message_of(error)}), so the plan is run as a whole in this process")
                movable = False
        else:
            self.note("the plan isn't split, as no input is known to be large or a table can't be stored")

        def cut(frame: pl.LazyFrame, reason: str, size: float) -> pl.LazyFrame:
            self.applied(Rewrite.CUT, reason=reason, columns=", ".join(frame.collect_schema()))
            path = tasks.new_path()
            tasks.collect([[frame.sink_ipc(path, lazy=True)]], [True])
            return pl.scan_ipc(path, glob=False)

        self._explain(frames := lower(roots, cut if movable else self._cut))
        return [(frames, movable)]


def _independent(roots: Sequence[Root]) -> list[list[int]]:
    """The roots' positions, in groups that share no work."""
    import networkx

    graph: networkx.Graph[object] = networkx.Graph()
    graph.add_nodes_from(range(len(roots)))
    graph.add_edges_from((position, root.table) for position, root in enumerate(roots) if root.table.rows is None)
    tables = ancestry(root.table for root in roots)
    graph.add_edges_from((table, parent) for table in tables for parent in table.inputs if parent.rows is None)
    return sorted(sorted(x for x in part if isinstance(x, int)) for part in networkx.connected_components(graph))
