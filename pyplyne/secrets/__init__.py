"""Keeps passwords and keys out of everything that is shown or stored.

Text is masked where it leaves the process, not where it is made. Half a secret can't be recognised there, so text from
the program or its data is cut only by `shorten`.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pyplyne.secrets import urls

MASK = "***"
SHORTEST = 4  # a shorter secret is masked only where its place shows it to be one
SHORTEST_IN_WORDS = 8  # a shorter one is masked only where it stands alone

_NAME = (
    r"(?:pass(?:word|wd|phrase)|(?<![a-z])pwd|secret|token|credentials?|signature|(?<![a-z])sig"
    r"|(?:api|access|private|account|secret|sas)[_-]?key(?:_id)?)"
)
_SECRET_NAME = rf"(?i){_NAME}(?![a-z])|(?:^|_)pass$"  # compiled on first use, which most runs never come to
_NOT_ITSELF = re.compile(r"_(?:file|path|dir|url|column|name|count|type)$", re.IGNORECASE)
# Each pattern's group is a secret. Every repetition is bounded, so that the time stays linear.
_PLACES = (
    # A URI's password, which may hold an unescaped @ or /. A port followed by a path isn't one.
    r"""://[^\s:/'"]{0,128}:(?!\d{1,5}/)([^\s'"]{1,2048})@""",
    # A query string or a key=value connection string, but not a program's `token=name`.
    rf"""[?&;][\w-]{{0,32}}{_NAME}=([^\s&;'"]{{1,4096}})""",
    r"""(?<![(\w])(?<!, )(?:password|pwd)=(?!env\()([^\s&;'"]{1,2048})""",
    # Quoted text given to a secret's name: `param token = "..."`, `{"secret_key": "..."}`, `env("TOKEN", "...")`.
    rf"""(?:{_NAME}(?:["']\s{{0,8}}:|(?:: ?str)?\s{{0,8}}=)|env\(["']\w{{0,64}}{_NAME}["'],)\s{{0,8}}r?"""
    r"""(?:"([^"\n]{1,4096})"|'([^'\n]{1,4096})')""",
    # The same for a header.
    r"""(?:authorization|cookie|x-[\w-]{0,32}(?:key|auth))["']\s{0,8}:\s{0,8}(?:"([^"\n]{1,4096})"|'([^'\n]{1,4096})')""",
)
_PUBLIC_HEADER = re.compile(r"accept(-\w+)?|content-type|user-agent|cache-control|[\w-]*-version", re.IGNORECASE)
_KEY_OPTIONS = (b"secret_access_key", b"SECRET_ACCESS_KEY", b"aws_session_token", b"AWS_SESSION_TOKEN")
_TRIGGER = re.compile(r"://|pass|pwd|secret|token|credential|sig|key|auth|cookie")
_PRINTED_FIELDS = ("__notes__", "filename", "filename2", "strerror", "msg", "text", "reason")  # besides `args`
_known: set[str] = set()


def remember_if_secret(name: str, value: str) -> None:
    """Masks from now on a value whose name says it is secret, and any password inside another value, such as a URI."""
    if re.search(_SECRET_NAME, name) and not _NOT_ITSELF.search(name):
        _known.add(value)
    urls.remember_url(value)
    for start, end in _places(value):
        from urllib.parse import unquote

        # A password such as `postgres` is also an ordinary word. In its URI it is masked anyway.
        if end - start >= SHORTEST_IN_WORDS and value.count(value[start:end]) == 1:
            _known.update((value[start:end], unquote(value[start:end])))


def remember_variable(name: str, value: str) -> None:
    """For what `env` gives. Whatever its name, it is masked where it is part of a URL."""
    remember_if_secret(name, value)
    urls.remember_from_environment(value)


def remember_options(options: object) -> None:
    if isinstance(options, Mapping):
        for name, value in options.items():
            if value is not None and not isinstance(value, bool):
                remember_if_secret(str(name), str(value))


def remember_headers(headers: object) -> None:
    """Any header may be a key, except those that say what kind of answer is wanted."""
    for name, value in headers.items() if isinstance(headers, Mapping) else ():
        if not _PUBLIC_HEADER.fullmatch(str(name)) and (words := str(value).split()):
            _known.update((str(value).strip(), words[-1]))  # a server may quote a token without its `Bearer`


def without_secrets(environment: Mapping[str, str]) -> dict[str, str]:
    for name, value in environment.items():
        remember_if_secret(name, value)
    shown = {name: without_credentials(value) for name, value in environment.items()}
    return {
        name: text
        for name, text in environment.items()
        if shown[name] != MASK and ("://" not in text or shown[name] == text)
    }


def redact(text: str, context: str = "") -> str:
    """For showing. Different URLs may come out the same. `context` is other text about the same failure."""
    return _masked(text, _places(text) + _mentions(text) + urls.private_spans(text, context))


def redact_before_run(text: str) -> str:
    """Until the program has run, not all that it puts into URLs is known."""
    shown = redact(text)
    return MASK if urls.may_become_private(shown) else shown


def without_credentials(text: str) -> str:
    """For an identity: it stays the same when a password changes, and tells `?page=1` from `?page=2`."""
    return _masked(text, _places(text) + _mentions(text))


def _masked(text: str, spans: list[urls.Span]) -> str:
    pieces, done = [], 0
    for start, end in sorted(spans):
        if start >= done:
            pieces += [text[done:start], MASK]
        done = max(done, end)
    return "".join(pieces) + text[done:] if pieces else text


def redact_data(data: Any, context: str = "") -> Any:
    """For what is about to become JSON, whose escapes would hide a secret and whose quotes a mask could break."""
    if isinstance(data, dict):
        return {key: redact_data(value, context) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [redact_data(item, context) for item in data]
    return redact(data, context) if isinstance(data, str) else data


def redact_error(raised: BaseException) -> None:
    """For an exception that goes to Python code. It keeps its type, and those that led to it are masked too."""
    waiting: list[BaseException | None] = [raised]
    seen, context = set(), ""
    while waiting:
        if (error := waiting.pop()) is None or id(error) in seen:
            continue
        seen.add(id(error))
        waiting += [
            error.__cause__,
            error.__context__,
            *(error.exceptions if isinstance(error, ExceptionGroup) else ()),
        ]
        context += "".join(f"{part}\n" for part in error.args if isinstance(part, str) and "://" in part)
        error.args = tuple(
            masked if isinstance(part, str) and (masked := redact(part, context)) != part else part
            for part in error.args
        )
        for field in _PRINTED_FIELDS:
            if isinstance(text := getattr(error, field, None), str | list):
                with suppress(AttributeError):  # a library's own read-only property
                    setattr(error, field, redact_data(text, context))


def shorten(text: str, width: int) -> str:
    text = redact(text)
    return text if len(text) <= width else text[: width - 1] + "…"


def contains_secret(text: str) -> bool:
    return redact(text) != text


def mentions_known_secret(text: str) -> bool:
    return bool(_mentions(text))


def holds_secret(data: bytes) -> bool:
    """Whether something about to be stored contains a secret. It may be stored before any reader has been given it."""
    if any(name in data for name in _KEY_OPTIONS) or re.search(_PLACES[0].encode(), data):
        return True
    if urls.holds_environment_url(data):
        return True
    return any(len(secret) >= SHORTEST and secret.encode(errors="replace") in data for secret in tuple(_known))


def _places(text: str) -> list[tuple[int, int]]:
    if not _TRIGGER.search(text.lower()):
        return []
    matches = (match for pattern in _PLACES for match in re.finditer(pattern, text, re.IGNORECASE))
    return [match.span(match.lastindex or 0) for match in matches]


def _mentions(text: str) -> list[tuple[int, int]]:
    spans = []
    for secret in tuple(_known):
        for spelling in {secret, repr(secret)[1:-1]}:
            if len(secret) >= SHORTEST and spelling in text:
                pattern = re.escape(spelling)
                pattern = pattern if len(secret) >= SHORTEST_IN_WORDS else rf"(?<![^\W_]){pattern}(?![^\W_])"
                spans += [match.span() for match in re.finditer(pattern, text)]
            if len(secret) > SHORTEST_IN_WORDS and spelling[:SHORTEST_IN_WORDS] in text:  # Polars cuts long text short
                for match in re.finditer(rf"{re.escape(spelling[:SHORTEST_IN_WORDS])}.{{0,200}}?(?=…|\.\.\.)", text):
                    spans += [match.span()] * spelling.startswith(match[0])
    return spans
