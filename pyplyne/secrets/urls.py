"""Finds the parts of URLs that may be keys, whatever they are called: queries, and what came from the environment."""

import re
from collections.abc import Iterator
from urllib.parse import quote, quote_plus, unquote, unquote_plus

Span = tuple[int, int]

SHORTEST_IN_WORDS = 4  # a shorter value from the environment counts only where it stands alone
SHORTEST_ECHO = 8  # a shorter part, repeated beside its URL, counts only in quotes
_CLOSING = ".,:;)]>`"  # at the end of a URL in a sentence, these belong to the sentence

# A URL from its `://` on. In a program's text, it may hold an f-string's fields, with quotes and spaces of their own.
_FIELD = r"\{[^{}\n]{0,200}\}"
_IN_URL = rf"""(?:{_FIELD}|[^\s'"\x00-\x1f\ufffd])"""
_URL = re.compile(rf"://{_IN_URL}*+")
# Libraries show a query without its host, and programs add one to an address piece by piece.
_LOOSE_QUERY = re.compile(rf"""(?:(?<!\()\?|(?<=["'])&)[\w.%\[\]$-]{{1,128}}=(?!=){_IN_URL}*+""")
_PAIR = re.compile(r"[?&#](?:(?P<name>[\w.%\[\]$:-]{1,128})=)?(?P<value>[^&#]*+)")
_WORD = re.compile(rf"[^\W_]{{{SHORTEST_IN_WORDS},}}")
_ONLY_A_FIELD = re.compile(r"""\{[A-Za-z_][\w.]*(?:\([\w\s"'(),.]*\))?\}""")

_from_environment: set[str] = set()  # each value in the spellings that it may have in a URL
_in_use: set[str] = set()  # those of them that are known to be part of a URL, and are too long to be chance
_irregular: set[str] = set()  # URLs, from `://` or `?` on, whose end can't be told from the text around them


def remember_from_environment(value: str) -> None:
    if value := value.strip().strip("/"):
        data = value.encode(errors="replace")
        _from_environment.update((value, repr(value)[1:-1], quote(data), quote(data, safe=""), quote_plus(data)))


def remember_url(url: str) -> None:
    """For text that may be a URL which the program uses.

    What it has from the environment is then masked elsewhere too, and it is masked to its end despite spaces or quotes.
    """
    if not (found := re.match(r"[\w+]+(://.*)", url, re.DOTALL)):
        return
    _from_environment.update([found[1][start:end] for start, end in _fragments(found[1], [(0, len(found[1]))])])
    spellings = [decode(found[1]).lower() for decode in (str, unquote, unquote_plus)]
    parts = (value for value in tuple(_from_environment) if len(value) >= SHORTEST_ECHO and "://" not in value)
    _in_use.update([value for value in parts if any(value.lower() in spelling for spelling in spellings)])
    if not _URL.fullmatch(found[1]):
        _, mark, query = url.partition("?")
        tails = [found[1], mark + query] if "=" in query else [found[1]]
        _irregular.update(tails, (repr(tail)[1:-1] for tail in tails))


def private_spans(text: str, context: str = "") -> list[Span]:
    """`context` is other text about the same failure, whose URLs this text may quote a part of."""
    urls = _urls(text)
    spans = [span for start, end in urls for span in _query_values(text, start, end, _is_web(text, start))]
    spans += [span for found in _LOOSE_QUERY.finditer(text) for span in _query_values(text, *found.span(), False)]
    parts = _environment_spans(text, urls) + _fragments(text, urls)
    quoted = {text[start:end] for start, end in parts}
    quoted |= {context[start:end] for start, end in _environment_spans(context, _urls(context))}
    spans += [found.span() for value in tuple(_in_use) for found in re.finditer(re.escape(value), text)]
    return spans + parts + [span for part in quoted for span in _echoes(text, part)]


def holds_environment_url(data: bytes) -> bool:
    """Whether a value from the environment, too long to be there by chance, is part of a URL in it."""
    long = (value for value in tuple(_from_environment) if len(value) >= SHORTEST_IN_WORDS)
    if b"://" not in data or not any(value.encode(errors="replace") in data for value in long):
        return False
    text = data.decode(errors="replace")
    return any(end - start >= SHORTEST_IN_WORDS for start, end in _environment_spans(text, _urls(text)))


def may_become_private(text: str) -> bool:
    """Whether it would be masked, were it to turn up in a URL later."""
    return len(text) >= SHORTEST_ECHO and text.strip().strip("/") in _from_environment


def is_url_with_query(value: object) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(r"[\w+]+://[^\s?#]*[?#]\S+", value))


def _urls(text: str) -> list[Span]:
    whole = [found.span() for url in tuple(_irregular) if url in text for found in re.finditer(re.escape(url), text)]
    return whole + [found.span() for found in _URL.finditer(text)]


def _is_web(text: str, start: int) -> bool:
    return text[max(0, start - 5) : start].lower().endswith(("http", "https"))


def _query_values(text: str, start: int, end: int, is_web: bool) -> Iterator[Span]:
    """Outside the web, `?` may be a glob's and `#` a file name's, so only `name=value` is a query there."""
    end = start + len(text[start:end].rstrip(_CLOSING))
    first = re.search(r"^&|[?#]", text[start:end])
    for pair in _PAIR.finditer(text, start + first.start(), end) if first else ():
        value = pair["value"]
        if is_web and not value.strip("=") and len(pair["name"] or "") >= 16:  # base64 with its padding
            yield pair.start() + 1, pair.end()
        elif value and (pair["name"] or is_web) and not _ONLY_A_FIELD.fullmatch(value):
            yield pair.span("value")


def _environment_spans(text: str, urls: list[Span]) -> list[Span]:
    """The scheme stays, to say what kind of place it is."""
    spans = []
    for value in tuple(_from_environment) if urls else ():
        _, has_scheme, rest = value.partition("://")
        part = rest if has_scheme else value
        if not part:
            continue
        pattern = re.escape(part)
        if has_scheme:
            pattern = f"(?<=://){pattern}"
        pattern = f"(?i){pattern}" if len(part) >= SHORTEST_IN_WORDS else rf"(?<![^\W_]){pattern}(?![^\W_])"
        if len(part) > SHORTEST_ECHO:  # Polars cuts long text short
            pattern += rf"|{re.escape(part[:SHORTEST_ECHO])}\S{{0,200}}?(?=…|\.\.\.)"
        search = re.compile(pattern).finditer
        for start, end in urls:
            matches = (found for found in search(text, start + 3, end + len(part)) if found.start() < end)
            spans += [found.span() for found in matches if part.lower().startswith(found[0].lower())]
    return spans


def _fragments(text: str, urls: list[Span]) -> list[Span]:
    """What a program may have cut from a value in the environment: a word within one, or a long stretch of one."""
    if not (urls and _from_environment):
        return []
    values = "\0".join(tuple(_from_environment)).lower()
    whole = {at for span in _environment_spans(text, urls) for at in range(*span)}
    shared: set[int] = set()
    for start, end in urls:
        words = (found.span() for found in _WORD.finditer(text, start, end))
        stretches = ((at, at + SHORTEST_ECHO) for at in range(start + len("://"), end - SHORTEST_ECHO + 1))
        for first, last in (*words, *stretches):
            if text[first:last].lower() in values and whole.isdisjoint(range(first, last)):
                shared.update(range(first, last))
    firsts, lasts = (sorted(at for at in shared if at + step not in shared) for step in (-1, 1))
    return [(first, last + 1) for first, last in zip(firsts, lasts, strict=True)]


def _echoes(text: str, part: str) -> Iterator[Span]:
    """A library's message names the host, the user or the path that it failed on, without the rest of the URL."""
    for piece in {part, *re.split(r"[/:@?&=#]", part)} - {""}:
        word = re.escape(piece)
        pattern = rf"(?<![^\W_]){word}(?![^\W_])" if len(piece) >= SHORTEST_ECHO else rf"""(?<=["']){word}(?=["'])"""
        yield from (found.span() for found in re.finditer(pattern, text))
