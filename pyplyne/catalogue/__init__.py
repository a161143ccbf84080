"""The catalogue: one entry for each verb and function, read by the compiler, checker, editor and reference."""

from pyplyne.catalogue import commands, files, functions, selectors, sequences, tables
from pyplyne.catalogue.entry import ColumnRule, Format, Function, Mode, Shape, StoreKind, Verb

__all__ = [
    "BY_ATTRIBUTE",
    "FUNCTIONS",
    "VERBS",
    "ColumnRule",
    "Format",
    "Function",
    "Mode",
    "Shape",
    "StoreKind",
    "Verb",
]

BY_ATTRIBUTE: dict[str, Verb] = {
    verb.attribute: verb for verb in (*tables.VERBS, *sequences.VERBS, *files.VERBS, *commands.VERBS)
}
FUNCTIONS: dict[str, Function] = {function.name: function for function in (*functions.FUNCTIONS, *selectors.FUNCTIONS)}
VERBS: dict[str, list[Verb]] = {}
for _verb in BY_ATTRIBUTE.values():
    VERBS.setdefault(_verb.name, []).append(_verb)
