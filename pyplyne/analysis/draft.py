"""What names mean inside one table verb."""

import ast

from pyplyne.analysis.frames import Frame, Mention
from pyplyne.analysis.values import Table, Value
from pyplyne.catalogue import columns


class Draft:
    def __init__(self, table: Table, where: str = "") -> None:
        self.table = table
        self.where = where
        self.visible = dict(table.columns)
        self.results: dict[str, Value] = {}  # of earlier arguments
        self.overwritten: set[str] = set()
        self.read: set[str] = set()

    def has(self, name: str) -> bool:
        return name in self.visible or name in self.results

    def column(self, name: str, code: ast.expr, frame: Frame) -> Value:
        if name in self.results and name not in self.visible:
            return self.summary(name, code, frame)
        value = self._find(name, code, frame._replace(draft=self) if frame.draft is not self else frame)
        frame.findings.mentions.append(Mention(frame.source, code, name, value))
        self.read.add(name)
        ungrouped = name if name in self.visible and name not in (self.table.keys or ()) else None
        return Value(value.type, value.origins, value.guessed, True, name=name, ungrouped=ungrouped)

    def summary(self, name: str, code: ast.expr, frame: Frame) -> Value:
        if name not in self.results:
            return self.column(name, code, frame)
        frame.findings.mentions.append(Mention(frame.source, code, name, self.results[name]))
        return self.results[name]

    def finish(self) -> Table:
        return self.table._replace(columns=self.visible, keys=None)

    def _find(self, name: str, code: ast.expr, frame: Frame) -> Value:
        if name in self.overwritten:
            frame.report(columns.overwritten(name), code)
        spelling = columns.spelling_of(name, self.visible)
        if spelling is None or (spelling != name and not (self.table.complete or self.table.doubtful)):
            if self.table.complete and frame.is_listening:
                frame.report(columns.unknown(name, self.visible | self.results, self.where), code)
            return self.table.other_column(name)
        if spelling != name:  # it takes the program's spelling
            self.visible = {name if known == spelling else known: value for known, value in self.visible.items()}
        return self.visible[name]
