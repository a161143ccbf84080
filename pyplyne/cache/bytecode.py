"""What a function's compiled code does and names, apart from where it was written."""

import dis
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import takewhile
from types import CodeType
from typing import NamedTuple

from pyplyne.cache.digests import digest
from pyplyne.cache.variables import Chain

_GLOBAL_READS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
_LOCAL_STORES = ("STORE_FAST", "STORE_DEREF")
_ENVIRONMENT = ("environ", "environb", "getenv", "getenvb", "expandvars")
_DOTTED_NAME = re.compile(r"[^\W\d]\w*(?:\.\w+)*")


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
    words: tuple[Chain, ...]  # what those texts could name, as `df.query("a > @LIMIT")` does
    reads_any_variable: bool  # of the environment, by a name that isn't written in place


def summary_of(code: CodeType) -> CodeSummary:
    codes = list(_with_inner(code))
    global_reads: set[Chain] = set()
    local_reads: defaultdict[str, set[Chain]] = defaultdict(set)
    imports: list[tuple[str, tuple[str, ...], str | None]] = []
    reads_any_variable = False
    for each in codes:
        steps = [step for step in dis.get_instructions(each) if step.opname != "EXTENDED_ARG"]
        for at, step in enumerate(steps):
            if step.opname in (*_GLOBAL_READS, "LOAD_ATTR", "LOAD_METHOD") and step.argval in _ENVIRONMENT:
                reads_any_variable |= not _names_its_variable(steps, at)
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
        words_in(text for each in codes for text in _texts(_used_constants(each))),
        reads_any_variable,
    )


def words_in(texts: Iterable[str]) -> tuple[Chain, ...]:
    return tuple(sorted({tuple(word.split(".")) for text in texts for word in _DOTTED_NAME.findall(text)}))


def _used_constants(code: CodeType) -> tuple[object, ...]:
    """All but its docstring."""
    return tuple(step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_CONST")


def _names_its_variable(steps: list[dis.Instruction], at: int) -> bool:
    """As in `environ["A"]`, `environ.get("A", "b")`, `getenv("A")` and `"A" in environ`."""
    following = [step for step in steps[at + 1 : at + 7] if step.opname != "PUSH_NULL"]
    if following[0].opname == "CONTAINS_OP":
        before = steps[at - (1 if steps[at].opname in _GLOBAL_READS else 2)]
        return before.opname == "LOAD_CONST" and not steps[at - 1].is_jump_target and not steps[at].is_jump_target
    if _attributes(following, 0) == ("get",):
        del following[0]
    constants = list(takewhile(lambda step: step.opname == "LOAD_CONST", following))
    if not constants or not isinstance(constants[0].argval, str) or len(constants) == len(following):
        return False
    use = following[len(constants)]
    return use.opname in ("BINARY_SUBSCR", "PRECALL", "CALL") or use.argrepr == "[]"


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
