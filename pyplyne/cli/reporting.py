"""What a run says on standard error: diagnostics, live progress and the summary, or else JSON events."""

import json
import os
import sys
import threading
import time
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime

from pyplyne.diagnostics import CompileError, Diagnostic, UsageError
from pyplyne.runner import events
from pyplyne.runner.record import ErrorRecord, NodeRecord, RunRecord, TaskRecord, diagnostics_of
from pyplyne.runner.recorder import Recorder
from pyplyne.secrets import redact, redact_data, shorten

MOST_LINES, MOST_NAMES = 12, 8
_RED, _YELLOW, _GREEN, _FAINT = 31, 33, 32, 2
_COLOURS = {"warning": _YELLOW, "skipped": _YELLOW, "ran": _GREEN, "ok": _GREEN, "done": _FAINT}


def is_live() -> bool:
    return sys.stderr.isatty() and os.environ.get("TERM") != "dumb"


def painted(word: str) -> str:
    wanted = is_live() and not os.environ.get("NO_COLOR")
    return f"\x1b[{_COLOURS.get(word.strip(), _RED)}m{word}\x1b[0m" if wanted else word


def say(text: str) -> None:
    _write(redact(text))


def _write(text: str) -> None:
    sys.stdout.flush()
    print(f"{text}\n", end="", file=sys.stderr, flush=True)  # in one write, as other processes share the stream


def show_diagnostic(diagnostic: Diagnostic) -> None:
    say(diagnostic.display().replace(diagnostic.severity, painted(diagnostic.severity), 1))


def show_error(error: ErrorRecord) -> None:
    say(error.display.replace("error", painted("error"), 1))


def show_refusal(refusal: CompileError | UsageError) -> None:
    for diagnostic in diagnostics_of(refusal):
        show_diagnostic(diagnostic)


def log_event(event: str, **fields: object) -> None:
    now = datetime.now(UTC).isoformat(timespec="milliseconds")
    _write(json.dumps({"time": now, "event": event, **redact_data(fields)}))


def reporter_for(log_format: str, quiet: bool) -> "Reporter":
    if log_format == "json":
        return JsonReporter(quiet)
    return Reporter() if quiet else TextReporter()


class Reporter:
    """A listener that says only what went wrong."""

    def __init__(self) -> None:
        self.so_far = Recorder({})

    def __call__(self, event: events.Event) -> None:
        if isinstance(event, events.RunStarted):
            self.so_far = Recorder(event.params)
        self.so_far(event)
        self.show(event)

    def show(self, event: events.Event) -> None:
        match event:
            case events.Reported(_, diagnostic) if diagnostic.severity == "error":
                show_diagnostic(diagnostic)
            case events.RunFinished(record):
                for error in _unreported(record):
                    show_error(error)

    def note(self, kind: str, text: str) -> None:
        """Something that was asked for."""
        say(text)

    def pause(self) -> None:
        """Something else is about to write to the terminal."""

    def working_on(self) -> list[str]:
        return [self.so_far.nodes[index].name for index in self.so_far.working_on]


def _unreported(record: RunRecord) -> list[ErrorRecord]:
    """A node's error is reported when it happens."""
    return [error for error in record.errors if record.status == "refused" or not error.filename]


class JsonReporter(Reporter):
    def __init__(self, quiet: bool) -> None:
        super().__init__()
        self.quiet = quiet

    def show(self, event: events.Event) -> None:
        nodes = self.so_far.nodes
        match event:
            case events.WaitingForLock(holder):
                self._log("waiting", holder=holder)
            case events.RunStarted(params):
                self._log("run_started", params=params)
            case events.NodeStarted() | events.PassStarted():
                self._log("working", nodes=self.working_on())
            case events.NodeFinished(index, status) if nodes[index].kind != "import" or status == "failed":
                self._log("node_finished", **nodes[index].as_json())
            case events.ItemsFinished(index, items) if not self.quiet:
                for item in items:
                    self._log("task_finished", **item.as_json(index) | {"node": nodes[index].name})
            case events.Retrying(index, text, seconds, item):
                self._log("retrying", name=_task_name(nodes[index].name, item), error=text, seconds=seconds)
            case events.Reported(_, diagnostic):
                self._log(diagnostic.severity, node=diagnostic.node, **diagnostic.as_dict())
            case events.RunFinished(record):
                for error in _unreported(record):
                    self._log("error", node=None, **error._asdict())
                shown = record.as_json()
                self._log("run_finished", **{key: shown[key] for key in ("ok", "status", "exit", "seconds", "outputs")})

    def note(self, kind: str, text: str) -> None:
        log_event(kind, text=text)

    def _log(self, event: str, **fields: object) -> None:
        if event == "error" or not self.quiet:
            log_event(event, **fields)


class TextReporter(Reporter):
    def __init__(self) -> None:
        super().__init__()
        self.progress = _Progress() if is_live() else None
        self.bar: _Bar | None = None

    def show(self, event: events.Event) -> None:
        match event:
            case events.WaitingForLock(holder):
                say(f"waiting for {holder}")
            case events.NodeStarted(may_print=True):
                self.pause()
            case events.NodeStarted() | events.PassStarted() if self.progress:
                self.progress.show(listed(self.working_on()))
            case events.ItemsFound(index, count) if self.progress and count:
                self.pause()
                self.bar = _Bar(redact(self.so_far.nodes[index].name), count)
            case events.ItemsFinished(_, items) if self.bar:
                self.bar.advance(items)
            case events.NodeFinished() if self.bar:
                self.pause()
            case events.Retrying(index, error, seconds, item):
                if not self.bar:
                    self.pause()
                say(
                    f"{_task_name(self.so_far.nodes[index].name, item)} failed ({error}); trying again in {seconds:g} s"
                )
            case events.Reported(_, diagnostic):
                self.pause()
                show_diagnostic(diagnostic)
            case events.RunFinished(record):
                self.pause()
                super().show(event)
                if record.nodes or record.ok:
                    say(_summary(record))

    def pause(self) -> None:
        if self.progress:
            self.progress.show(None)
        if self.bar:
            self.bar.close()
            self.bar = None


def _summary(record: RunRecord) -> str:
    groups: dict[tuple[str, str], list[str]] = {}
    for node in record.nodes:
        if node.status in ("ran", "failed", "skipped"):
            groups.setdefault((node.status, node.reason), []).append(node.name)
    lines = [f"{painted(f'{status:7}')} {listed(names)} ({why})" for (status, why), names in groups.items()]
    lines += [line for node in record.nodes if node.status != "cached" for line in _task_lines(node)]
    if len(lines) > MOST_LINES:
        lines[MOST_LINES - 1 :] = ["        and more, which --summary FILE lists"]
    if record.outputs:
        lines.append(f"outputs {listed(record.outputs)}")
    if record.withheld:
        lines.append(f"not written: {listed(record.withheld)}")
    last = f"{painted(record.status)}: {record.tally() or 'nothing to do'} in {record.seconds:.2f} s"
    return "\n".join([*lines, last])


def _task_lines(node: NodeRecord) -> list[str]:
    if not node.tasks:
        return []
    counts = Counter(task.status for task in node.tasks)
    failed = [task for task in node.tasks if task.status == "failed"]
    return [
        f"tasks   {node.name}: {', '.join(f'{count} {status}' for status, count in counts.items())}",
        *(
            f"{painted('failed ')} {_task_name(node.name, task.name)} ({shorten(task.error or '', 200)})"
            for task in failed
        ),
    ]


def _task_name(node: str, item: str | None) -> str:
    return node if item is None else f"{node}[{item}]"


def listed(names: Sequence[str]) -> str:
    more = len(names) - MOST_NAMES
    return ", ".join(names) if more <= 1 else f"{', '.join(names[:MOST_NAMES])} and {more} more"


class _Bar:
    """Items done and time left. What Python prints meanwhile appears above it."""

    def __init__(self, name: str, count: int) -> None:
        from rich import progress
        from rich.console import Console

        self._left = count
        self._display = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(),
            progress.TextColumn("left"),
            console=Console(stderr=True, soft_wrap=True, markup=False, highlight=False, emoji=False),
            speed_estimate_period=float("inf"),
            transient=True,
            redirect_stdout=sys.stdout.isatty(),
        )
        self._task = self._display.add_task(name, total=count)
        self._display.start()

    def advance(self, items: Sequence[TaskRecord]) -> None:
        self._left -= len(items)
        if all(item.status == "cached" for item in items):  # they say nothing of how long the others take
            self._display.tasks[0].completed += len(items)
        else:
            self._display.advance(self._task, len(items))
        if self._left <= 0:
            self.close()

    def close(self) -> None:
        self._display.stop()


class _Progress:
    """One line that is redrawn while a step takes its time, and is gone before anything else is written."""

    def __init__(self) -> None:
        self.text: str | None = None
        self.since, self.drawn, self.lock = 0.0, False, threading.Lock()
        self.thread = threading.Thread(target=self._tick, daemon=True)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """A sandbox's process gets one of its own."""
        return _Progress, ()

    def show(self, text: str | None) -> None:
        if text and self.thread.ident is None:  # no sooner, as a sandbox has to come before any thread
            self.thread.start()
        with self.lock:
            self.text, self.since = text, time.monotonic()
            if self.drawn:
                self.drawn = False
                print("\r\x1b[K", end="", file=sys.stderr, flush=True)

    def _tick(self) -> None:
        while True:
            time.sleep(0.1)
            with self.lock:
                seconds = time.monotonic() - self.since
                if self.text and seconds > 0.1:
                    line = f"{'⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏'[int(seconds * 10) % 10]} {seconds:.1f} s  {self.text}"
                    width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
                    print(f"\r\x1b[K{shorten(line, width - 1)}", end="", file=sys.stderr, flush=True)
                    self.drawn = True
