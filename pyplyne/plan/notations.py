"""How a file wrote a column's numbers or dates: enough to read them again in another way, from the values alone."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DateNotation:
    format: str  # for `dt.to_string`
    shifted: bool = False  # an offset followed, so the values, in UTC, may show other days and hours


@dataclass(frozen=True)
class NumberNotation:
    mark: str = ""  # the decimal mark that it was read with; none if no value depends on that
    # Whether the other mark can be applied. Then each value is plain digits, or has one mark before its last three.
    ambiguous: bool = False
    # Of ambiguous floats, the whole ones that were written like 2.000, and those that were written like 2.
    marked: tuple[float, ...] = ()
    plain: tuple[float, ...] = ()


@dataclass(frozen=True)
class NoValues:
    """A column of nulls, which suits any notation."""


@dataclass(frozen=True)
class UnreadValues:
    """Numbers or dates that the reader had to leave as text, which isn't in their order."""

    reason: str


Notation = DateNotation | NumberNotation | NoValues | UnreadValues


def common_notation(first: Notation | None, second: Notation | None) -> Notation | None:
    """Of a column with the values of both. None stands for one that isn't known."""
    if first == second or NoValues() in (first, second):
        return second if first == NoValues() else first
    if unread := next((each for each in (first, second) if isinstance(each, UnreadValues)), None):
        return unread
    if not (isinstance(first, NumberNotation) and isinstance(second, NumberNotation)):
        return None
    if first.mark and second.mark and first.mark != second.mark:
        return None
    marked, plain = {*first.marked, *second.marked}, {*first.plain, *second.plain}
    if first.ambiguous and second.ambiguous and marked.isdisjoint(plain):
        return NumberNotation(first.mark, True, tuple(sorted(marked)), tuple(sorted(plain)))
    return NumberNotation(first.mark or second.mark)
