"""From text to a positioned Lark tree."""

from pyplyne.syntax.parser import comments, parse_recovering, parse_source
from pyplyne.syntax.tree import Comment, Lexeme, Node, Root

__all__ = ["Comment", "Lexeme", "Node", "Root", "comments", "parse_recovering", "parse_source"]
