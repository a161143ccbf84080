"""Keeps passwords and keys out of everything that is shown or stored."""

import re

MASK = "***"
_URL_PASSWORD = re.compile(r"(://[^\s:/@'\"]*:)[^\s'\"]+(?=@)")
_SECRET_NAME = re.compile(r"passw|secret|token|credential|(api|access|private)_?key", re.IGNORECASE)
_known: set[str] = set()


def remember_if_secret(name: str, value: str) -> None:
    """Masks from now on the value of a parameter, option or environment variable whose name says it is secret."""
    if value and _SECRET_NAME.search(name):
        _known.add(value)


def redact(text: str) -> str:
    for secret in sorted(_known, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return _URL_PASSWORD.sub(rf"\1{MASK}", text)


def holds_secret(data: bytes) -> bool:
    """Whether something about to be stored contains a remembered secret."""
    return any(secret.encode() in data for secret in _known)
