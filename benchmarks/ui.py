"""The time to make each page, for a pipeline with 100,000 runs and one with 1,000 nodes."""

import json
import sqlite3
import tempfile
from collections.abc import Iterable
from contextlib import closing
from functools import partial
from pathlib import Path

from benchmarks.graphs import CHAIN
from benchmarks.harness import PYPLYNE, Row, process, side_by_side
from pyplyne.batch.history import KEPT_RUNS, RunHistory
from pyplyne.ui.routes import ProjectPages
from pyplyne.ui.runs import TREND_RUNS

DAILY = 'param n = 0\ndf {"n": [n]} |> write_csv(f"out/{n}.csv")\n'
PAGES = {
    "overview": ("/", {}),
    "newest runs": ("/runs", {}),
    "runs with a status that none has": ("/runs", {"status": "killed"}),
    "runs with one parameter value": ("/runs", {"text": "n=50000"}),
    "outputs": ("/outputs", {}),
    "backfills": ("/backfills", {}),
    "backfill of 10,000 values": ("/backfill", {"pipeline": "daily.ply", "key": "long"}),
    "run 50,000": ("/run", {"pipeline": "daily.ply", "id": "50000"}),
    "run of 1,000 nodes": ("/run", {"pipeline": "chain.ply", "id": str(TREND_RUNS)}),
}


def repeat_run(history: Path, pipeline: str, times: int) -> None:
    """Copies its one real run, each time with another parameter and output."""
    with closing(sqlite3.connect(history)) as connection, connection:
        query = "select started, summary, nodes, program from runs where pipeline = ?"
        [(started, summary, nodes, program)] = connection.execute(query, [pipeline])
        ids, record, few = range(2, times + 1), json.loads(summary), times <= TREND_RUNS
        rows = (
            [pipeline, id, started + id, json.dumps(record | {"params": {"n": id}}), nodes if few else None, program]
            for id in ids
        )
        connection.executemany("insert into runs values (?, ?, ?, 'run', ?, ?, ?, ?2, null)", rows)
        copy = "insert into details select pipeline, ?, record, basis from details where pipeline = ? and id = 1"
        connection.executemany(copy, ([id, pipeline] for id in ids[-1000:]))
        outputs = ([pipeline, f"out/{id}.csv", id, started + id] for id in ids if not few)
        connection.executemany("insert into outputs values (?1, ?2, ?3, 1, ?3, ?4)", outputs)


def show(pages: ProjectPages, path: str, query: dict[str, str]) -> None:
    assert pages.answer(path, query)[0] == 200


def measure(data: Path) -> Iterable[Row]:
    with tempfile.TemporaryDirectory() as folder:
        for name, source, times in (("daily.ply", DAILY, KEPT_RUNS), ("chain.ply", "\n".join(CHAIN), TREND_RUNS)):
            Path(folder, name).write_text(source)
            process([PYPLYNE, name], Path(folder))
            repeat_run(Path(folder, ".pyplyne/history.db"), name, times)
        values = {str(id): {"n": id} for id in range(2, 10_002)}
        RunHistory(f"{folder}/.pyplyne").add_backfill("daily.ply", "long", 0, values)
        pages = ProjectPages(folder)
        for name, cost in side_by_side({name: partial(show, pages, *page) for name, page in PAGES.items()}).items():
            yield Row(f"page: {name}", cost.seconds, at_most=0.5)
