"""`pyplyne history`."""

import json
from typing import Annotated

import typer

from pyplyne.batch.history import HistoryEntry
from pyplyne.batch.past import PipelineHistory
from pyplyne.cli.options import Directory, File, ListFormat, change_directory
from pyplyne.cli.output import print_rows
from pyplyne.secrets import shorten

USUAL_LIMITS = {"text": 20, "json": 1000}
WIDEST = 80


def command(
    file: File,
    format: ListFormat = "text",
    limit: Annotated[
        int | None, typer.Option("--limit", "-n", min=1, max=10**9, metavar="N", help="By default 20, or 1000 as JSON.")
    ] = None,
    directory: Directory = None,
) -> None:
    """List a pipeline's runs, newest first."""
    change_directory(directory)
    past, limit = PipelineHistory(file), limit or USUAL_LIMITS[format]
    runs = [*past.running, *past.runs(limit)][:limit]
    if format == "json":
        print(json.dumps([run.as_json() for run in runs], indent=2))
    else:
        print_rows(list(map(_row, runs)), f"{file} has no runs")


def _row(run: HistoryEntry) -> dict[str, object]:
    return {
        "run": run.id,
        "started": f"{run.local_time:%Y-%m-%d %H:%M:%S}",
        "status": run.record.status + ", partial" * bool(run.record.targets),
        "seconds": run.record.seconds and f"{run.record.seconds:.2f}",
        "by": run.start.trigger,
        "parameters": shorten(run.record.params_text(), WIDEST),
        "outcome": shorten(run.record.errors[0].message if run.record.errors else run.record.tally(), WIDEST),
    }
