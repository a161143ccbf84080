"""What a run says on standard error: diagnostics, live progress and the summary."""

import os
import sys
import threading
import time
from collections import Counter
from collections.abc import Sequence

from pyplyne.diagnostics import CompileError, Diagnostic, UsageError, hint_of
from pyplyne.runner.options import Listener
from pyplyne.runner.record import NodeRecord, RunRecord
from pyplyne.secrets import redact

MOST_LINES, MOST_NAMES = 12, 8
_COLOURS = {"error": 31, "failed": 31, "warning": 33, "skipped": 33, "ran": 32, "wrote": 32, "ok": 32, "cached": 2}


def _painted(word: str) -> str:
    wanted = sys.stderr.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return f"\x1b[{_COLOURS[word.strip()]}m{word}\x1b[0m" if wanted else word


def _say(text: str) -> None:
    sys.stdout.flush()
    print(text, file=sys.stderr, flush=True)


def show_diagnostic(diagnostic: Diagnostic) -> None:
    _say(diagnostic.display().replace(diagnostic.severity, _painted(diagnostic.severity), 1))


def diagnostics_of(refusal: CompileError | UsageError) -> Sequence[Diagnostic]:
    if isinstance(refusal, CompileError):
        return refusal.diagnostics
    return [Diagnostic(str(refusal), "compile", hint=hint_of(refusal), error_type="UsageError")]


def show_refusal(refusal: CompileError | UsageError) -> None:
    for diagnostic in diagnostics_of(refusal):
        show_diagnostic(diagnostic)


class Reporter(Listener):
    """Says only what went wrong."""

    def report(self, diagnostic: Diagnostic) -> None:
        if diagnostic.severity == "error":
            show_diagnostic(diagnostic)

    def ended(self, record: RunRecord) -> None:
        pass


class TextReporter(Reporter):
    def __init__(self) -> None:
        self.progress = _Progress() if sys.stderr.isatty() and os.environ.get("TERM") != "dumb" else None

    def working_on(self, names: Sequence[str], *, python: bool = False) -> None:
        if self.progress:
            self.progress.show(None if python else _listed(names))

    def retrying(self, node: NodeRecord, error: BaseException, seconds: float) -> None:
        self.working_on((), python=True)
        _say(redact(f"{node.name} failed ({type(error).__name__}: {error}); trying again in {seconds:g} s"))

    def report(self, diagnostic: Diagnostic) -> None:
        self.working_on((), python=True)
        show_diagnostic(diagnostic)

    def ended(self, record: RunRecord) -> None:
        self.working_on((), python=True)
        groups: dict[tuple[str, str], list[str]] = {}
        for node in record.nodes:
            if node.status in ("ran", "failed", "skipped"):
                groups.setdefault((node.status, node.reason), []).append(node.name)
        lines = [
            f"{_painted(f'{status:7}')} {_listed(names)} ({redact(why)})" for (status, why), names in groups.items()
        ]
        if len(lines) > MOST_LINES:
            lines[MOST_LINES - 1 :] = ["        and more, which --summary FILE lists"]
        if record.outputs:
            lines.append(f"outputs {_listed(record.outputs)}")
        counts = Counter(node.status.replace("_", " ") for node in record.nodes)
        tally = ", ".join(f"{count} {status}" for status, count in counts.items()) or "nothing to do"
        _say("\n".join([*lines, f"{_painted('ok' if record.ok else 'failed')}: {tally} in {record.seconds:.2f} s"]))


def _listed(names: Sequence[str]) -> str:
    more = len(names) - MOST_NAMES
    return ", ".join(names) if more <= 1 else f"{', '.join(names[:MOST_NAMES])} and {more} more"


class _Progress:
    """One line that is redrawn while a step takes its time, and is gone before anything else is written."""

    def __init__(self) -> None:
        self.text: str | None = None
        self.since, self.drawn, self.lock = 0.0, False, threading.Lock()
        threading.Thread(target=self._tick, daemon=True).start()

    def show(self, text: str | None) -> None:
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
