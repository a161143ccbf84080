"""Finds a server and sends it one request. Importing `http.client` would take longer than all of `pyplyne send`."""

import os
import socket
from urllib.parse import urlencode, urlsplit

DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 8765
LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")


class NoAnswer(Exception):
    """The message is one line that says why."""


def token_path(host: str, port: int) -> str:
    """One file for each address, so that no server is ever shown another's token."""
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    name = "localhost" if host in (*LOOPBACK_NAMES, "0.0.0.0", "::") else host.lower().replace(":", "_")
    return os.path.join(state, "pyplyne", "tokens", f"{name}-{port}")


def find_token(host: str, port: int) -> str | None:
    if given := os.environ.get("PYPLYNE_TOKEN", "").strip():
        return given
    try:
        with open(token_path(host, port)) as file:
            return file.read().strip()
    except OSError:
        return None


def post(url: str, path: str, query: dict[str, str], body: bytes, timeout: float) -> tuple[int, bytes]:
    """The status and the body. `url` is the server's, with or without its /run. A bad one is a ValueError."""
    parts = urlsplit(url if "://" in url else f"http://{url}")
    if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc or len(url.split()) > 1:
        raise ValueError("it should look like http://127.0.0.1:8765")
    host, port = parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)
    target = parts.path.rstrip("/").removesuffix("/run") + path
    # HTTP/1.0 rules out a chunked answer, and the server closes the connection at its end.
    head = [
        f"POST {target}?{'&'.join(filter(None, [parts.query, urlencode(query, errors='replace')]))} HTTP/1.0",
        f"Host: {parts.netloc}",
        "Content-Type: text/plain; charset=utf-8",
        f"Content-Length: {len(body)}",
    ]
    if token := find_token(host, port):
        head.append(f"Authorization: Bearer {' '.join(token.split())}")
    where = f"{parts.scheme}://{parts.netloc}"
    try:
        connection = socket.create_connection((host, port), timeout)
    except OSError as error:
        reason = error.strerror or error
        raise NoAnswer(f"no server is running at {where} ({reason}); start one with `pyplyne serve`") from None
    try:
        if parts.scheme == "https":
            import ssl

            connection = ssl.create_default_context().wrap_socket(connection, server_hostname=host)
        connection.sendall("\r\n".join([*head, "", ""]).encode() + body)
        with connection.makefile("rb") as stream:
            answer = stream.read()
    except TimeoutError:
        advice = "the snippet may still be running, and `pyplyne send --interrupt` stops it"
        raise NoAnswer(f"no answer from {where} within {timeout:g} s; {advice}") from None
    except OSError as error:
        raise NoAnswer(f"the connection to {where} broke ({error.strerror or error})") from None
    finally:
        connection.close()
    if not (answer.startswith(b"HTTP/1.") and answer[9:12].isdigit()):
        raise NoAnswer(
            f"{where} didn't answer in HTTP" if answer else f"{where} closed the connection without an answer"
        )
    return int(answer[9:12]), answer.partition(b"\r\n\r\n")[2]
