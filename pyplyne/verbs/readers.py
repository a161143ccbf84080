"""The verbs that read. Each is made from its entry in the catalogue, which names the source to open."""

from collections.abc import Callable
from functools import partial
from typing import Any

from pyplyne.catalogue import BY_ATTRIBUTE, StoreKind
from pyplyne.executor import io
from pyplyne.formats.sources import open_source
from pyplyne.plan.table import Table
from pyplyne.stores.locations import locate


def __getattr__(verb: str) -> Callable[..., Table]:
    entry = BY_ATTRIBUTE.get(verb)
    if not (entry and entry.format):
        raise AttributeError(verb)
    store = entry.format.store

    def read_file(path: object, **options: Any) -> Table:
        paths = path if isinstance(path, list | tuple) else [path]
        return io.read([locate(store, each) for each in paths], lambda: open_source(verb, path, **options))

    def read_query(query: str, uri: str, **options: Any) -> Table:
        from pyplyne.formats.databases.describing import is_unaffected

        proof = partial(is_unaffected, query, uri, options)
        return io.read([locate(store, uri)], lambda: open_source(verb, query, uri, **options), proof)

    read: Callable[..., Table] = read_query if store is StoreKind.DATABASE else read_file
    read.__name__ = read.__qualname__ = verb  # for Python's message about a missing argument
    return read
