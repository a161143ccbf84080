"""`pyplyne backfill`."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from typing import Annotated

import typer

from pyplyne.batch.backfill import backfill
from pyplyne.batch.environments import with_environment
from pyplyne.batch.execution import RunRequest
from pyplyne.batch.overlap import examine, label
from pyplyne.batch.ranges import combinations
from pyplyne.batch.settings import memory_for
from pyplyne.cli.options import (
    Directory,
    Env,
    File,
    ParamFiles,
    Params,
    Ranges,
    Targets,
    change_directory,
    parse_params,
)
from pyplyne.cli.outcomes import Outcomes
from pyplyne.cli.reporting import is_live, listed
from pyplyne.cli.unattended import (
    Force,
    KeepGoing,
    LogFormat,
    Memory,
    NoCache,
    Quiet,
    Retries,
    Scheduler,
    Timeout,
    Wait,
)
from pyplyne.diagnostics import UsageError
from pyplyne.processes.signals import exiting_on_signals
from pyplyne.runner.options import Options
from pyplyne.runner.record import BUSY

_LEFT_AS_THEY_WERE = {
    "done": "Those done already were left as the unfinished backfill made them, even if a database or a file that "
    "Python reads has changed. To refresh them, run this again once it has finished, or add --force, which "
    "also repeats appends.",
    "skipped": "Those skipped have made their appends, which the pipeline's Python or its other writes could undo, so "
    "none of their steps ran. --force runs them again, appends included.",
}


def command(
    file: File,
    over: Ranges,
    jobs: Annotated[int | None, typer.Option("--jobs", "-j", min=1, metavar="N", help="Runs at a time.")] = None,
    memory: Memory = None,
    target: Targets = None,
    param: Params = None,
    param_files: ParamFiles = None,
    env: Env = None,
    directory: Directory = None,
    force: Force = False,
    no_cache: NoCache = False,
    keep_going: KeepGoing = False,
    retries: Retries = 0,
    timeout: Timeout = None,
    wait: Wait = False,
    quiet: Quiet = False,
    log_format: LogFormat = "text",
    scheduler: Scheduler = None,
) -> None:
    """Run a pipeline for each value of a parameter.

    One that was interrupted or partly failed resumes. No value appends twice without --force.
    """
    change_directory(directory)
    runs, params = combinations(over), with_environment(parse_params(param, param_files), env, file)
    for name in parse_params(param, ()).keys() & runs[0].keys():
        raise UsageError(f"{name} is set by both --param and --over")
    params = {name: value for name, value in params.items() if name not in runs[0]}
    options = Options(target or (), cache=not no_cache, force=force, keep_going=keep_going, retries=retries)
    options = options._replace(memory=memory_for(file, memory))
    request = RunRequest(file, params, options, timeout, wait, scheduler)
    outcomes, counts, failed, start = Outcomes(log_format, quiet), Counter[str](), set[str](), time.perf_counter()
    up_to_date = 0
    if (link := examine(request, runs)) and (scheduler or (jobs or 1) > 1):
        outcomes.note("in_order", f"the runs share {link}, so they go one at a time")
    with (
        exiting_on_signals(),
        _progress_bar(len(runs), is_live() and not quiet and log_format == "text") as advancing,
        closing(backfill(request, runs, jobs, chained=link is not None)) as replies,
    ):
        for values, reply in replies:
            counts[reply.record.status] += 1
            up_to_date += reply.record.is_up_to_date
            failed.update(() if reply.record.ok else [label(values)])
            with advancing():
                outcomes(label(values), reply)
    counts["not started"] = len(runs) - counts.total()
    shown = {"ran": counts["ok"] - up_to_date, "up to date": up_to_date, **counts, "ok": 0}
    words = {"done": "done already"}
    text = ", ".join(f"{count} {words.get(status, status)}" for status, count in shown.items() if count)
    text = f"backfill: {text} in {time.perf_counter() - start:.2f} s"
    if failed:
        text += f"; run it again for {listed([name for name in map(label, runs) if name in failed])}"
    for status, note in _LEFT_AS_THEY_WERE.items():
        if counts[status]:
            text += f"\n{note}"
    outcomes.note("backfill_finished", text, urgent=bool(failed), ok=not failed, counts=+counts)
    raise typer.Exit(0 if not failed else BUSY if len(failed) == counts["busy"] else 1)


@contextmanager
def _progress_bar(total: int, shown: bool) -> Iterator[Callable[[], AbstractContextManager[None]]]:
    """Gives a context that counts one run, and in which the bar is out of the way."""
    if not shown:
        yield nullcontext
        return
    from rich import progress
    from rich.console import Console

    columns = progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn()
    console = Console(file=sys.stderr)
    with progress.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=total)

        @contextmanager
        def advancing() -> Iterator[None]:
            bar.advance(task)
            bar.stop()
            yield
            bar.start()

        yield advancing
