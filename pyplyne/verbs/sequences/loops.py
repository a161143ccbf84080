"""Writes the comprehension that a person would, for long lists of dicts. Fields' names are arguments, never code."""

import ast
from functools import lru_cache
from typing import Any


@lru_cache(maxsize=256)
def calculator(expression: str, parameters: tuple[str, ...], is_field: tuple[bool, ...], filters: bool) -> Any:
    """A function of the rows and, for each parameter of the expression, its field's name or its one value."""
    numbers = {name: number for number, name in enumerate(parameters)}
    tree = ast.parse(expression, mode="eval")
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            number = numbers[node.id]
            node.id = f"row[k{number}]" if is_field[number] else f"k{number}"
    text = f"({ast.unparse(tree)})"
    loop = f"[row for row in rows if {text}]" if filters else f"[{text} for row in rows]"
    return eval(f"lambda rows{_listed('k', range(len(parameters)))}: {loop}", {})


@lru_cache(maxsize=256)
def picker(is_added: tuple[bool, ...]) -> Any:
    """A function of the rows, the names to keep, and the values of those that were added."""
    numbers = range(len(is_added))
    added = [number for number in numbers if is_added[number]]
    entries = ", ".join(f"k{n}: v{n}" if is_added[n] else f"k{n}: row[k{n}]" for n in numbers)
    source = f"zip(rows{_listed('c', added)})" if added else "rows"
    loop = f"[{{{entries}}} for row{_listed('v', added)} in {source}]"
    return eval(f"lambda rows{_listed('k', numbers)}{_listed('c', added)}: {loop}", {})


def _listed(letter: str, numbers: range | list[int]) -> str:
    return "".join(f", {letter}{number}" for number in numbers)
