"""Finds what a program gives as headers, storage options and databases' URIs, before any of it is shown or stored."""

import ast
import os
from collections.abc import Callable, Iterable, Iterator

from pyplyne.compiler.facts import LocalRead, inside
from pyplyne.dag.graph import Access, Graph, Node
from pyplyne.secrets import MASK, SHORTEST, contains_secret, remember_headers, remember_if_secret, remember_options

Remember = Callable[[object], None]


def remember_credentials(graph: Graph, evaluate: Callable[[Node, ast.expr], object]) -> dict[int, set[ast.AST]]:
    """Some are known only once the program computes them. Gives, by node, the code that those may be made from."""
    suspects: dict[int, set[ast.AST]] = {}
    for node in graph.nodes:
        for code, remember in (each for access in node.accesses for each in _arguments(access)):
            if isinstance(value := evaluate(node, code), dict | str):
                remember(value)
            elif not isinstance(code, ast.Constant):
                remember(_literal_items(graph, node, code))
                _suspect(graph, node, code, suspects)
    return suspects


def shown_text(graph: Graph, node: Node) -> str:
    """A statement without the literals that may turn out to be credentials."""
    text = node.text
    for literal in suspect_literals(graph, [node.index]):
        text = text.replace(literal, MASK)
    return text


def suspect_literals(graph: Graph, indexes: Iterable[int]) -> list[str]:
    """Of these nodes, by value and as they are spelt. The longest come first."""
    literals: set[str] = set()
    for index in indexes:
        source = graph.nodes[index].source
        parts = [part for code in graph.may_be_credentials.get(index, ()) for part in ast.walk(code)]
        keys = {key for part in parts if isinstance(part, ast.Dict) for key in part.keys}
        for part in parts:
            if isinstance(part, ast.Constant) and isinstance(part.value, str) and part not in keys:
                spelt = source.excerpt(source.span_of(part))
                is_quoted = spelt[:1] in ("'", '"') and spelt[-1] == spelt[0]
                literals.update((part.value, spelt.strip(spelt[0]) if is_quoted else ""))
    return sorted((each for each in literals if len(each) >= SHORTEST), key=len, reverse=True)


def may_hold_secrets(graph: Graph) -> set[int]:
    """The nodes whose values or files may be made from a secret. To sign in with one isn't that."""
    found: set[int] = set()
    for node in graph.nodes:
        variables = {name for name in node.environment if contains_secret(os.environ.get(name, ""))}
        origins = found & {*graph.needs[node.index], *node.after}
        if variables or origins:
            signing = {part for access in node.accesses for code, _ in _arguments(access) for part in ast.walk(code)}
            signing |= {part for access in node.accesses if access.place for part in ast.walk(access.place)}
            only = _words(signing) - _words(part for part in ast.walk(node.code) if part not in signing)
            if variables - only or origins - {node.reads.get(name) for name in only}:
                found.add(node.index)
        if node.kind == "param" and isinstance(value := graph.constants.get(node.index), str | list):
            found.update([node.index] * contains_secret(str(value)))
    return found


def _words(parts: Iterable[ast.AST]) -> set[str]:
    """The names of variables, and the literals, which may name those of the environment."""
    named = (part for part in parts if isinstance(part, ast.Name | ast.Constant))
    return {part.id if isinstance(part, ast.Name) else str(part.value) for part in named}


def _arguments(access: Access) -> Iterator[tuple[ast.expr, Remember]]:
    if access.table is not None and access.place:
        yield access.place, lambda uri: remember_if_secret("uri", uri) if isinstance(uri, str) else None
    for keyword in access.call.keywords:
        if keyword.arg == "headers":
            yield keyword.value, remember_headers
        elif keyword.arg == "storage_options":
            yield keyword.value, remember_options
        elif keyword.arg is None:
            yield keyword.value, _remember_keywords


def _remember_keywords(options: object) -> None:
    if isinstance(options, dict):
        remember_headers(options.get("headers"))
        remember_options(options.get("storage_options"))


def _literal_items(graph: Graph, node: Node, code: ast.expr | None) -> object:
    """As much of a dict as is written out, also behind names. None for anything else."""
    while isinstance(code := code and inside(code, "auto"), ast.Name) and code.id in node.reads:
        if isinstance(code, LocalRead):
            return None
        node = graph.nodes[node.reads[code.id]]
        if node.index in graph.constants:
            return graph.constants[node.index]
        code = node.code.value if isinstance(node.code, ast.Assign) else None
    if isinstance(code, ast.Dict):
        pairs = (
            (key.value, each) for key, each in zip(code.keys, code.values, strict=True) if isinstance(key, ast.Constant)
        )
        return {key: value for key, each in pairs if (value := _literal_items(graph, node, each)) is not None}
    return code.value if isinstance(code, ast.Constant) else None


def _suspect(graph: Graph, node: Node, code: ast.AST, suspects: dict[int, set[ast.AST]]) -> None:
    """In a lambda, it may be anything but a table that the statement uses."""
    is_own = any(part is code for part in ast.walk(node.code))
    if is_own and not any(isinstance(part, LocalRead) for part in ast.walk(code)):
        names = {part.id for part in ast.walk(code) if isinstance(part, ast.Name)}
        waiting = [*(node.reads[name] for name in names & node.reads.keys()), *node.after]
    else:
        code, waiting = node.code, [at for at in (*node.reads.values(), *node.after) if not graph.nodes[at].holds_table]
    suspects.setdefault(node.index, set()).add(code)
    while waiting:
        origin = graph.nodes[waiting.pop()]
        if origin.code not in (found := suspects.setdefault(origin.index, set())):
            found.add(origin.code)
            waiting += [*origin.reads.values(), *origin.mentions, *origin.after]
