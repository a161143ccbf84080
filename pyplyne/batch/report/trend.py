"""Charts of durations over past runs."""

from pyplyne.batch.history import HistoryEntry
from pyplyne.batch.report.markup import Markup, duration, tag

SPARK_WIDTH, SPARK_HEIGHT = 120, 18


def bars(runs: list[HistoryEntry]) -> Markup:
    """One for each run, oldest first."""
    longest = max(run.record.seconds for run in runs) or 1
    columns = (
        tag(
            "div",
            class_="bar",
            data_status=run.record.status,
            style=f"height: {100 * run.record.seconds / longest:.1f}%",
            title=f"run {run.id}, {_when(run)}: {run.record.status} in {duration(run.record.seconds)} "
            + run.record.params_text(),
        )
        for run in runs
    )
    axis = tag("div", tag("span", duration(longest)), tag("span", 0), class_="axis")
    failures = sum(not run.record.ok for run in runs)
    caption = f"Runs {runs[0].id} to {runs[-1].id}, from {_when(runs[0])}. " if len(runs) > 1 else ""
    caption += f"{len(runs) - failures} succeeded (green) and {failures} did not (red). This run is the last."
    return tag("figure", tag("div", axis, *columns, class_="chart"), tag("figcaption", caption, class_="note"))


def sparkline(seconds: list[float]) -> Markup:
    if len(seconds) < 2:
        return Markup()
    step, scale = SPARK_WIDTH / (len(seconds) - 1), (SPARK_HEIGHT - 2) / max(*seconds, 0.001)
    points = " ".join(f"{n * step:.1f},{SPARK_HEIGHT - 1 - value * scale:.1f}" for n, value in enumerate(seconds))
    title = tag("title", f"{duration(min(seconds))} to {duration(max(seconds))} in {len(seconds)} runs")
    return tag("svg", title, tag("polyline", points=points), width=SPARK_WIDTH, height=SPARK_HEIGHT, class_="spark")


def _when(run: HistoryEntry) -> str:
    return f"{run.local_time:%Y-%m-%d %H:%M}"
