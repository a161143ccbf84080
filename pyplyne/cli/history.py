"""`pyplyne history`."""

import json
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from pyplyne.cli.listing import ListFormat, print_rows
from pyplyne.cli.options import Directory, File, change_directory

if TYPE_CHECKING:
    from pyplyne.batch.records import Record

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
    from pyplyne.batch.past import Past

    change_directory(directory)
    past, limit = Past(file), limit or USUAL_LIMITS[format]
    runs = [*past.running, *past.runs(limit)][:limit]
    print(json.dumps(runs, indent=2)) if format == "json" else print_rows(list(map(_row, runs)), f"{file} has no runs")


def _row(run: "Record") -> dict[str, object]:
    from pyplyne.batch.records import shown_params, tally

    return {
        "run": run["id"],
        "started": f"{datetime.fromisoformat(run['started']).astimezone():%Y-%m-%d %H:%M:%S}",
        "status": run["status"],
        "seconds": run["seconds"] and f"{run['seconds']:.2f}",
        "by": run["trigger"],
        "parameters": _short(shown_params(run)),
        "outcome": _short(run["errors"][0]["message"] if run["errors"] else tally(run)),
    }


def _short(text: str) -> str:
    return text if len(text) <= WIDEST else text[: WIDEST - 1] + "…"
