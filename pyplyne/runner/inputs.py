"""Keeps input files as they were for the nodes that have yet to read them."""

import os
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from pyplyne.cache.fingerprints import Fingerprints
from pyplyne.dag.graph import Graph
from pyplyne.runner.nodes import NodeState, Progress
from pyplyne.runner.outputs import OutputRecord
from pyplyne.stores import paths
from pyplyne.stores.locations import LocalPath, location_of
from pyplyne.stores.outputs import LaterOutputs, files_to_read
from pyplyne.stores.versions import Stamp, stamp_of

if TYPE_CHECKING:
    from pyplyne.cache.backups import Backups

Listing = dict[str, list[str]]  # the files that each of a node's paths stands for


class _Backup(NamedTuple):
    listing: Listing
    copies: dict[str, str]  # by the name in the listing
    stamps: dict[str, Stamp]  # of the originals, by absolute path


class InputChanged(RuntimeError):
    def __init__(self) -> None:
        super().__init__("another program changed its input during the run, before it had been read; run again")


class Inputs:
    """A node goes on reading the originals, unless they turn out to have changed."""

    def __init__(self, graph: Graph, fingerprints: Fingerprints | None, record: OutputRecord) -> None:
        self._graph, self._fingerprints, self._record = graph, fingerprints, record
        self._copier: Backups | None = None
        self._listings: dict[NodeState, Listing] = {}
        self._backups: dict[NodeState, _Backup] = {}
        self._switched: set[NodeState] = set()  # to the copies

    def later_outputs(self, state: NodeState) -> LaterOutputs:
        return LaterOutputs(partial(self._graph.outputs_from, state.index), self._record.has_made)

    def expand(self, state: NodeState, path: str) -> list[str]:
        """The local files that a reader of this node would find now."""
        return files_to_read(LocalPath(path), later=self.later_outputs(state))

    def files(self, state: NodeState, path: str, expand: Callable[[], list[str]]) -> Mapping[str, str | None]:
        """What its reader is to read."""
        backup = self._backups.get(state)
        if backup is None:
            listed = self._listings.setdefault(state, {})
            found = expand()
            listed[path] = sorted({*listed.get(path, ()), *found})
            return dict.fromkeys(found)
        if path not in backup.listing:
            raise InputChanged
        self._switch_if_changed(state)
        return {name: backup.copies[name] if self._reads_copy(state, name) else None for name in backup.listing[path]}

    def _reads_copy(self, state: NodeState, name: str) -> bool:
        return state in self._switched or os.path.abspath(name) not in self._backups[state].stamps  # after a chdir

    def back_up(self, state: NodeState) -> bool:
        """False if that can't be done."""
        if state in self._backups:
            return True
        try:
            listing = self._listings.get(state) if state.progress is not Progress.UP_TO_DATE else self._listing(state)
            names = {name for names in (listing or {}).values() for name in names}
            if not listing or state.node.deferred or not all(map(os.path.isfile, names)):
                return False
            stamps = {os.path.abspath(name): stamp_of(name) for name in names}
            if self._copier is None:
                from pyplyne.cache.backups import Backups

                self._copier = Backups(self._fingerprints)
            self._backups[state] = _Backup(listing, self._copier.of(names), stamps)
        except (OSError, ValueError):
            return False
        return True

    def is_backed_up(self, state: NodeState) -> bool:
        return state in self._backups

    def switch_changed(self) -> list[NodeState]:
        """The nodes that have run, and are to read the copies from now on."""
        started = (state for state in self._backups if state.progress is not Progress.UP_TO_DATE)
        return list(filter(self._switch_if_changed, started))

    def _switch_if_changed(self, state: NodeState) -> bool:
        if state in self._switched:
            return False
        try:
            if all(stamp_of(file) == stamp for file, stamp in self._backups[state].stamps.items()):
                return False
        except OSError:
            pass
        self._switched.add(state)
        return True

    def copied_stamps(self, state: NodeState) -> Mapping[str, Stamp] | None:
        """If it reads the copies: the state of the files that they were made from."""
        return self._backups[state].stamps if state in self._switched else None

    def close(self) -> None:
        if self._copier:
            self._copier.close()

    def _listing(self, state: NodeState) -> Listing | None:
        """For a node that hasn't run. None if it reads anything but files."""
        listing = {}
        for place in state.places:
            if not place.writes:
                if not isinstance(location_of(place), LocalPath):
                    return None
                path = paths.checked(place.unmasked)
                listing[path] = self.expand(state, path)
        return listing
