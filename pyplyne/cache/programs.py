"""Compiled programs, kept in the user's own cache folder much as Python keeps .pyc files."""

import os
import pickle
from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import copy
from functools import lru_cache

from platformdirs import user_cache_dir

from pyplyne.cache.digests import digest, sealed, software, unsealed
from pyplyne.cache.files import read_quietly, remove_quietly, write_quietly
from pyplyne.compiler.program import Program
from pyplyne.dag.graph import Node
from pyplyne.secrets import contains_secret
from pyplyne.source import Source

Compiled = tuple[Program, list[Node]]
MOST_PROGRAMS = 200


def recall(source: Source, root: str, module_state: Callable[[str], object]) -> Compiled | None:
    """Nodes may be given new fields. All that they hold is shared with other runs in this process."""
    found = _unpickled(read_quietly(_path(source)), _key(source, root))
    if not found:
        return None
    states, (program, nodes) = found
    is_current = all(digest(module_state(name)) == state for name, state in states.items())
    return (program, list(map(copy, nodes))) if is_current else None


@lru_cache(maxsize=16)  # making a syntax tree's many objects, and collecting them, can cost more than a small run
def _unpickled(stored: bytes, key: bytes) -> tuple[dict[str, str], Compiled] | None:
    data = unsealed(stored)
    return pickle.loads(data[32:]) if data and data[:32] == key else None


def keep(source: Source, root: str, module_states: Mapping[str, object], compiled: Compiled) -> None:
    program, nodes = compiled
    if any(contains_secret(other.text) for other in (source, *program.modules.values())):
        return
    path = _path(source)
    with suppress(RecursionError, OSError):  # a very long pipeline is a very deep tree
        states = {name: digest(state) for name, state in module_states.items()}
        data = pickle.dumps((states, (program._replace(references=[]), nodes)), pickle.HIGHEST_PROTOCOL)
        write_quietly(path, sealed(_key(source, root) + data))
        entries = list(os.scandir(os.path.dirname(path)))
        if len(entries) > MOST_PROGRAMS:
            for entry in sorted(entries, key=lambda entry: entry.stat().st_mtime)[: MOST_PROGRAMS // 2]:
                remove_quietly(entry.path)


def _path(source: Source) -> str:
    return os.path.join(user_cache_dir("pyplyne"), "programs", digest(os.path.abspath(source.name)))


def _key(source: Source, root: str) -> bytes:
    return digest(software(), source.name, source.text, root).encode()
