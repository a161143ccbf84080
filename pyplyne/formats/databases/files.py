"""What the databases that are one file have in common."""

import os
from urllib.parse import parse_qsl

from pyplyne.diagnostics import with_hint
from pyplyne.stores.paths import checked, missing

_WAIT_SECONDS = 60


class DatabaseFile:
    """Only a writer may make it."""

    def __init__(self, engine: str, path: str, query: str, writing: bool) -> None:
        options = dict(parse_qsl(query, keep_blank_values=True))
        self.wait_seconds = float(options.pop("timeout", _WAIT_SECONDS))
        self.is_read_only = bool(options.get("mode") == "ro" and options.pop("mode"))
        if options:
            error = ValueError(f"a {engine} URI has no option {next(iter(options))}")
            raise with_hint(error, "its options are timeout=SECONDS and mode=ro")
        self.path = os.path.abspath(checked(path))
        self.is_new = writing and not self.is_read_only and not os.path.exists(self.path)
        if self.is_new:
            os.makedirs(os.path.dirname(self.path), exist_ok=True)
        elif not os.path.exists(self.path):
            raise missing(path)
