"""Compiled programs, kept in the user's own cache folder much as Python keeps .pyc files."""

import os
import pickle
from collections.abc import Callable, Mapping
from contextlib import suppress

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
    data = unsealed(read_quietly(_path(source)))
    if not data or data[:32] != _key(source, root):
        return None
    states, compiled = pickle.loads(data[32:])
    return compiled if all(digest(module_state(name)) == state for name, state in states.items()) else None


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
