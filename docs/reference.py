"""Writes reference.md from the catalogue: `python docs/reference.py`."""

from itertools import groupby
from pathlib import Path

from pyplyne.catalogue import FUNCTIONS, Function, Verb, commands, files, sequences, tables

PAGE = Path(__file__).with_suffix(".md")
INTRODUCTION = """\
<!-- Generated from pyplyne/catalogue/ by `python docs/reference.py`. -->
# Verbs and functions

A verb is a step of a pipeline, and takes the piped value as its first argument. A function goes inside a verb's
arguments, where it works on whole columns, and most also take plain values. [The language](language.md) has the syntax
and the rules for names, types and nulls.
"""
NOTES = {
    "Windows": """\
A window sees the rows of its verb's `by=` group, in the verb's `order=`, and leaves them where they are.

A rolling window can be a stretch of time. `mutate(week = rolling_sum(x, days(7)), order=day)` covers the rows later
than seven days before this one, up to and including every row with this one's time. The first `order=` key must be a
date or datetime, going up. A row with no time gets null, and `min_rows` is 1 unless given. A day is 24 hours, and
`months(n)` goes by the calendar.

Under a condition, as in `lag(int(s)) if s != "n/a" else None`, a window or aggregate still sees all its rows. A value
that can't be converted counts as null, and isn't an error, if the condition excludes its row, or for `lag` and `lead`
the row that would read it.
""",
    "Values": """\
`a if c else b`, `in` and `not in` work on columns. `codes.get(x, default)` looks a column up in a dict, and `user.id`
reads a struct's field.

A value that `int`, `float`, `decimal`, `date`, `datetime`, `parse_number` or `parse_date` can't convert is an error,
unless the call has a `default=`, which may be `None`. Null and blank text give null either way, but on plain values
`int` and `float` without `default=` are Python's.
""",
    "Numbers": """\
Outside its range, a function gives NaN or an infinity. Where the result is an integer, those are errors.
""",
    "Text": """\
Text also has `+`, `*`, `in`, slices, f-strings and Python's string methods, with Python's results. Null gives null, and
so does an index past the end. `encode`, `expandtabs` and `translate` aren't available. Regular expressions have no
look-around or backreferences. Unusual number formats call Python for each value: `n`, `c`, `z`, `#` on a float, groups
that are padded with zeros or not decimal, and `e` or `g` on a decimal or with more than 15 digits.
""",
}


def section(title: str, entries: list[Verb] | list[Function]) -> list[str]:
    parts = [f"## {title}\n", *([NOTES[title]] if title in NOTES else [])]
    for entry in entries:
        example = f"```ply\n{entry.example.strip()}\n```\n\n```output\n{entry.prints.strip()}\n```\n"
        parts += [f"### {entry.name}\n", f"`{entry.signature}`\n", f"{entry.doc}\n", example]
    return parts


def page() -> str:
    sections = {"Table verbs": tables.VERBS, "Sequence verbs": sequences.VERBS, "Files and databases": files.VERBS}
    sections["Commands and paths"] = commands.VERBS
    sections |= {group: list(entries) for group, entries in groupby(FUNCTIONS.values(), lambda entry: entry.group)}
    contents = "| Section | Names |\n|---|---|\n"
    for title, entries in sections.items():
        names = ", ".join(f"`{entry.name}`" for entry in entries)
        contents += f"| [{title}](#{title.lower().replace(' ', '-')}) | {names} |\n"
    return "\n".join([INTRODUCTION, contents, *(part for each in sections.items() for part in section(*each))])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
