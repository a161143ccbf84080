"""The appends that backfills have committed, so that no value makes its appends twice."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial

from pyplyne import context
from pyplyne.batch import state
from pyplyne.batch.execution import Execution
from pyplyne.batch.history import RunHistory
from pyplyne.cache.digests import digest
from pyplyne.runner import events
from pyplyne.runner.record import RunRecord, shown_params
from pyplyne.secrets import without_credentials
from pyplyne.stores import appends

ALL = 1 << 62  # the statement has made every append that it had to
_NOTE = "insert into appends values (?, ?, ?, ?) on conflict do update set made = max(made, excluded.made)"


class AppendLog:
    """For one value's run, under its lock. It listens in order to know which statement is appending."""

    def __init__(self, execution: Execution, folder: str, pipeline: str) -> None:
        self.execution, self.folder, self.listener = execution, folder, execution.listener
        loaded = execution.loaded
        self.statements = [node.digest for node in loaded.graph.nodes]
        # A value is also known by just the parameters given, as a default may be edited or come from the clock.
        given = {name: loaded.params.get(name, text) for name, text in loaded.given.items()}
        self.values = [_value_key(pipeline, loaded.params), _value_key(pipeline, given)]
        self.node = 0
        self.asked: dict[int, Counter[str]] = {}  # by node and destination

    def __call__(self, event: events.Event) -> None:
        if isinstance(event, events.NodeStarted):
            self.node = event.node
            self.asked.pop(event.node, None)  # another attempt asks for the same appends
        self.listener(event)

    def run(self) -> RunRecord:
        self.execution.listener = self
        appends.guards.append(self._guard)
        try:
            record = self.execution.execute()
        finally:
            appends.guards.pop()
        for node, destinations in self.asked.items() if record.ok else ():
            for destination in destinations:
                self._note(destination, self.statements[node], ALL)
        return record

    def _guard(self, destination: str, label: str) -> Callable[[], None] | None:
        destination, statement = digest(destination), self.statements[self.node]
        self.asked.setdefault(self.node, Counter())[destination] += 1
        number = sum(asked[destination] for node, asked in self.asked.items() if self.statements[node] == statement)
        if self.execution.request.options.force or number > self._made(destination, label, statement):
            return partial(self._note, destination, statement, number)
        context.warn(f"a backfill has appended to {label} for this value already; --force appends again")
        return None

    def _made(self, destination: str, label: str, statement: str) -> int:
        query = "select statement, max(made) from appends where value in (?, ?) and destination in (?, ?) group by 1"
        with state.backfills(self.folder) as connection:
            made: dict[str, int] = dict(
                connection.execute(query, [*self.values, destination, without_credentials(label)])
            )
        # A statement that has appended there and is gone from the program may be this one, edited.
        return made.get(statement, ALL if made.keys() - self.statements else 0)

    def _note(self, destination: str, statement: str, made: int) -> None:
        try:
            with state.backfills(self.folder) as connection:
                connection.executemany(_NOTE, [(value, destination, statement, made) for value in self.values])
        except state.StateError as error:  # to fail the append now would have it tried again
            context.warn(f"another backfill would repeat this value's append: {error}")


def migrate_appends(folder: str, pipeline: str) -> None:
    """Release 0.1 kept only the labels of all that a value wrote, in the history."""
    with state.backfills(folder) as connection:
        if connection.execute("insert or ignore into migrated values (?)", [pipeline]).rowcount:
            for record in RunHistory(folder).backfilled_by_release_0_1(pipeline):
                value = _value_key(pipeline, record.params)
                connection.executemany(_NOTE, [(value, label, "", ALL) for label in record.outputs])


def _value_key(pipeline: str, params: Mapping[str, object]) -> str:
    """With credentials masked, so that a new password makes no new value."""
    return digest(pipeline, sorted(shown_params(params, without_credentials).items()))
