"""The random generators that Python and NumPy share among all their callers. Each goes by its module's name."""

import json
import random
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from pyplyne.cache.installed import Namespace

_SETTERS = {"random": ("seed", "setstate"), "numpy.random": ("seed", "set_state")}


def _state(generator: str) -> Any:
    if generator == "random":
        return random.getstate()
    module = sys.modules.get(generator)
    return module and json.dumps(module.get_state(legacy=False), default=lambda array: array.tolist())


def random_states() -> dict[str, object]:
    return {generator: _state(generator) for generator in _SETTERS}


def drawn_since(states: Mapping[str, object]) -> set[str]:
    """Those that have been seeded or drawn from."""
    return {name for name, state in random_states().items() if state != states[name]}


def may_be_seeded(generator: str) -> bool:
    """NumPy's forgets its entropy when it is seeded. Python's doesn't tell."""
    return generator == "random" or sys.modules[generator].get_bit_generator().seed_seq is None


def saved(generator: str) -> str:
    return json.dumps(_state(generator)) if generator == "random" else str(_state(generator))


def restore(generator: str, text: str) -> None:
    state = json.loads(text)
    if generator == "random":
        random.setstate((state[0], tuple(state[1]), state[2]))
    else:
        module = import_module(generator)
        module.seed(0)  # for `may_be_seeded`
        module.set_state(state)


class GeneratorUses:
    """By one call."""

    def __init__(self) -> None:
        if "numpy" in sys.modules:  # it loads this on first use, too late to be watched
            import_module("numpy.random")
        self.before = random_states()
        self._unseeded = {name for name, state in self.before.items() if not (state and may_be_seeded(name))}
        self._is_own: dict[str, bool] = {}  # of each that it set: whether it seeded that before any draw

    def drawn_as_found(self) -> set[str]:
        return {name for name in drawn_since(self.before) if not self._is_own.get(name)}

    def left_seeded(self) -> set[str]:
        moved = drawn_since(self.before)
        again = {name for name, is_own in self._is_own.items() if is_own}  # perhaps to the state that it had
        return again | {
            name for name in moved if name in self._is_own or (name in self._unseeded and may_be_seeded(name))
        }

    @contextmanager
    def watching(self, variables: Iterable[tuple[Namespace, str]]) -> Iterator[None]:
        """Nothing else tells a seed from a draw. `variables` may hold such a function under a name of the user's."""
        places = [
            (vars(sys.modules[m]), name, m) for m, names in _SETTERS.items() if m in sys.modules for name in names
        ]
        spies = {id(space[name]): self._spy(generator, name, space[name]) for space, name, generator in places}
        named = [*((space, name) for space, name, _ in places), *variables]
        held = [(space, name, space.get(name)) for space, name in named]
        replaced = [(space, name, value) for space, name, value in held if id(value) in spies and type(space) is dict]
        for space, name, value in replaced:
            space[name] = spies[id(value)]
        try:
            yield
        finally:
            for space, name, value in replaced:
                if space.get(name) is spies[id(value)]:
                    space[name] = value

    def _spy(self, generator: str, name: str, setter: Callable[..., object]) -> Callable[..., object]:
        def spy(*arguments: object, **named: object) -> object:
            if name != "seed":
                self._is_own[generator] = False
            elif any(each is not None for each in (*arguments, *named.values())):
                self._is_own.setdefault(generator, _state(generator) == self.before[generator])
            return setter(*arguments, **named)

        return spy
