"""What SIGINT, SIGTERM and a timeout do to this process."""

import _thread
import faulthandler
import os
import signal
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Self

GRACE_SECONDS = 5.0  # for code that doesn't give way, before the process is ended without it
REPEAT_SECONDS = 0.25
LONGEST_TIMEOUT = 1e9  # timers overflow not far above this
_TIMEOUT, _OVER = 255, 254  # sent down the pipe that Python writes signal numbers to

Handler = Callable[[int], object]  # is given the signal's number
_interrupt_handlers: list[Handler] = []  # the last is in force


@contextmanager
def handling(*, interrupt: Handler | None = None, terminate: Handler | None = None) -> Iterator[None]:
    """Handles SIGINT and SIGTERM for the length of a block in the main thread."""
    with ExitStack() as undo:
        if interrupt:
            _take_interrupts()
            undo.callback(_interrupt_handlers.__delitem__, slice(len(_interrupt_handlers), None))
            _interrupt_handlers.append(interrupt)
        if terminate:
            before = signal.signal(signal.SIGTERM, lambda number, _: terminate(number))
            undo.callback(signal.signal, signal.SIGTERM, before)
        yield


@cache
def _take_interrupts() -> None:
    """Once and for good: Polars puts its own handler in front when it loads, and setting ours again would undo that."""

    def dispatch(number: int, frame: object) -> None:
        if not _interrupt_handlers:
            raise KeyboardInterrupt
        _interrupt_handlers[-1](number)

    signal.signal(signal.SIGINT, dispatch)
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=_restore_defaults)


def _restore_defaults() -> None:
    """Or a signal for a process that the program forks would stop the run."""
    _interrupt_handlers.clear()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.set_wakeup_fd(-1)


def _signal_main_thread(number: int) -> None:
    if sys.platform == "win32":
        signal.raise_signal(number)
    else:
        signal.pthread_kill(threading.main_thread().ident or 0, number)


@contextmanager
def _resending_dropped(kind: type[BaseException], raised_for: list[int]) -> Iterator[None]:
    """Python drops what a handler raises while a finalizer runs. The last signal of `raised_for` is then sent again."""
    over, report = threading.Event(), sys.unraisablehook

    def resend(number: int) -> None:
        if not over.wait(REPEAT_SECONDS):
            _signal_main_thread(number)

    def hook(dropped: "sys.UnraisableHookArgs") -> None:
        if raised_for and isinstance(dropped.exc_value, kind):
            _thread.start_new_thread(resend, (raised_for.pop(),))  # `threading` may be what the finalizer interrupted
        else:
            report(dropped)

    sys.unraisablehook = hook
    try:
        yield
    finally:
        over.set()
        sys.unraisablehook = report


@contextmanager
def exiting_on_signals() -> Iterator[None]:
    """For a process that only hands out work: a signal unwinds it once, and it exits as a shell expects."""
    raised_for: list[int] = []

    def leave(number: int) -> None:
        if not isinstance(sys.exception(), SystemExit):
            raised_for.append(number)
            sys.exit(128 + number)

    with _resending_dropped(SystemExit, raised_for), handling(interrupt=leave, terminate=leave):
        yield


def block_interrupts(blocked: bool) -> None:
    """In this thread, and in the children that it starts."""
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_BLOCK if blocked else signal.SIG_UNBLOCK, [signal.SIGINT])


def ignore_interrupts() -> None:
    """Except within `handling`. Call it before Polars is loaded."""
    _take_interrupts()
    _interrupt_handlers.append(lambda number: None)
    block_interrupts(False)


@contextmanager
def interruptible() -> Iterator[None]:
    """The first Ctrl-C raises KeyboardInterrupt. Others would break the cleaning up, and are ignored."""
    raised_for: list[int] = []

    def raise_once(number: int) -> None:
        if not raised_for:
            raised_for.append(number)
            raise KeyboardInterrupt

    with _resending_dropped(KeyboardInterrupt, raised_for), handling(interrupt=raise_once):
        yield


@contextmanager
def postponing_interrupts() -> Iterator[None]:
    missed: list[int] = []
    with handling(interrupt=missed.append):
        yield
    if missed:
        signal.raise_signal(signal.SIGINT)


class Stopped(KeyboardInterrupt):
    """Like Ctrl-C, it passes through the program's `except Exception`."""

    def __init__(self, message: str, status: str, exit: int) -> None:
        super().__init__(message)
        self.status, self.exit = status, exit


class Stopper:
    """Raises Stopped in the main thread. If that doesn't end the block, calls `on_forced_exit` and ends the process.

    Python runs signal handlers only between its own instructions, and a Polars query gives way to SIGINT alone. So a
    thread watches for every cause and turns it into SIGINT.
    """

    def __init__(self, timeout: float | None, on_forced_exit: Callable[[Stopped], object]) -> None:
        self.timeout, self.on_forced_exit = timeout and min(timeout, LONGEST_TIMEOUT), on_forced_exit
        self._cause: int | None = None
        self._raised: weakref.ref[Stopped] | None = None
        self._over = threading.Event()

    def stopped(self) -> Stopped | None:
        if self._cause is None:
            return None
        if self._cause == _TIMEOUT:
            return Stopped(f"timed out after {self.timeout:g} s", "timed out", 1)
        return Stopped(f"stopped by {signal.Signals(self._cause).name}", "stopped", 128 + self._cause)

    def disarm(self) -> None:
        """What is left of the block runs to its end."""
        self._over.set()

    def __enter__(self) -> Self:
        self._undo = undo = ExitStack()
        self._listening, self._telling = os.pipe()
        undo.callback(os.close, self._listening)
        undo.callback(os.close, self._telling)
        self._threads = [threading.Thread(target=self._watch, daemon=True)]
        if self.timeout:
            self._threads.append(threading.Thread(target=self._count_down, daemon=True))
            # This one needs no turn at the interpreter, which a long C call may never give up.
            faulthandler.dump_traceback_later(self.timeout + 2 * GRACE_SECONDS, file=2, exit=True)
        undo.enter_context(handling(interrupt=self._interrupt, terminate=self._interrupt))
        if sys.platform != "win32":
            os.set_blocking(self._telling, False)
            undo.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(self._telling))
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.disarm()
        os.write(self._telling, bytes([_OVER]))
        for thread in self._threads:
            thread.join()
        if self.timeout:
            faulthandler.cancel_dump_traceback_later()
        self._undo.close()

    def _count_down(self) -> None:
        if not self._over.wait(self.timeout):
            os.write(self._telling, bytes([_TIMEOUT]))

    def _watch(self) -> None:
        while (cause := os.read(self._listening, 1)[0]) not in (signal.SIGINT, signal.SIGTERM, _TIMEOUT, _OVER):
            pass
        if self._over.is_set():
            return
        self._cause = self._cause or cause
        for _ in range(int(GRACE_SECONDS / REPEAT_SECONDS)):  # a query that starts after a signal never sees it
            _signal_main_thread(signal.SIGINT)
            if self._over.wait(REPEAT_SECONDS):
                return
        stop = self.stopped()
        assert stop
        try:
            self.on_forced_exit(stop)
        finally:
            os._exit(stop.exit)

    def _interrupt(self, number: int) -> None:
        """A second exception would cut short the clearing up, so there is one only if the first was swallowed."""
        if self._over.is_set() or (self._raised and self._raised()):
            return
        self._cause = self._cause or number
        if isinstance(raised_by_polars := sys.exception(), KeyboardInterrupt):
            raised_by_polars.__cause__ = self._new_stop()
        else:
            raise self._new_stop()

    def _new_stop(self) -> Stopped:
        stop = self.stopped()
        assert stop
        self._raised = weakref.ref(stop)
        return stop
