"""What Python code has left in libraries and in the process, which the cached calls after it depend on."""

import os
import pickle
import sys
from binascii import a2b_base64, b2a_base64
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib import import_module

from pyplyne.cache.digests import Digester, digest
from pyplyne.cache.library_options import OPTION_GROUPS, Values
from pyplyne.figures import is_drawing_open
from pyplyne.secrets import holds_secret

_INCOMPARABLE = os.urandom(8).hex()  # no other process has it

# These last as long as the process, as what they describe does.
first_options: dict[str, Values] = {}  # by group, as they were before its first change
lasting: dict[str, str] = {}  # a digest of each change that can't be made again from a stored result
watchers: list[Callable[[], None]] = []  # of the code that is running. Each brings those two up to date


def state_digest(digest_of: Digester) -> str:
    options = [(name, digest_of(values) or _INCOMPARABLE) for name, values in _changed_options().items()]
    return digest(options, sorted(lasting.items()), is_drawing_open())


def note_lasting(name: str, version: str | None) -> None:
    lasting[name] = version or _INCOMPARABLE


def changed_options() -> dict[str, str]:
    """For another process to restore."""
    return {name: text for name, values in _changed_options().items() if (text := encoded(values))}


def _changed_options() -> dict[str, Values]:
    for compare in watchers:
        compare()
    changed = {name: difference(then, read_options(name)) for name, then in sorted(first_options.items())}
    return {name: values for name, values in changed.items() if values}


def restore_options(options: Mapping[str, str]) -> None:
    for name, text in options.items():
        group = OPTION_GROUPS[name]
        assert group.write
        module = import_module(group.module)
        first_options.setdefault(name, read_options(name))
        group.write(module, pickle.loads(a2b_base64(text)))


def read_options(name: str) -> Values:
    return OPTION_GROUPS[name].read(sys.modules[OPTION_GROUPS[name].module])


def difference(then: Values, now: Values) -> Values:
    if then == now:
        return {}
    return {key: now.get(key) for key in sorted(then | now) if [then.get(key)] != [now.get(key)]}


def encoded(values: Values) -> str | None:
    with suppress(Exception):  # an object's own pickling may raise anything
        return None if holds_secret(data := pickle.dumps(values)) else b2a_base64(data).decode()
    return None
