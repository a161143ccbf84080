import gzip
from datetime import date
from pathlib import Path

import polars as pl
import pytest

from pyplyne.formats.records import survey as json_survey

LINES = '{"id": 1, "city": "Köln Größe", "day": "2024-01-02"}\n{"day": "2024-04-25", "id": 2, "city": "07"}\n'
DOCUMENT = f"[{LINES.strip().replace('}', '},', 1)}]"


@pytest.mark.parametrize(
    ("verb", "data"),
    [
        ("jsonl", LINES.encode()),
        ("jsonl", LINES.replace("\n", "\r\n\r\n").encode("utf-8-sig")),
        ("jsonl", LINES.encode("utf-16")),
        ("jsonl", gzip.compress(LINES.encode())),
        ("json", DOCUMENT.encode("utf-8-sig")),
        ("json", DOCUMENT.encode("cp1252")),
        ("json", LINES.encode()),
        ("json", '{"id": [1, 2], "city": ["Köln Größe", "07"], "day": ["2024-01-02", "2024-04-25"]}'.encode()),
    ],
    ids=range(8),
)
def test_records_however_they_are_saved(verb, data, save, ply):
    save("a[1]", data)
    assert ply(f'read_{verb}("a[1]")').rows() == [(1, "Köln Größe", date(2024, 1, 2)), (2, "07", date(2024, 4, 25))]


@pytest.mark.parametrize("piece", [1, 1 << 20])
@pytest.mark.parametrize(
    ("first", "late", "values"),
    [
        ("1", "2.5", [1.0, 2.5]),
        ("null", "2", [None, 2]),
        ("1", '"2"', [1, 2]),
        ("1", '"n/a"', [1, None]),
        ("1", "NaN", [1, None]),
        ('"1"', '"2"', ["1", "2"]),
        ("1", "true", ["1", "true"]),
        ("1", "[2]", ["1", "[2]"]),
        ("1", "12345678901234567890123", ["1", "12345678901234567890123"]),
        ('{"a": 1}', '{"b": [2]}', [{"a": 1, "b": None}, {"a": None, "b": [2]}]),
    ],
)
def test_every_record_counts_for_the_type(first, late, values, piece, save, ply, monkeypatch):
    monkeypatch.setattr(json_survey, "_PIECE_BYTES", piece)
    save("a.jsonl", f'{{"x": {first}}}\n{{"x": {late}, "new": 1}}\n')
    assert ply('read_jsonl("a.jsonl")').to_dict(as_series=False) == {"x": values, "new": [None, 1]}


def test_a_glob_with_an_empty_file_and_another_case(save, ply):
    for name, text in {"1": '{"n": 1}\n', "2": "", "3": '{"N": 2.5}\n'}.items():
        save(f"{name}.jsonl", text)
    assert ply('read_jsonl("*.jsonl")').rows() == [(1.0,), (2.5,)]
    assert ply('read_jsonl("*.jsonl") |> summarize(n = count())').item() == 2


@pytest.mark.parametrize(
    ("verb", "text", "message"),
    [
        ("json", '[{"a": 1},\n{"a":', "a, line 2: the JSON is cut off"),
        ("json", "[1, 2]", "not a list of records"),
        ("json", " ", "the file is empty"),
        ("jsonl", '{"a": 1}\n{a: 2}\n', "a, line 2: invalid JSON"),
        ("jsonl", '{"a": 1}\n7\n', "a, line 2: it is no record"),
        ("jsonl", '[\n{"a": 1}\n]', "try read_json"),
    ],
)
def test_bad_json_is_located(verb, text, message, save, failure):
    save("a", text)
    assert message in failure(f'read_{verb}("a")')


def test_rejects_and_given_types(save, ply, failure):
    save("a.jsonl", '{"a": "1"}\n{"a\n{"a": "x"}\n')
    assert ply('read_jsonl("a.jsonl", rejects="bad.jsonl")').rows() == [("1",), ("x",)]
    assert Path("bad.jsonl").read_text() == '{"a\n'
    assert "record 2: 'x'" in failure('read_jsonl("a.jsonl", rejects="bad.jsonl", schema_overrides={"a": int})')


@pytest.mark.parametrize("piece", [1, 1 << 20])
@pytest.mark.parametrize("verb", ["json", "jsonl"])
@pytest.mark.parametrize(
    ("written", "values"),
    [
        (["9007199254740993", "1.5"], ["9007199254740993", "1.5"]),
        (["9007199254740993", "1"], [9007199254740993, 1]),
        (["[0.5]", "[18446744073709551615]"], [["0.5"], ["18446744073709551615"]]),
        (["1e300", "1"], [1e300, 1.0]),
        (["9" * 50], ["9" * 50]),
        (["-Infinity", "1.5"], [float("-inf"), 1.5]),
        (["1.234", '"1,5"'], ["1.234", "1,5"]),
        (['"12", "y": {"x": 1}'], ["12"]),
        (['null, "x": 1', '2, "x": 2', '3, "x": null'], [1, 2, 3]),
        ([r'"a\ud83d"', r'"\ud83d\ude00"', r'"\":"'], ["a\ufffd", "😀", '":']),
    ],
)
def test_no_value_is_misread(written, values, verb, piece, save, ply, monkeypatch):
    monkeypatch.setattr(json_survey, "_PIECE_BYTES", piece)
    records = [f'{{"x": {value}}}' for value in written]
    save("a", "\n".join(records) if verb == "jsonl" else f"[{','.join(records)}]")
    assert ply(f'read_{verb}("a")')["x"].to_list() == values


@pytest.mark.parametrize("record", ['{"k":1,"k":2}', '{"a": [{"k" : 1, "b": null, "k" : 2}]}', r'{"k":1,"\u006b":2}'])
def test_a_key_with_two_values_is_refused(record, save, failure):
    save("a.jsonl", f"{{}}\n{record}\n")
    save("a.json", f"[{record}]")
    assert "a.jsonl, line 2: the key 'k' has two values, 1 and 2" in failure('read_jsonl("a.jsonl")')
    assert "a.json: the key 'k' has two values" in failure('read_json("a.json")')


@pytest.mark.parametrize(("verb", "text"), [("json", "[]"), ("jsonl", ""), ("jsonl", "\n")])
def test_no_records_give_no_columns(verb, text, save, ply):
    save("a", text)
    assert ply(f'read_{verb}("a") |> write_csv("o.csv")').shape == (0, 0)
    assert not Path("o.csv").read_text().strip()


def test_a_misfit_in_a_given_nested_type_names_its_field(save, failure):
    save("a.json", '[{"a": [1.5]}]')
    assert "the field a of a.json" in failure('read_json("a.json", schema={"a": wanted})', wanted=pl.List(pl.Int64))
