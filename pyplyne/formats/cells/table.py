"""What CSV files and sheets share: their cells are text, and the whole of a column decides its type."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

import polars as pl

from pyplyne.context import warn
from pyplyne.formats.cells.headers import column_names, looks_like_data
from pyplyne.formats.cells.notations import date_notation, find_notations
from pyplyne.formats.cells.readings import (
    AMBIGUOUS,
    DOUBTS,
    Conventions,
    Reading,
    choose,
    decimal_mark,
    forced,
    has_points,
)
from pyplyne.formats.cells.spellings import FLAGS, MARKERS, PADDED, TEXT
from pyplyne.formats.errors import bad_file
from pyplyne.formats.inputs import FileSet, InputFile, spellings_by_file
from pyplyne.plan.notations import Notation
from pyplyne.stores.versions import digest

TYPING_OPTIONS = {
    *("has_header", "skip_rows", "new_columns", "with_column_names", "schema", "schema_overrides", "null_values"),
    *("infer_schema", "infer_schema_length", "try_parse_dates", "decimal_comma", "ignore_errors"),
    *("empty_string_is_null", "raise_if_empty"),
}


class Nulls(NamedTuple):
    """The words for null."""

    everywhere: tuple[str, ...]
    among_values: tuple[str, ...]  # among numbers and dates only

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Nulls":
        given = options.get("null_values")
        if given is None or isinstance(given, Mapping):
            return cls((), (*MARKERS, *map(str, (given or {}).values())))
        return cls((given,) if isinstance(given, str) else tuple(map(str, given)), ())

    def in_marked_file(self) -> "Nulls":
        return self._replace(among_values=tuple(word for word in self.among_values if word != "NaN"))


class Evidence(NamedTuple):
    """What one file shows of its columns."""

    header: tuple[str, ...]
    spellings: tuple[tuple[str, ...], ...]
    separator: str
    amounts: str  # as `marks_of_amounts` gives them, for its first rows
    marked: bool = False  # the file says that it is to be read as it stands


class Field(NamedTuple):
    position: int
    reading: Reading


class TextTable(FileSet):
    def __init__(self, path: object, inputs: list[InputFile], options: dict[str, Any]) -> None:
        super().__init__(path, inputs, options)
        self.nulls = Nulls.of(options)
        self.fields: dict[str, dict[str, Field]] = {}  # by file, then by column
        self._distinct_fields: list[dict[str, Field]] = []
        self.warnings: list[str] = []
        self.reporting = False

    @abstractmethod
    def locate(self, found: InputFile, position: int, misfit: Callable[[pl.Expr], pl.Expr]) -> tuple[int, str] | None:
        """The line and the text of a column's first cell for which `misfit(text)` is true."""

    @abstractmethod
    def scan_text(self, inputs: list[InputFile], columns: list[str]) -> pl.LazyFrame:
        """The text from which these columns are converted."""

    def decide(self, evidence: Mapping[str, Evidence]) -> None:
        """Sets the schema, and how each file's fields are read."""
        objects = {id(each): each for each in evidence.values()}  # thousands of files may share one
        distinct = list(dict.fromkeys(objects.values()))
        names = [self._names(each) for each in distinct]
        positions = [
            {shared: own[name] for shared, name in spelled.items()}
            for own, spelled in zip(names, spellings_by_file(map(list, names)), strict=True)
        ]
        columns = list(dict.fromkeys(name for own in positions for name in own))
        wanted = self._wanted_types(columns)
        conventions = [self._conventions(each) for each in distinct]
        fields: list[dict[str, Field]] = [{} for _ in distinct]
        schema = {}
        self.warnings = []
        for name in columns:
            holders = [number for number, own in enumerate(positions) if name in own]
            seen = [
                (set(distinct[number].spellings[positions[number][name]]), conventions[number]) for number in holders
            ]
            are_alike = len({distinct[number].separator for number in holders}) == 1
            readings = self._readings(name, seen, wanted.get(name), are_alike)
            # A column with no values suits every use, but a verb might then not read it, and so not prove a guess.
            is_empty = self.settled and name not in wanted and not any(found - {PADDED} for found, _ in seen)
            schema[name] = pl.Null() if is_empty and "empty_string_is_null" not in self.options else readings[0].dtype
            for number, reading in zip(holders, readings, strict=True):
                fields[number][name] = Field(positions[number][name], reading)
        by_evidence = dict(zip(distinct, fields, strict=True))
        by_identity = {key: by_evidence[each] for key, each in objects.items()}
        self.fields = {path: by_identity[id(each)] for path, each in evidence.items()}
        self._distinct_fields = fields
        self.set_schema(schema)
        self._find_oddities(evidence)

    def _names(self, evidence: Evidence) -> dict[str, int]:
        """The position of each column. One that has neither a name nor a value is none."""
        names = column_names(evidence.header, len(evidence.header))
        if rename := self.options.get("with_column_names"):
            names = list(rename(names))
        given = list(self.options.get("new_columns") or ())
        schema = list(self.options.get("schema") or ())
        given = given or (schema if set(schema) != set(names) else [])
        moved = [name for at, name in enumerate(given) if name in names and names.index(name) != at]
        if moved and not self.options.get("new_columns") and (absent := [name for name in given if name not in names]):
            cause = f"there is no column {absent[0]}, and schema= can't go by position, as {moved[0]} is elsewhere"
            raise bad_file(self.label, cause, "rename columns with new_columns=")
        if len(given) > len(names):
            raise bad_file(self.label, f"it has {len(names)} column(s), but {len(given)} are named")
        names = column_names([*given, *names[len(given) :]], len(names))
        return {
            name: position
            for position, (name, written) in enumerate(zip(names, evidence.header, strict=True))
            if written.strip()
            or position < len(given)
            or evidence.marked
            or set(evidence.spellings[position]) - {PADDED}
        } or {names[0]: 0}

    def _wanted_types(self, columns: list[str]) -> dict[str, Any]:
        options = self.options
        untyped = options.get("infer_schema") is False or options.get("infer_schema_length") == 0
        wanted: dict[str, Any] = dict.fromkeys(columns if untyped else (), pl.String)
        for given in (options.get("schema"), options.get("schema_overrides")):
            pairs = given.items() if isinstance(given, Mapping) else zip(columns, given or (), strict=False)
            wanted |= {self.find_column(name, columns): dtype for name, dtype in pairs}
        return wanted

    def _conventions(self, evidence: Evidence) -> Conventions:
        comma, dates = self.options.get("decimal_comma"), self.options.get("try_parse_dates") is not False
        if comma is None and evidence.marked:
            has_commas = any({"1,234", "1,5", "1,50"} & set(column) for column in evidence.spellings)  # never groups
            return Conventions("," if has_commas else ".", True, dates, keeps_nan=True)
        if comma is None:
            mark = decimal_mark(evidence.spellings, evidence.separator, evidence.amounts)
            points = has_points(evidence.spellings)
            return Conventions(mark, False, dates, lists=points if evidence.separator == "," else None)
        return Conventions("," if comma else ".", True, dates)

    def _readings(
        self, name: str, seen: list[tuple[set[str], Conventions]], wanted: Any, are_alike: bool
    ) -> list[Reading]:
        """One for each file. A file's own decimal mark comes first. One that shows no mark, or no order of day and
        month, takes the others' if they `are_alike` in their separator."""
        markers = (self.nulls.in_marked_file() if any(each.keeps_nan for _, each in seen) else self.nulls).among_values

        def read(spellings: set[str], conventions: Conventions) -> Reading:
            try:
                return (
                    choose(spellings, conventions, markers)
                    if wanted is None
                    else forced(wanted, spellings, conventions, markers)
                )
            except (TypeError, ValueError) as error:
                raise bad_file(self.label, f"can't give the column {name} that type, as {error}") from None

        def accepts(style: str, spellings: set[str], conventions: Conventions) -> bool:
            if style not in (".", ","):
                return are_alike or not style or choose(spellings, conventions, markers).doubt != "order"
            if not spellings & AMBIGUOUS:
                return True
            alone = choose(spellings, conventions, markers)
            return alone.style == style or (are_alike and (bool(alone.doubt) or conventions.mark is None))

        everything = set().union(*(spellings for spellings, _ in seen))
        joint = [read(everything, conventions) for conventions in {conventions for _, conventions in seen}]
        is_shared = len(set(joint)) == 1 and (joint[0].style or joint[0].doubt or TEXT in everything)
        if is_shared and all(accepts(joint[0].style, *pair) for pair in seen):
            return joint[:1] * len(seen)
        own = [read(*pair) for pair in seen]
        types = {reading.dtype for reading in own if reading.spellings - FLAGS}
        dtype = pl.Float64() if types == {pl.Int64(), pl.Float64()} else types.pop() if len(types) == 1 else pl.String()
        return [reading._replace(dtype=dtype) for reading in own]

    def _find_oddities(self, evidence: Mapping[str, Evidence]) -> None:
        first = self.inputs[0]
        has_names = "has_header" in self.options or "skip_rows" in self.options or evidence[first.path].marked
        if not has_names and looks_like_data(header := evidence[first.path].header):
            cause, hint = f"the header ({', '.join(header)[:80]}) looks like data", "pass has_header=False or True"
            given = self.options.get("new_columns") or self.options.get("schema")
            if given and set(map(str.strip, header)).isdisjoint(given):  # no name would show that a row is lost
                raise bad_file(first.name, cause, hint)
            self.warnings.append(f"{first.name}: {cause}; {hint}")
        for name in self.data_schema:
            if any(name not in own for own in self._distinct_fields):
                lacking = [found.name for found in self.inputs if name not in self.fields[found.path]]
                others = f" and {len(lacking) - 1} more" if len(lacking) > 1 else ""
                self.warnings.append(f"{lacking[0]}{others}: there is no column {name}, so it is null in those rows")
            for doubt in sorted({reading.doubt for reading in self._readings_of(name)} & {"mark", "year", "digits"}):
                self.warnings.append(f"{self.label}: the column {name} stays text, as {DOUBTS[doubt]}")

    def _readings_of(self, name: str) -> list[Reading]:
        return list(dict.fromkeys(own[name].reading for own in self._distinct_fields if name in own))

    def cell(self, name: str, field: Field | None, text: pl.Expr | None) -> pl.Expr:
        """A column's values, given its text."""
        if field is None or text is None or self.data_schema[name] == pl.Null:
            return pl.lit(None, self.data_schema[name])
        if isinstance(given := self.options.get("null_values"), Mapping) and name in given:
            text = pl.when(text != str(given[name])).then(text)
        if field.reading.dtype == pl.String and self.options.get("empty_string_is_null") is False:
            return text.fill_null("")
        return field.reading.convert(text, strict=not self.options.get("ignore_errors"))

    def refuse_misfits(self) -> None:
        """Names the first cell that isn't of the type which the program asked for."""
        for found in self.inputs if not self.options.get("ignore_errors") else ():
            for name, (position, reading) in self.fields[found.path].items():
                if (
                    reading.forced
                    and reading.dtype != pl.String
                    and (cell := self.locate(found, position, reading.refuses))
                ):
                    cause = f"{cell[1]!r:.80} in the column {name} can't be read as {reading.dtype}"
                    hint = "name a type that holds it exactly; or, if it stands for no value, add it to null_values="
                    raise bad_file(found.name, cause, hint, cell[0])

    def notations(self, columns: Collection[str]) -> dict[str, Notation]:
        files: dict[tuple[str, Reading], list[InputFile]] = {}
        for found in self.inputs:
            fields = self.fields[found.path]
            for name in filter(fields.__contains__, columns):
                files.setdefault((name, fields[name].reading), []).append(found)
        return find_notations(((*key, inputs) for key, inputs in files.items()), self.scan_text)

    def why_text(self, column: str) -> str | None:
        if self.data_schema.get(column) != pl.String:
            return None
        if doubt := next((reading.doubt for reading in self._readings_of(column) if reading.doubt), None):
            return f"{column} is text, as {DOUBTS[doubt]}"

        def is_odd(text: pl.Expr) -> pl.Expr:
            bare = text.str.strip_chars()
            return ~bare.is_in(["", *self.nulls.among_values]) & ~bare.str.contains(r"^[-+(]?[0-9][-0-9.,:/ T)]*$")

        share = self.scan_files(self.inputs, [column]).select(is_odd(pl.first()).mean()).collect().item()
        for found in self.inputs if 0 < (share or 0) <= 0.5 else ():
            field = self.fields[found.path].get(column)
            if cell := field and self.locate(found, field.position, is_odd):
                return (
                    f"{column} is text because of {cell[1]!r:.60} in {found.name}, line {cell[0]}: mend that, or name "
                    "it in null_values="
                )
        return None

    def report(self) -> None:
        self.reporting = True
        for message in self.warnings if self.settled else ():
            warn(message)

    def describe_columns(self) -> str:
        def describe(name: str) -> str:
            reading = self._readings_of(name)[0]
            style = "decimal comma" if reading.style == "," else reading.style if reading.orders_dates else ""
            detail = DOUBTS.get(reading.doubt, style)
            return f"{name} {reading.dtype}" + (f" ({detail})" if detail else "")

        return ", ".join(map(describe, self.data_schema))

    def recipe(self, file: str) -> str:
        return f"{super().recipe(file)}{_recipe_of(self.fields[file])}"

    def shared_recipes(self) -> list[str]:
        """For `recipes`, in a format that adds nothing to `recipe`. Files that are read alike share their fields."""
        common = FileSet.recipe(self, "")
        by_fields = {id(own): digest(common, _recipe_of(own)) for own in self._distinct_fields}
        return [by_fields[id(self.fields[file])] + self.own_recipe(file) for file in self.files]


def _recipe_of(fields: Mapping[str, Field]) -> object:
    # What a scan proves depends on the spellings too, and a table from the cache stands for that proof.
    return [(name, at, each.style, date_notation(each)) for name, (at, each) in fields.items()]
