"""Says, as a run ends, what each of its results rests on."""

import os

from pyplyne.cache.digests import digest, software
from pyplyne.dag.credentials import may_hold_secrets
from pyplyne.runner.basis import NodeBasis, RunBasis, digest_of_files
from pyplyne.runner.loading import Loaded
from pyplyne.runner.nodes import NodeState, NodeStates
from pyplyne.runner.reuse import Reuse, why_always
from pyplyne.secrets import contains_secret, redact
from pyplyne.stores.locations import location_of


def basis_of(loaded: Loaded, states: NodeStates, reuse: Reuse, directory: str) -> RunBasis:
    """`directory` is where the run began."""
    program, nodes, secret = loaded.program, {}, may_hold_secrets(states.graph)
    for state in states:
        node, (key, files) = state.node, reuse.key_and_files(state)
        found = (location_of(place) for place in state.declared_places if not place.writes) if state.places else ()
        reads = [
            os.path.normpath(os.path.join(directory, each.versioned_by)) for each in found if each and each.versioned_by
        ]
        needs = sorted({*states.graph.needs[node.index], *node.after, *node.follows})
        doubt = "an input's path is secret" if any(map(contains_secret, reads)) else _doubt(state, key, loaded)
        nodes[node.index] = NodeBasis(
            key, needs, [] if doubt else reads, digest_of_files(files), doubt and redact(doubt), node.index in secret
        )
    sources = (*[program.source] * (not program.pipelines), *program.modules.values())
    texts = {os.path.join(directory, source.name): digest(source.text) for source in sources}
    return RunBasis(loaded.folder, directory, software(), texts, nodes)


def _doubt(state: NodeState, key: str | None, loaded: Loaded) -> str | None:
    node = state.node
    if node.imports:
        is_safe = all(each.known and not each.local for each in node.imports.values())
        return None if is_safe else f"line {node.line} imports Python code"
    if node.cached_calls:
        return f"{state.label} has a cached call or a command"
    if (node.reads_date or node.reads_environment) and not (node.kind == "param" and state.name in loaded.given):
        return f"{state.label} depends on {'the date' if node.reads_date else 'the environment'}"
    if key is None:
        return f"{state.label} runs every time" + (f": {cause}" if (cause := why_always(state)) else "")
    return None
