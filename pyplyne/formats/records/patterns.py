"""A regular expression for the lines that would add nothing to a survey.

Such a line is valid JSON that Polars reads faithfully. Its keys are known ones in their known order, so none is
repeated, and its values have known types and spellings. Matching is many times quicker than parsing.
"""

import json
from collections.abc import Collection, Mapping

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
_MOST_LISTS = 3  # one within another, as each doubles the pattern


def familiar_line(fields: Mapping[str, Shape], spellings: Mapping[str, Collection[str]]) -> str:
    values = {name: _value(shape, spellings[name], 0) for name, shape in fields.items()}
    return f"(?:{_record(values)})?"


def _record(values: Mapping[str, str]) -> str:
    """Any key but the first may be absent."""
    members = [f"{_key(name)}: ?{value}" for name, value in values.items()]
    return r"\{" + "".join(f"(?:, ?{member})?" if at else member for at, member in enumerate(members)) + r"\}"


def _key(name: str) -> str:
    written = dict.fromkeys(json.dumps(name, ensure_ascii=escapes) for escapes in (False, True))
    return f"(?:{'|'.join(map(pl.escape_regex, written))})"


def _value(shape: Shape, spellings: Collection[str], lists: int) -> str:
    """Spellings matter only at the top level. Below it, as with text, any will do."""
    if isinstance(shape, dict):
        choices = [_record({name: _value(each, [TEXT], lists) for name, each in shape.items()})]
    elif isinstance(shape, list):
        item = _value(shape[0], [TEXT], lists + 1) if lists < _MOST_LISTS else "null"
        choices = [rf"\[(?:{item}(?:, ?{item})*)?\]"]
    else:
        choices = [pattern for pattern, name in _VALUES.get(shape, ()) if name in spellings or TEXT in spellings]
        choices += [f'"(?:{pattern})"' for pattern in familiar_patterns(spellings) if shape in ("str", MIXED)]
    return f"(?:{'|'.join([*choices, 'null'])})"
