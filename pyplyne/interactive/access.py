"""Who may talk to the server, which runs any code that it is sent."""

import hmac
import socket
from collections.abc import Collection, Mapping
from ipaddress import ip_address
from typing import NamedTuple
from urllib.parse import urlsplit


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


class AccessRules(NamedTuple):
    token: str | None
    names: Collection[str]  # that the server goes by, besides those of loopback

    @classmethod
    def at(cls, host: str, token: str | None, allowed: Collection[str]) -> "AccessRules":
        own = () if is_loopback(host) else (host, socket.gethostname())
        return cls(token, {name.lower() for name in (*own, *allowed)})

    def foreign(self, headers: Mapping[str, str], arrived_at: str) -> str | None:
        """Why the request may come from a web page. A page can point its own name at this machine, too."""
        host = headers.get("Host", "").lower()
        try:
            name = urlsplit(f"//{host}").hostname or ""
        except ValueError:
            name = ""
        if "@" in host or not (is_loopback(name) or name == arrived_at or name in self.names):
            return "this server doesn't go by that Host; `pyplyne serve --allow-host NAME` adds a name"
        if headers.get("Origin", f"http://{host}").lower() not in (f"http://{host}", f"https://{host}"):
            return "requests from another Origin are refused"
        return None

    def admits(self, authorization: str) -> bool:
        scheme, _, given = authorization.partition(" ")
        return self.token is None or (
            scheme.lower() == "bearer" and hmac.compare_digest(_bytes(given.strip()), _bytes(self.token))
        )


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
