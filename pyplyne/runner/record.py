"""What a run did."""

from dataclasses import dataclass, field
from typing import Any, Literal

from pyplyne.diagnostics import Diagnostic
from pyplyne.secrets import redact

Status = Literal["ran", "cached", "failed", "skipped", "would_run"]
FORMAT = 1


@dataclass
class NodeRecord:
    index: int
    name: str
    line: int
    kind: str
    status: Status = "skipped"
    reason: str = "the run stopped before it"
    seconds: float = 0.0  # its own, and that of the whole pass that computed it
    rows: int | None = None  # where they were counted anyway
    passes: list[int] = field(default_factory=list)
    attempts: int = 1
    checks: list[dict[str, Any]] = field(default_factory=list)  # each with its "message" and "failures"
    warnings: list[str] = field(default_factory=list)
    error: str | None = None

    def as_json(self) -> dict[str, Any]:
        return {**vars(self), "seconds": round(self.seconds, 4), "reason": redact(self.reason)}


@dataclass
class RunRecord:
    params: dict[str, object]
    nodes: list[NodeRecord] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    seconds: float = 0.0
    passes: int = 0
    failures: list[tuple[BaseException, Diagnostic | None]] = field(default_factory=list)  # None where it was stopped
    values: dict[str, object] = field(default_factory=dict)  # of the names that were asked for
    explanation: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not self.failures

    def as_json(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "ok": self.ok,
            "seconds": round(self.seconds, 4),
            "params": {name: _shown(value) for name, value in self.params.items()},
            "nodes": [node.as_json() for node in self.nodes],
            "outputs": self.outputs,
            "errors": [
                diagnostic.as_dict()
                if diagnostic
                else {"error_type": type(error).__name__, "message": redact(str(error))}
                for error, diagnostic in self.failures
            ],
        }


def _shown(value: object) -> object:
    if value is None or isinstance(value, int) or (isinstance(value, float) and value - value == 0):
        return value
    return redact(value.isoformat() if hasattr(value, "isoformat") else str(value))
