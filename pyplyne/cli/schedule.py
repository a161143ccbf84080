"""`pyplyne schedule`."""

import json
import os
from contextlib import closing, suppress
from datetime import UTC, datetime
from typing import Annotated

import typer

from pyplyne.batch.jobs import read_jobs
from pyplyne.batch.progress import mark_of, next_due
from pyplyne.batch.schedule import Dispatcher
from pyplyne.batch.waiting import JobOrder
from pyplyne.cli.options import Directory, ListFormat, change_directory
from pyplyne.cli.outcomes import Outcomes
from pyplyne.cli.output import print_rows
from pyplyne.cli.unattended import LogFormat, Quiet
from pyplyne.diagnostics import UsageError, hint_of, with_hint
from pyplyne.processes.signals import exiting_on_signals

app = typer.Typer(help="Run the jobs in pyplyne.toml.", no_args_is_help=True, rich_markup_mode=None)

LOOK_SECONDS = 5  # how often `schedule run` reads the configuration and tries a job that was held up
Now = Annotated[str | None, typer.Option(metavar="ISO_TIME", help="Use this time, in UTC unless it has an offset.")]


@app.command("list")
def list_jobs(directory: Directory = None, now: Now = None, format: ListFormat = "text") -> None:
    """Show each job with its last and next tick."""
    change_directory(directory)
    moment = _moment(now)
    rows: list[dict[str, object]] = []
    jobs = read_jobs(os.getcwd())
    upstream = JobOrder(jobs, moment).upstream
    for job in jobs:
        mark = mark_of(job)
        ticks = {
            "last": mark.tick if mark else None,
            "due": next_due(job, mark, moment),
            "next": next(job.clock.after(max(moment, mark.tick if mark else moment)), None),
        }
        shown = {name: tick and tick.astimezone(job.clock.zone).isoformat() for name, tick in ticks.items()}
        about = {"job": job.name, "pipeline": job.pipeline, "cron": job.cron, "timezone": job.timezone}
        rows.append({**about, "last": shown["last"], "status": mark and mark.status, **shown})
        after = sorted(each.job.name for each in upstream[job.name])
        rows[-1]["after"] = after if format == "json" else ", ".join(after)
    print(json.dumps(rows, indent=2)) if format == "json" else print_rows(rows, "pyplyne.toml has no jobs")


@app.command()
def tick(directory: Directory = None, now: Now = None, quiet: Quiet = False, log_format: LogFormat = "text") -> None:
    """Run what is due and exit. Call it from cron, systemd or Kubernetes."""
    change_directory(directory)
    with exiting_on_signals(), closing(Dispatcher(Outcomes(log_format, quiet))) as dispatcher:
        raise typer.Exit(dispatcher.run_due(read_jobs(os.getcwd()), _moment(now)))


@app.command()
def run(directory: Directory = None, quiet: Quiet = False, log_format: LogFormat = "text") -> None:
    """Keep running what is due, until stopped. Changes to pyplyne.toml apply as they are saved."""
    change_directory(directory)
    jobs, log, complaint = read_jobs(os.getcwd()), Outcomes(log_format, quiet), ""
    log.note("schedule_started", f"running {', '.join(job.name for job in jobs) or 'no jobs'}; Ctrl-C stops")
    with exiting_on_signals(), closing(Dispatcher(log)) as dispatcher:
        while True:
            now = datetime.now(UTC)
            dispatcher.start_due(jobs, now)
            waits = [(tick - now).total_seconds() for job in jobs if (tick := next(job.clock.after(now), None))]
            dispatcher.pause(min([LOOK_SECONDS, *waits]))
            try:
                jobs, complaint = read_jobs(os.getcwd()), ""
            except UsageError as error:
                if str(error) != complaint:
                    text = f"error: {error}; the jobs stay as they were"
                    log.note("error", text, urgent=True, hint=hint_of(error))
                complaint = str(error)


def _moment(text: str | None) -> datetime:
    with suppress(ValueError):
        moment = datetime.fromisoformat(text) if text else datetime.now(UTC)
        if 1000 <= moment.year <= 9000:  # the search for ticks goes years either way, and must stay in the calendar
            return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    refusal = UsageError(f"--now {text} isn't a time in the years 1000 to 9000")
    raise with_hint(refusal, "write it like 2024-03-09T12:00:00Z")
