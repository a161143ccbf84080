"""The language's functions on plain values, in modules named like those for columns. None of them loads Polars."""

import builtins
from typing import Any

from pyplyne.catalogue import Function
from pyplyne.expressions.scalars import encodings, numbers, text, time, values, zones
from pyplyne.expressions.scalars.wrappers import allows_default, or_columns

_WITH_DEFAULT = {kind.__name__: or_columns(allows_default(kind)) for kind in (int, float)}


def implementation(entry: Function) -> Any:
    if not entry.outside_verbs:
        return _WITH_DEFAULT.get(entry.name) or getattr(builtins, entry.name)
    home = next(each for each in (values, numbers, text, encodings, time, zones) if hasattr(each, entry.name))
    return getattr(home, entry.name)
