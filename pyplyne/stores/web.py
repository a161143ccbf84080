"""Downloads from `http://` and `https://` addresses."""

import re
import shutil
import ssl
import string
import time
from collections.abc import Mapping
from http import HTTPStatus
from http.client import HTTPException, InvalidURL
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.parse import quote, urlsplit, urlunsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

from pyplyne.diagnostics import PermanentError, with_hint

WAITS = (0.25, 1.0)  # seconds before each further attempt
LONGEST_WAIT = 30  # that a server may ask for
TIMEOUT = 60

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_MAY_PASS = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_EARLY, HTTPStatus.TOO_MANY_REQUESTS)
_NEVER_PASSES = (HTTPStatus.NOT_IMPLEMENTED, HTTPStatus.HTTP_VERSION_NOT_SUPPORTED)


class NotFound(PermanentError):
    """The server says that nothing is at the address."""


def download(url: str, headers: object, path: str) -> None:
    """Tries again after what may pass. Any other refusal is a `PermanentError`."""
    address, checked = _escaped(url), _checked(headers)
    for wait in (*WAITS, None):
        try:
            return _fetch(_with_headers(Request(address), checked), path)
        except (HTTPException, URLError, ConnectionError, TimeoutError, ssl.SSLError) as error:
            if not _may_pass(error):
                is_absent = isinstance(error, HTTPError) and error.code in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE)
                raise (NotFound if is_absent else PermanentError)(str(error)) from None
            asked = error.headers.get("Retry-After", "") if isinstance(error, HTTPError) else ""
            seconds = float(asked) if asked.isdecimal() else 0
            if wait is None or seconds > LONGEST_WAIT:
                raise
            time.sleep(max(wait, seconds))


def _fetch(request: Request, path: str) -> None:
    with build_opener(_Redirects).open(request, timeout=TIMEOUT) as response, open(path, "wb") as saved:
        shutil.copyfileobj(response, saved)
        if response.length:
            raise ConnectionError("the download was cut off")


def _may_pass(error: Exception) -> bool:
    if isinstance(error, HTTPError):
        error.close()
        return error.code in _MAY_PASS or (error.code >= 500 and error.code not in _NEVER_PASSES)
    cause = error.reason if isinstance(error, URLError) else error
    return not isinstance(cause, str | InvalidURL | ssl.SSLCertVerificationError)


def _escaped(url: str) -> str:
    """Takes the address as a browser's bar shows it, with spaces and any letters."""
    scheme, host, *rest = urlsplit(url)
    host = host if host.isascii() else host.encode("idna").decode()
    return urlunsplit([scheme, host, *(quote(part, safe=string.punctuation) for part in rest)])


def _checked(headers: object) -> dict[str, str]:
    """A message never quotes a value. The space around one is dropped, as a token's file ends in a line break."""
    if not isinstance(headers, Mapping | None):
        raise with_hint(PermanentError("headers must be a dict"), 'write headers={"X-Key": env("KEY")}')
    checked = {}
    for name, value in (headers or {}).items():
        if not (isinstance(name, str) and _HEADER_NAME.fullmatch(name)):
            raise with_hint(PermanentError("a header has a name that can't be sent"), "write it like X-Api-Key")
        if not isinstance(value, str | int):
            raise PermanentError(f"the header {name} must be text, not {type(value).__name__}")
        text = checked[name] = str(value).strip()
        if not (text.isascii() and text.isprintable()):
            raise PermanentError(f"the header {name} holds a line break, or another character that isn't plain ASCII")
    return checked


def _with_headers(request: Request, headers: Mapping[str, str]) -> Request:
    for name, value in headers.items():
        request.add_unredirected_header(name, value)
    return request


class _Redirects(HTTPRedirectHandler):
    """The headers follow only to the server that they were meant for."""

    def redirect_request(self, request: Request, *arguments: Any, **named: Any) -> Request | None:  # type: ignore[override]
        following = super().redirect_request(request, *arguments, **named)
        assert following
        before, after = urlsplit(request.full_url), urlsplit(following.full_url)
        if after.scheme not in ("http", "https"):
            raise PermanentError(f"it redirects to an address of the kind {after.scheme}")
        if before.netloc.lower() == after.netloc.lower() and after.scheme in (before.scheme, "https"):
            return _with_headers(following, request.unredirected_hdrs)
        return following
