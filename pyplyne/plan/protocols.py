"""What the engine needs from a place that tables are read from or written to."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from types import MappingProxyType

import polars as pl

from pyplyne.plan.notations import Notation
from pyplyne.stores.locations import Location
from pyplyne.stores.preview import Setting


class TableSource(ABC):
    """One call of a reader. Opening it reads no more than headers, metadata and a sample."""

    label: str  # the path or table as the program names it
    files: tuple[str, ...] = ()  # the local files that a scan will read, in order
    schema: pl.Schema
    settled = True  # False while the types rest on a sample
    parses_text = False  # scanning is slow enough that keeping the parsed columns can pay
    is_fetched = False  # it has its own copy of all its rows, so no later change can reach them
    notes: Sequence[str] = ()  # what was detected, for --explain

    @abstractmethod
    def scan(self, columns: Collection[str]) -> pl.LazyFrame:
        """At least these columns, typed as in `schema`.

        Until it is settled, the query must fail if any row of these columns doesn't fit the guess, whatever filters
        follow. The engine settles a source before it puts a plain `head` on it.
        """

    def settle(self) -> bool:
        """Looks at all the data. True if `scan` has changed. Plans are built again if `schema` is a new object.

        The engine also calls this after any failed query, so this is where bad data gets its file, line and cause.
        """
        return False

    def report(self) -> None:  # noqa: B027 (most sources have nothing to say)
        """Gives its warnings and writes its rejected rows. A run calls this once; a static check never does."""

    def known_rows(self) -> int | None:
        """How many it has, if other work has shown that. It reads nothing."""
        return None

    def rows_in_metadata(self) -> int | None:
        return None

    def notations(self, columns: Collection[str]) -> dict[str, Notation]:
        """How the files wrote these columns of numbers and dates, where that is known."""
        return {}

    def why_text(self, column: str) -> str | None:
        """For a hint, once a verb has refused the column for being text: the value or the doubt that made it so."""
        return None

    def row_groups(self, file: str, columns: Collection[str]) -> list[tuple[int, int]]:
        """The runs of a file's rows that a slice of its `part` reads alone: their rows, and bytes of these columns."""
        return []

    def part(self, start: int, stop: int) -> "TableSource | None":
        """A source over `files[start:stop]`, with this `schema`. None if it can't be split."""
        return None

    def recipe(self, file: str) -> str:
        """Everything but the file's contents that decides how it is read. Equal recipes give equal tables."""
        return f"{type(self).__name__}{self.schema}"

    def recipes(self) -> list[str]:
        """One for each file. They need only tell files apart as `recipe` does."""
        return list(map(self.recipe, self.files))


class TableSink(ABC):
    """One call of a writer. Nothing shows at the destination until `publish`."""

    label: str  # the path or table as the program names it
    location: Location
    stages_whole = False  # it changes a local destination only by publishing a `Staged`
    arguments: Mapping[str, object] = MappingProxyType({})  # the writer's, without credentials

    @property
    def adds_rows(self) -> bool:
        """Whether rows that are there already may stay."""
        return False

    def settings(self) -> dict[str, Setting]:
        """What a diff compares besides the rows."""
        return {name: Setting(repr(value), repr(value)) for name, value in self.arguments.items() if value is not None}

    @abstractmethod
    def query(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        """What to run beside the other outputs: a lazy sink into a staging file, or else the frame itself.

        It may be called again after `discard`.
        """

    @abstractmethod
    def stage(self, result: pl.DataFrame) -> None:
        """Finishes staging, given what the query returned."""

    @abstractmethod
    def publish(self) -> None:
        """Replaces the destination atomically."""

    def rehearse(self) -> None:  # noqa: B027
        """In place of `publish`: fails for rows that it would refuse, whatever the destination holds."""

    @abstractmethod
    def discard(self) -> None:
        """Removes whatever was staged. Safe at any time."""
