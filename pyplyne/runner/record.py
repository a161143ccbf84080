"""What a run did, and the JSON in which that is shown and stored. Secrets are masked on the way to JSON."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from types import SimpleNamespace
from typing import Any, Literal, NamedTuple, Self

from pyplyne.context import CheckOutcome
from pyplyne.diagnostics import CompileError, Diagnostic, UsageError, hint_of
from pyplyne.runner.basis import RunBasis
from pyplyne.secrets import redact, redact_before_run, redact_data

FORMAT = 1
BUSY = 75  # the exit status of a run that found its lock taken
NodeStatus = Literal["ran", "cached", "failed", "skipped", "would_run"]
OutputState = Literal["written", "up_to_date", "not_written"]
# A run that is "busy", "done" by the backfill that is being resumed, or "skipped" for its appends, didn't start.
# Nor did one that is "blocked" by the failure of a job that it needs.
RunStatus = Literal[
    "running", "ok", "failed", "refused", "timed out", "stopped", "killed", "busy", "done", "skipped", "blocked"
]
SeenHeader = tuple[str, Mapping[str, str | None]]  # a source's masked label, and the type of each of its columns


class ErrorRecord(NamedTuple):
    """A diagnostic as text, which no longer needs its source."""

    phase: str
    error_type: str
    message: str
    filename: str | None
    line: int | None
    column: int | None
    source: str
    caret: str
    hint: str | None
    display: str

    @classmethod
    def of(cls, diagnostic: Diagnostic) -> Self:
        return cls(**diagnostic.as_dict())

    @classmethod
    def unlocated(cls, message: str, error_type: str, hint: str | None = None) -> Self:
        return cls.of(Diagnostic(message, "runtime", hint=hint, error_type=error_type))

    def without(self, literals: Sequence[str]) -> Self:
        """They are masked in the lines of the program that it quotes, with the carets left in place."""

        def masked(line: str) -> str:
            return reduce(lambda text, literal: text.replace(literal, "*" * len(literal)), literals, line)

        lines = (line if line.endswith(self.message) else masked(line) for line in self.display.split("\n"))
        return self._replace(source=masked(self.source), display="\n".join(lines))


class TaskRecord(NamedTuple):
    """One item of a fan-out."""

    name: str
    status: NodeStatus
    reason: str
    seconds: float = 0.0
    attempts: int = 1
    error: str | None = None

    def as_json(self, node: int) -> dict[str, Any]:
        reason = self.reason if self.status == "cached" else redact(self.reason)
        shown = redact(self.name), self.status, reason, round(self.seconds, 4), self.attempts, redact_data(self.error)
        return {"node": node, **dict(zip(self._fields, shown, strict=True))}


class PassRecord(NamedTuple):
    number: int
    nodes: Sequence[int]  # whose plans it computed together
    seconds: float | None = None  # None if it didn't end

    def as_json(self) -> dict[str, Any]:
        return self._asdict() | {"nodes": list(self.nodes), "seconds": self.seconds and round(self.seconds, 4)}


class Startup(NamedTuple):
    """Seconds that belong to no node."""

    program: float = 0.0  # reading and compiling it, and taking its lock
    libraries: float = 0.0


class InputRecord(NamedTuple):
    node: int
    path: str
    files: int
    rows: int | None

    def as_json(self) -> dict[str, Any]:
        return self._asdict() | {"path": redact(self.path)}


class OutputOutcome(NamedTuple):
    node: int
    path: str  # or a table and its database; for a path that only running would show, the code that makes it
    state: OutputState = "not_written"
    place: str | None = None  # its label in the graph, if it is there
    is_certain: bool = True  # that the writer will call it so
    is_result: bool = False  # its node ends by writing it, so it was given that node's rows
    time: float | None = None  # at which it was written

    def as_json(self) -> dict[str, Any]:
        return self._asdict() | {"path": redact(self.path), "place": self.place and redact(self.place)}


class NodeRecord(SimpleNamespace):
    UNREACHED = "the run stopped before it"

    def __init__(self, index: int, name: str, line: int, kind: str, code: str = "") -> None:
        self.index = index
        self.name = name
        self.line = line
        self.kind = kind
        self.code = code  # a digest, by which a writer is known in other runs even if its path changes
        self.status: NodeStatus = "skipped"
        self.reason = self.UNREACHED
        self.seconds = 0.0  # without passes, except in a record that doesn't list those
        self.rows: int | None = None  # where they were counted anyway
        self.passes: list[int] = []
        self.attempts = 1
        self.checks: list[CheckOutcome] = []
        self.warnings: list[str] = []
        self.error: str | None = None
        self.tasks: list[TaskRecord] = []  # in JSON they are the run's, which older readers pass over

    @property
    def is_set_param(self) -> bool:
        return self.kind == "param" and self.status in ("ran", "cached")

    def as_json(self) -> dict[str, Any]:
        data = vars(self) | {"seconds": round(self.seconds, 4), "checks": [check._asdict() for check in self.checks]}
        del data["tasks"]
        ours = {name: data.pop(name) for name in ("kind", "status", "code")}  # whatever a secret is
        return {**redact_data(data), **ours}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        node = cls(data["index"], data["name"], data["line"], data["kind"])
        unsaid = {"warns": data["status"] != "failed"}  # by release 0.1
        vars(node).update(data, checks=[CheckOutcome(**unsaid | check) for check in data["checks"]])
        return node

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.index, self.name, self.line, self.kind), vars(self)


class RunRecord(SimpleNamespace):
    def __init__(
        self,
        status: RunStatus = "running",
        exit: int | None = None,
        errors: list[ErrorRecord] | None = None,
        params: dict[str, object] | None = None,
    ) -> None:
        self.status = status
        self.exit = exit  # the command's status
        self.errors = errors or []
        self.params = params or {}
        self.nodes: list[NodeRecord] = []
        self.outputs: list[str] = []
        self.seconds = 0.0
        self.targets: list[str] = []
        self.startup = Startup()
        self.passes: list[PassRecord] = []
        self.inputs: list[InputRecord] = []
        self.writes: list[OutputOutcome] = []  # every output, whatever became of it

        # Only until it has ended: the nodes at work, each with its items done and in all if it fans out.
        self.working_on: dict[int, tuple[int, int] | None] = {}

        # Only in the process that ran it:
        self.values: dict[str, object] = {}  # of the names that were asked for
        self.failures: list[tuple[BaseException, Diagnostic | None]] = []  # None where it was stopped
        self.basis: RunBasis | None = None
        self.headers: dict[int, list[SeenHeader]] = {}  # by node; an up-to-date one has those that it once saw
        self.explanation: list[str] = []
        self.withheld: list[str] = []  # the outputs of a run that writes nothing

    @classmethod
    def refused(cls, refusal: CompileError | UsageError) -> Self:
        record = cls("refused", 2, list(map(ErrorRecord.of, diagnostics_of(refusal))))
        record.failures.append((refusal, None))
        return record

    @classmethod
    def killed(cls, message: str) -> Self:
        return cls("killed", 1, [ErrorRecord.unlocated(message, "Killed")])

    @property
    def ok(self) -> bool:
        return self.status in ("ok", "done", "skipped")

    @property
    def is_up_to_date(self) -> bool:
        """It succeeded with nothing to run."""
        return self.status == "ok" and all(node.status == "cached" for node in self.nodes)

    def cut_short(self, reason: str) -> None:
        """Fails the nodes that were at work."""
        for node in self.nodes:
            if node.index in self.working_on and node.status == "skipped":
                node.status, node.reason, node.error = "failed", reason, reason
        self.working_on = {}

    def counts(self) -> Counter[str]:
        return Counter(node.status for node in self.nodes)

    def step_counts(self) -> Counter[str]:
        """Without the parameters that were set, which are no work."""
        return Counter(node.status for node in self.nodes if not node.is_set_param)

    def warning_count(self) -> int:
        return sum(len(node.warnings) for node in self.nodes)

    def tally(self) -> str:
        return ", ".join(f"{count} {status.replace('_', ' ')}" for status, count in self.counts().items())

    def params_text(self) -> str:
        return " ".join(f"{name}={value}" for name, value in shown_params(self.params, redact).items())

    def as_json(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "ok": self.ok,
            "seconds": round(self.seconds, 4),
            "params": shown_params(self.params, redact),
            "nodes": [node.as_json() for node in self.nodes],
            "tasks": [task.as_json(node.index) for node in self.nodes for task in node.tasks],
            "outputs": redact_data(self.outputs),
            "targets": redact_data(self.targets),
            "startup": {part: round(seconds, 4) for part, seconds in self.startup._asdict().items()},
            "passes": [each.as_json() for each in self.passes],
            "inputs": [each.as_json() for each in self.inputs],
            "writes": [each.as_json() for each in self.writes],
            "errors": [error._asdict() for error in self.errors],
            "status": self.status,
            "exit": self.exit,
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        errors = [ErrorRecord(**error) for error in data["errors"]]
        nodes = list(map(NodeRecord.from_json, data["nodes"]))
        by_index = {node.index: node for node in nodes}
        for task in data.get("tasks", ()):
            by_index[task["node"]].tasks.append(TaskRecord(*(task[name] for name in TaskRecord._fields)))
        record = cls(data["status"], data["exit"], errors, data["params"])
        record.nodes, record.outputs, record.seconds = nodes, data["outputs"], data["seconds"]
        record.targets, record.startup = data.get("targets", []), Startup(**data.get("startup", {}))
        record.passes = [PassRecord(**each) for each in data.get("passes", ())]
        record.inputs = [InputRecord(**each) for each in data.get("inputs", ())]
        record.writes = [OutputOutcome(**each) for each in data.get("writes", ())]
        return record

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets what is in the JSON, as only this one knows which secrets to mask."""
        return self.from_json, (self.as_json(),)


def diagnostics_of(refusal: CompileError | UsageError) -> tuple[Diagnostic, ...]:
    if isinstance(refusal, CompileError):
        return refusal.diagnostics
    return (Diagnostic(str(refusal), "compile", hint=hint_of(refusal), error_type="UsageError"),)


def shown_params(params: Mapping[str, object], mask: Callable[[str], str] = redact_before_run) -> dict[str, object]:
    return {name: _shown(value, mask) for name, value in params.items()}


def _shown(value: object, mask: Callable[[str], str]) -> object:
    if value is None or isinstance(value, int) or (isinstance(value, float) and value - value == 0):
        return value
    return mask(value.isoformat() if hasattr(value, "isoformat") else str(value))
