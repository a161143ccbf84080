"""The LALR parser for one statement, with its tables kept between runs."""

import logging
import os
import sys
from functools import cache
from importlib.resources import files
from typing import Any
from zlib import crc32

import lark

from pyplyne.syntax.operators import nest_operators, pipeline
from pyplyne.syntax.tree import SyntaxNode


class _Reductions:
    """Lark calls a method of a rule's name in place of making that rule's node."""

    operation = staticmethod(nest_operators)
    pipeline = staticmethod(pipeline)


@cache
def statement_parser() -> lark.Lark:
    grammar = files(__package__).joinpath("grammar.lark").read_text(encoding="utf-8")
    options: dict[str, Any] = {"keep_all_tokens": True, "maybe_placeholders": False, "tree_class": SyntaxNode}
    level = lark.logger.level
    lark.logger.setLevel(logging.CRITICAL)  # Lark logs a damaged or unwritable cache, and then does without it
    try:
        return lark.Lark(
            grammar,
            start="statement",
            parser="lalr",
            lexer="basic",
            transformer=_Reductions(),
            cache=_cache_file(f"{grammar}{options}"),
            **options,
        )
    finally:
        lark.logger.setLevel(level)


@cache
def terminal_names() -> dict[str, str]:
    """The grammar's name for each keyword and punctuation mark."""
    return {terminal.pattern.value: str(terminal.name) for terminal in statement_parser().terminals}


def _cache_file(recipe: str) -> str | bool:
    """The tables are a pickle, so they are only kept in a folder where nobody else can write."""
    try:
        from platformdirs import user_cache_path

        folder = user_cache_path("pyplyne", appauthor=False) / "grammar"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)
        if sys.platform != "win32" and folder.stat().st_uid != os.getuid():
            return False
    except (ImportError, OSError, RuntimeError):
        return False
    return str(folder / f"{crc32(recipe.encode()):08x}-lark-{lark.__version__}-{sys.implementation.cache_tag}")
