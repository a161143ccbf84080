"""Watches what one call or statement changes in libraries."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import ModuleType

from pyplyne.cache import library_state
from pyplyne.cache.call_keys import CallKeys, KeyedCall
from pyplyne.cache.digests import Digester
from pyplyne.cache.import_hook import hearing_imports
from pyplyne.cache.library_options import OPTION_GROUPS, Values
from pyplyne.cache.library_state import difference, encoded, read_options
from pyplyne.cache.library_variables import (
    ChangeTarget,
    LibraryVariable,
    outline,
    target_of,
    targets_in,
    variables_behind,
)
from pyplyne.cache.module_source import source_of


class LibraryChanges:
    def __init__(self, targets: Iterable[ChangeTarget], digest_of: Digester) -> None:
        """`targets` are those of the code that it can reach."""
        self._targets, self._digest_of = set(targets), digest_of
        named = {target.name for target in self._targets if not target.is_value_used}
        self._groups = {
            name: group.module
            for name, group in OPTION_GROUPS.items()
            if not group.functions or named.intersection(group.functions)
        }
        self._options: dict[str, Values] = {}
        self._variables: dict[str, tuple[LibraryVariable, object]] = {}
        self.options: dict[str, str] = {}  # those that it has set, for `restore_options`
        self.lasting: list[str] = []  # its other changes

    @contextmanager
    def watching(self) -> Iterator[None]:
        modules = set(self._groups.values()).union(*(target.modules for target in self._targets))
        self._look_at(loaded := {name for name in modules if name in sys.modules})
        library_state.watchers.append(self._compare)
        try:
            with hearing_imports(modules - loaded, lambda name: self._look_at({name})):
                yield
        finally:
            library_state.watchers.remove(self._compare)
            self._compare()

    def _look_at(self, modules: set[str]) -> None:
        self._options |= {name: read_options(name) for name, module in self._groups.items() if module in modules}
        for target in (each for each in self._targets if each.modules & modules):
            self._variables |= {f"`{each.name}`": (each, outline(each.value)) for each in variables_behind(target)}

    def _compare(self) -> None:
        """It may be asked midway too, and what had changed by then may since have been put back."""
        noted, self.options, self.lasting = self.lasting, {}, []
        present: dict[str, object] = {}
        for name, then in self._options.items():
            present[name] = now = read_options(name)
            if changed := difference(then, now):
                if OPTION_GROUPS[name].write and (text := encoded(changed)):
                    library_state.first_options.setdefault(name, then)
                    self.options[name] = text
                else:
                    self.lasting.append(name)
        for name, (variable, before) in sorted(self._variables.items()):
            present[name] = variable.value
            if outline(variable.value) != before and not (isinstance(variable.value, ModuleType) or variable.is_memo):
                self.lasting.append(name)
        for name in {*noted, *self.lasting}:
            library_state.note_lasting(name, self._digest_of(present[name]))


def changes_by(keyed: KeyedCall, keys: CallKeys) -> LibraryChanges:
    codes = (keys.code(name, value) for name, value in keyed.reads.items())
    modules = {id(namespace): namespace for code in codes for namespace, _ in code.variables}
    targets = [each for module in modules.values() for each in targets_in(source_of(module))]
    return LibraryChanges([*targets, *filter(None, map(target_of, keyed.reads.values()))], keys.digest_now)
