"""Some of a source's files, or a source with the files' own text beside its columns."""

from collections.abc import Collection
from typing import TYPE_CHECKING

import polars as pl

from pyplyne.plan.protocols import TableSource, text_name

if TYPE_CHECKING:
    from pyplyne.formats.inputs import FileSet, Input


class View(TableSource):
    """It has no state of its own, so it follows its source when that settles."""

    def __init__(self, source: "FileSet", inputs: "list[Input]", texts: tuple[str, ...] = ()) -> None:
        self.source, self.inputs, self.texts = source, inputs, texts
        self.label, self.parses_text = source.label, source.parses_text
        self.files = tuple(found.path for found in inputs) if source.files else ()

    @property
    def schema(self) -> pl.Schema:  # type: ignore[override]
        if not self.texts:
            return self.source.schema
        return pl.Schema({**self.source.schema, **dict.fromkeys(map(text_name, self.texts), pl.String())})

    @property
    def settled(self) -> bool:  # type: ignore[override]
        return self.source.settled

    def scan(self, columns: Collection[str]) -> pl.LazyFrame:
        return self.source.scan_some(self.inputs, columns, [name for name in self.texts if text_name(name) in columns])

    def settle(self) -> bool:
        return self.source.settle()

    def date_layouts(self) -> dict[str, str]:
        return self.source.date_layouts()

    def why_text(self, column: str) -> str | None:
        return self.source.why_text(column)

    def as_text(self, column: str) -> TableSource | None:
        return View(self.source, self.inputs, (*self.texts, column)) if self.source.has_text(column) else None

    def part(self, start: int, stop: int) -> TableSource | None:
        return View(self.source, self.inputs[start:stop], self.texts) if self.source.splits else None

    def recipe(self, file: str) -> str:
        return f"{self.source.recipe(file)}{self.texts or ''}"
