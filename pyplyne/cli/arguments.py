"""Acts on the options that several commands share."""

import os
from collections.abc import Iterable

from pyplyne.diagnostics import UsageError, with_hint


def parse_params(settings: Iterable[str] | None, files: Iterable[str] | None) -> dict[str, object]:
    """A later file wins over an earlier one, and a setting over them all."""
    params: dict[str, object] = {}
    for file in files or ():
        from pyplyne.batch.param_files import read_params

        params |= read_params(file)
    for setting in settings or ():
        name, equals, value = setting.partition("=")
        if not equals:
            raise with_hint(UsageError(f"--param {name} has no value"), f"write --param {name}=VALUE")
        params[name.strip()] = value
    return params


def change_directory(directory: str | None) -> None:
    try:
        os.chdir(directory or ".")
    except OSError as error:
        raise UsageError(f"can't change to {directory}: {error.strerror}") from None
