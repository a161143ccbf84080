"""A snippet's result as plain data, which can pass between processes."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from pyplyne.diagnostics import Diagnostic, Phase, UsageError, hint_of
from pyplyne.processes.signals import interruptible
from pyplyne.runner.record import ErrorRecord

if TYPE_CHECKING:
    from pyplyne.session import PyPlyneExecutionResult

T = TypeVar("T")


class Outcome(NamedTuple):
    filename: str | None = None
    stdout: str = ""
    stderr: str = ""
    result: str | None = None
    traceback: str = ""
    shapes: Mapping[str, str] | None = None
    diagnostic: ErrorRecord | None = None
    exit_status: int | str | None = None  # given to sys.exit

    @property
    def ok(self) -> bool:
        return self.diagnostic is None

    @property
    def message(self) -> str | None:
        """The diagnostic, or else the value."""
        return self.diagnostic.display if self.diagnostic else self.result

    def as_json(self) -> dict[str, object]:
        data = {"ok": self.ok, **self._asdict(), "error": None, "phase": None}
        del data["exit_status"]
        if error := self.diagnostic:
            data |= {
                "error": f"{error.error_type}: {error.message}",
                "phase": error.phase,
                "diagnostic": error._asdict(),
            }
        return data


class StatementDone(NamedTuple):
    """What a child tells its front end along the way, in case it dies."""

    names: list[str]
    entry: bytes  # of the journal


def failure(error_type: str, message: str, hint: str | None = None, phase: Phase = "runtime") -> Outcome:
    """One that has no place in the source."""
    return Outcome(diagnostic=ErrorRecord.of(Diagnostic(message, phase, hint=hint, error_type=error_type)))


def attempt(action: Callable[..., T], *arguments: object) -> T | Outcome:
    """Ctrl-C stops it. An error outside any snippet may be ours, but is no reason to lose the session."""
    try:
        with interruptible():
            return action(*arguments)
    except KeyboardInterrupt:
        return failure("KeyboardInterrupt", "interrupted")
    except Exception as error:
        phase: Phase = "compile" if isinstance(error, UsageError) else "runtime"
        return failure(type(error).__name__, str(error), hint_of(error), phase)


def error_record(diagnostic: Diagnostic) -> ErrorRecord:
    """A message from Python code starts with its type, which here has a field of its own."""
    record = ErrorRecord.of(diagnostic)
    return record._replace(message=record.message.removeprefix(f"{record.error_type}: "))


def outcome_of(result: "PyPlyneExecutionResult", shown: str | None = None) -> Outcome:
    status: int | str | None = None
    if isinstance(error := result.error, SystemExit):
        status = error.code if isinstance(error.code, int) else str(error.code or "") or 0
    diagnostic = result.diagnostic and error_record(result.diagnostic)
    return Outcome(
        result.filename, result.stdout, result.stderr, shown, result.traceback, result.shapes, diagnostic, status
    )
