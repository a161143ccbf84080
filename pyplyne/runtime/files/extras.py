"""Drivers that are installed only on request."""

from importlib import import_module
from typing import Any

from pyplyne.diagnostics import with_hint


def require(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as cause:
        error = ImportError(f'this needs the {extra} extra, as {cause.name} is missing: pip install ".[{extra}]"')
        raise with_hint(error, "run that in PyPlyne's checkout, with the Python that runs PyPlyne") from None
