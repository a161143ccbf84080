"""Builds HTML in which any plain text stays text."""

from collections.abc import Iterable, Sequence
from html import escape


class Markup(str):
    """Text that is HTML already."""


def tag(name: str, /, *content: object, **attributes: object) -> Markup:
    """An attribute's name may end in `_`, and has `_` for `-`."""
    pairs = (
        (key.rstrip("_").replace("_", "-"), escape(str(value))) for key, value in attributes.items() if value != ""
    )
    opening = "".join(f' {key}="{value}"' for key, value in pairs)
    inside = "".join(part if isinstance(part, Markup) else escape(str(part)) for part in content)
    return Markup(f"<{name}{opening}>{inside}</{name}>")


def badge(status: str) -> Markup:
    return tag("span", status, class_="badge", data_status=status)


def table(columns: Sequence[str], rows: Iterable[Sequence[object]], id: str) -> Markup:
    """A column whose heading starts with `#` holds numbers."""

    def line(kind: str, cells: Iterable[object]) -> Markup:
        pairs = zip(cells, columns, strict=True)
        return tag("tr", *(tag(kind, cell, class_="number" * column.startswith("#")) for cell, column in pairs))

    head = tag("thead", line("th", (column.lstrip("#") for column in columns)))
    return tag("div", tag("table", head, tag("tbody", *(line("td", row) for row in rows)), id=id), class_="scrolls")


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms" if seconds >= 0.001 else "<1 ms"
    minutes, rest = divmod(round(seconds), 60)
    if not minutes:
        return f"{seconds:.1f} s"
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"
