"""After the interpreter has died: runs again what is sure to give the same value and to do nothing else."""

import ast
import io
import os
import pickle
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from itertools import zip_longest
from typing import NamedTuple

from pyplyne.compiler.program import LIBRARY, Statement
from pyplyne.dag.graph import Effect, Graph, Node
from pyplyne.dag.select import upstream
from pyplyne.session import PyPlyneSession
from pyplyne.session.capture import Buffer, Output, captured
from pyplyne.session.observer import graph_of
from pyplyne.session.session import bound_names
from pyplyne.source import Source
from pyplyne.stores.locations import LocalPath, location_of
from pyplyne.stores.pathset import PathSet
from pyplyne.stores.versions import Stamp, stamp_of

CLOCK_RESOLUTION = 0.02  # of file times
Inputs = list[tuple[str, Stamp | None]]  # the files read, with None for one that could change unseen


class JournalEntry(NamedTuple):
    statement: Statement
    repeatable: bool  # for all that is known without looking at its code
    day: date
    folder: str
    inputs: Inputs


Rebuilt = tuple[list[str], dict[str, str]]  # the names that are back, and those that are lost with the reason


class Journal:
    """Turns each statement into bytes, for another process to keep."""

    def __init__(self) -> None:
        self._source: Source | None = None
        self.start()

    def start(self) -> None:
        self.day = date.today()
        self.inputs: Inputs = []

    def note_input(self, file: str) -> None:
        settled = os.path.isfile(file) and os.path.getctime(file) < time.time() - CLOCK_RESOLUTION
        self.inputs.append((file, stamp_of(file) if settled else None))

    def entry(self, statement: Statement, succeeded: bool) -> bytes:
        code = statement.code
        if not succeeded:  # it bound nothing, but may have changed something
            value = code.value if isinstance(code, ast.Assign | ast.Expr) else ast.Constant(None)
            code = ast.Expr(value)
        source = None if statement.source is self._source else statement.source
        rest = statement[2:], self.day, os.path.abspath("."), self.inputs
        self._source = statement.source
        self.start()
        try:
            return pickle.dumps((source, code, succeeded, *rest))
        except RecursionError:  # a very long pipeline is a very deep tree
            return pickle.dumps((source, _placeholder(bound_names(statement)[:succeeded]), False, *rest))


def _placeholder(names: list[str]) -> ast.stmt:
    value = ast.Constant(None)
    return ast.Assign([ast.Name(names[0], ast.Store())], value) if names else ast.Expr(value)


def _steps(journal: bytes) -> Iterator[JournalEntry]:
    stream, source = io.BytesIO(journal), Source("")
    while stream.tell() < len(journal):
        new_source, code, repeatable, rest, *circumstances = pickle.load(stream)
        source = new_source or source
        yield JournalEntry(Statement(code, source, *rest), repeatable, *circumstances)


def rebuild(session: PyPlyneSession, journal: bytes) -> Rebuilt:
    steps = list(_steps(journal))
    last = {name: step.statement for step in steps for name in bound_names(step.statement)}
    if steps:
        with suppress(OSError):
            os.chdir(steps[-1].folder)
    # A statement that reads a name needs its binding and everything that changed its value since.
    readers = [statement._replace(code=ast.Expr(ast.Name(name, ast.Load()))) for name, statement in last.items()]
    graph = graph_of([*(step.statement for step in steps), *readers], session.env[LIBRARY])
    graph.needs[:] = [_needs(graph, node) for node in graph.nodes]
    reader_of = dict(zip(last, range(len(steps), len(graph.nodes)), strict=True))
    obstacles = {index: why for index, step in enumerate(steps) if (why := _obstacle(graph, graph.nodes[index], step))}
    _spread(graph, obstacles)
    wanted = upstream(graph, set(reader_of.values()) - obstacles.keys())
    for index, step in enumerate(steps):
        if index in wanted and obstacles.keys().isdisjoint(graph.needs[index]) and (why := _repeat(session, step)):
            obstacles[index] = why
            _spread(graph, obstacles)
    session.drop_unpacked(step.statement for step in steps)
    lost = {name: obstacles[index] for name, index in reader_of.items() if index in obstacles}
    for name in lost.keys() & session.env.keys():  # an earlier value, which something else was made from
        del session.env[name]
    return [name for name in last if name not in lost], lost


def _repeat(session: PyPlyneSession, step: JournalEntry) -> str | None:
    """Gives the reason if its value can't be trusted."""
    now, listener = Journal(), session.on_input
    session.on_input = now.note_input
    try:
        with captured(Output(Buffer(), Buffer())):
            session.execute([step.statement])
    except Exception as error:
        return f"failed this time with {type(error).__name__}"
    finally:
        session.on_input = listener
    differing = [then or again for then, again in zip_longest(step.inputs, now.inputs) if then != again]
    return f"depends on {differing[0][0]}, which may have changed" if differing else None


def _needs(graph: Graph, node: Node) -> set[int]:
    """Files make no edges here, as what was written is still there. Nor does anything stop an import."""
    is_reader = isinstance(node.code, ast.Expr) and isinstance(node.code.value, ast.Name)
    if node.kind == "import" or (is_reader and all(graph.nodes[i].kind == "import" for i in node.reads.values())):
        return set(node.reads.values())
    return {*node.reads.values(), *node.after, *node.mentions}


def _spread(graph: Graph, obstacles: dict[int, str]) -> None:
    for index, needs in enumerate(graph.needs):
        if blocked := [need for need in needs if need in obstacles]:
            obstacles.setdefault(index, obstacles[min(blocked)])


def _obstacle(graph: Graph, node: Node, step: JournalEntry) -> str | None:
    """Why running it again might do harm or give another value."""
    if not step.repeatable:
        return "depends on a statement that can't be repeated"
    if step.statement.binding.members is not None:
        return "is a .ply module, which has to be imported again"
    if node.effect > Effect.NONE and not (node.only_changes or node.imports):
        return f"depends on a call of {node.callee}" if node.callee else f"depends on a statement that {node.calls}"
    if node.reads_environment and node.follows:
        return "depends on the environment, which an earlier statement may have changed"
    if node.reads_date and step.day != date.today():
        return "depends on today(), which has changed"
    for place in graph.places[node.index]:
        if place.writes:
            return f"depends on writing {place.label}"
        local = isinstance(location_of(place), LocalPath)
        if not (local and PathSet(file for file, _ in step.inputs).touches(place.path)):
            return f"depends on {place.label}, which may have changed"
    return next((f"depends on {file}, which may have changed" for file, stamp in step.inputs if not stamp), None)
