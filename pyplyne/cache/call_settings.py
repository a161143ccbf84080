"""What a cached call depends on besides its key and files: the environment, the date, libraries' setup and seeds."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple

from pyplyne.cache import library_state
from pyplyne.cache.call_keys import CallKeys, KeyedCall
from pyplyne.cache.causes import Cause, Why
from pyplyne.cache.digests import digest
from pyplyne.cache.environment import environment_digest
from pyplyne.cache.library_options import FOR_CHILDREN
from pyplyne.cache.variables import member_of

if TYPE_CHECKING:  # a run that is up to date reads no code
    from pyplyne.cache.code import Code
    from pyplyne.cache.generators import GeneratorUses

_THE_DATE = ""  # among the names of the environment's variables
THE_ENVIRONMENT = "="  # all of them, as no name has this sign
THE_SETUP = "=setup"
THE_STATE = "=state"
_THE_SEED = "=seed of "  # before the module of a shared generator
_OF_A_MODULE = "=variable "  # before the dotted name of a variable that an argument's text names
_SETTING_WORDS = {
    _THE_DATE: "the date",
    THE_ENVIRONMENT: "the environment",
    THE_SETUP: "the setup of libraries",
    THE_STATE: "a library",
}
_LONGEST_QUERY = 100_000  # a longer text is data


class Setup(NamedTuple):
    """What the statements so far have done to libraries."""

    digest: str | None = None  # None where that isn't followed, as in a session
    seeded: frozenset[str] = frozenset()  # the modules of the shared random generators that they have set
    modules: tuple[str, ...] = ()  # the local ones that did something on import


class CallSettings:
    def __init__(self, keys: CallKeys) -> None:
        self._keys = keys
        self.setup = Setup()
        self.is_dry_run = False
        self._seeded: set[str] = set()  # the shared generators that cached calls have set

    def changed(self, settings: Mapping[str, str]) -> Cause | None:
        for name, then in settings.items():
            if self.current(name) not in (then, None):
                words = f"the {name[1:]}" if name.startswith("=") else f"${name}"
                why = Why.LEFT_BEHIND if name == THE_STATE or name.startswith(_THE_SEED) else Why.CHANGED
                return Cause(why, (_SETTING_WORDS.get(name, words),), is_stale=True)
        return None

    def had_other_state(self, settings: Mapping[str, str]) -> bool:
        """Whether a call that another process made found libraries other than it would have here."""
        return THE_STATE in settings and settings[THE_STATE] != self.current(THE_STATE)

    def restore(self, generators: Mapping[str, str], options: Mapping[str, str]) -> None:
        """In its turn, so that later code finds what it would have, had the call been made here."""
        library_state.restore_options(options)
        for generator, state in generators.items():
            from pyplyne.cache.generators import restore

            restore(generator, state)
            self._seeded.add(generator)

    def current(self, name: str) -> str | None:
        """Of something besides files that a result depends on. None if there is no telling, as in a dry run."""
        if name == THE_ENVIRONMENT:
            return environment_digest() + library_state.lasting.get(FOR_CHILDREN, "")
        if name == THE_STATE:
            return None if self.is_dry_run else library_state.state_digest(self._keys.digest_now)
        if name == THE_SETUP:
            return self.setup.digest
        if name.startswith(_THE_SEED):
            if (generator := name.removeprefix(_THE_SEED)) in self._seeded - self.setup.seeded:
                from pyplyne.cache.generators import random_states

                return digest(random_states()[generator])
            return str(generator in self.setup.seeded)
        if name.startswith(_OF_A_MODULE):
            module, _, chain = name.removeprefix(_OF_A_MODULE).partition(":")
            if module not in sys.modules:
                return None
            value = member_of(sys.modules[module], (module, *chain.split(".")))[1]
            return self._keys.code(name + ".", value).digest or os.urandom(8).hex()
        return digest(os.environ.get(name) if name else date.today())

    def note_draws(self, uses: "GeneratorUses", settings: dict[str, str]) -> dict[str, str]:
        """Gives the states to restore. A draw after an earlier call's seed depends on the state that it found."""
        from pyplyne.cache.generators import saved

        seeded = uses.left_seeded()
        for generator in uses.drawn_as_found():
            if generator in self._seeded - self.setup.seeded:
                settings[_THE_SEED + generator] = digest(uses.before[generator])
                seeded.add(generator)
            self.note_read(_THE_SEED + generator, settings)
        return {generator: saved(generator) for generator in sorted(seeded)}

    def note_read(self, name: str | None, settings: dict[str, str]) -> None:
        settings.setdefault(name or _THE_DATE, self.current(name or _THE_DATE) or "")


def named_in_text(keyed: KeyedCall, texts: Iterable[str], codes: "Sequence[Code]") -> Iterator[str]:
    """A helper may hand its argument to pandas or DuckDB, which look its words up among the helper's variables."""
    from pyplyne.cache.bytecode import words_in

    namespaces = {namespace["__name__"]: namespace for code in codes for namespace, _ in code.variables}
    if namespaces:
        given = (each for value in keyed.reads.values() for each in _items(value) if isinstance(each, str))
        for chain in words_in(text for text in (*texts, *given) if len(text) < _LONGEST_QUERY):
            for module, namespace in namespaces.items():
                is_variable = chain[0] in namespace and not chain[0].startswith("__")
                if is_variable and (chain[1:] or not isinstance(namespace[chain[0]], ModuleType)):
                    yield f"{_OF_A_MODULE}{module}:{'.'.join(chain)}"


def _items(value: object) -> Iterable[object]:
    return value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else [value]
