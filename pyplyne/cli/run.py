"""`pyplyne run`."""

from typing import Annotated, Literal

import typer

from pyplyne.cli.options import Directory, Env, File, ParamFiles, Params, Targets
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


def command(
    file: File,
    target: Targets = None,
    param: Params = None,
    param_files: ParamFiles = None,
    env: Env = None,
    format: Annotated[Literal["table", "csv", "json"], typer.Option(help="How targets are printed.")] = "table",
    directory: Directory = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would run and why. Run nothing.")] = False,
    no_write: Annotated[bool, typer.Option("--no-write", help="Compute everything, but change no output.")] = False,
    explain: Annotated[bool, typer.Option("--explain", help="Show where plans are fused and cut.")] = False,
    summary: Annotated[str | None, typer.Option(metavar="FILE", help="Write the run's record as JSON.")] = None,
    force: Force = False,
    no_cache: NoCache = False,
    watch: Annotated[bool, typer.Option("--watch", help="Run again when the code or an input changes.")] = False,
    jobs: Annotated[
        int | None, typer.Option("--jobs", "-j", min=1, metavar="N", help="Run this many cached calls at a time.")
    ] = None,
    memory: Memory = None,
    keep_going: KeepGoing = False,
    retries: Retries = 0,
    timeout: Timeout = None,
    wait: Wait = False,
    quiet: Quiet = False,
    log_format: LogFormat = "text",
    traceback: Annotated[bool, typer.Option("--traceback", help="Show Python's traceback of a failure.")] = False,
    pdb: Annotated[bool, typer.Option("--pdb", help="Open Python's debugger where the run fails.")] = False,
    scheduler: Scheduler = None,
    sandbox: Annotated[bool, typer.Option("--sandbox", help="Confine a pipeline that you don't trust.")] = False,
    allow_read: Annotated[list[str] | None, typer.Option(metavar="DIR", help="Let the sandbox read here.")] = None,
    allow_write: Annotated[list[str] | None, typer.Option(metavar="DIR", help="Let the sandbox write here.")] = None,
    allow_import: Annotated[
        list[str] | None, typer.Option(metavar="MODULE", help="Let the sandbox import this.")
    ] = None,
) -> None:
    """Run a pipeline, or only what some targets need."""
    options = dict(locals())
    from pyplyne.cli.running import run_command

    raise typer.Exit(run_command(**options))
