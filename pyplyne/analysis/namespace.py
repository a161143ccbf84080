"""What names mean inside one table verb."""

from pyplyne.analysis.values import SAME_NAME, Inferred, KnownTable, Selector
from pyplyne.catalogue import columns


class ColumnNamespace:
    def __init__(self, table: KnownTable, where: str = "") -> None:
        self.table = table
        self.where = where
        self.visible = dict(table.columns)
        self.results: dict[str, Inferred] = {}  # of earlier arguments
        self.overwritten: set[str] = set()
        self.keys = set(table.keys or ())  # of the verb's groups; `SAME_NAME` stands for any that aren't known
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

    def selected(self, selects: Selector, *, but_keys: bool = False) -> list[str] | None:
        """None where only the run can tell."""
        keys = self.keys if but_keys else ()
        chosen = {name: selects(name, value.sure_type) for name, value in self.visible.items() if name not in keys}
        if not self.table.complete or None in chosen.values() or SAME_NAME in keys:
            return None
        return [name for name in chosen if chosen[name]]

    def finish(self) -> KnownTable:
        return self.table._replace(columns=self.visible, keys=None)
