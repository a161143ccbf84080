"""Gives a parameter that is set once to each file that declares it."""

import ast
from collections.abc import Iterator, Mapping

from pyplyne.compiler.facts import ParamValue, inside
from pyplyne.compiler.program import Program, Statement
from pyplyne.runner.project import module_name
from pyplyne.runtime.parameters import WHEREVER_DECLARED


def for_program(given: Mapping[str, object], program: Program, root: str) -> Mapping[str, object]:
    """By the names that the program knows them by. Any that it doesn't declare is left for the caller to refuse."""
    usual = {name.removeprefix(WHEREVER_DECLARED): given[name] for name in given if name.startswith(WHEREVER_DECLARED)}
    if not (usual or (given and program.pipelines)):
        return given
    own = {name: value for name, value in given.items() if not name.startswith(WHEREVER_DECLARED)}
    values: dict[str, object] = {}
    known: set[str] = set()
    for name, statement in _declared(program):
        short = name.rpartition(".")[2]
        full = f"{module_name(statement.source.name, root)}.{short}"
        spellings = [name, full, short] if program.pipelines or full in usual or short in usual else [name]
        known.update(spellings)
        if found := [table[each] for table in (own, usual) for each in spellings if each in table]:
            values[name] = found[0]
    return values | {name: value for name, value in own.items() if name not in known}


def _declared(program: Program) -> Iterator[tuple[str, Statement]]:
    for statement in program.statements:
        if isinstance(statement.code, ast.Assign) and isinstance(
            core := inside(statement.code.value, "auto"), ParamValue
        ):
            yield core.name, statement
