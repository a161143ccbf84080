"""What a sandboxed program may read, write and import, and the violations that show before it runs."""

import ast
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from platformdirs import user_cache_dir, user_state_dir

import pyplyne
from pyplyne.cache.store import STATE_FOLDER
from pyplyne.catalogue.entry import StepRole
from pyplyne.compiler.facts import VerbCall
from pyplyne.dag.graph import Node, Place
from pyplyne.dag.places import is_pattern
from pyplyne.diagnostics import CompileError, Diagnostic, UsageError, with_hint
from pyplyne.runner.loading import Loaded
from pyplyne.runner.project import pipelines_in, root_of, split
from pyplyne.source import Span
from pyplyne.stores.locations import DatabaseTable, location_of

HARMLESS_MODULES = (
    *("base64", "bisect", "calendar", "cmath", "collections", "copy", "csv", "dataclasses", "datetime", "decimal"),
    *("difflib", "enum", "fractions", "functools", "hashlib", "heapq", "html", "itertools", "json", "math", "numbers"),
    *("operator", "polars", "pprint", "random", "re", "statistics", "string", "textwrap", "time", "typing"),
    *("unicodedata", "urllib.parse", "uuid", "zoneinfo"),
)
_IMPORTING_BUILTINS = ("__import__", "__builtins__", "eval", "exec")


class Policy(NamedTuple):
    """Its paths are real ones: absolute, and with no links."""

    reads: list[str]
    writes: list[str]
    imports: list[str]


def policy_for(file: str, reads: Sequence[str], writes: Sequence[str], imports: Sequence[str]) -> Policy:
    folder = split(os.path.abspath(file))[0]
    for path in (*reads, *writes):
        beneath = os.path.join(os.path.abspath(path), "").startswith(os.path.join(folder, ""))
        if beneath and not _is_inside(path, [_real(folder)]):  # whoever wrote the pipeline chose where it leads
            error = UsageError(f"{path} is a link out of the pipeline's folder")
            raise with_hint(error, f"if you mean to allow {_real(path)}, name that")
    for path in reads:
        if not os.path.exists(_real(path)):
            raise UsageError(f"--allow-read {path}: there is no such folder or file")
    for path in writes:
        _refuse_trusted(path, folder)
    root = root_of(folder)  # of the rest of its project, it can read only what it could import
    modules = [path for path in pipelines_in(root) if not os.path.islink(path)] if root != folder else []
    return Policy(
        [_real(path) for path in (folder, *modules, *reads, *writes)], list(map(_real, writes)), list(imports)
    )


def _refuse_trusted(path: str, folder: str) -> None:
    """The kernel can't leave a hole in a writable folder, so that may hold nothing that later runs rely on."""
    real = _real(path)
    if os.path.exists(real) and not os.path.isdir(real):
        raise with_hint(UsageError(f"--allow-write {path} is a file"), "allow the folder that is to hold the outputs")
    trusted = {
        os.path.join(folder, STATE_FOLDER): "the pipeline's cache",
        user_cache_dir("pyplyne"): "PyPlyne's compiled programs",
        user_state_dir("pyplyne"): "PyPlyne's state",
        os.path.dirname(pyplyne.__file__): "PyPlyne itself",
        os.path.join(sys.prefix, "lib"): "Python's libraries",
    }
    if any(STATE_FOLDER in folders for _, folders, _ in os.walk(real)):
        trusted.setdefault(real, "another pipeline's cache")
    for place, what in trusted.items():
        if _is_inside(place, [real]) or _is_inside(real, [_real(place)]):
            error = UsageError(f"--allow-write {path} would let the program change {what}, which later runs trust")
            hint = "allow a folder that holds only outputs, or start in one: run ../FILE -C out --allow-write ."
            raise with_hint(error, hint)


def refuse_violations(policy: Policy, loaded: Loaded, nodes: Iterable[Node]) -> None:
    found = [
        Diagnostic(f"the sandbox {message}", "compile", node.source, span, hint, None, "SandboxError")
        for node in nodes
        for span, message, hint in _violations(policy, node, loaded.graph.places[node.index])
    ]
    if found:
        raise CompileError(*found)


def _violations(policy: Policy, node: Node, places: list[Place]) -> Iterator[tuple[Span, str, str]]:
    for imported in node.imports.values():
        name = imported.dotted if imported.dotted.startswith(f"{imported.module}.") else imported.module
        allowed = policy.imports if imported.local else [*policy.imports, *HARMLESS_MODULES]
        if not any(f"{name}.".startswith(f"{module}.") for module in allowed):
            yield node.span, f"doesn't allow importing {imported.module}", f"add --allow-import={imported.module}"
    for part in ast.walk(node.code) if "builtins" not in policy.imports else ():
        if isinstance(part, ast.Name) and part.id in _IMPORTING_BUILTINS and part.id not in node.reads:
            message = f"doesn't allow {part.id}, which can import anything"
            if isinstance(part.ctx, ast.Load):
                yield node.source.span_of(part), message, "add --allow-import=builtins"
    for part in ast.walk(node.code):
        if isinstance(part, VerbCall) and part.verb.role is StepRole.COMMAND:
            yield node.source.span_of(part), "doesn't allow running commands", "run this step without --sandbox"
    for access, place in zip(node.accesses, places, strict=True):
        if (location := location_of(place)) is None:
            continue
        if (path := location.local_path) is None:
            yield access.span, f"has no network, so it can't reach {place.label}", "run it without --sandbox"
        elif not _is_inside(path, policy.writes if place.writes else policy.reads):
            doing, flag = ("writing", "write") if place.writes else ("reading", "read")
            folder = _folder_of(location.file if isinstance(location, DatabaseTable) else str(place.path))
            yield access.span, f"doesn't allow {doing} {place.label}", f"add --allow-{flag} {folder}"


def _folder_of(path: str) -> str:
    folder = os.path.dirname(path if _real(path) == os.path.abspath(path) else _real(path))
    while is_pattern(folder) and not os.path.isdir(folder):
        folder = os.path.dirname(folder)
    return folder or "."


def _real(path: str) -> str:
    return os.path.realpath(os.path.expanduser(path))


def _is_inside(path: str, folders: Iterable[str]) -> bool:
    return any(os.path.join(_real(path), "").startswith(os.path.join(folder, "")) for folder in folders)
