"""Errors that name the file and the cause. They are masked here, as exported Python gets them with nothing between."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager

import polars as pl

from pyplyne.diagnostics import LabelledMessage, PermanentError, did_you_mean, hint_of, with_hint
from pyplyne.secrets import redact
from pyplyne.secrets.urls import remember_url


class BadFile(ValueError):
    """A file whose contents can't be read as a table."""


def bad_file(file: str, cause: str, hint: str | None = None, line: int | None = None) -> BadFile:
    return with_hint(BadFile(redact(f"{file}, line {line}: {cause}" if line else f"{file}: {cause}")), hint)


@contextmanager
def naming(action: str, label: str) -> Iterator[None]:
    """Turns a library's failure into "can't ACTION LABEL: cause"."""
    remember_url(label)
    try:
        yield
    except (BadFile, ImportError, MemoryError):
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        if any(isinstance(part, LabelledMessage) for part in error.args):
            raise
        cause = getattr(error, "strerror", None) or re.split(r"\n\s*\n", str(error).strip())[0]
        builtin = isinstance(error, OSError | TypeError) and type(error).__module__ == "builtins"
        kind = type(error) if builtin or isinstance(error, PermanentError) else ValueError
        message = LabelledMessage(redact(f"can't {action} {label}: {' '.join(cause.split())}"))
        raise with_hint(kind(message), hint_of(error)) from None


def refuse_unknown(verb: str, given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            hint = did_you_mean(name, known) or f"its options are {', '.join(sorted(known)) or 'none'}"
            raise with_hint(TypeError(f"{verb} has no option {name}"), hint)
