"""Syntax as text that layout and comments don't change."""

import ast


def syntax_of(code: ast.AST) -> str:
    """`ast.dump` would recurse, and a long pipeline is a deep tree."""
    parts: list[str] = []
    stack: list[object] = [code]
    while stack:
        item = stack.pop()
        if isinstance(item, ast.AST):
            parts.append(type(item).__name__ + getattr(item, "spelling", ""))
            stack += [getattr(item, name, None) for name in item._fields]
        elif isinstance(item, list):
            parts.append(f"[{len(item)}")
            stack += item
        else:
            parts.append(hex(item) if type(item) is int else repr(item))
    return " ".join(parts)
