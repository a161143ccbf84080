"""Regular expressions for the lines that would add nothing to a survey.

Such a line is valid JSON that Polars reads faithfully. Its keys are known ones, and its values have known types and
spellings. Matching is many times quicker than parsing. Keys in their known order can't be repeated; in any other order,
that remains to be shown.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import NamedTuple

import polars as pl

from pyplyne.formats.cells.digits import SURE_FRACTION
from pyplyne.formats.cells.spellings import TEXT, familiar_patterns, spelling
from pyplyne.formats.records.shapes import LONG, MIXED, Shape, type_of

_HEX = "[0-9a-fA-F]"
_CODE = rf"[0-9a-cA-CefEF]{_HEX}{{3}}|[dD][0-7]{_HEX}{{2}}|[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]{_HEX}{{2}}"
_STRING = rf'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u(?:{_CODE}))*"'
_INTEGER = spelling("integer").pattern
_TINY = r"-?[1-9](?:\.[0-9]{1,16})?[eE]-(?:0?[1-9]|[1-9][0-9])"
# For each shape, the patterns of its values, each with the spelling that a field must be known to have.
_VALUES = {
    "bool": [("true|false", "true")],
    "int": [(_INTEGER, "integer")],
    LONG: [(_INTEGER, "integer"), ("-?[1-9][0-9]{15,17}", "long")],
    "float": [(f"{_INTEGER}|{SURE_FRACTION}|{_TINY}", "1.5")],
    "str": [(_STRING, TEXT)],
    MIXED: [(_STRING, TEXT), (_INTEGER, "integer")],
}
_NOTHING = r"[^\s\S]"
_LINES_FOR_ORDER = 200
_LONGEST_PATTERN = 16_000  # some 60 fields in order. More overflow the matcher's cache, and then parsing is quicker
_LONGEST_SHARED = 64_000  # in any order, where the matcher needs far fewer states
_MOST_LISTS = 3  # one within another, as each doubles the pattern

# The pattern of a record, from those of its fields' values.
RecordPattern = Callable[[Mapping[str, str]], str]


class Familiar(NamedTuple):
    """Both patterns also match an empty line."""

    in_order: str
    in_any_order: str
    schema: dict[str, pl.DataType]


class KeyOrder:
    """Which keys have been seen straight after which. Where records leave keys out, no single one shows the order."""

    def __init__(self) -> None:
        self.earlier: defaultdict[str, set[str]] = defaultdict(set)

    def learn(self, lines: Sequence[str]) -> None:
        for line in lines[:_LINES_FOR_ORDER]:
            with suppress(ValueError):
                json.loads(line, object_pairs_hook=self._note)

    def _note(self, members: list[tuple[str, object]]) -> None:
        for (first, _), (second, _) in pairwise(members):
            self.earlier[second].add(first)

    def sorted(self, keys: Collection[str]) -> list[str]:
        try:
            return list(TopologicalSorter({key: self.earlier[key].intersection(keys) for key in keys}).static_order())
        except CycleError:
            return list(keys)


def familiar_lines(fields: Mapping[str, Shape], spellings: Mapping[str, Collection[str]], order: KeyOrder) -> Familiar:
    def line(record: RecordPattern, longest: int) -> str:
        whole = record({name: _value(shape, spellings[name], record, 0) for name, shape in fields.items()})
        return f"(?:{whole})?" if len(whole) <= longest else ""

    schema = {name: type_of(shape) for name, shape in fields.items()}
    return Familiar(line(partial(_in_order, order), _LONGEST_PATTERN), line(_in_any_order, _LONGEST_SHARED), schema)


def _in_order(order: KeyOrder, values: Mapping[str, str]) -> str:
    """Any key but the first may be absent."""
    members = [f"{_key(name)}: ?{values[name]}" for name in order.sorted(values)]
    return r"\{" + "".join(f"(?:, ?{member})?" if at else member for at, member in enumerate(members)) + r"\}"


def _in_any_order(values: Mapping[str, str]) -> str:
    """Keys with like values share a pattern, which keeps it short for hundreds of fields."""
    keys = defaultdict(list)
    for name, value in values.items():
        keys[value].append(_key(name))
    member = "|".join(f"(?:{'|'.join(alike)}): ?{value}" for value, alike in keys.items())
    if 2 * len(member) > _LONGEST_SHARED:  # or it would go on doubling with each record within another
        return _NOTHING
    return rf"\{{(?:(?:{member})(?:, ?(?:{member}))*)?\}}" if member else r"\{\}"


def _key(name: str) -> str:
    written = dict.fromkeys(json.dumps(name, ensure_ascii=escapes) for escapes in (False, True))
    return f"(?:{'|'.join(map(pl.escape_regex, written))})"


def _value(shape: Shape, spellings: Collection[str], record: RecordPattern, lists: int) -> str:
    """Spellings matter only at the top level. Below it, as with text, any will do."""
    if isinstance(shape, dict):
        choices = [record({name: _value(each, [TEXT], record, lists) for name, each in shape.items()})]
    elif isinstance(shape, list):
        item = _value(shape[0], [TEXT], record, lists + 1) if lists < _MOST_LISTS else "null"
        choices = [rf"\[(?:{item}(?:, ?{item})*)?\]"]
    else:
        choices = [pattern for pattern, name in _VALUES.get(shape, ()) if name in spellings or TEXT in spellings]
        choices += [f'"(?:{pattern})"' for pattern in familiar_patterns(spellings) if shape in ("str", MIXED)]
    return f"(?:{'|'.join([*choices, 'null'])})"
