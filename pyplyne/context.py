"""What the running program shares with whoever runs it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType
from typing import TYPE_CHECKING, NamedTuple

from pyplyne.compiler.program import LIBRARY
from pyplyne.secrets import redact

if TYPE_CHECKING:
    from pyplyne.executor.queue import JobQueue


class Site(NamedTuple):
    """A place in compiled .ply code."""

    filename: str
    position: tuple[int, int | None, int | None, int | None]  # as `co_positions` gives it

    @classmethod
    def of(cls, frame: FrameType, instruction: int) -> "Site":
        from itertools import islice

        line, *rest = next(islice(frame.f_code.co_positions(), instruction // 2, None))
        return cls(frame.f_code.co_filename, (line or frame.f_lineno, *rest))  # type: ignore[arg-type]


class Observer:
    """Hears what a program has to report. The runner replaces it to locate and record each report."""

    def warn(self, message: str, site: Site | None) -> None:
        place = f"{site.filename}:{site.position[0]}: " if site else ""
        print(redact(f"{place}warning: {message}"), file=sys.stderr)

    def checked(self, message: str, failures: int, site: Site | None) -> None:
        """A `check` has seen all its rows."""

    def opening(self, path: str) -> None:
        """A reader has been given this path or pattern."""

    def unrepeatable(self) -> None:
        """The running statement has made a table that could differ next time."""

    def hidden_files(self) -> frozenset[str]:
        """Absolute paths that a glob must pass over, as this or a later statement writes them."""
        return frozenset()

    def region(self) -> "JobQueue | None":
        """Where table work is to be gathered. With none, it is done as it comes."""
        return None


observer: ContextVar[Observer] = ContextVar("observer", default=Observer())  # noqa: B039 (it has no state)
_site: ContextVar[Site | None] = ContextVar("site", default=None)


def current_site() -> Site | None:
    """The verb on whose behalf we are working."""
    if site := _site.get():
        return site
    frame: FrameType | None = sys._getframe(1)
    while frame and LIBRARY not in frame.f_globals:
        frame = frame.f_back
    return Site.of(frame, frame.f_lasti) if frame else None


@contextmanager
def on_behalf_of(site: Site | None) -> Iterator[None]:
    """For a verb's work that happens after its call has returned. Errors and reports point at that call."""
    token = _site.set(site)
    try:
        yield
    except Exception as error:
        if site and not hasattr(error, "ply_site"):
            error.ply_site = site  # type: ignore[attr-defined]
        raise
    finally:
        _site.reset(token)


def warn(message: str) -> None:
    observer.get().warn(message, current_site())


def report_check(message: str, failures: int) -> None:
    observer.get().checked(message, failures, current_site())
