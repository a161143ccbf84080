"""A backfill of small days beside a shell loop."""

import shutil
import tempfile
from collections.abc import Iterable
from datetime import date, timedelta
from pathlib import Path

from benchmarks.harness import PYPLYNE, Cost, Row, process, side_by_side

DAYS, ROWS_A_DAY = 100, 1000
DAILY = """
param run_date: date
read_csv(f"in/{run_date}.csv")
  |> where(amount > 10)
  |> group_by(store)
  |> summarize(total = sum(amount), orders = count())
  |> write_parquet(f"out/{run_date}.parquet")
"""


def measure(data: Path) -> Iterable[Row]:
    with tempfile.TemporaryDirectory() as folder:
        yield _backfill(Path(folder))


def _backfill(folder: Path) -> Row:
    days = [date(2024, 1, 1) + timedelta(number) for number in range(DAYS)]
    (folder / "in").mkdir()
    (folder / "daily.ply").write_text(DAILY)
    for day in days:
        rows = "".join(f"{n % 20},{(n * day.toordinal()) % 97}\n" for n in range(ROWS_A_DAY))
        (folder / f"in/{day}.csv").write_text("store,amount\n" + rows)

    def afresh(*command: object) -> Cost:
        for name in (".pyplyne", "out"):
            shutil.rmtree(folder / name, ignore_errors=True)
        cost = process(command, folder)
        assert len(list(folder.glob("out/*.parquet"))) == DAYS
        return cost

    loop = 'for day; do "$0" run daily.ply -p "run_date=$day"; done'
    rivals = {
        "ours": lambda: afresh(PYPLYNE, "backfill", "daily.ply", "--over", f"run_date={days[0]}..{days[-1]}"),
        "loop": lambda: afresh("sh", "-ec", loop, PYPLYNE, *days),
    }
    costs = side_by_side(rivals, rounds=1)  # each is a hundred runs already
    return Row(f"Backfill of {DAYS} small days", costs["ours"].seconds, "a shell loop", costs["loop"].seconds, 0.2)
