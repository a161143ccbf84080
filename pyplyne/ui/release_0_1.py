"""The graph and outputs of a run by release 0.1, which kept only the program's text. None of that is evaluated."""

from pyplyne.compiler.program import Program
from pyplyne.dag.extract import extract
from pyplyne.dag.graph import Graph
from pyplyne.dag.link import link
from pyplyne.runner.record import OutputOutcome, RunRecord


def graph_from(program: Program, record: RunRecord) -> Graph | None:
    """A path that isn't written out is named by its code, or by the record. None if the text no longer fits that."""
    nodes = extract(program)
    if any(each.index >= len(nodes) or nodes[each.index].line != each.line for each in record.nodes):
        return None
    for node in nodes:
        node.constant, node.constant_parts = False, set()
    graph = link(program, nodes)
    for each in record.nodes:  # a bare writer went by its path
        places = graph.places[each.index]
        if not nodes[each.index].binds and (writes := [at for at, place in enumerate(places) if place.writes]):
            places[writes[-1]] = places[writes[-1]]._replace(label=each.name)
    return graph


def outputs_from(graph: Graph | None, record: RunRecord) -> list[OutputOutcome]:
    """The record lists only those that were made, and not by which node."""
    statuses, found = {node.index: node.status for node in record.nodes}, []
    for index, places in enumerate(graph.places if graph else ()):
        for place in (place for place in places if place.writes):
            output = OutputOutcome(index, place.label, place=place.label)
            if place.label in record.outputs:
                found.append(output._replace(state="up_to_date" if statuses.get(index) == "cached" else "written"))
            elif place.path or statuses.get(index) not in ("ran", "cached", "failed"):
                found.append(output)
    return found
