"""Puts pipelines, or jobs, in an order in which each comes after those whose outputs it reads."""

from collections.abc import Collection, Iterable
from graphlib import TopologicalSorter
from heapq import heappop, heappush

Edge = tuple[str, str]  # the one that goes first, and the one that waits


def without_cycles(names: Collection[str], edges: Iterable[Edge]) -> list[Edge]:
    """Leaves out each edge that would close a cycle with those before it."""
    bits = {name: 1 << position for position, name in enumerate(names)}
    later, kept = dict(bits), []  # for each name, the bits of itself and of all that waits for it
    for first, then in edges:
        if later[then] & bits[first]:
            continue
        kept.append((first, then))
        if not later[first] & bits[then]:
            later = {name: found | later[then] if found & bits[first] else found for name, found in later.items()}
    return kept


def in_order(names: Iterable[str], edges: Iterable[Edge]) -> list[str]:
    """By name, where the edges leave a choice. Raises graphlib.CycleError."""
    sorter: TopologicalSorter[str] = TopologicalSorter(dict.fromkeys(sorted(names), ()))
    for first, then in edges:
        sorter.add(then, first)
    sorter.prepare()
    ready: list[str] = []
    order = []
    while sorter.is_active():
        for name in sorter.get_ready():
            heappush(ready, name)
        order.append(heappop(ready))
        sorter.done(order[-1])
    return order
