"""`pyplyne run`."""

import sys
from contextlib import nullcontext
from typing import Annotated, Literal

import typer

from pyplyne.cli.options import Directory, File, Params, Targets, change_directory, parse_params
from pyplyne.cli.reporting import Reporter, TextReporter, diagnostics_of
from pyplyne.cli.results import print_plan, print_values, printing_aside, write_record
from pyplyne.diagnostics import CompileError, UsageError
from pyplyne.runner.options import Options
from pyplyne.runner.record import RunRecord
from pyplyne.secrets import redact


def command(
    file: File,
    target: Targets = None,
    param: Params = None,
    format: Annotated[Literal["table", "csv", "json"], typer.Option(help="How targets are printed.")] = "table",
    directory: Directory = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would run and why. Run nothing.")] = False,
    explain: Annotated[bool, typer.Option("--explain", help="Show where plans are fused and cut.")] = False,
    summary: Annotated[str | None, typer.Option(metavar="FILE", help="Write the run's record as JSON.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Compute everything again, and store it.")] = False,
    no_cache: Annotated[bool, typer.Option("--no-cache", help="Neither read nor write stored results.")] = False,
    watch: Annotated[bool, typer.Option("--watch", help="Run again when the code or an input changes.")] = False,
    keep_going: Annotated[bool, typer.Option("--keep-going", help="Finish independent branches.")] = False,
    retries: Annotated[int, typer.Option(min=0, metavar="N", help="Try a failed step again, with back-off.")] = 0,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Report nothing but errors.")] = False,
    traceback: Annotated[bool, typer.Option("--traceback", help="Show Python's traceback of a failure.")] = False,
) -> None:
    """Run a pipeline, or only what some targets need."""
    change_directory(directory)
    params = parse_params(param)
    reporter = Reporter() if quiet else TextReporter()
    options = Options(
        target or (),
        dry_run=dry_run,
        explain=explain,
        cache=not no_cache,
        force=force,
        keep_going=keep_going,
        retries=retries,
        listener=reporter,
    )

    def once() -> int:
        with nullcontext() if format == "table" else printing_aside():
            record = _run(file, params, options, summary)
        reporter.working_on((), python=True)
        if traceback:
            _show_tracebacks(record)
        if record.explanation:
            print(redact("\n".join(record.explanation)), file=sys.stderr)
        if dry_run:
            print_plan(record)
        elif record.ok or record.values:
            print_values(record.values, format)
        reporter.ended(record)
        return _status(record)

    if watch:
        from pyplyne.cli.watch import keep_running

        keep_running(file, params, once)
    raise typer.Exit(once())


def _run(file: str, params: dict[str, str], options: Options, summary: str | None) -> RunRecord:
    from pyplyne.runner.loading import load
    from pyplyne.runner.run import run

    record = RunRecord({})
    try:
        loaded = load(file, params)
        record = run(loaded, options)
    except (CompileError, UsageError) as refusal:
        record.failures += [(refusal, diagnostic) for diagnostic in diagnostics_of(refusal)]
        raise
    finally:
        if summary:
            write_record(record, summary)
    return record


def _show_tracebacks(record: RunRecord) -> None:
    from traceback import format_exception

    for error, _ in record.failures:
        print(redact("".join(format_exception(error))), end="", file=sys.stderr)


def _status(record: RunRecord) -> int:
    for error, _ in record.failures:
        if isinstance(error, KeyboardInterrupt):
            return 130
        if isinstance(error, SystemExit):
            if isinstance(error.code, int):
                return error.code
            print(redact(str(error.code)), file=sys.stderr)
    return 0 if record.ok else 1
