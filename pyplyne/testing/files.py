"""Finds and reads the TOML files of unit tests."""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pyplyne.batch.param_files import params_in
from pyplyne.diagnostics import CompileError, Diagnostic, UsageError, did_you_mean, with_hint
from pyplyne.runner.loading import read_source
from pyplyne.runner.project import CONFIG, root_of
from pyplyne.source import Source, Span

FOLDER = "tests"
_KEYS: dict[str, tuple[type, str]] = {
    "name": (str, "text"),
    "pipeline": (str, "a path"),
    "params": (dict, "a table, as in params = { least = 2 }"),
    "given": (dict, 'a table, as in given.orders = "id\\n1"'),
    "expect": (dict, 'a table, as in expect.totals = "id\\n1"'),
    "ordered": (bool, "true or false"),
    "fails": (str, "text from the error's message"),
}
_LONG_TEXT_OR_COMMENT = re.compile(
    r'''"""(?:\\.|[^\\])*?"""|\'\'\'.*?\'\'\'|"(?:\\.|[^"\\\n])*"|'[^'\n]*'|#[^\n]*''', re.S
)
_HEADER = re.compile(r"""\s*\[\[\s*["']?test["']?\s*]]""")


class Section(NamedTuple):
    """Some lines of a file. TOML's parser keeps no positions, so keys are looked for in the text."""

    source: Source
    first: int
    lines: list[str]  # with the insides of long strings left out

    def mistake(self, message: str, *key: str, hint: str | None = None) -> CompileError:
        """At the last part of the key that can be found."""
        line, column, width = 0, 0, len(self.lines[0].rstrip()) if self.lines else 0
        for part in key:
            word = re.compile(rf"(?<![\w-]){re.escape(part)}(?=[\"']?\s*[=.\]])")
            places = ((n, found) for n in range(line, len(self.lines)) if (found := word.search(self.lines[n])))
            if place := next(places, None):
                line, column, width = place[0], place[1].start(), len(part)
        span = Span(self.first + line, column + 1, self.first + line, column + 1 + width)
        return CompileError(Diagnostic(message, "compile", self.source, span, hint, error_type="UsageError"))


class UnitTest(NamedTuple):
    name: str
    pipeline: str
    params: dict[str, object]
    given: dict[str, object]
    expect: dict[str, object]
    ordered: bool
    fails: str | None
    section: Section


def find_files(path: str) -> tuple[str, list[str]]:
    """The project's root, and the files from there. `path` is a project, a folder of tests or one file."""
    if not os.path.exists(path):
        raise UsageError(f"there is no file or folder {path}")
    whole, root = Path(os.path.abspath(path)), Path(os.path.abspath(root_of(path)))
    if (whole / FOLDER).is_dir() and whole.name != FOLDER:
        folder = whole / FOLDER
    elif whole.is_file() or FOLDER in whole.relative_to(root.parent).parts:
        folder = whole
    else:
        folder = whole if _tests_folder(whole) and not (root / CONFIG).is_file() else root / FOLDER
    if not (root / CONFIG).is_file():
        root = (_tests_folder(folder) or root / FOLDER).parent
    if whole.is_file() and whole.suffix != ".toml":
        raise with_hint(UsageError(f"{path} isn't a file of tests"), f"those are {FOLDER}/**/*.toml")
    files = [whole] if whole.is_file() else sorted(folder.rglob("*.toml"))
    shown = (file for file in files if not any(part.startswith(".") for part in file.relative_to(folder).parts))
    return str(root), [os.path.relpath(file, root) for file in shown if file.name != CONFIG]


def _tests_folder(path: Path) -> Path | None:
    return next((folder for folder in (path, *path.parents) if folder.name == FOLDER), None)


def read_tests(file: str) -> list[UnitTest]:
    """Raises CompileError with the file's mistakes."""
    source = Source(read_source(file).text.removeprefix("\ufeff"), file)
    try:
        document = tomllib.loads(source.text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise _unreadable(source, str(error)) from None
    lines = _LONG_TEXT_OR_COMMENT.sub(_blanked, source.text).split("\n")
    whole, tables = Section(source, 1, lines), document.pop("test", [])
    for key in document:
        raise whole.mistake(f"unknown key {key}", key, hint="each test starts with a line [[test]]")
    if not (isinstance(tables, list) and all(isinstance(table, dict) for table in tables)):
        raise whole.mistake("each test starts with a line [[test]]", "test")
    starts = [number for number, line in enumerate(lines) if _HEADER.match(line)]
    sections = [Section(source, a + 1, lines[a:b]) for a, b in zip(starts, [*starts[1:], len(lines)], strict=False)]
    tests, mistakes = [], list[Diagnostic]()
    for table, section in zip(tables, sections if len(sections) == len(tables) else [whole] * len(tables), strict=True):
        try:
            tests.append(_test(table, section))
        except CompileError as mistake:
            mistakes += mistake.diagnostics
    if mistakes:
        raise CompileError(*mistakes)
    return tests


def _blanked(found: re.Match[str]) -> str:
    text = found[0]
    return re.sub(r"[^\n]", " ", text) if "\n" in text or text.startswith("#") else text


def _unreadable(source: Source, message: str) -> CompileError:
    place = re.search(r" \(at line (\d+), column (\d+)\)$", message)
    line, column = map(int, place.groups()) if place else (source.text.rstrip().count("\n") + 1, 1)
    message = f"this isn't TOML: {message[: place.start()] if place else message}"
    hint = 'text is in quotes, and text of several lines between """ and """'
    return CompileError(Diagnostic(message, "parse", source, Span(line, column, line, column + 1), hint))


def _test(table: dict[str, Any], section: Section) -> UnitTest:
    for key, value in table.items():
        if key not in _KEYS:
            hint = did_you_mean(key, _KEYS) or f"the keys are {', '.join(_KEYS)}"
            raise section.mistake(f"a test has no key {key}", key, hint=hint)
        if not isinstance(value, _KEYS[key][0]) or value == "":
            raise section.mistake(f"{key} must be {_KEYS[key][1]}", key)
    for key in ("name", "pipeline"):
        if key not in table:
            raise section.mistake(f"this test has no {key}")
    if bool(table.get("expect")) == ("fails" in table):
        raise section.mistake("a test has either expect or fails", "fails")
    try:
        params = params_in(table.get("params", {}), "params.")
    except UsageError as error:
        raise section.mistake(str(error), "params") from None
    given, expect = table.get("given", {}), table.get("expect", {})
    return UnitTest(
        table["name"],
        table["pipeline"],
        params,
        given,
        expect,
        table.get("ordered", False),
        table.get("fails"),
        section,
    )


def by_name(table: Mapping[str, object], names: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    """TOML reads a module's `clean.orders` as a table within the table, which may also be a node's value."""
    for key, value in table.items():
        if isinstance(value, dict) and value and prefix + key not in names:
            yield from by_name(value, names, f"{prefix}{key}.")
        else:
            yield prefix + key, value
