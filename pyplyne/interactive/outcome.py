"""A snippet's result as plain data, which can pass between processes."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from pyplyne.diagnostics import Diagnostic, Phase, UsageError, hint_of
from pyplyne.processes.signals import interruptible

if TYPE_CHECKING:
    from pyplyne.session import PyPlyneExecutionResult

T = TypeVar("T")


class Outcome(NamedTuple):
    """All but the last field are the server's JSON."""

    ok: bool = True
    filename: str | None = None
    stdout: str = ""
    stderr: str = ""
    result: str | None = None
    error: str | None = None
    phase: Phase | None = None
    traceback: str = ""
    shapes: Mapping[str, str] | None = None
    diagnostic: dict[str, Any] | None = None
    exit_status: int | str | None = None  # given to sys.exit

    @property
    def message(self) -> str | None:
        """The diagnostic, or else the value."""
        return self.diagnostic["display"] if self.diagnostic else self.result


class StatementDone(NamedTuple):
    """What a child tells its front end along the way, in case it dies."""

    names: list[str]
    entry: bytes  # of the journal


def failure(error_type: str, message: str, hint: str | None = None, phase: Phase = "runtime") -> Outcome:
    """One that has no place in the source."""
    diagnostic = Diagnostic(message, phase, hint=hint, error_type=error_type).masked()
    return Outcome(False, error=error_line(diagnostic), phase=phase, diagnostic=diagnostic.as_dict())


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


def _bare_message(diagnostic: Diagnostic) -> str:
    """A message from Python code starts with its type, which here has a field of its own."""
    kind, _, rest = diagnostic.message.partition(": ")
    return rest if kind == diagnostic.error_type else diagnostic.message


def error_line(diagnostic: Diagnostic) -> str:
    return f"{diagnostic.error_type}: {_bare_message(diagnostic)}"


def outcome_of(result: "PyPlyneExecutionResult", shown: str | None = None) -> Outcome:
    error, diagnostic = result.error, result.diagnostic
    outcome = Outcome(True, result.filename, result.stdout, result.stderr, shown, shapes=result.shapes)
    if error is None or diagnostic is None:
        return outcome
    return outcome._replace(
        ok=False,
        error=error_line(diagnostic),
        phase=result.phase,
        traceback=result.traceback,
        diagnostic=diagnostic.as_dict() | {"message": _bare_message(diagnostic)},
        exit_status=_exit_status(error.code) if isinstance(error, SystemExit) else None,
    )


def _exit_status(code: object) -> int | str:
    return code if isinstance(code, int) else str(code) if code else 0
