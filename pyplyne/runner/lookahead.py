"""Which later statements can get to work while a cached one runs."""

from collections.abc import Iterator
from itertools import dropwhile

from pyplyne.cache.values import is_plain
from pyplyne.compiler.facts import CachedExpression
from pyplyne.dag.graph import Effect
from pyplyne.runner.nodes import NodeState, NodeStates, Progress
from pyplyne.runner.undeclared import Undeclared, UsedFiles
from pyplyne.stores.pathset import PathSet

FURTHEST = 200  # statements


def ready_after(current: NodeState, states: NodeStates, undeclared: Undeclared) -> Iterator[NodeState]:
    """Cached statements and pure ones, each of which has all that it needs by the time that it is given."""
    outputs, written, used = PathSet(), list[str](), list[UsedFiles]()
    inputs = PathSet()
    for state in dropwhile(lambda state: state is not current, states):
        node = state.node
        if state is not current and state.progress is not Progress.WAITING:
            continue
        if _is_barrier(state) or state.index > current.index + FURTHEST:
            return
        own = list(undeclared.outputs(node))
        if state is not current and _has_its_values(state, states):
            is_pure = node.effect is Effect.NONE and not (node.cached_calls or node.precedes_change or state.places)
            waits = (
                any(outputs.touches(place.path) for place in state.places if not place.writes)
                or undeclared.of(node).seen_among(written)
                or not set(own).isdisjoint(written)
                or any(map(inputs.touches, own))
                or any(earlier.seen_among(own) for earlier in used)
            )
            if is_pure or (can_send_ahead(state) and not waits):
                yield state
        written += own
        for path in (
            *(p.path for p in state.places if p.path and not p.writes),
            *states.graph.path_arguments.get(node.index, ()),
        ):
            inputs.add(path)
        used += [undeclared.of(node)] if node.cached_calls else []
        for path in (*own, *(place.path for place in state.places if place.writes)):
            outputs.add(path)


def can_send_ahead(state: NodeState) -> bool:
    """Whether its code can be run as far as its first cached call, and then again, without anything showing."""
    if not state.node.cached or _is_barrier(state):
        return False
    return isinstance(state.step.expression, CachedExpression) or all(
        origin.node.imports or not origin.node.uncached_effect or is_plain(origin.value)
        for origin in state.origins.values()
    )


def _is_barrier(state: NodeState) -> bool:
    """Whether it could tell, or alter, what a later call does."""
    node = state.node
    uncached = [access for access in node.accesses if not access.cached]
    if node.disturbs or node.looks_at_files:
        return True
    return any(access.writes for access in uncached) if node.cached_calls else bool(uncached)


def _has_its_values(state: NodeState, states: NodeStates) -> bool:
    node = state.node
    needed = (states[index] for index in (*node.reads.values(), *node.requires, *node.after) if states.has(index))
    return all(
        other.progress in (Progress.DONE, Progress.UP_TO_DATE) or (other.is_plan and len(other.tasks) == 1)
        for other in needed
    )
