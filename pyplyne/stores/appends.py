"""Lets a backfill decide whether an append happens, and hear when it has been committed."""

import os
import re
from collections.abc import Callable

Committed = Callable[[], None]
# Given the destination and its label. None means that the append is to be left out.
AppendGuard = Callable[[str, str], Committed | None]

# For the whole process, as a program may append from any thread, and a backfill's worker does one run at a time.
guards: list[AppendGuard] = []


def folder_destination(place: str) -> str:
    """A destination is one name for a table, however it is reached."""
    return place.rstrip("/") if "://" in place else os.path.realpath(place)


def database_destination(table: str, uri: str) -> str:
    scheme, _, rest = uri.partition("://")
    if scheme.lower().partition("+")[0] == "sqlite":
        return f"{table} {os.path.realpath(os.path.expanduser(rest[1:]))}"
    address, _, query = rest.partition("?")
    where = re.findall(r"\b(?:host|hostaddr|port|dbname|service|options)=[^&]*", query)
    return " ".join([table, address.rpartition("@")[2], *sorted(where)])
