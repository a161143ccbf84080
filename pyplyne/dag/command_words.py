"""The words of a command that are known before it runs. Any of them may be a path."""

import ast
import re
from collections.abc import Callable, Iterator, Sequence
from datetime import date
from os import PathLike

from pyplyne.compiler.facts import VerbCall

_SEPARATORS = r"""[\s;&|<>()'"=]+"""
_BRACES = r"\{[^\s{}\0]*(,|\.\.)[^\s{}\0]*\}"
_UNKNOWN = "\0"  # which no path holds


def words_of(command: VerbCall, evaluate: Callable[[ast.expr], object]) -> Iterator[str]:
    """`evaluate` gives a constant's value."""
    (written,) = command.args
    is_template = bool(command.keywords)
    listed = command.keywords[0].value if is_template else written
    values = [_texts(evaluate(each)) for each in (listed.elts if isinstance(listed, ast.List) else [listed])]
    whole = [text for texts in values for text in texts]
    script = str(evaluate(written)).format(*map(" ".join, values)) if is_template else " ".join(whole)
    return (word for word in (*whole, *split_words(script)) if word.isprintable() and re.search(r"\w", word))


def split_words(script: str) -> list[str]:
    return re.split(_SEPARATORS, script)


def whole_words(template: str, values: Sequence[list[str]]) -> Iterator[str]:
    """With each value in its word, whatever it holds. The shell's `{a,b}` becomes `*`."""
    rest = iter(values)
    for word in split_words(re.sub(_BRACES, "*", template.format(*_UNKNOWN * len(values)))):
        first, *others = word.split(_UNKNOWN)
        for after in others:
            *earlier, first = (first + _UNKNOWN.join(next(rest, [])) + after).split(_UNKNOWN)
            yield from earlier
        yield first


def _texts(value: object) -> list[str]:
    items = value if isinstance(value, list | tuple) else [value]
    return [str(each) if isinstance(each, str | int | float | date | PathLike) else _UNKNOWN for each in items]
