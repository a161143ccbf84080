"""Goes through a JSON or JSON Lines file once, a piece at a time, for its fields and their types."""

import json
import os
import re
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial, reduce
from io import StringIO
from typing import Any, NamedTuple

import polars as pl

from pyplyne.formats import decoding
from pyplyne.formats.cells.spellings import MARKER, MARKERS, TEXT, spellings_in
from pyplyne.formats.errors import BadFile, bad_file
from pyplyne.formats.inputs import InputFile
from pyplyne.formats.magic import refuse_other_format
from pyplyne.formats.records.by_line import agrees
from pyplyne.formats.records.parsing import DECODER, RepeatedKey, dumped, has_every_value, is_faithful
from pyplyne.formats.records.patterns import Familiar, KeyOrder, familiar_lines
from pyplyne.formats.records.shapes import MIXED, Shape, merged, shape_of, shape_of_frame, type_of
from pyplyne.plan.polars_internals import read_in_small_chunks
from pyplyne.stores.copies import copy_of

_OPEN_STRING = re.compile(r'"(?:[^"\\]|\\.)*+\\?')
_PIECE_BYTES = 2 << 20
_SAMPLES_IN_PIECE = 16
_MOST_WORKERS = 8  # one thread reads for them all
_REJECTS_HINT = 'mend the line, or set such lines aside with rejects="bad.jsonl"'

read_in_small_chunks("NDJSON")  # once, as a running query may be reading the environment

# Gives numbered pieces of a file. It may leave out the lines that match the pattern of what is known so far.
Pieces = Callable[[Callable[[KeyOrder], Familiar]], Iterator[tuple[int, list[str]]]]


class RecordSurvey(NamedTuple):
    encoding: str
    fields: dict[str, Shape]
    spellings: dict[str, list[str]]  # of each field's values as text
    irregular: bool  # Polars can read only a repaired copy
    warning: str = ""
    rows: int | None = None  # if each line was looked at by itself
    by_line: bool = False  # `scan_by_line` reads it as Polars' scan does


class Lines:
    """A file as JSON Lines."""

    def __init__(self, found: InputFile, verb: str, options: Mapping[str, Any], encoding: str | None = None) -> None:
        refuse_other_format(found, verb)
        given = options.get("encoding") and decoding.given_encoding(options["encoding"])
        self.found, self.verb = found, verb
        known = encoding or given
        guess = decoding.EncodingGuess(known) if known else decoding.encoding_of_file(found.path)
        self.encoding, self.warning = guess.name, guess.warning() if guess.rival else ""
        self.reject: Callable[[str], None] | None = (lambda _: None) if options.get("rejects") else None

    def pieces(self) -> Iterator[tuple[int, list[str]]]:
        """Some lines at a time, with the number of the first."""
        try:
            with decoding.open_text(self.found.path, self.encoding) as file:
                if self.verb == "read_json":
                    lines = self._document(file.read())
                    yield from ((1 + start, lines[start : start + 20_000]) for start in range(0, len(lines), 20_000))
                    return
                number = 1
                while lines := file.readlines(_PIECE_BYTES):
                    yield number, lines
                    number += len(lines)
        except UnicodeDecodeError:
            raise decoding.undecodable(self.found, self.encoding) from None

    def _document(self, text: str) -> list[str]:
        try:
            value, end = DECODER.raw_decode(text, len(text) - len(text.lstrip()))
            if text[end:].strip():
                if isinstance(value, dict) and "\n" not in text[:end].strip():
                    return text.split("\n")  # it is JSON Lines
                raise json.JSONDecodeError("more follows the document", text, len(text) - len(text[end:].lstrip()))
        except json.JSONDecodeError as error:
            raise self._broken(error, text, error.lineno) from None
        except RepeatedKey as error:
            raise bad_file(self.found.name, str(error)) from None
        if value == {}:
            return []
        if isinstance(value, dict):
            lengths = {len(each) if isinstance(each, list) else None for each in value.values()}
            is_columns = len(value) > 1 and len(lengths) == 1 and None not in lengths
            # Lists of records are tables of their own, and equally long only by chance.
            is_columns = is_columns and not any(isinstance(item, dict) for each in value.values() for item in each)
            rows = zip(*value.values(), strict=True) if is_columns else [value.values()]
            value = [dict(zip(value, row, strict=True)) for row in rows]
        if not isinstance(value, list) or not all(isinstance(each, dict) for each in value):
            raise bad_file(self.found.name, 'it is not a list of records, such as [{"a": 1}, {"a": 2}]')
        return list(map(dumped, value))

    def _broken(self, error: json.JSONDecodeError, text: str, line: int, hint: str | None = None) -> BadFile:
        if not text.strip():
            return bad_file(self.found.name, "the file is empty")
        cut = error.pos >= len(text.rstrip()) or _OPEN_STRING.fullmatch(text.rstrip(), error.pos)
        cause = (
            "the JSON is cut off" if cut else f"invalid JSON: {error.msg.removesuffix(' at')} at column {error.colno}"
        )
        return bad_file(self.found.name, cause, hint, line)

    def records(self, first: int, lines: list[str]) -> Iterator[dict[str, Any]]:
        for number, line in enumerate(lines, first):
            if not line.strip():
                continue
            is_document = number == 1 and (line.strip()[0] == "[" or line.strip() == "{")
            hint = "try read_json" if is_document else _REJECTS_HINT
            try:
                record = DECODER.decode(line.strip())
                fault = None if isinstance(record, dict) else bad_file(self.found.name, "it is no record", hint, number)
            except json.JSONDecodeError as error:
                fault = self._broken(error, line.strip(), number, hint)
            except RepeatedKey as error:
                fault = bad_file(self.found.name, str(error), hint, number)
            if fault is None:
                yield record
            elif self.reject and not is_document:
                self.reject(line)
            else:
                raise fault

    def survey(self) -> RecordSurvey:
        with decoding.open_bytes(self.found.path) as file:
            irregular = self.verb == "read_json" or self.encoding != decoding.UTF8 or file.read(1) != b"{"
        if not irregular and os.path.getsize(self.found.path) > 4 * _PIECE_BYTES // _SAMPLES_IN_PIECE:
            with suppress(BadFile, UnicodeError, pl.exceptions.PolarsError):  # it takes every line to locate a fault
                return self._survey(self._unfamiliar_pieces, irregular, by_line=True)._replace(rows=None)
        return self._survey(lambda _: self.pieces(), irregular, by_line=False)

    def _unfamiliar_pieces(self, patterns: Callable[[KeyOrder], Familiar]) -> Iterator[tuple[int, list[str]]]:
        """A sample, and then only the lines that don't match the pattern, which grows. Their numbers aren't known."""
        ahead: deque[Future[list[str]]] = deque()
        order, workers = KeyOrder(), min(pl.thread_pool_size(), _MOST_WORKERS)
        with decoding.open_bytes(decoding.expanded(self.found.path)) as file, ThreadPoolExecutor(workers) as pool:
            lines = _lines_of((file.read(_PIECE_BYTES // _SAMPLES_IN_PIECE) + file.readline()).decode())
            order.learn(lines)
            yield 1, lines
            familiar = patterns(order)
            while (data := file.read(_PIECE_BYTES) + file.readline()) or ahead:
                if data:
                    ahead.append(pool.submit(_unmatched, data, familiar))
                if (len(ahead) > workers or not data) and (lines := ahead.popleft().result()):
                    order.learn(lines)
                    yield 2, lines
                    familiar = patterns(order)

    def _survey(self, pieces: Pieces, irregular: bool, by_line: bool) -> RecordSurvey:
        fields: dict[str, Shape] = {}
        spellings: dict[str, set[str]] = {}
        rows = 0
        for first, lines in pieces(partial(familiar_lines, fields, spellings)):
            data = "".join(lines).encode() if self.verb == "read_jsonl" else "\n".join(lines).encode()
            frame = _read_quickly(data)
            if frame is not None:
                shape, rows = shape_of_frame(frame), rows + frame.height
            else:
                records = list(self.records(first, lines))
                rows += len(records)
                shape, irregular = reduce(merged, map(shape_of, records), {}), True
                frame = _read("".join(dumped(record) + "\n" for record in records).encode(), shape)
            for name, kind in shape.items():
                known = spellings.get(name, set())
                if isinstance(kind, str):
                    texts = frame.get_column(name).alias("").cast(pl.String)
                    spellings[name] = spellings_in(texts, MARKERS, known)
                    if kind in ("str", MIXED) and TEXT not in spellings[name] and (texts.str.strip_chars() == "").any():
                        spellings[name].add(MARKER)
                else:
                    spellings[name] = {TEXT}
                # Polars makes text of numbers among text. Such a field is numeric, unlike one that is all quoted.
                if kind == "str" and TEXT not in spellings[name] and fields.get(name) != MIXED:
                    shape[name] = MIXED if _has_numbers(lines, name) else kind
            fields.update(merged(fields, shape))
            by_line = by_line and not irregular and agrees(data, fields)
        listed = {name: sorted(found) for name, found in spellings.items()}
        return RecordSurvey(self.encoding, fields, listed, irregular, self.warning, rows, by_line)

    def readable(self, irregular: bool) -> str:
        """The path of the file, or of a copy, that Polars can read."""

        def write(path: str) -> None:
            with open(path, "w", encoding=decoding.UTF8) as copy:
                for piece in self.pieces():
                    copy.writelines(dumped(record) + "\n" for record in self.records(*piece))

        path = self.found.path
        return copy_of(path, f"{self.verb} {self.encoding}", write) if irregular else decoding.expanded(path)


def _unmatched(data: bytes, familiar: Familiar) -> list[str]:
    text = pl.Series([data]).cast(pl.String)
    if text.str.contains(rf"^(?:{familiar.in_order}\r?\n)*$").item():
        return []
    lines = text.str.split("\n").explode()
    lines = lines.filter(~lines.str.contains(rf"^{familiar.in_order}\r?$"))
    if (is_known := lines.str.contains(rf"^{familiar.in_any_order}\r?$")).any() and familiar.schema:
        known = lines.filter(is_known).str.join("\n").cast(pl.Binary).item()
        if has_every_value(known, pl.read_ndjson(known, schema=familiar.schema)):
            lines = lines.filter(~is_known)
    return _lines_of("".join(lines + "\n"))


def _lines_of(text: str) -> list[str]:
    return StringIO(text, newline="").readlines()


def _has_numbers(lines: list[str], name: str) -> bool:
    key = pl.escape_regex(json.dumps(name, ensure_ascii=False))
    texts = pl.Series(lines)
    likely = texts.filter(texts.str.contains(rf"{key}\s*:\s*[-0-9]"))  # the key may be a nested one
    return any(_is_number(line, name) for line in likely)


def _is_number(line: str, name: str) -> bool:
    try:
        return type(DECODER.decode(line).get(name)) in (int, float)
    except (ValueError, AttributeError):  # a line that is set aside
        return False


def _read_quickly(data: bytes) -> pl.DataFrame | None:
    try:
        frame = pl.read_ndjson(data, infer_schema_length=None)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return None
    return frame if is_faithful(data, frame) else None


def _read(data: bytes, shape: dict[str, Shape]) -> pl.DataFrame:
    schema = {name: type_of(each) for name, each in shape.items()}
    return pl.read_ndjson(data, schema=schema) if schema else pl.DataFrame()
