"""What lowered code calls. Importing the package itself doesn't load Polars."""

from collections.abc import Mapping
from typing import Any

from pyplyne.compiler.program import LIBRARY
from pyplyne.runtime.library import Library


def runtime_globals(params: Mapping[str, object] | None = None) -> dict[str, Any]:
    """The globals in which to run a module from `compile_ast`."""
    return {"__name__": "__main__", LIBRARY: Library(params or {})}
