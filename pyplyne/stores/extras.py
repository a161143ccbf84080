"""Drivers that are installed only on request."""

import re
import shlex
import sys
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from pyplyne.diagnostics import with_hint


def require(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as cause:
        error = ImportError(f"this needs the {extra} extra, as {cause.name} is missing")
        raise with_hint(error, _install_command(extra)) from None


def _install_command(extra: str) -> str:
    """It names the extra's own packages, so it works wherever PyPlyne came from."""
    from importlib.metadata import requires

    listed = (line.partition(";") for line in requires("pyplyne") or ())
    packages = [name.strip() for name, _, marker in listed if re.search(rf"extra == .{extra}\b", marker)]
    python = sys.executable
    installer = [python, "-m", "pip", "install"] if find_spec("pip") else ["uv", "pip", "install", "--python", python]
    return shlex.join([*installer, *packages])
