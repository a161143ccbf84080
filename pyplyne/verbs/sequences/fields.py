"""Reads one field from all the rows of a sequence."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import islice, repeat
from types import BuiltinMethodType, MethodType
from typing import Any, NoReturn

from pyplyne.context import warn
from pyplyne.diagnostics import did_you_mean, with_hint
from pyplyne.plan.record_fields import fields_of
from pyplyne.verbs.sequences.convert import as_list

ABSENT: Any = object()
ROWS_FOR_A_HINT = 100
_PLAIN = {int, float, bool, str, bytes, list, tuple, set, type(None)}


class MissingFieldError(TypeError):
    """Its argument is the field's name. The verb, which knows the row, raises a `TypeError` in its place."""


class Missing:
    """Stands for a field that a row lacks, where an expression compares, tests or calculates with it."""

    __slots__ = ("__field",)

    def __init__(self, field: str) -> None:
        self.__field = field

    def __bool__(self) -> bool:
        return False

    def __hash__(self) -> int:
        return 0

    def __ne__(self, other: object) -> bool:
        return True

    def __eq__(self, other: object) -> bool:
        return False

    __lt__ = __le__ = __gt__ = __ge__ = __contains__ = __eq__

    def __getattr__(self, *_: object) -> NoReturn:
        raise MissingFieldError(self.__field)

    __getitem__ = __call__ = __iter__ = __index__ = __neg__ = __pos__ = __invert__ = __repr__ = __getattr__


for _operator in "add sub mul truediv floordiv mod pow matmul lshift rshift and or xor".split():  # noqa: SIM905
    for _side in ("", "r"):
        setattr(Missing, f"__{_side}{_operator}__", Missing.__getattr__)


def read(row: Any, name: Any, default: Any) -> Any:
    """A method is no field, so `map(title)` on texts means the program's `title`."""
    if isinstance(row, Mapping):
        return row.get(name, default)
    value = getattr(row, name, default) if isinstance(name, str) else default
    return default if isinstance(value, MethodType | BuiltinMethodType) and value.__self__ is row else value


class Rows:
    """A sequence, with the fields that `set_fields` has worked out but not yet put into its rows."""

    def __init__(self, items: Any) -> None:
        self.items = as_list(items)
        self.added: dict[str, list[Any]] = {}
        self.overwritten: set[str] = set()  # while one `set_fields` is at work

    @cached_property
    def kinds(self) -> set[type]:
        return set(map(type, self.items))

    @property
    def all_dicts(self) -> bool:
        return self.kinds <= {dict}

    def has(self, name: Any) -> bool:
        if name in self.added:
            return True
        if self.all_dicts:
            return any(map(dict.__contains__, self.items, repeat(name)))
        if self.kinds <= _PLAIN:  # all values of these types have the same attributes
            return any(read(kind(), name, ABSENT) is not ABSENT for kind in self.kinds)
        for row in self.items:
            try:
                if read(row, name, ABSENT) is not ABSENT:
                    return True
            except Exception:  # a property, which is there even if it fails on this row
                return True
        return False

    def column(self, name: Any, default: Any) -> Iterator[Any]:
        if name in self.overwritten:
            raise _overwritten_error(name)
        if name in self.added:
            return iter(self.added[name])
        return map(dict.get if self.all_dicts else read, self.items, repeat(name), repeat(default))

    def records(self, verb: str) -> Iterable[Mapping[Any, Any]]:
        if self.all_dicts:
            return self.items
        records = list(map(fields_of, self.items))
        for number, record in enumerate(records):
            if record is None:
                error = TypeError(
                    f"{verb} expects records, but row {number + 1} is {type(self.items[number]).__name__}"
                )
                raise with_hint(error, 'make dicts first, as in map({"value": _})')
        return records  # type: ignore[return-value]

    def merged(self, verb: str) -> list[dict[Any, Any]]:
        """New dicts, with the added fields."""
        copies = list(map(dict.copy if self.all_dicts else dict, self.records(verb)))  # type: ignore[arg-type]
        for name, values in self.added.items():
            for row, value in zip(copies, values, strict=True):
                row[name] = value
        return copies

    def guarded(self) -> list[dict[Any, Any]]:
        """The rows for a function among the later arguments of `set_fields`."""
        merged = self.merged("set_fields")
        return [_GuardedRow(row, self.overwritten) for row in merged] if self.overwritten else merged

    def suggestion(self, name: Any) -> str | None:
        known = {key for row in islice(self.items, ROWS_FOR_A_HINT) for key in fields_of(row) or ()}
        return did_you_mean(str(name), sorted(key for key in {*known, *self.added} - {name} if isinstance(key, str)))

    def warn_if_absent(self, name: Any) -> None:
        if self.items and not self.has(name):
            suggestion = self.suggestion(name)
            warn(f"no row has a field `{name}`" + (f"; {suggestion}" if suggestion else ""))


class _GuardedRow(dict[Any, Any]):
    def __init__(self, row: dict[Any, Any], overwritten: set[str]) -> None:
        super().__init__(row)
        self._overwritten = frozenset(overwritten)

    def __getitem__(self, name: Any) -> Any:
        if name in self._overwritten:
            raise _overwritten_error(name)
        return super().__getitem__(name)

    def get(self, name: Any, default: Any = None, /) -> Any:
        return self[name] if name in self._overwritten else super().get(name, default)


def _overwritten_error(name: str) -> NameError:
    error = NameError(f"`{name}` was overwritten by an earlier argument, so it could mean the old value or the new")
    return with_hint(error, "for the new value, use a second set_fields; for the old, put this argument first")
