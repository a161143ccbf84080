"""Parameters, as the options of a script."""

import argparse
from collections.abc import Callable, Sequence
from typing import Any

from pyplyne.diagnostics import UsageError, hint_of
from pyplyne.runtime import parameters

_NO_DEFAULT: Any = object()
_given: dict[str, str] = {}


def parse_options(*optional: str, required: Sequence[str] = ()) -> None:
    """Reads the command line, where the parameter `run_date` is `--run-date` or `--run_date`."""
    parser = argparse.ArgumentParser(allow_abbrev=False, conflict_handler="resolve", argument_default=argparse.SUPPRESS)
    for name in (*required, *optional):
        flags = dict.fromkeys([f"--{name.replace('_', '-')}", f"--{name}"])
        parser.add_argument(*flags, dest=name, metavar="VALUE", required=name in required)
    _given.clear()
    _given.update(vars(parser.parse_args()))


def option(
    name: str, default: Any = _NO_DEFAULT, *, type: str | None = None, factory: Callable[[], object] | None = None
) -> Any:
    """The value from the command line, as the named type or else the default's. `factory` makes a default."""
    try:
        return parameters.resolve(name, type, factory if default is _NO_DEFAULT else lambda: default, _given)
    except UsageError as error:
        if name not in _given:
            raise
        parser = argparse.ArgumentParser()
        parser.exit(2, f"{parser.prog}: error: {error}; {hint_of(error)}\n")
