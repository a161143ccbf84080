"""Rows dealt into numbered parts, to be worked on a part at a time."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import IO, NamedTuple
from weakref import finalize

import polars as pl

from pyplyne.executor.spilling import spill_file, writing_spill
from pyplyne.plan import thresholds
from pyplyne.plan.operations import unused_name
from pyplyne.plan.polars_internals import batches, frame_from_pieces

_VIEW_BYTES = 16  # for each text, besides its characters


class _Extent(NamedTuple):
    """Where a piece is in the temporary file."""

    start: int
    length: int


class Partitions:
    """Within a part, rows keep the order in which they were added. Beyond `held_bytes`, they wait on disk."""

    def __init__(self, schema: pl.Schema, number: Callable[[pl.DataFrame], pl.Series]) -> None:
        self.schema, self.number = schema, number
        self.height = 0
        self._waiting: list[pl.DataFrame] = []
        self._pieces: dict[int, list[pl.DataFrame | _Extent]] = defaultdict(list)
        self._sizes: dict[int, float] = defaultdict(float)
        self._held, self._room = 0.0, thresholds.held_bytes()
        self._batch_rows = thresholds.batch_rows(len(schema))
        self._file_lock = threading.Lock()

    def add(self, rows: pl.DataFrame) -> None:
        self.height += rows.height
        self._waiting.append(rows)
        if sum(map(len, self._waiting)) >= self._batch_rows:
            self._deal()

    def numbers(self) -> list[int]:
        """Of the parts that have rows, in ascending order. Call it once all have been added."""
        self._deal()
        return sorted(self._pieces)

    def computed(self, number: int, query: Callable[[pl.LazyFrame], pl.LazyFrame]) -> Iterator[pl.DataFrame]:
        """The result of a query on one part. Several threads may ask at once."""
        pieces = self._pieces[number]
        if self._sizes[number] <= min(thresholds.HELD_BYTES / 8, self._room / 2):
            rows = pl.concat(map(self._loaded, pieces), rechunk=True)
            yield query(rows.lazy()).collect(engine="in-memory")
        else:  # as when one key has many of the rows. This engine is slower, but it can spill
            yield from batches(query(frame_from_pieces(lambda: map(self._loaded, pieces), self.schema)))

    def _deal(self) -> None:
        rows, self._waiting = pl.concat([self.schema.to_frame(), *self._waiting], rechunk=True), []
        name = unused_name(self.schema)
        texts = sum(dtype in (pl.String, pl.Binary) for dtype in self.schema.values())
        row_bytes = rows.estimated_size() / max(1, rows.height) + _VIEW_BYTES * texts
        numbered = rows.with_columns(self.number(rows).alias(name))
        for (number,), piece in numbered.partition_by(name, as_dict=True, include_key=False).items():
            fits = self._held < self._room
            self._pieces[number].append(piece if fits else self._written(piece))
            self._sizes[number] += row_bytes * piece.height
        self._held += row_bytes * rows.height

    @cached_property
    def _file(self) -> IO[bytes]:
        file = spill_file()
        finalize(self, file.close)
        return file

    def _written(self, piece: pl.DataFrame) -> _Extent:
        with writing_spill():
            extent = _Extent(self._file.tell(), self._file.write(piece.write_ipc(None).getbuffer()))
            self._file.flush()
        return extent

    def _loaded(self, piece: pl.DataFrame | _Extent) -> pl.DataFrame:
        if isinstance(piece, pl.DataFrame):
            return piece
        with self._file_lock:
            self._file.seek(piece.start)
            data = self._file.read(piece.length)
        return pl.read_ipc(data)
