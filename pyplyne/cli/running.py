"""What `pyplyne run` does with its options. It loads no typer, which takes longer than an up-to-date run."""

import json
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import NamedTuple

from pyplyne import observation
from pyplyne.batch.environments import with_environment
from pyplyne.batch.execution import Execution, RunRequest
from pyplyne.batch.settings import memory_for, settings_for
from pyplyne.batch.supervisor import supervise
from pyplyne.cli.arguments import change_directory, parse_params
from pyplyne.cli.output import print_plan, print_values, printing_aside, write_output
from pyplyne.cli.reporting import Reporter, reporter_for
from pyplyne.diagnostics import UsageError, with_hint
from pyplyne.runner.events import RunFinished
from pyplyne.runner.options import Options, RevealedPaths
from pyplyne.runner.record import RunRecord

_Confine = Callable[[Execution], AbstractContextManager[Execution]]


class _Showing(NamedTuple):
    format: str
    summary: str | None
    traceback: bool
    pdb: bool


def run_command(
    file: str,
    *,
    target: Sequence[str] | None = None,
    param: Sequence[str] | None = None,
    param_files: Sequence[str] | None = None,
    env: str | None = None,
    format: str = "table",
    directory: str | None = None,
    dry_run: bool = False,
    no_write: bool = False,
    explain: bool = False,
    summary: str | None = None,
    force: bool = False,
    no_cache: bool = False,
    watch: bool = False,
    jobs: int | None = None,
    memory: str | None = None,
    keep_going: bool = False,
    retries: int = 0,
    timeout: float | None = None,
    wait: bool = False,
    quiet: bool = False,
    log_format: str = "text",
    traceback: bool = False,
    pdb: bool = False,
    scheduler: str | None = None,
    sandbox: bool = False,
    allow_read: Sequence[str] | None = None,
    allow_write: Sequence[str] | None = None,
    allow_import: Sequence[str] | None = None,
) -> int:
    """Gives the exit status."""
    change_directory(directory)
    confine: _Confine = nullcontext
    if pdb and (sandbox or scheduler):
        raise UsageError(f"--pdb can't be combined with {'--sandbox' if sandbox else '--scheduler'}")
    if sandbox:
        from pyplyne.batch.sandboxed import sandboxed
        from pyplyne.runner.sandbox.policy import policy_for

        if scheduler or watch:
            raise UsageError(f"--sandbox can't be combined with {'--watch' if watch else '--scheduler'}")
        policy = policy_for(file, allow_read or (), allow_write or (), allow_import or ())
        confine = partial(sandboxed, policy=policy)
    elif allow_read or allow_write or allow_import:
        raise with_hint(UsageError("the --allow options confine nothing by themselves"), "add --sandbox")
    observation.allow_kernel()
    options = Options(
        target or (),
        dry_run=dry_run,
        explain=explain,
        cache=not no_cache,
        force=force,
        write=not no_write,
        keep_going=keep_going,
        retries=retries,
        watched=RevealedPaths(set(), set()) if watch else None,
        jobs=1 if pdb or sandbox else jobs or settings_for(file).parallel_jobs or 1,
        memory=memory_for(file, memory),
    )
    request = RunRequest(
        file, with_environment(parse_params(param, param_files), env, file), options, timeout, wait, scheduler
    )
    showing = _Showing(format, summary, traceback, pdb)
    once = partial(_run_once, request, reporter_for(log_format, quiet), showing, confine)
    if options.watched:
        from pyplyne.cli.watch import keep_running

        keep_running(file, request.params, options.watched, once)
    return once()


def _run_once(request: RunRequest, reporter: Reporter, showing: _Showing, confine: _Confine) -> int:
    def conclude(record: RunRecord) -> int:
        reporter(RunFinished(record))
        if showing.summary:
            write_output(json.dumps(record.as_json(), indent=2).encode(), showing.summary, request.file)
        return record.exit or 0

    try:
        with confine(_Foreground(request, reporter, showing)) as execution:
            record = supervise(execution, conclude)
            execution.present()
    except UsageError as refusal:
        record = RunRecord.refused(refusal)
    return conclude(record)


class _Foreground(Execution):
    def __init__(self, request: RunRequest, reporter: Reporter, showing: _Showing) -> None:
        super().__init__(request, reporter)
        self.reporter, self.showing = reporter, showing
        self.result: RunRecord | None = None

    def execute(self) -> RunRecord:
        try:
            with nullcontext() if self.showing.format == "table" else printing_aside():
                self.result = super().execute()
                return self.result
        finally:
            self.reporter.pause()

    def present(self) -> None:
        if (result := self.result) is None or result.status == "refused":
            return
        if self.showing.traceback:
            from traceback import format_exception

            for error, _ in result.failures:
                self.reporter.note("traceback", "".join(format_exception(error)).rstrip())
        if result.explanation:
            self.reporter.note("explanation", "\n".join(result.explanation))
        if self.request.options.dry_run:
            print_plan(result)
        elif result.ok or result.values:
            print_values(result.values, self.showing.format)
        sys.stdout.flush()
        if self.showing.pdb and (errors := [error for error, diagnostic in result.failures if diagnostic]):
            from pyplyne.cli.debugger import post_mortem

            program = self.loaded.program
            if not post_mortem(errors[0], {source.name for source in (program.source, *program.modules.values())}):
                self.reporter.note("pdb", "there is nothing to debug: none of the program's Python was running")
