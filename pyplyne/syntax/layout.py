"""Which lines belong together, as far as their first characters tell. Lines count from 1."""

from pyplyne.source import Source


class LineStarts:
    def __init__(self, source: Source) -> None:
        self.lines = source.lines
        self.end = len(self.lines) + 1
        self._code = ["", *(line.lstrip(" \t\f") for line in self.lines), ""]

    def code(self, line: int) -> str:
        """The line without its indentation."""
        return self._code[line]

    def indent(self, line: int) -> int:
        text = self.lines[line - 1]
        return len(text[: len(text) - len(self._code[line])].lstrip("\f").expandtabs())

    def next_code(self, line: int) -> int:
        """The first line from this one on that isn't blank or a comment, or else `end`."""
        while line < self.end and self._code[line][:1] in ("", "#"):
            line += 1
        return line

    def continues(self, line: int, indent: int) -> bool:
        """Whether a line of code goes on with a statement whose first line is indented so far."""
        return line < self.end and (self._code[line].startswith("|>") or self.indent(line) > indent)

    def last_line(self, line: int, indent: int) -> int:
        """Where the statement that reaches this line seems to end, whatever its brackets and quotes say."""
        while True:
            following = self.next_code(line + 1)
            if not (self.continues(following, indent) or self._code[following].startswith((")", "]", "}"))):
                return line
            line = following
