"""A regular expression for the lines that would add nothing to a survey.

Such a line is valid JSON that Polars reads faithfully. Its keys are known ones in their known order, so none is
repeated, and its values have known types and spellings. Matching is many times quicker than parsing.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

import polars as pl

from pyplyne.formats.cells.digits import SURE_FRACTION
from pyplyne.formats.cells.spellings import TEXT, familiar_patterns, spelling
from pyplyne.formats.records.shapes import LONG, MIXED, Shape

_HEX = "[0-9a-fA-F]"
_CODE = rf"[0-9a-cA-CefEF]{_HEX}{{3}}|[dD][0-7]{_HEX}{{2}}|[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]{_HEX}{{2}}"
_STRING = rf'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u(?:{_CODE}))*"'
_INTEGER = spelling("integer").pattern
# For each shape, the patterns of its values, each with the spelling that a field must be known to have.
_VALUES = {
    "bool": [("true|false", "true")],
    "int": [(_INTEGER, "integer")],
    LONG: [(_INTEGER, "integer"), ("-?[1-9][0-9]{15,17}", "long")],
    "float": [(f"{_INTEGER}|{SURE_FRACTION}", "1.5")],
    "str": [(_STRING, TEXT)],
    MIXED: [(_STRING, TEXT), (_INTEGER, "integer")],
}
_LINES_FOR_ORDER = 200
_LONGEST_PATTERN = 16_000  # some 60 fields. More overflow the matcher's cache, and then parsing is quicker
_MOST_LISTS = 3  # one within another, as each doubles the pattern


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


def familiar_line(fields: Mapping[str, Shape], spellings: Mapping[str, Collection[str]], order: KeyOrder) -> str:
    values = {name: _value(fields[name], spellings[name], order, 0) for name in order.sorted(fields)}
    return f"(?:{record})?" if len(record := _record(values)) <= _LONGEST_PATTERN else ""


def _record(values: Mapping[str, str]) -> str:
    """Any key but the first may be absent."""
    members = [f"{_key(name)}: ?{value}" for name, value in values.items()]
    return r"\{" + "".join(f"(?:, ?{member})?" if at else member for at, member in enumerate(members)) + r"\}"


def _key(name: str) -> str:
    written = dict.fromkeys(json.dumps(name, ensure_ascii=escapes) for escapes in (False, True))
    return f"(?:{'|'.join(map(pl.escape_regex, written))})"


def _value(shape: Shape, spellings: Collection[str], order: KeyOrder, lists: int) -> str:
    """Spellings matter only at the top level. Below it, as with text, any will do."""
    if isinstance(shape, dict):
        choices = [_record({name: _value(shape[name], [TEXT], order, lists) for name in order.sorted(shape)})]
    elif isinstance(shape, list):
        item = _value(shape[0], [TEXT], order, lists + 1) if lists < _MOST_LISTS else "null"
        choices = [rf"\[(?:{item}(?:, ?{item})*)?\]"]
    else:
        choices = [pattern for pattern, name in _VALUES.get(shape, ()) if name in spellings or TEXT in spellings]
        choices += [f'"(?:{pattern})"' for pattern in familiar_patterns(spellings) if shape in ("str", MIXED)]
    return f"(?:{'|'.join([*choices, 'null'])})"
