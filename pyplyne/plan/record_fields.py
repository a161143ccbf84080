"""What counts as a record. Programs without tables use this too, so it doesn't load Polars."""

import dataclasses
from collections.abc import Mapping
from typing import Any


def fields_of(record: Any) -> Mapping[Any, Any] | None:
    """A mapping's items or an object's public attributes. None for what is no record."""
    if isinstance(record, Mapping):
        return record
    if isinstance(record, tuple):
        return record._asdict() if hasattr(record, "_asdict") else None
    if isinstance(record, type):
        return None
    if dataclasses.is_dataclass(record):
        return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}
    declared = (vars(each).get("__slots__", ()) for each in reversed(type(record).__mro__))
    names = [name for slots in declared for name in ([slots] if isinstance(slots, str) else slots)]
    names += getattr(record, "__dict__", ())
    fields = {name: getattr(record, name) for name in names if not name.startswith("_") and hasattr(record, name)}
    return fields if fields and not callable(record) else None
