"""What a run says on standard error: diagnostics, live progress and the summary, or else JSON events."""

import json
import os
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from pyplyne.batch.records import Record, tally
from pyplyne.batch.records import diagnostics_of as diagnostics_of
from pyplyne.batch.witness import Witness
from pyplyne.diagnostics import CompileError, Diagnostic, UsageError
from pyplyne.runner.record import NodeRecord
from pyplyne.secrets import redact

MOST_LINES, MOST_NAMES = 12, 8
_RED, _YELLOW, _GREEN, _FAINT = 31, 33, 32, 2
_COLOURS = {"warning": _YELLOW, "skipped": _YELLOW, "ran": _GREEN, "ok": _GREEN, "done": _FAINT}


def is_live() -> bool:
    return sys.stderr.isatty() and os.environ.get("TERM") != "dumb"


def painted(word: str) -> str:
    wanted = is_live() and not os.environ.get("NO_COLOR")
    return f"\x1b[{_COLOURS.get(word.strip(), _RED)}m{word}\x1b[0m" if wanted else word


def say(text: str) -> None:
    sys.stdout.flush()
    print(f"{text}\n", end="", file=sys.stderr, flush=True)  # in one write, as other processes share the stream


def show_diagnostic(diagnostic: Diagnostic) -> None:
    say(diagnostic.display().replace(diagnostic.severity, painted(diagnostic.severity), 1))


def show_error(error: Mapping[str, Any]) -> None:
    """One of a record's."""
    say(error["display"].replace("error", painted("error"), 1))


def show_refusal(refusal: CompileError | UsageError) -> None:
    for diagnostic in diagnostics_of(refusal):
        show_diagnostic(diagnostic)


def log_event(event: str, **fields: object) -> None:
    say(json.dumps({"time": datetime.now(UTC).isoformat(timespec="milliseconds"), "event": event, **fields}))


def reporter_for(log_format: str, quiet: bool) -> "Reporter":
    if log_format == "json":
        return JsonReporter(quiet)
    return Reporter() if quiet else TextReporter()


class Reporter(Witness):
    """Says only what went wrong."""

    def report(self, diagnostic: Diagnostic) -> None:
        if diagnostic.severity == "error":
            show_diagnostic(diagnostic)

    def note(self, kind: str, text: str) -> None:
        """Something that was asked for."""
        say(text)

    def pause(self) -> None:
        """Something else is about to write to the terminal."""

    def ended(self, record: Record) -> None:
        for error in _unreported(record):
            show_error(error)


def _unreported(record: Record) -> list[dict[str, Any]]:
    """A node's error is reported when it happens."""
    return [error for error in record["errors"] if record["status"] == "refused" or not error["filename"]]


class JsonReporter(Reporter):
    def __init__(self, quiet: bool) -> None:
        self.quiet = quiet

    def _log(self, event: str, **fields: object) -> None:
        if event == "error" or not self.quiet:
            log_event(event, **fields)

    def waiting(self, holder: str) -> None:
        self._log("waiting", holder=holder)

    def started(self, params: Mapping[str, Any]) -> None:
        self._log("run_started", params=params)

    def working_on(self, names: Sequence[str], *, python: bool = False) -> None:
        super().working_on(names)
        self._log("working", nodes=list(names))

    def finished(self, node: NodeRecord) -> None:
        self._log("node_finished", **node.as_json())

    def retrying(self, node: NodeRecord, error: BaseException, seconds: float) -> None:
        self._log("retrying", name=node.name, error=redact(f"{type(error).__name__}: {error}"), seconds=seconds)

    def report(self, diagnostic: Diagnostic) -> None:
        self._log(diagnostic.severity, node=diagnostic.node, **diagnostic.as_dict())

    def note(self, kind: str, text: str) -> None:
        log_event(kind, text=text)

    def ended(self, record: Record) -> None:
        for error in _unreported(record):
            self._log("error", node=None, **error)
        self._log("run_finished", **{name: record[name] for name in ("ok", "status", "exit", "seconds", "outputs")})


class TextReporter(Reporter):
    def __init__(self) -> None:
        self.progress = _Progress() if is_live() else None

    def waiting(self, holder: str) -> None:
        say(f"waiting for {holder}")

    def working_on(self, names: Sequence[str], *, python: bool = False) -> None:
        super().working_on(names)
        if self.progress:
            self.progress.show(None if python else listed(names))

    def pause(self) -> None:
        if self.progress:
            self.progress.show(None)

    def retrying(self, node: NodeRecord, error: BaseException, seconds: float) -> None:
        self.pause()
        say(redact(f"{node.name} failed ({type(error).__name__}: {error}); trying again in {seconds:g} s"))

    def report(self, diagnostic: Diagnostic) -> None:
        self.pause()
        show_diagnostic(diagnostic)

    def ended(self, record: Record) -> None:
        self.pause()
        super().ended(record)
        if record["nodes"] or record["ok"]:
            say(_summary(record))


def _summary(record: Record) -> str:
    groups: dict[tuple[str, str], list[str]] = {}
    for node in record["nodes"]:
        if node["status"] in ("ran", "failed", "skipped"):
            groups.setdefault((node["status"], node["reason"]), []).append(node["name"])
    lines = [f"{painted(f'{status:7}')} {listed(names)} ({why})" for (status, why), names in groups.items()]
    if len(lines) > MOST_LINES:
        lines[MOST_LINES - 1 :] = ["        and more, which --summary FILE lists"]
    if record["outputs"]:
        lines.append(f"outputs {listed(record['outputs'])}")
    last = f"{painted(record['status'])}: {tally(record) or 'nothing to do'} in {record['seconds']:.2f} s"
    return "\n".join([*lines, last])


def listed(names: Sequence[str]) -> str:
    more = len(names) - MOST_NAMES
    return ", ".join(names) if more <= 1 else f"{', '.join(names[:MOST_NAMES])} and {more} more"


class _Progress:
    """One line that is redrawn while a step takes its time, and is gone before anything else is written."""

    def __init__(self) -> None:
        self.text: str | None = None
        self.since, self.drawn, self.lock = 0.0, False, threading.Lock()
        self.thread = threading.Thread(target=self._tick, daemon=True)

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
                    print(f"\r\x1b[K{line[: width - 1]}", end="", file=sys.stderr, flush=True)
                    self.drawn = True
