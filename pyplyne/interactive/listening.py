"""A server's socket and its token."""

import errno
import os
import secrets
import socket
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from pyplyne.diagnostics import UsageError, with_hint
from pyplyne.interactive.client import token_path


class ServerToken(NamedTuple):
    text: str
    file: str | None  # None if the user gave it

    @property
    def whereabouts(self) -> str:
        return f"the token in {self.file or 'PYPLYNE_TOKEN'}"


def issue_token(host: str, port: int, cleanup: ExitStack) -> ServerToken:
    if given := os.environ.get("PYPLYNE_TOKEN", "").strip():
        return ServerToken(given, None)
    token = secrets.token_urlsafe(32)
    path = _publish(token, token_path(host, port))
    cleanup.callback(Path(path).unlink, missing_ok=True)
    return ServerToken(token, path)


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        hint = "stop the other server, or choose another --port" if error.errno == errno.EADDRINUSE else None
        raise with_hint(UsageError(f"can't listen on {host} port {port}: {reason}"), hint) from None


def _publish(token: str, path: str) -> str:
    try:
        os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=os.path.dirname(path), delete=False) as file:  # for its user alone
            file.write(token)
        os.replace(file.name, path)
    except OSError as error:
        problem = UsageError(f"can't keep a token in {path}: {error.strerror}")
        raise with_hint(problem, "set PYPLYNE_TOKEN, for the server and its clients") from None
    return path
