"""What names mean inside one table verb."""

from pyplyne.analysis.values import Inferred, KnownTable
from pyplyne.catalogue import columns


class ColumnNamespace:
    def __init__(self, table: KnownTable, where: str = "") -> None:
        self.table = table
        self.where = where
        self.visible = dict(table.columns)
        self.results: dict[str, Inferred] = {}  # of earlier arguments
        self.overwritten: set[str] = set()
        self.read: set[str] = set()

    def has(self, name: str) -> bool:
        return name in self.visible or name in self.results

    def find(self, name: str) -> Inferred | None:
        """None if the table has no such column. One that differs in case takes the program's spelling."""
        self.read.add(name)
        spelling = columns.spelling_of(name, self.visible)
        if spelling is None or (spelling != name and not (self.table.complete or self.table.doubtful)):
            return None if self.table.complete else self.table.other_column(name)
        if spelling != name:
            self.visible = {name if known == spelling else known: value for known, value in self.visible.items()}
        return self.visible[name]

    def finish(self) -> KnownTable:
        return self.table._replace(columns=self.visible, keys=None)
