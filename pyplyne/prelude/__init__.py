"""What the output of `pyplyne compile` imports, as `ply`.

Besides these names, it has the language's functions, the readers and writers, and the verbs of sequences.
The verbs of tables are the methods of `table(...)`.
"""

from typing import Any

from pyplyne.prelude.options import option, parse_options
from pyplyne.prelude.records import field, field_or, fields
from pyplyne.prelude.steps import (
    collect,
    defer,
    expand,
    in_verb,
    lasting,
    named,
    pick,
    producing,
    rows,
    show,
    step_or_function,
    table,
)
from pyplyne.prelude.terms import Alias as alias
from pyplyne.prelude.terms import (
    across,
    and_,
    call,
    col,
    column_or,
    exact,
    expr,
    format,
    not_,
    operand,
    or_,
    summary,
    when,
)

__all__ = [
    "across",
    "alias",
    "and_",
    "call",
    "col",
    "collect",
    "column_or",
    "defer",
    "exact",
    "expand",
    "expr",
    "field",
    "field_or",
    "fields",
    "format",
    "in_verb",
    "lasting",
    "named",
    "not_",
    "operand",
    "option",
    "or_",
    "parse_options",
    "pick",
    "producing",
    "rows",
    "show",
    "summary",
    "table",
    "when",
]


def __getattr__(name: str) -> Any:
    found = globals()[name] = step_or_function(name)
    return found
