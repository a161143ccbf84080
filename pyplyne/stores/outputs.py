"""A glob that matches what the program is going to write."""

from collections.abc import Callable, Iterable, Mapping
from os.path import basename
from typing import NamedTuple

from pyplyne.context import observer
from pyplyne.dag.graph import Place
from pyplyne.dag.places import scheme_of
from pyplyne.diagnostics import with_hint
from pyplyne.stores.locations import BucketPath, FileLocation, Location, locate
from pyplyne.stores.paths import Exclude, prove_absent, without_excluded
from pyplyne.stores.pathset import PathSet


class OutputInGlob(ValueError):
    """Leaving the file out could lose its rows, and reading it could repeat them."""

    def __init__(self, glob: str, file: str, output: str) -> None:
        written = "this program writes" if file == output else f"is part of the output {output}"
        super().__init__(f"{glob} matches {file}, which {written}, and it isn't known to be an earlier run's result")
        left_out = output if file == output else f"{output}/*"
        with_hint(self, f'leave it out with exclude="{left_out}", or list it to read it: ["{output}", "{glob}"]')


class LaterOutputs(NamedTuple):
    """What a reader's statement, or a later one, is the first to write."""

    places: Callable[[], Iterable[Place]] = tuple
    has_made: Callable[[Location], bool] = lambda output: False  # as it is now, and without reading it

    def without_made(self, glob: FileLocation, files: list[str]) -> list[str]:
        outputs = self._among(glob, files)
        made = {output for output in set(outputs.values()) if self.has_made(output)}
        return [file for file in files if outputs.get(file) not in made] if made else files

    def without_listed(self, glob: FileLocation, files: list[str], listed: Iterable[Location]) -> list[str]:
        """Refuses any other output. `listed` is all that the same reader names, and a file among them is read there."""
        outputs = self._among(glob, files)
        named = {location.identity: location.name for location in listed}
        for file, output in outputs.items():
            if output.identity not in named:
                raise OutputInGlob(glob.name, file, output.name)
        others = {name for name in named.values() if name != glob.name}
        twice = PathSet(others).holders(files) if others and files != [glob.name] else {}
        left_out = {*outputs, *(file for file, name in twice.items() if basename(file) == basename(name))}
        files = [file for file in files if file not in left_out]
        observer.get().matched(glob, files)
        return files

    def _among(self, glob: FileLocation, files: list[str]) -> Mapping[str, Location]:
        """The output that each file belongs to, if any. To name an output is to ask for it."""
        if files == [glob.name]:
            return {}
        in_bucket = isinstance(glob, BucketPath)
        places = {p.path: p for p in self.places() if p.path and (scheme_of(p.path) is not None) == in_bucket}
        if not places:
            return {}
        owners = PathSet(places).holders(files)
        options = glob.storage_options if isinstance(glob, BucketPath) else None
        outputs = {path: locate(places[path].store, path, storage_options=options) for path in set(owners.values())}
        return {file: outputs[path] for file, path in owners.items() if outputs[path].identity != glob.identity}


def later_outputs() -> LaterOutputs:
    """Of the statement that is running."""
    found = observer.get().later_outputs()
    return found if isinstance(found, LaterOutputs) else LaterOutputs()


def files_to_read(
    location: FileLocation, exclude: Exclude = (), later: LaterOutputs | None = None, optional: bool = False
) -> list[str]:
    """Raises FileNotFoundError if there are none, unless they are `optional`.

    They may still include outputs that the reader must refuse.
    """
    files = location.files()
    if files != [location.name]:
        files = (later or later_outputs()).without_made(location, without_excluded(files, exclude))
    if not files and optional and location.local_path:
        prove_absent(location.local_path)
    if not (files or optional):
        raise location.nothing_found()
    return files
