"""What a function's compiled code does and names, apart from where it was written."""

import dis
import re
from collections import defaultdict
from collections.abc import Iterator
from types import CodeType
from typing import NamedTuple

from pyplyne.cache.digests import digest

Chain = tuple[str, ...]  # a name, and the attributes that are taken from it one after another

_GLOBAL_READS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
_LOCAL_STORES = ("STORE_FAST", "STORE_DEREF")


class InnerImport(NamedTuple):
    module: str  # with leading dots if it is relative
    members: tuple[str, ...]  # of `from module import ...`
    uses: tuple[Chain, ...] | None  # the attributes taken from the package that a plain `import` binds, if known


class CodeSummary(NamedTuple):
    """Of a function and all those written inside it."""

    digest: str
    globals: tuple[Chain, ...]
    imports: tuple[InnerImport, ...]
    names: frozenset[str]  # of globals and attributes
    texts: frozenset[str]
    shell_variables: frozenset[str]  # `$NAME` in those texts


def summary_of(code: CodeType) -> CodeSummary:
    codes = list(_with_inner(code))
    global_reads: set[Chain] = set()
    local_reads: defaultdict[str, set[Chain]] = defaultdict(set)
    imports: list[tuple[str, tuple[str, ...], str | None]] = []
    for each in codes:
        steps = [step for step in dis.get_instructions(each) if step.opname != "EXTENDED_ARG"]
        for at, step in enumerate(steps):
            if step.opname in _GLOBAL_READS:
                global_reads.add((step.argval, *_attributes(steps, at + 1)))
            elif step.opname == "IMPORT_NAME":
                level, members, store = steps[at - 2].argval, steps[at - 1].argval, steps[at + 1]
                variable = store.argval if store.opname in _LOCAL_STORES else None
                imports.append(("." * level + step.argval, members or (), variable))
            elif "LOAD_FAST" in step.opname or step.opname.endswith("DEREF") and "LOAD" in step.opname:  # noqa: RUF021
                *others, last = step.argval if isinstance(step.argval, tuple) else [step.argval]
                local_reads[last].add(_attributes(steps, at + 1))
                for other in others:
                    local_reads[other].add(())
    texts = frozenset(text for each in codes for text in _texts(each.co_consts))
    return CodeSummary(
        digest(_described(code)),
        tuple(sorted(global_reads)),
        tuple(
            InnerImport(module, members, tuple(sorted(local_reads[variable])) if variable else None)
            for module, members, variable in imports
        ),
        frozenset(name for each in codes for name in each.co_names),
        texts,
        frozenset(name for text in texts for name in re.findall(r"\$\{?(\w+)", text)),
    )


def _with_inner(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner(constant)


def _attributes(steps: list[dis.Instruction], start: int) -> Chain:
    end = start
    while end < len(steps) and steps[end].opname in ("LOAD_ATTR", "LOAD_METHOD"):
        end += 1
    return tuple(step.argval for step in steps[start:end])


def _texts(constant: object) -> Iterator[str]:
    if isinstance(constant, str):
        yield constant
    elif isinstance(constant, tuple | frozenset):
        for part in constant:
            yield from _texts(part)


def _described(part: object) -> object:
    if isinstance(part, CodeType):
        signature = part.co_argcount, part.co_posonlyargcount, part.co_kwonlyargcount, part.co_flags
        names = part.co_name, part.co_names, part.co_varnames, part.co_freevars, part.co_cellvars
        return signature, names, part.co_code, part.co_exceptiontable, _described(part.co_consts)
    if isinstance(part, tuple):
        return list(map(_described, part))
    if isinstance(part, frozenset):
        return {"set": sorted(repr(_described(member)) for member in part)}
    return (hex(part),) if type(part) is int else part  # Python refuses to write a very long one in decimal
