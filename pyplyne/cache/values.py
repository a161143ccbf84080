"""Values as bytes, to store them and to tell whether they have changed."""

import io
import pickle
import sys
from collections.abc import Sequence
from typing import Any

from xxhash import xxh3_128

LARGEST_VALUE_BYTES = 512 << 20
SCALARS = frozenset({type(None), bool, int, float, complex, str, bytes})

# Their state is all there is to them. Python's containers, numbers and text need no listing.
_DATA_MODULES = (
    "datetime",
    "decimal",
    "fractions",
    "zoneinfo",
    "collections",
    "pathlib",
    "numpy",
    "pyplyne.expressions",
    "pyplyne.plan.notations",
    "polars.datatypes",
    "polars.schema",
    "polars.series",
    "copyreg",
)
_IN_DATA_MODULES = tuple(f"{module}." for module in _DATA_MODULES)
_DATA_BUILTINS = (range, slice, complex, bytearray, list, dict, set, frozenset, tuple, int, float, str, bool, getattr)


class _Unsuitable(Exception):
    pass


class _Bounded(io.BytesIO):
    def __init__(self, limit: float) -> None:
        super().__init__()
        self.limit = limit

    def write(self, data: Any) -> int:
        if self.tell() + memoryview(data).nbytes > self.limit:
            raise _Unsuitable
        return super().write(data)


class _Hashing:
    def __init__(self, limit: float) -> None:
        self.hasher = xxh3_128()
        self.room = limit

    def write(self, data: Any) -> None:
        self.room -= memoryview(data).nbytes
        if self.room < 0:
            raise _Unsuitable
        self.hasher.update(data)


class _Pickler(pickle.Pickler):
    def __init__(self, file: Any, limit: float, any_object: bool) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self.limit, self.any_object = limit, any_object

    def reducer_override(self, value: Any) -> Any:
        polars = sys.modules.get("polars")
        if is_frame(value):
            if value.estimated_size() > self.limit:
                raise _Unsuitable
            return reduced_frame(value)
        if polars and type(value) is getattr(polars, "LazyFrame", None):
            raise _Unsuitable
        if self.any_object or value is _frame or any(value is builtin for builtin in _DATA_BUILTINS):
            return NotImplemented
        is_code = callable(value) and hasattr(value, "__qualname__")  # a class or a function, also a compiled one
        kind = value if is_code else type(value)
        module = getattr(kind, "__module__", None) or getattr(getattr(kind, "__self__", None), "__module__", "")
        if kind in _DATA_BUILTINS or f"{module}.".startswith(_IN_DATA_MODULES):
            return NotImplemented
        raise _Unsuitable


class _ReferringPickler(_Pickler):
    def __init__(self, file: Any, limit: float, outside: Sequence[object]) -> None:
        super().__init__(file, limit, any_object=True)
        self.positions = {id(each): position for position, each in enumerate(outside)}

    def persistent_id(self, value: object) -> int | None:
        return self.positions.get(id(value))


class _ReferringUnpickler(pickle.Unpickler):
    def __init__(self, data: bytes, outside: Sequence[object]) -> None:
        super().__init__(io.BytesIO(data))
        self.outside = outside

    def persistent_load(self, position: int) -> object:
        return self.outside[position]


def is_frame(value: object) -> bool:
    return type(value) is getattr(sys.modules.get("polars"), "DataFrame", None)


def reduced_frame(frame: Any) -> tuple[object, tuple[object, ...]]:
    """For pickling, with the notations of its columns."""
    import polars as pl

    from pyplyne.plan.frames import notations_in

    # The older layout has one form for each table, whatever pieces it was put together from.
    data = frame.rechunk().write_ipc(None, compat_level=pl.CompatLevel.oldest()).getvalue()
    return _frame, (data, frame.schema, notations_in(frame, frame.columns))


def _frame(data: bytes, schema: Any, notations: Any) -> object:
    import polars as pl

    from pyplyne.plan.frames import with_notations

    frame = pl.read_ipc(io.BytesIO(data))
    return with_notations(frame if frame.schema == schema else frame.cast(dict(schema)), notations)


def digest_value(value: object, limit: float = float("inf")) -> str | None:
    """None for anything but plain data: a function's or an object's behaviour can't be seen in its state."""
    sink = _Hashing(limit)
    pickler = _Pickler(sink, limit, any_object=False)
    pickler.fast = True  # or else equal values would differ by which of their parts are the same object
    return sink.hasher.hexdigest() if _dumps(pickler, value) else None


def is_plain(value: object) -> bool:
    """Whether it is data alone, so that no use of it runs anyone's code."""
    return is_frame(value) or digest_value(value) is not None


def encode(value: object, limit: float) -> bytes | None:
    """None for anything but plain data."""
    sink = _Bounded(limit)
    return sink.getvalue() if _dumps(_Pickler(sink, limit, any_object=False), value) else None


def encode_object(value: object, limit: float, outside: Sequence[object] = ()) -> bytes | None:
    """Objects that are `outside` are only referred to, by their positions."""
    sink = _Bounded(limit)
    pickler = _ReferringPickler(sink, limit, outside) if outside else _Pickler(sink, limit, any_object=True)
    return sink.getvalue() if _dumps(pickler, value) else None


def _dumps(pickler: _Pickler, value: object) -> bool:
    try:
        pickler.dump(value)
    except Exception:  # an object's own pickling may raise anything
        return False
    return True


def decode(data: bytes, outside: Sequence[object] = ()) -> object:
    return _ReferringUnpickler(data, outside).load() if outside else pickle.loads(data)
