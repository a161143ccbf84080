"""From text to a positioned Lark tree."""

from pyplyne.syntax.parser import comments, ends_in_prose, parse_recovering, parse_source
from pyplyne.syntax.tree import Comment, Lexeme, SyntaxNode, SyntaxTree

__all__ = [
    "Comment",
    "Lexeme",
    "SyntaxNode",
    "SyntaxTree",
    "comments",
    "ends_in_prose",
    "parse_recovering",
    "parse_source",
]
