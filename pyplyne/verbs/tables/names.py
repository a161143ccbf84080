"""`rename`."""

import dis
from collections.abc import Callable
from functools import cache, partial
from types import CodeType, FunctionType
from typing import Any

from pyplyne.diagnostics import with_hint
from pyplyne.expressions.draft import Draft, renamed
from pyplyne.plan import retype
from pyplyne.plan.frames import as_table
from pyplyne.plan.table import Table
from pyplyne.verbs.sequences.fields import Rows
from pyplyne.verbs.sequences.records import Formula, apply
from pyplyne.verbs.tables import arguments as read
from pyplyne.verbs.tables.decorator import table_verb

_USAGE = "write rename(new = old), rename(**{new: old}) or rename(str.lower)"


def rename(subject: object, /, *arguments: Any) -> Any:
    table, pairs = as_table(subject), [each for each in arguments if type(each) is tuple]
    functions = [each for each in arguments if type(each) is not tuple]
    if len(functions) > 1 or not all(callable(each) or isinstance(each, Formula) for each in functions):
        raise with_hint(TypeError("rename takes pairs of names, and one function for the others"), _USAGE)
    if table.provisional and not all(map(_reads_no_variable, functions)):
        retype.settle([table])  # a column that turned up later would be named by the variables' later values
    new_name = cache(partial(_name_from, functions[0])) if functions else str
    return table_verb(partial(_rename, new_name))(table, *pairs)


def _rename(new_name: Callable[[str], str], table: Table, *pairs: Any) -> Table:
    draft = Draft(table)
    new_names: dict[str, str] = {}
    for pair in pairs:
        old = read.column_names(draft, pair[1:], "rename")
        if len(old) != 1:
            raise with_hint(TypeError("rename takes pairs of names"), _USAGE)
        if draft.visible[old[0]] in new_names:
            raise with_hint(ValueError(f"`{old[0]}` is renamed twice"), "to copy a column, use mutate")
        new_names[draft.visible[old[0]]] = pair[0]
    names = [new_names[name] if name in new_names else new_name(name) for name in table.schema]
    read.refuse_repeats(names, "rename")
    return renamed(table, dict(zip(names, table.schema, strict=True)))


def _name_from(function: Any, old: str) -> str:
    [new] = apply(function, Rows([old]), "rename")
    if isinstance(new, dict):
        raise with_hint(TypeError("rename takes a dict only after `**`, with the new names as its keys"), _USAGE)
    if not isinstance(new, str):
        raise with_hint(TypeError(f"the new name of `{old}` must be text, not {type(new).__name__}"), _USAGE)
    return new


def _reads_no_variable(function: Any) -> bool:
    if isinstance(function, Formula):
        return all(each.variable is None for each in function.inputs) and _reads_no_variable(function.calculate)
    if not isinstance(function, FunctionType) or function.__closure__ or function.__defaults__:
        return False
    steps = dis.get_instructions(function)
    return not any(step.opname == "LOAD_GLOBAL" or type(step.argval) is CodeType for step in steps)
