"""The verbs that compare the rows of a sequence with one another."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping
from itertools import compress
from numbers import Number
from typing import Any

from pyplyne.diagnostics import with_hint
from pyplyne.plan.record_fields import fields_of
from pyplyne.verbs.sequences.fields import Rows
from pyplyne.verbs.sequences.records import Formula, ReversedKey, apply


def arrange_items(items: Any, *keys: Any, descending: Any = False) -> list[Any]:
    rows = Rows(items)
    order = list(range(len(rows.items)))
    columns = list(_columns(rows, keys, "arrange"))
    flags = descending_flags(descending, len(columns))
    for (values, reverse), flag in zip(reversed(columns), reversed(flags), strict=True):  # each sort is stable
        nulls = [position for position in order if values[position] is None]
        known = [position for position in order if values[position] is not None]
        # NaN can't be compared, and comes after every number in both directions, as it does in a table.
        nans = [position for position in known if _is_nan(values[position])]
        known = [position for position in known if not _is_nan(values[position])] if nans else known
        try:
            known.sort(key=values.__getitem__, reverse=reverse != flag)
        except TypeError as error:
            raise with_hint(error, "name a key whose values have one type, as in arrange(str(id))") from None
        order = [*known, *nans, *nulls]
    return [rows.items[position] for position in order]


def descending_flags(descending: Any, keys: int) -> list[bool]:
    flags = list(descending) if isinstance(descending, list | tuple) else [descending] * keys
    if len(flags) != keys or not all(isinstance(flag, bool) for flag in flags):
        raise with_hint(TypeError("descending= is True, False, or one of them for each key"), "or write desc(x)")
    return flags


def distinct_items(items: Any, *keys: Any, keep: Any = "first") -> list[Any]:
    if keep not in ("first", "last", "none"):
        raise ValueError(f"keep= is one of 'first', 'last', 'none', not {keep!r}")
    rows = Rows(items)
    identities = list(zip(*(map(_identity, values) for values, _ in _columns(rows, keys, "distinct")), strict=True))
    if keep == "none":
        counts = Counter(identities)
        return list(compress(rows.items, (counts[identity] == 1 for identity in identities)))
    numbered = list(enumerate(identities))
    winners = {identity: position for position, identity in (numbered if keep == "last" else reversed(numbered))}
    return [rows.items[position] for position in sorted(winners.values())]


def _columns(rows: Rows, keys: Iterable[Any], verb: str, reverse: bool = False) -> Iterator[tuple[list[Any], bool]]:
    """Each key's values, and whether it is descending. With no keys, the rows are their own."""
    if not keys:
        yield rows.items, reverse
    for key in keys:
        if isinstance(key, ReversedKey):
            yield from _columns(rows, [key.key], verb, not reverse)
        elif isinstance(key, Formula) or callable(key):
            yield apply(key, rows, verb), reverse
        elif isinstance(key, list | tuple):
            yield from _columns(rows, key, verb, reverse)
        else:
            rows.warn_if_absent(key)
            yield list(rows.column(key, None)), reverse


def _is_nan(value: object) -> bool:
    return type(value) not in (int, str) and isinstance(value, float | Number) and bool(value != value)


def _identity(value: Any) -> object:
    """Equal for equal values, also those that can't be hashed."""
    if type(value) in (str, int):
        return value
    if isinstance(value, Mapping):
        return dict, frozenset((key, _identity(item)) for key, item in value.items())
    if isinstance(value, list | tuple):
        return isinstance(value, list), tuple(map(_identity, value))
    if isinstance(value, set | frozenset):
        return frozenset(value)
    if isinstance(value, Hashable):
        return (float, "nan") if _is_nan(value) else value
    return type(value), _identity(fields_of(value) or list(value))
