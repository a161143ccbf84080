"""In a run that changes no output, a reader gets what a real run would give it, or is refused."""

import os
from collections.abc import Callable
from functools import cached_property

from pyplyne.dag.places import is_pattern
from pyplyne.diagnostics import with_hint
from pyplyne.stores.locations import FileLocation, LocalPath, Location, WebAddress
from pyplyne.stores.preview import Preview, current_preview

UnaffectedBy = Callable[[Location], bool]  # a reader's proof that a write to its store leaves its rows alone


class NotWritten(RuntimeError):
    def __init__(self, reader: str, output: str) -> None:
        super().__init__(f"{reader} would miss the write to {output}, which this run leaves out")
        with_hint(self, "use the name of the table that is written, or choose targets that don't need this statement")


def without_stand_ins(preview: Preview) -> list[Location]:
    return [each for each in preview.others if isinstance(each, Location)]


def affects(preview: Preview, location: Location | None) -> bool:
    """None stands for any place."""
    if location is None:
        return bool(preview.files or preview.others)
    return bool(_missed_by(preview, location) or (location.local_path and preview.paths.touches(location.local_path)))


def refuse_if_withheld(location: Location, is_unaffected_by: UnaffectedBy | None = None) -> None:
    if (preview := current_preview()) and (missed := _missed_by(preview, location, is_unaffected_by)):
        raise NotWritten("this reader", missed)


def _missed_by(preview: Preview, location: Location, is_unaffected_by: UnaffectedBy | None = None) -> str | None:
    """An output that it may see, and whose stand-in it couldn't read."""
    others = without_stand_ins(preview)
    if isinstance(location, WebAddress):
        return next((each.name for each in others if location.is_spoilt_by(each)), None)
    files = () if isinstance(location, LocalPath) else map(LocalPath, preview.files)
    near = (each for each in (*others, *files) if location.overlaps(each))
    return next((each.name for each in near if not (is_unaffected_by and is_unaffected_by(each))), None)


class PreviewedPath(LocalPath):
    """Lists the files that a real run would find by now."""

    def __init__(self, name: str, preview: Preview) -> None:
        super().__init__(name)
        self._preview, base = preview, name
        while is_pattern(base) and not os.path.exists(preview.as_written(base)):
            base = os.path.dirname(base)
        self._base, self._mirror = base, preview.stand_in(base)

    @cached_property
    def _stand_ins(self) -> LocalPath:
        rest = self.name.removeprefix(self._base).lstrip(os.sep)
        return LocalPath(os.path.join(self._mirror, rest) if rest else self._mirror)

    @property
    def is_many(self) -> bool:
        return (self._stand_ins if os.path.exists(self._stand_ins.name) else LocalPath(self.name)).is_many

    def files(self) -> list[str]:
        kept = (file for file in LocalPath(self.name).files() if os.path.exists(self._preview.as_written(file)))
        inside = (file.removeprefix(self._mirror).lstrip(os.sep) for file in self._stand_ins.files())
        return sorted({*kept, *(os.path.join(self._base, name) if name else self._base for name in inside)})


def as_previewed(location: FileLocation) -> FileLocation:
    preview = current_preview()
    if preview and isinstance(location, LocalPath) and affects(preview, location):
        return PreviewedPath(location.name, preview)
    return location
