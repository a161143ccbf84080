"""Parameters in TOML: a file for `--params`, or a job's table."""

import tomllib
from collections.abc import Mapping
from datetime import date

from pyplyne.diagnostics import UsageError, with_hint


def read_params(path: str) -> dict[str, object]:
    try:
        with open(path, encoding="utf-8-sig") as file:
            table = tomllib.loads(file.read())
    except OSError as error:
        hint = "to set one parameter, write --param NAME=VALUE" if "=" in path else None
        raise with_hint(UsageError(f"can't read {path}: {error.strerror}"), hint) from None
    except UnicodeDecodeError:
        raise with_hint(UsageError(f"{path} isn't UTF-8 text"), "save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise with_hint(UsageError(f"{path}: {error}"), 'its lines are like rate = 0.1 or city = "Oslo"') from None
    return params_in(table, f"{path}: ")


def params_in(table: Mapping[str, object], where: str, prefix: str = "") -> dict[str, object]:
    """TOML reads a module's `clean.limit = 5` as a table within the table. `where` goes before a name in a message."""
    params: dict[str, object] = {}
    for name, value in table.items():
        if isinstance(value, dict):
            params |= params_in(value, where, f"{prefix}{name}.")
        elif all(isinstance(item, str | int | float | date) for item in (value if type(value) is list else [value])):
            params[prefix + name] = value
        else:
            raise UsageError(f"{where}{prefix}{name} must be text, a number, true, false, a date or a list of them")
    return params
