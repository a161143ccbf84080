"""What the running program shares with whoever runs it."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import count, islice
from types import FrameType, FunctionType
from typing import NamedTuple, TypeVar

from pyplyne.compiler.program import LIBRARY
from pyplyne.secrets import redact

E = TypeVar("E", bound=BaseException)


class Site(NamedTuple):
    """A place in compiled .ply code."""

    filename: str
    position: tuple[int, int | None, int | None, int | None]  # as `co_positions` gives it

    @classmethod
    def of(cls, frame: FrameType, instruction: int) -> "Site":
        line, *rest = next(islice(frame.f_code.co_positions(), instruction // 2, None))
        return cls(frame.f_code.co_filename, (line or frame.f_lineno, *rest))  # type: ignore[arg-type]


class CheckOutcome(NamedTuple):
    """Of one condition of a `check` that has seen all its rows."""

    message: str
    failures: int
    warns: bool = True  # failures don't fail its statement
    warning: str = ""  # the one that it gave


class CachedCall:
    """One evaluation of `cache expression` that has yet to be made."""

    __slots__ = ("expression", "form", "number", "path_parts", "receiver")
    _numbers = count()

    def __init__(self, expression: FunctionType, form: str, receiver: str | None, path_parts: tuple[str, ...]) -> None:
        self.expression = expression
        self.form = form  # the digest of its syntax
        self.receiver = receiver  # the variable whose method it calls, and which it may so change
        self.path_parts = path_parts  # the texts and variables that are only parts of paths and commands
        self.number = next(self._numbers)  # calls are made in this order

    def make(self) -> object:
        from pyplyne.figures import closing_finished
        from pyplyne.processes.trees import guarding_children

        try:
            with guarding_children(), closing_finished():
                return self.expression.__globals__[LIBRARY].auto(self.expression())
        except SystemExit as stop:
            message = f"this cached call tried to end the program with exit({stop.code!r}); have it return instead"
            raise RuntimeError(message).with_traceback(stop.__traceback__) from None


class Observer:
    """Hears what a program has to report. The runner replaces it to locate and record each report."""

    def warn(self, message: str, site: Site | None) -> None:
        place = f"{site.filename}:{site.position[0]}: " if site else ""
        print(redact(f"{place}warning: {message}"), file=sys.stderr)

    def checked(self, outcome: CheckOutcome) -> None:
        """A `check` has seen all its rows."""

    def input_files(self, path: str, expand: Callable[[], list[str]]) -> Mapping[str, str | None]:
        """The files that a reader is to read for a local path, each with the copy to read in its place, if any."""
        return dict.fromkeys(expand())

    def publishing_version(self, destination: str, version: Callable[[], str]) -> None:
        """As `publishing`, where only a part of the destination is staged."""

    def publishing(self, destination: str, staged: str) -> None:
        """The file or folder at `staged` is about to become this output."""

    def published(self, destination: str) -> None:
        """That output is in place."""

    def claim_output(self, path: str) -> None:
        """A call has written the `output(...)` with this real path. Raises if it had no right to."""

    def claim_rejects(self, path: str) -> bool:
        """A check is to set rows aside in this file. False if another has done so in this run."""
        return True

    def unrepeatable(self) -> None:
        """The running statement has made a table that could differ next time."""

    def reading(self, location: object) -> None:
        """A reader is about to open this `stores.locations.Location`."""

    def opened(self, source: object) -> None:
        """A reader has opened this `plan.protocols.TableSource`."""

    def matched(self, glob: object, files: list[str]) -> None:
        """This `stores.locations.Location` has given these files to a reader."""

    def committing(self, location: object) -> None:
        """A write that `publishing` won't tell of is about to change this `stores.locations.Location`."""

    def committed(self, location: object) -> None:
        """A write that `publishing` didn't tell of has changed this `stores.locations.Location`."""

    def later_outputs(self) -> object:
        """The `stores.outputs.LaterOutputs` of the running statement, if they are known."""
        return None

    def read_setting(self, variable: str | None) -> None:
        """The program has read this variable of the environment or, for None, the date."""

    def cached(self, call: CachedCall) -> object:
        return call.make()

    def tasks(self, calls: Sequence[CachedCall]) -> list[object]:
        """The values of a fan-out's items."""
        return [self.cached(call) for call in calls]

    def job_queue(self) -> object:
        """The executor's queue in which table work is to be gathered. With none, it is done as it comes."""
        return None


observer: ContextVar[Observer] = ContextVar("observer", default=Observer())  # noqa: B039 (it has no state)
memory: ContextVar[int | None] = ContextVar("memory", default=None)  # the budget that was set, in bytes
_site: ContextVar[Site | None] = ContextVar("site", default=None)


def current_site() -> Site | None:
    """The verb on whose behalf we are working."""
    if site := _site.get():
        return site
    frame: FrameType | None = sys._getframe(1)
    while frame and LIBRARY not in frame.f_globals:
        frame = frame.f_back
    return Site.of(frame, frame.f_lasti) if frame else None


class _SiteNote(str):
    """Tells where the verb is, for an error whose traceback doesn't lead there."""

    site: Site


def located(error: E, site: Site | None) -> E:
    if site and not late_site(error):
        note = _SiteNote(f"for the verb at {site.filename}:{site.position[0]}")
        note.site = site
        error.add_note(note)
    return error


def late_site(error: BaseException) -> Site | None:
    return next((note.site for note in getattr(error, "__notes__", ()) if isinstance(note, _SiteNote)), None)


@contextmanager
def on_behalf_of(site: Site | None) -> Iterator[None]:
    """For a verb's work that happens after its call has returned. Errors and reports point at that call."""
    token = _site.set(site)
    try:
        yield
    except Exception as error:
        located(error, site)
        raise
    finally:
        _site.reset(token)


def warn(message: str) -> None:
    observer.get().warn(message, current_site())
