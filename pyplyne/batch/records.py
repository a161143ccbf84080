"""A run's record as plain data, which can be stored and sent between processes."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from pyplyne.diagnostics import CompileError, Diagnostic, UsageError, hint_of
from pyplyne.runner.record import RunRecord

# `RunRecord.as_json`, with the command's "exit" status and a "status": ok, failed, refused, timed out, stopped or
# killed; busy or done for a run that didn't start; running for one that hasn't ended.
Record = dict[str, Any]
BUSY = 75


class Unstarted(Exception):
    """A run has ended before any of its program ran."""

    def __init__(self, record: Record) -> None:
        self.record = record


def diagnostics_of(refusal: CompileError | UsageError) -> Sequence[Diagnostic]:
    if isinstance(refusal, CompileError):
        return refusal.diagnostics
    return [Diagnostic(str(refusal), "compile", hint=hint_of(refusal), error_type="UsageError")]


def blank(status: str, exit: int | None, errors: Sequence[Diagnostic] = ()) -> Record:
    """For a run with no nodes to show."""
    listed = [error.as_dict() for error in errors]
    return RunRecord({}).as_json() | {"ok": exit == 0, "status": status, "exit": exit, "errors": listed}


def refused(refusal: CompileError | UsageError) -> Record:
    return blank("refused", 2, diagnostics_of(refusal))


def killed(message: str) -> Record:
    return blank("killed", 1, [trouble(message, "Killed")])


def crashed(status: int) -> Record:
    """`status` is a process's: negative for a signal."""
    return killed(f"the run's process ended with {f'signal {-status}' if status < 0 else f'status {status}'}")


def trouble(message: str, error_type: str, hint: str | None = None) -> Diagnostic:
    """An error that has no place in the program."""
    return Diagnostic(message, "runtime", hint=hint, error_type=error_type)


def of_run(run: RunRecord) -> Record:
    record, exit = run.as_json(), 0 if run.ok else 1
    for position, (error, diagnostic) in enumerate(run.failures):
        if diagnostic is None:
            code = error.code if isinstance(error, SystemExit) else None
            exit = code if isinstance(code, int) else exit
            message = f"the program exited with status {code}" if isinstance(code, int) else str(error)
            kind = "Stopped" if isinstance(error, KeyboardInterrupt) else type(error).__name__
            record["errors"][position] = trouble(message or kind, kind).as_dict()
    return record | {"status": "ok" if run.ok else "failed", "exit": exit}


def tally(record: Record) -> str:
    counts = Counter(node["status"].replace("_", " ") for node in record["nodes"])
    return ", ".join(f"{count} {status}" for status, count in counts.items())


def shown_params(record: Record) -> str:
    return " ".join(f"{name}={value}" for name, value in record["params"].items())
