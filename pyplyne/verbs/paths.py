"""`file`, `files` and `output`: the paths that commands and Python calls are given."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from contextvars import ContextVar
from pathlib import Path

from pyplyne import observation
from pyplyne.context import observer
from pyplyne.dag.places import is_pattern, scheme_of
from pyplyne.diagnostics import hint_of, with_hint
from pyplyne.observation.accesses import READ, REPLACE
from pyplyne.stores import paths
from pyplyne.stores.locations import LocalPath
from pyplyne.stores.outputs import files_to_read, later_outputs
from pyplyne.stores.preview import as_written, current_preview
from pyplyne.stores.preview_reads import as_previewed
from pyplyne.stores.staging import StagedOutput
from pyplyne.verbs.staged_paths import with_paths_replaced


def file(path: object) -> Path:
    text = as_written(_local(path, "file"))
    if not os.access(text, os.F_OK):
        error = paths.missing(text)
        raise with_hint(error, "for a pattern, write files(...)") if is_pattern(text) else error
    observer.get().reading(LocalPath(text))
    if observation.is_observing():  # a server that reads it for the call is out of our sight
        observation.note(text, READ)
        observation.mention([Path(text)])
    return Path(text)


def files(pattern: object, exclude: paths.Exclude = (), missing: str = "error") -> list[Path]:
    if missing not in ("error", "empty"):
        raise ValueError(f'missing= is "error" or "empty", not {missing!r}')
    given = pattern if isinstance(pattern, list | tuple) else [pattern]
    locations, found = [as_previewed(LocalPath(_local(each, "files"))) for each in given], []
    for location in locations:
        observer.get().reading(location)
        try:
            found += later_outputs().without_listed(location, files_to_read(location, exclude), locations)
        except FileNotFoundError:
            if missing == "error":
                raise
    matches = [Path(as_written(name)) for name in dict.fromkeys(found)]
    observation.mention(matches)
    return matches


def _local(path: object, verb: str) -> str:
    if scheme_of(text := paths.checked(path)):
        raise with_hint(ValueError(f"{verb} takes a path on this machine, not a URL"), "pass the URL as plain text")
    return text


class Production:
    """The outputs of one call."""

    def __init__(self) -> None:
        self.staged: dict[str, tuple[Path, StagedOutput]] = {}  # by real path, each with the path as it was given
        self.cleanup = ExitStack()

    @property
    def outputs(self) -> list[Path]:
        preview = current_preview()
        return [Path(preview.stand_in(real)) if preview else path for real, (path, _) in self.staged.items()]

    def stage(self, path: str) -> Path:
        if (real := os.path.realpath(path)) not in self.staged:
            try:
                staged = StagedOutput(path)
            except OSError as error:
                refusal = type(error)(f"can't write {path}: {error.strerror or error}")
                raise with_hint(refusal, hint_of(error)) from None
            self.cleanup.callback(staged.discard)
            self.staged[real] = Path(path), staged
        return Path(self.staged[real][1].path)

    def publish(self) -> None:
        """All or none, as far as that can be told beforehand."""
        everything = []
        for path, staged in self.staged.values():
            if os.path.islink(staged.path):  # it may lead elsewhere once moved, and the next run would write through it
                raise with_hint(OSError(f"the call made a link of {path}, and an output is a file"), "copy it instead")
            if os.path.isdir(staged.path):
                error = IsADirectoryError(f"the call made a folder of {path}, and an output is a file")
                raise with_hint(error, "for a folder, pass its plain path: what a cached call writes is observed")
            if not os.path.exists(staged.path):
                others = os.listdir(os.path.dirname(staged.path))
                hint = f"it wrote {min(others)} instead" if others else "it must use the path that output(...) gives"
                raise with_hint(FileNotFoundError(f"the call didn't write its output {path}"), hint)
            everything += [staged, *map(self._discarded_later, staged.companions())]
        for real, (_, staged) in self.staged.items():
            if not staged.is_stream:
                observer.get().claim_output(real)
        for staged in everything:
            staged.publish()
            observation.note(staged.destination, REPLACE, is_real=not staged.is_stream)

    def _discarded_later(self, staged: StagedOutput) -> StagedOutput:
        self.cleanup.callback(staged.discard)
        return staged

    def as_published(self, value: object) -> object:
        """A value that has the outputs' own paths wherever this one has their staged ones."""
        return with_paths_replaced(value, {staged.path: as_written(str(path)) for path, staged in self.staged.values()})


production: ContextVar[Production | None] = ContextVar("production", default=None)


def output(path: object) -> Path:
    if (current := production.get()) is None:
        error = ValueError("output(...) belongs among the arguments of the call that writes it")
        raise with_hint(error, 'as in save(model, output("model.pkl"))')
    with observation.unobserved():
        return current.stage(_local(path, "output"))


def producing(call: Callable[[], object]) -> object:
    """Makes a call, with its arguments, and publishes the outputs among those if it succeeds."""
    token = production.set(current := Production())
    try:
        value = call()
    except BaseException:
        with observation.unobserved():
            current.cleanup.close()
        raise
    finally:
        production.reset(token)
    if not current.staged:
        return value
    with observation.unobserved(), current.cleanup:
        value = current.as_published(value)
        current.publish()
    return value
