"""The SQL that a database keeps, through which a query or a write reaches tables that it doesn't name."""

from contextlib import suppress

from pyplyne.formats.databases.connection import Definition
from pyplyne.formats.databases.source import connected


def definitions_in(uri: str) -> list[Definition]:
    """Empty where the database isn't there yet. Whoever reads it says if it can't be reached."""
    with suppress(OSError, ValueError, ImportError), connected("its views", uri) as database:
        return database.definitions()
    return []
