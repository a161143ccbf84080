"""Runs Polars queries as Dask tasks. Plans and rows pass through a shared folder, so Dask carries only paths."""

import os
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from typing import Any, NamedTuple, TypeVar

import polars as pl

from pyplyne.cluster import sizes
from pyplyne.diagnostics import with_hint
from pyplyne.executor.blame import QUERY_ERRORS, ClusterError
from pyplyne.executor.queries import Queries
from pyplyne.secrets import holds_secret

Group = list[pl.LazyFrame]  # queries that share work
Result = TypeVar("Result")


class ExchangeFile(NamedTuple):
    bucket: int
    path: str
    size: int


class TaskRunner:
    """A group that isn't `movable`, or whose plan can't leave this process, runs here."""

    def __init__(self, client: Any, folder: str) -> None:
        self.client, self.folder, self._numbers = client, folder, count()
        self.sent = self.kept = 0

    def collect(self, groups: Sequence[Group], movable: Sequence[bool]) -> list[list[pl.DataFrame]]:
        sent = self._run(partial(_collect, self.folder), groups, movable)
        kept = iter(Queries().collect_groups(group for number, group in enumerate(groups) if number not in sent))
        return [list(map(_take, sent[number])) if number in sent else next(kept) for number in range(len(groups))]

    def write(self, frames: Sequence[pl.LazyFrame], bucket: str | None, movable: bool) -> list[ExchangeFile]:
        """The frames' rows in order, in files of bounded size. Each has one value of the column `bucket`, left out."""
        write = partial(_write, self.folder, bucket, sizes.PARTITION_BYTES)
        sent = self._run(write, [[frame] for frame in frames], [movable] * len(frames))
        return [file for at, frame in enumerate(frames) for file in (sent[at] if at in sent else write([frame]))]

    def new_path(self) -> str:
        return os.path.join(self.folder, str(next(self._numbers)))

    def _run(
        self, work: Callable[[Group], Result], groups: Sequence[Group], movable: Sequence[bool]
    ) -> dict[int, Result]:
        """Of the groups that could be sent. It waits for all even after an error, as one may be staging an output."""
        plans = {
            number: paths for number, group in enumerate(groups) if movable[number] and (paths := self._save(group))
        }
        self.sent, self.kept = self.sent + len(plans), self.kept + len(groups) - len(plans)
        if not plans:
            return {}
        try:
            futures = self.client.map(run_saved, list(plans.values()), work=work, engine=_engine(), pure=False)
            outcomes = self.client.gather(futures)
        except Exception as cause:
            hint = "workers need this PyPlyne and Polars, the same files at the same paths, and enough memory"
            raise with_hint(ClusterError(f"the cluster failed: {type(cause).__name__}: {cause}"), hint) from None
        for outcome in outcomes:
            if isinstance(outcome, Exception):
                raise outcome
        return dict(zip(plans, outcomes, strict=True))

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
        paths = [self.new_path() for _ in plans]
        for path, plan in zip(paths, plans, strict=True):
            with open(path, "wb") as file:
                file.write(plan)
        return paths


def run_saved(paths: list[str], work: Callable[[Group], Result], engine: str) -> Result | Exception:
    """The task, which is run again if its worker is lost. It returns a query's error, and raises the cluster's."""
    if _engine() != engine:
        raise ValueError(f"a worker has {_engine()}, and the run has {engine}")
    queries = list(map(pl.LazyFrame.deserialize, paths))
    try:
        return work(queries)
    except QUERY_ERRORS as error:
        return error if isinstance(error, Exception) else RuntimeError(f"Polars crashed: {error}")


def _engine() -> str:
    """Equal keys meet only if every worker hashes them alike, which Polars doesn't promise across processors."""
    return f"Polars {pl.__version__} (hashes {pl.Series([1]).hash()[0] ^ pl.Series([b'key']).hash()[0]:x})"


def _attempt_in(folder: str) -> str:
    """A worker that was given up for lost may still be writing, so no two attempts share a file."""
    return tempfile.mkdtemp(dir=folder)


def _collect(folder: str, queries: Group) -> list[str]:
    tables, attempt = Queries().collect(queries), _attempt_in(folder)
    paths = [os.path.join(attempt, str(number)) for number in range(len(tables))]
    for path, table in zip(paths, tables, strict=True):
        table.serialize(path)
    return paths


def _take(path: str) -> pl.DataFrame:
    table = pl.DataFrame.deserialize(path)
    os.remove(path)
    return table


def _write(folder: str, bucket: str | None, size: int, queries: Group) -> list[ExchangeFile]:
    try:
        attempt = _attempt_in(folder)
        keyed = {"key": bucket, "include_key": False} if bucket else {}
        queries[0].sink_ipc(pl.PartitionBy(attempt, approximate_bytes_per_file=size, **keyed), mkdir=True)  # type: ignore[arg-type]
        return [
            ExchangeFile(int(parent.rpartition("=")[2]) if bucket else 0, path, os.path.getsize(path))
            for parent, _, names in os.walk(attempt)
            for path in (os.path.join(parent, name) for name in sorted(names))
        ]
    except OSError as error:
        hint = f"workers need the same files at the same paths, and room for their rows in {os.path.dirname(folder)}"
        raise with_hint(ClusterError(f"the cluster failed: {error}"), hint) from None
