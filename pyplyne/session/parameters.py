"""Checks given parameters against those of the files that a session starts with."""

from collections.abc import Iterable

from pyplyne.compiler.program import Program
from pyplyne.dag.extract import graph_of
from pyplyne.runtime import parameters


def refuse_unknown(names: Iterable[str], programs: list[Program]) -> None:
    if any(mistake.phase == "parse" for program in programs for mistake in program.diagnostics):
        return  # running it reports the real cause
    declared = [node.binds[0] for program in programs for node in graph_of(program).nodes if node.kind == "param"]
    parameters.refuse_unknown(names, declared)
