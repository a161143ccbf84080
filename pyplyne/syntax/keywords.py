"""Tells a soft keyword from a name: it is a keyword only where a value follows it directly."""

from pyplyne.syntax.tree import Lexeme

SOFT_KEYWORDS = {"df": "SHAPE", "seq": "SHAPE", "defer": "PREFIX", "cache": "PREFIX", "fn": "FN", "param": "PARAM"}
OPENING = {"LPAR", "LSQB", "LBRACE"}
CLOSING = {"RPAR", "RSQB", "RBRACE"}
_PATTERN = {"NAME", "COMMA", "STAR", "LPAR", "RPAR", "LSQB", "RSQB"}
_VALUES = {"NAME", "COLUMN", "NUMBER", "STRING", "FSTRING_START", "LBRACE", "NONE", "TRUE", "FALSE", "TILDE"}


def mark_soft_keywords(tokens: list[Lexeme]) -> None:
    for at, token in enumerate(tokens[:-1]):
        kind = SOFT_KEYWORDS.get(token.value)
        if kind and token.type == "NAME" and _is_keyword(kind, tokens, at):
            token.type = kind
    _mark_unpacking(tokens)


def _mark_unpacking(tokens: list[Lexeme]) -> None:
    """The `=` after a pattern of names, which the parser could tell from a tuple only there."""
    depth, is_pattern = 0, bool(tokens) and tokens[0].type == "LSQB"
    for token in tokens:
        if token.type not in _PATTERN:
            if token.type == "EQUAL" and is_pattern and not depth:
                token.type = "UNPACK"
            return
        depth += (token.type in OPENING) - (token.type in CLOSING)
        is_pattern |= token.type == "COMMA"


def _is_keyword(kind: str, tokens: list[Lexeme], at: int) -> bool:
    following = tokens[at + 1]
    if at and tokens[at - 1].type in ("DOT", "AT"):
        return False
    if kind == "PARAM":
        return at == 0 and following.type in ("NAME", "RESERVED")
    if kind == "FN":
        return following.type == "NAME"
    spaced = not tokens[at].touches(following)
    if following.type == "AT":  # `seq @names`, but `seq @ matrix`
        return spaced and at + 2 < len(tokens) and following.touches(tokens[at + 2])
    if following.type in ("LPAR", "LSQB"):
        return spaced or (following.type == "LSQB" and _cannot_index(tokens, at + 1))
    return following.type in _VALUES


def _cannot_index(tokens: list[Lexeme], opener: int) -> bool:
    """`seq[]` and `seq[x for x in xs]` have one reading only."""
    depth = 0
    for at in range(opener, len(tokens)):
        kind = tokens[at].type
        depth += (kind in OPENING) - (kind in CLOSING)
        if depth == 0:
            return at == opener + 1
        if depth == 1 and kind == "FOR":
            return True
    return False
