"""The variables that a cached expression reads."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from types import CodeType, FunctionType, ModuleType

from pyplyne.compiler.program import LIBRARY

Chain = tuple[str, ...]  # a variable, and the attributes that are taken from it in turn


def locals_of(expression: FunctionType) -> dict[str, object]:
    """Those of the lambdas and comprehensions around it."""
    found = {}
    for name, cell in zip(expression.__code__.co_freevars, expression.__closure__ or (), strict=True):
        with suppress(ValueError):  # a comprehension's later clause has yet to set it
            found[name] = cell.cell_contents
    return found


def globals_of(expression: FunctionType, by_text: Iterable[str] = ()) -> dict[str, object]:
    """`by_text` are those that its calls may look up by name."""
    names = (*(chain[0] for chain in _chains(expression.__code__)), *by_text)
    variables, hidden = expression.__globals__, (LIBRARY, *expression.__code__.co_freevars)
    return {name: variables[name] for name in names if name in variables and name not in hidden}


def reads_of(expression: FunctionType, by_text: Iterable[str] = ()) -> dict[str, object]:
    """Of a module it reads only the members that it names, which go by their dotted names."""
    variables = globals_of(expression, by_text) | locals_of(expression)
    chains = (*_chains(expression.__code__), *((name,) for name in by_text))
    return dict(member_of(variables[chain[0]], chain) for chain in chains if chain[0] in variables)


def member_of(value: object, chain: Chain) -> tuple[str, object]:
    """Follows attributes as far as they are a module's."""
    depth = 1
    while depth < len(chain) and isinstance(value, ModuleType) and hasattr(value, chain[depth]):
        value, depth = getattr(value, chain[depth]), depth + 1
    return ".".join((chain[0].rpartition(".")[2], *chain[1:depth])), value  # the same in a module as in a main file


@lru_cache(maxsize=1024)
def _chains(code: CodeType) -> tuple[Chain, ...]:
    return tuple(dict.fromkeys(_chains_in(code, frozenset(code.co_freevars))))


def _chains_in(code: CodeType, outer: frozenset[str]) -> Iterator[Chain]:
    import dis

    chain: list[str] = []
    for step in dis.get_instructions(code):
        if chain and step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            chain.append(step.argval)
        elif step.opname != "EXTENDED_ARG":
            if chain:
                yield tuple(chain)
            is_read = step.opname == "LOAD_GLOBAL" or (step.opname == "LOAD_DEREF" and step.argval in outer)
            chain = [step.argval] if is_read else []
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _chains_in(inner, outer.intersection(inner.co_freevars))
