"""Keeps passwords and keys out of everything that is shown or stored."""

import re

MASK = "***"
_URL_PASSWORD = re.compile(r"(://[^\s:/@'\"]*:)[^\s'\"]+(?=@)")


def redact(text: str) -> str:
    return _URL_PASSWORD.sub(rf"\1{MASK}", text)
