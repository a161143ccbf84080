"""Says where in the program an exception came from."""

import re
from collections.abc import Callable, Mapping
from itertools import pairwise

from pyplyne.context import Site, late_site
from pyplyne.diagnostics import Call, CompileError, Diagnostic, did_you_mean, hint_of
from pyplyne.source import Source, Span

SourceFinder = Callable[[str], Source | None]  # by the file name of compiled code


def site_of(error: BaseException, source_of: SourceFinder) -> Site | None:
    """The verb that a late error was traced to, or else the innermost .ply code in its traceback."""
    site = next(reversed(_sites(error, source_of)), None)
    late = late_site(error)
    if late is None or not source_of(late.filename):
        return site
    # A verb that is called again for new types fails inside its own argument, which is more exact.
    return site if site and site.filename == late.filename and _within(site, late) else late


def _sites(error: BaseException, source_of: SourceFinder) -> list[Site]:
    sites, entry = [], error.__traceback__
    while entry:
        if source_of(entry.tb_frame.f_code.co_filename):
            sites.append(Site.of(entry.tb_frame, entry.tb_lasti))
        entry = entry.tb_next
    return sites


def _call_of(error: BaseException, source_of: SourceFinder) -> Call | None:
    """The place at which the traceback leaves the statement for a lambda that is written elsewhere."""
    for outer, inner in pairwise(_sites(error, source_of)):
        if (outer.filename != inner.filename or not _within(inner, outer)) and (source := source_of(outer.filename)):
            return None if late_site(error) else Call(source, source.span_of_bytes(*outer.position))
    return None


def _within(inner: Site, outer: Site) -> bool:
    (a, b, c, d), (e, f, g, h) = ([part or 0 for part in site.position] for site in (inner, outer))
    return (e, g) <= (a, c) and (b, d) <= (f, h)


def diagnose(
    error: BaseException,
    source_of: SourceFinder,
    fallback: tuple[Source, Span] | None = None,
    names: Mapping[str, object] | None = None,
) -> Diagnostic:
    """`fallback` is the running statement, and `names` what it could have meant."""
    if isinstance(error, CompileError):
        return error.diagnostic
    source, span = fallback or (None, None)
    if (site := site_of(error, source_of)) and (found := source_of(site.filename)):
        source, span = found, found.span_of_bytes(*site.position)
    kind = type(error).__name__
    if type(error).__module__.startswith("polars") and isinstance(error, Exception):
        from pyplyne.plan.errors import explain

        error = explain(error)
    hint = hint_of(error) or _python_hint(error, source_of, names or {})
    return Diagnostic(_message(error), "runtime", source, span, hint, None, kind).reached_by(_call_of(error, source_of))


def _message(error: BaseException) -> str:
    """Ours are whole sentences. One from Python code needs its type: `KeyError: 'id'`."""
    text = str(error)
    frame = _last_frame(error)
    if late_site(error) or hint_of(error) or (frame and frame[2].startswith("pyplyne.")):
        return error.args[0] if isinstance(error, KeyError) and error.args and isinstance(error.args[0], str) else text
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def _python_hint(error: BaseException, source_of: SourceFinder, names: Mapping[str, object]) -> str | None:
    frame = _last_frame(error)
    if frame and not source_of(frame[0]) and not re.match(r"(pyplyne|polars|importlib)\b", frame[2]):
        return f"it was raised at {frame[0]}:{frame[1]}"
    if isinstance(error, NameError) and error.name:
        from pyplyne.catalogue import FUNCTIONS, VERBS

        return did_you_mean(error.name, [*names, *VERBS, *FUNCTIONS])
    if isinstance(error, AttributeError) and error.name:
        return did_you_mean(error.name, dir(error.obj))
    if isinstance(error, ModuleNotFoundError):
        stem = (error.name or "").replace(".", "/")
        return f"install it, or put {stem}.py or {stem}.ply beside the pipeline"
    return None


def _last_frame(error: BaseException) -> tuple[str, int, str] | None:
    """Its file, line and module."""
    entry = error.__traceback__
    while entry and entry.tb_next:
        entry = entry.tb_next
    return entry and (entry.tb_frame.f_code.co_filename, entry.tb_lineno, entry.tb_frame.f_globals.get("__name__", ""))
