"""Where a server leaves its token for `send`. Like the client, this imports next to nothing."""

import os

DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 8765
LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")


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


def keep_token(path: str, token: str) -> None:
    import tempfile

    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=os.path.dirname(path), delete=False) as file:  # for its user alone
        file.write(token)
    os.replace(file.name, path)
