"""A session for a person: with the `:` commands, and a `|>` that goes on from the previous entry."""

import ast
import os
from collections import deque
from collections.abc import Mapping
from pathlib import Path

from pyplyne.compiler.facts import Boundary, UnpackedPart, inside
from pyplyne.compiler.program import LIBRARY, Statement
from pyplyne.dag.graph import Graph, Node
from pyplyne.dag.render import render
from pyplyne.dag.render.picture import picture_of
from pyplyne.dag.select import upstream
from pyplyne.diagnostics import UsageError, did_you_mean, with_hint
from pyplyne.interactive import assist
from pyplyne.interactive.showing import summary_of
from pyplyne.session import PyPlyneSession
from pyplyne.session.observer import graph_of
from pyplyne.session.session import bound_names

HELP = """\
:help [NAME]    this list, or what a verb, function or variable is
:vars           the variables
:shapes         which names are tables (df) and which are sequences (seq)
:graph [FILE]   what depends on what; FILE may be .html, .svg, .png, .dot or .json
:traceback      Python's traceback of the last error
:paste          read lines up to a lone . and run them as one entry (REPL)
:quit           leave, as does Ctrl-D (REPL)

The last result is _. An entry that starts with |> goes on with the statement before it."""
COMMANDS = (":help", ":vars", ":shapes", ":graph", ":traceback", ":paste", ":quit")
MOST_STATEMENTS = 1000  # in the graph


class Console:
    def __init__(self, params: Mapping[str, object] | None = None) -> None:
        self.session = PyPlyneSession(params=params)
        self.session.on_statement = self.note
        self._recent: deque[Statement] = deque(maxlen=MOST_STATEMENTS)  # that succeeded
        self._previous: Statement | None = None

    def note(self, statement: Statement, succeeded: bool) -> None:
        if succeeded:
            self._recent.append(statement)
        self._previous = statement if succeeded else None

    def continued(self, text: str) -> str:
        """A leading `|>` starts from the previous statement's value, so that nothing is done twice."""
        previous = self._previous
        if not (text.lstrip().startswith("|>") and previous and isinstance(previous.code, ast.Assign)):
            return text
        value = previous.code.value
        if isinstance(inside(value, "auto", "df"), UnpackedPart) or not bound_names(previous):  # it has no one value
            return text
        [name] = bound_names(previous)
        deferred = "defer " if isinstance(value, Boundary) and value.kind == "defer" else ""
        return f"{'' if name == '_' else f'{name} = '}{deferred}{name} {text.lstrip()}"

    def begin(self, text: str) -> str:
        """The source to run for an entry. If that fails, there is nothing for the next one to go on from."""
        source = self.continued(text)
        if not all(line.lstrip()[:1] in ("", "#") for line in text.split("\n")):
            self._previous = None
        return source

    def complete(self, before: str) -> assist.Completions:
        if before.startswith(":") and " " not in before:
            return 0, {name: "command" for name in COMMANDS if name.startswith(before)}
        whole = self.continued(before)
        start, matches = assist.complete(self.session, whole)
        return start - len(whole) + len(before), matches

    def command(self, line: str) -> str:
        name, _, argument = line.strip().partition(" ")
        match name, argument.strip():
            case ":help", "":
                return HELP
            case ":help", topic:
                return assist.describe(self.session, topic, 0) or f"nothing is named {topic}"
            case ":vars", "":
                names = filter(str.isidentifier, self.session.variables.all_bindings())
                return _aligned({name: summary_of(self.session.env[name]) for name in names}) or "no variables yet"
            case ":shapes", "":
                lines = [f"{name}: {kind}" for name, kind in self.session.symbol_kinds.items()]
                return "\n".join(lines) or "no shapes yet"
            case ":traceback", "":
                return self.session.last_traceback.rstrip() or "nothing has failed yet"
            case ":graph", "":
                return self._outline()
            case ":graph", path:
                return self._save_graph(path)
        raise with_hint(UsageError(f"there is no command {line.strip()}"), did_you_mean(name, COMMANDS) or "see :help")

    def picture(self, format: str = "svg") -> bytes:
        graph, nodes = self._graph()
        return render(graph, format, nodes)

    def _graph(self) -> tuple[Graph, list[Node]]:
        """Of the recent statements, with the nodes worth drawing: those behind today's names and written files."""
        graph = graph_of(self._recent, self.session.env[LIBRARY])
        last = {name: node.index for node in graph.nodes for name in node.binds if name != "_"}
        writers = {place.label: index for index, places in enumerate(graph.places) for place in places if place.writes}
        wanted = upstream(graph, {*last.values(), *writers.values()})
        nodes = [node for node in graph.nodes if node.index in wanted]
        for position, node in enumerate(nodes, 1):
            if node.binds == ("_",) and node.index in writers.values() and isinstance(node.code, ast.Assign):
                node.binds = ()  # drawn as its output, like any bare writer
            if not node.binds or last.get(node.binds[0]) != node.index:  # each snippet has a line 1
                node.name = f"{node.binds[0] if node.binds else 'statement'}@{position}"
        return graph, nodes

    def _outline(self) -> str:
        picture = picture_of(*self._graph())
        tails: dict[str, list[str]] = {box.name: [] for box in picture.boxes if box.kind != "input"}
        for tail, head in picture.arrows:
            tails.setdefault(head.name, []).append(tail.name)
        return _aligned({name: f"<- {', '.join(of)}" if of else "" for name, of in tails.items()}) or "no nodes yet"

    def _save_graph(self, path: str) -> str:
        picture = self.picture(os.path.splitext(path)[1].removeprefix(".").lower())
        try:
            Path(path).expanduser().write_bytes(picture)
        except OSError as error:
            raise UsageError(f"can't write {path}: {error.strerror}") from None
        return f"wrote {path}"


def _aligned(rows: Mapping[str, str]) -> str:
    width = max(map(len, rows), default=0)
    return "\n".join(f"{name:{width}}  {text}".rstrip() for name, text in rows.items())
