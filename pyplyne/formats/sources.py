"""Opens what a reader names."""

from pkgutil import resolve_name
from typing import Any

from pyplyne.catalogue import BY_ATTRIBUTE
from pyplyne.formats.absence import AbsentSource, NotThere
from pyplyne.plan.protocols import TableSource
from pyplyne.secrets import remember_headers, remember_options


def open_source(verb: str, *arguments: Any, **options: Any) -> TableSource:
    """Prints nothing and writes no output, so a static check may call it. A run then calls `report`."""
    remember_options(options.get("storage_options"))
    remember_headers(options.get("headers"))
    format = BY_ATTRIBUTE[verb].format
    assert format
    try:
        source: TableSource = resolve_name(f"pyplyne.{format.source}")(*arguments, **options)
    except NotThere:
        return AbsentSource(str(arguments[0]))
    return source
