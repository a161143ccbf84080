"""Each output, and whether it is up to date, as far as that can be proved without running anything."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from itertools import islice
from typing import TYPE_CHECKING, Literal, NamedTuple

from pyplyne.batch.history import KEPT_RUNS
from pyplyne.batch.past import KnownOutput
from pyplyne.cache.causes import Cause, Why, shown_path
from pyplyne.cache.digests import digest, software
from pyplyne.cache.fingerprints import Look
from pyplyne.cache.results import Results
from pyplyne.cache.store import Store
from pyplyne.diagnostics import CompileError, UsageError
from pyplyne.runner.basis import NodeBasis, RunBasis, digest_of_files
from pyplyne.runner.loading import read_source
from pyplyne.runner.project import WHOLE_FOLDER
from pyplyne.secrets import MASK
from pyplyne.stores.locations import LocalPath
from pyplyne.stores.pathset import PathSet
from pyplyne.ui.project import ProjectRuns, RecordedPipeline

if TYPE_CHECKING:
    from pyplyne.cache.first_rows import FirstRows

_SECRET = "it is made from a secret, which its rows may show"
_looks: dict[str, Look] = {}  # a file is hashed once, though the cache can't be told


class Freshness(NamedTuple):
    state: Literal["up to date", "out of date", "missing", "not written", "not known"]
    reason: str = ""


class OutputView(NamedTuple):
    pipeline: str
    output: KnownOutput
    name: str  # of a local file, from the project's root
    freshness: Freshness
    params: str  # of the run that made it


def outputs_of(project: ProjectRuns, text: str, skipped: int, limit: int) -> list[OutputView]:
    """The last written come first."""
    outputs = _ProjectOutputs(project)
    found = outputs.once_each(outputs.matching(text, 2 * (skipped + limit)))
    return [outputs.view(*each) for each in islice(found, skipped, skipped + limit)]


class _ProjectOutputs:
    def __init__(self, project: ProjectRuns) -> None:
        self.project = project
        self._results = cache(lambda pipeline, id: RunResults(project.root, pipeline, id))
        self._judged: dict[tuple[str, str], Freshness] = {}

    def matching(self, text: str, limit: int) -> list[tuple[RecordedPipeline, KnownOutput]]:
        owners = {(each.history, each.name): each for each in self.project.pipelines.values()}
        found = [
            (owner, output)
            for history in {each.history for each in self.project.pipelines.values()}
            for output in history.outputs(text, limit)
            if (owner := owners.get((history, output.pipeline)))
        ]
        return sorted(found, key=lambda each: (-(each[1].written or 0), each[1].path, each[0].path))

    def once_each(
        self, found: Iterable[tuple[RecordedPipeline, KnownOutput]]
    ) -> Iterator[tuple[RecordedPipeline, KnownOutput]]:
        """A folder's run and a run of one of its files list the same output, and only the later knows it as it is."""
        of_folder: dict[str | None, bool] = {}
        for pipeline, output in found:
            file, is_folder = self._results(pipeline, output.run).file_of(output.path), pipeline.name == WHOLE_FOLDER
            if file is None or of_folder.setdefault(file, is_folder) == is_folder:
                yield pipeline, output

    def view(self, pipeline: RecordedPipeline, output: KnownOutput) -> OutputView:
        results, name = self._results(pipeline, output.run), output.path
        freshness, file = self._freshness(pipeline, output), results.file_of(output.path)
        if file and not os.path.isabs(name) and (os.path.lexists(file) or freshness.state == "missing"):
            name = self._from_root(file)
        return OutputView(pipeline.path, output, name, freshness, results.params)

    def _from_root(self, file: str) -> str:
        root = os.path.realpath(self.project.root)
        return os.path.relpath(file, root) if file.startswith(root + os.sep) else file

    def _freshness(self, pipeline: RecordedPipeline, output: KnownOutput) -> Freshness:
        """Its own, unless another pipeline's output that leads to it is worse."""
        if not output.is_made:
            return Freshness("not written", "no run has made it")
        if (key := (pipeline.path, output.path)) not in self._judged:
            results = self._results(pipeline, output.run)
            own = self._judged[key] = results.freshness(output.node)  # at once, as pipelines may form a circle
            if own.state == "up to date" and output.node is not None and len(self.project.pipelines) > 1:
                faults = filter(None, (self._fault_of(file, pipeline) for file in set(results.files_read(output.node))))
                self._judged[key] = min(faults, key=lambda fault: (fault.state == "not known", fault), default=own)
        return self._judged[key]

    def _fault_of(self, file: str, reader: RecordedPipeline) -> Freshness | None:
        alike = self._by_name.get(os.path.basename(file), ())
        writers = (
            (each, output) for each, output in alike if self._results(each, output.run).file_of(output.path) == file
        )
        if (
            not (last := next(writers, None))
            or last[0] is reader
            or (state := self._freshness(*last).state) == "up to date"
        ):
            return None
        if state == "not known":
            return Freshness(
                state, f"it isn't known whether {self._from_root(file)}, from {last[0].path}, is up to date"
            )
        return Freshness("out of date", f"{self._from_root(file)}, from {last[0].path}, is {state}")

    @cached_property
    def _by_name(self) -> dict[str, list[tuple[RecordedPipeline, KnownOutput]]]:
        found: dict[str, list[tuple[RecordedPipeline, KnownOutput]]] = {}
        for pipeline, output in self.matching("", KEPT_RUNS):
            if output.is_made:
                found.setdefault(os.path.basename(os.path.normpath(output.path)), []).append((pipeline, output))
        return found


class RunResults:
    """What one run left in files and in the cache, as it is now."""

    def __init__(self, root: str, pipeline: RecordedPipeline, id: int) -> None:
        self.pipeline, self.id = pipeline, id
        self.params = "".join(r.entry.record.params_text() for r in pipeline.history.between(pipeline.name, id, id))
        self.basis = basis = pipeline.history.basis(pipeline.name, id)
        path = os.path.realpath(os.path.join(root, pipeline.path))
        self.folder = path if os.path.isdir(path) else os.path.dirname(path)
        self.lack = "its run was too long ago, didn't end or didn't use the cache"
        if basis and os.path.realpath(basis.folder) != self.folder:
            self.basis, self.lack = None, "the project has been moved or copied since"
        self._own: dict[int, Freshness | None] = {}
        self._edit = cache(lambda: self.basis and _edit_since_run(self.basis))

    def freshness(self, index: int | None) -> Freshness:
        if not self.basis or index is None or index not in self.basis.nodes:
            return Freshness("not known", self.lack)
        results = Results(Store(self.folder, writable=False), self.pipeline.name)
        results.fingerprints.looks = _looks
        try:
            return self._judge(self.basis, index, results)
        finally:
            results.store.close()

    def _judge(self, basis: RunBasis, index: int, results: Results) -> Freshness:
        key = basis.nodes[index].key
        found = results.look_up(key, whole=False, value=False) if key else None
        if isinstance(found, Cause) and found.why in (Why.OUTPUT_MISSING, Why.OUTPUT_EDITED):
            return Freshness("missing" if found.why is Why.OUTPUT_MISSING else "out of date", str(found))
        if edit := self._edit():
            return Freshness("not known", edit)
        for each in (ancestors := list(_ancestors(basis, index))):
            if each not in self._own:
                self._own[each] = self._own_fault(basis, basis.nodes[each], results)
        faults = [fault for each in ancestors if (fault := self._own[each])]
        if fault := min(faults, key=lambda fault: fault.state == "not known", default=None):
            return fault
        if found is None or isinstance(found, Cause):
            return Freshness("not known", "the cache has no proof of what was written")
        return Freshness("up to date")

    def _own_fault(self, basis: RunBasis, node: NodeBasis, results: Results) -> Freshness | None:
        if node.doubt:
            return Freshness("not known", node.doubt)
        names = " or ".join(map(shown_path, node.reads))
        try:
            files = [file for path in node.reads for file in LocalPath(path).files()]
        except (OSError, ValueError):
            return Freshness("not known", f"{names} can't be listed")
        now = {file: results.fingerprints.of_file(file) for file in files}
        if digest_of_files(now) == node.contents:
            return None
        if any(LocalPath(path).is_many for path in node.reads) and (own := self._own_outputs(basis).holders(files)):
            # A glob leaves out what its pipeline goes on to write.
            is_same = digest_of_files({file: now[file] for file in files if file not in own}) == node.contents
            return None if is_same else Freshness("not known", f"{names} also matches this pipeline's outputs")
        return Freshness("out of date", f"{names} {'has changed' if files else 'is missing'}")

    def _own_outputs(self, basis: RunBasis) -> PathSet:
        run = self.pipeline.history.run(self.pipeline.name, self.id)
        return PathSet([os.path.join(basis.directory, path) for path in (run.record.outputs if run else ())])

    def stored_rows(self, index: int) -> "FirstRows | str":
        """Or else why there are none to show."""
        from pyplyne.cache import first_rows

        if not (self.basis and (node := self.basis.nodes.get(index))):
            return self.lack
        if node.may_hold_secret:
            return _SECRET
        store = Store(self.folder, writable=False)
        data = store.get_bytes(f"value:{node.key}") if node.key else None
        store.close()
        return (data and first_rows.of_stored(data)) or "the cache keeps only small tables that were computed in full"

    def file_rows(self, path: str, writers: Iterable[int]) -> "FirstRows | str":
        from pyplyne.cache import first_rows

        if not (self.basis and (file := self.file_of(path))):
            return self.lack
        if any(node.may_hold_secret for index in writers if (node := self.basis.nodes.get(index))):
            return _SECRET
        if os.path.isfile(file):
            return first_rows.of_file(file) or "it isn't Parquet, Arrow or text"
        if os.path.isdir(file):
            return "it is a folder"
        return "its path is masked" if MASK in path else "the file is gone, or it isn't a local file"

    def file_of(self, path: str) -> str | None:
        """Where that output is, if it is a local file."""
        return self.basis and os.path.normpath(os.path.join(self.basis.directory, os.path.expanduser(path)))

    def files_read(self, index: int) -> Iterator[str]:
        """All that lead to that node."""
        assert self.basis
        for path in {path for each in _ancestors(self.basis, index) for path in self.basis.nodes[each].reads}:
            with suppress(OSError, ValueError):
                yield from (path, *LocalPath(path).files())


def _edit_since_run(basis: RunBasis) -> str | None:
    if basis.software != software():
        return "PyPlyne, Polars or Python has changed since"
    for path, then in basis.sources.items():
        try:
            if digest(read_source(path).text) != then:
                return f"{shown_path(path)} has been edited since"
        except (UsageError, CompileError):
            return f"{shown_path(path)} can't be read"
    return None


def _ancestors(basis: RunBasis, index: int) -> Iterator[int]:
    """It and all the nodes of that run that may affect it."""
    seen, waiting = {index}, [index]
    while waiting:
        yield (index := waiting.pop())
        fresh = [each for each in basis.nodes[index].needs if each not in seen and each in basis.nodes]
        seen.update(fresh)
        waiting += fresh
