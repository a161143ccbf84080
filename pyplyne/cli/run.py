"""`pyplyne run`."""

from functools import partial
from typing import Annotated, Literal

import typer

from pyplyne.cli.options import Directory, File, Params, Targets, change_directory, parse_params
from pyplyne.cli.unattended import Force, KeepGoing, LogFormat, NoCache, Quiet, Retries, Scheduler, Timeout, Wait
from pyplyne.diagnostics import UsageError, with_hint


def command(
    file: File,
    target: Targets = None,
    param: Params = None,
    format: Annotated[Literal["table", "csv", "json"], typer.Option(help="How targets are printed.")] = "table",
    directory: Directory = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would run and why. Run nothing.")] = False,
    explain: Annotated[bool, typer.Option("--explain", help="Show where plans are fused and cut.")] = False,
    summary: Annotated[str | None, typer.Option(metavar="FILE", help="Write the run's record as JSON.")] = None,
    force: Force = False,
    no_cache: NoCache = False,
    watch: Annotated[bool, typer.Option("--watch", help="Run again when the code or an input changes.")] = False,
    keep_going: KeepGoing = False,
    retries: Retries = 0,
    timeout: Timeout = None,
    wait: Wait = False,
    quiet: Quiet = False,
    log_format: LogFormat = "text",
    traceback: Annotated[bool, typer.Option("--traceback", help="Show Python's traceback of a failure.")] = False,
    scheduler: Scheduler = None,
    sandbox: Annotated[bool, typer.Option("--sandbox", help="Confine a pipeline that you don't trust.")] = False,
    allow_read: Annotated[list[str] | None, typer.Option(metavar="DIR", help="Let the sandbox read here.")] = None,
    allow_write: Annotated[list[str] | None, typer.Option(metavar="DIR", help="Let the sandbox write here.")] = None,
    allow_import: Annotated[
        list[str] | None, typer.Option(metavar="MODULE", help="Let the sandbox import this.")
    ] = None,
) -> None:
    """Run a pipeline, or only what some targets need."""
    from pyplyne.batch.performer import Request
    from pyplyne.cli.reporting import reporter_for
    from pyplyne.cli.running import Showing, run_once
    from pyplyne.runner.options import Options

    change_directory(directory)
    policy = None
    if sandbox:
        from pyplyne.runner.sandbox.policy import policy_for

        if scheduler or watch:
            raise UsageError(f"--sandbox can't be combined with {'--watch' if watch else '--scheduler'}")
        policy = policy_for(file, allow_read or (), allow_write or (), allow_import or ())
    elif allow_read or allow_write or allow_import:
        raise with_hint(UsageError("the --allow options confine nothing by themselves"), "add --sandbox")
    options = Options(
        target or (),
        dry_run=dry_run,
        explain=explain,
        cache=not no_cache,
        force=force,
        keep_going=keep_going,
        retries=retries,
    )
    request = Request(file, parse_params(param), options, timeout, wait, scheduler)
    once = partial(run_once, request, reporter_for(log_format, quiet), Showing(format, summary, traceback), policy)
    if watch:
        from pyplyne.cli.watch import keep_running

        keep_running(file, request.params, once)
    raise typer.Exit(once())
