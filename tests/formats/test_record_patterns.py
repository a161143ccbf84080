import re
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pyplyne.formats.cells.digits import SURE_FRACTION, is_rounded
from pyplyne.formats.errors import BadFile
from pyplyne.formats.records import survey
from pyplyne.formats.records.patterns import KeyOrder, familiar_line
from pyplyne.formats.sources import open_source
from pyplyne.stores import findings

VALUE = st.sampled_from(
    [
        *("1", "-0", "01", "2.5", "1.234", "1e3", "0.1234567890123456789", "9007199254740993", "9" * 19, "NaN"),
        *("true", "null", '"x"', '""', '"7"', '"007"', '"2.50"', '"NA"', r'"\ud83d"', r'"\"\u00e9"', r'"\q"', '"é"'),
        *('"2024-01-31"', '"2023-02-29"', '"2024-04-31"', '"2024-01-31T10:00:00"', '"2024-01-31T10:00:00.123456789"'),
        *("[]", "[1]", "[1,]", "[1.5, null]", '["a"]', '{"a":1}', '{"a":1,"a":2}', '{"b":[2],"a":"x"}', '{"a":1,}'),
        *('1,"x":2', '1,"new":2', "1} {"),
    ]
)


def outcome(piece):
    findings._memo.clear()
    with patch.object(survey, "_PIECE_BYTES", piece):
        try:
            source = open_source("read_jsonl", "a.jsonl")
        except BadFile as error:
            return str(error)
        return source.schema, repr(source.scan(source.schema).collect().rows())


@settings(max_examples=150)
@given(VALUE, st.lists(VALUE, min_size=1, max_size=2), st.sampled_from(["%s", '{"in": %s}']))
def test_leaving_out_familiar_lines_never_shows(ply, usual, late, place):
    with open("a.jsonl", "w", encoding="utf-8") as file:
        file.writelines(f'{{"k":1,"x":{place % value}}}\n' for value in [usual, usual, *late, usual])
    with patch.object(survey, "familiar_line", lambda *_: ""):
        expected = outcome(1)
    assert outcome(1) == expected


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\n\n"])
def test_familiar_lines_are_not_parsed_by_the_survey(ending, save, ply, monkeypatch):
    line = '{"n": %d, "at": "2024-03-%02dT10:00:00Z", "é": {"p": %r, "tags": ["a\\n", null]}}' + ending
    lines = [line % (number, 1 + number % 31, number / 7) for number in range(1, 300)]
    save("a.jsonl", "".join([*lines, '{"n": 300}\n{"late": true}']))
    parsed, read = [], survey._read_quickly
    monkeypatch.setattr(survey, "_PIECE_BYTES", 1)
    monkeypatch.setattr(survey, "_read_quickly", lambda data: parsed.append(data) or read(data))
    table = ply('read_jsonl("a.jsonl")')
    assert (table.shape, table["n"].sum(), parsed[1:]) == ((301, 4), 45150, [b'{"late": true}\n'])


@given(st.from_regex(SURE_FRACTION, fullmatch=True))
def test_a_sure_fraction_is_not_rounded(text):
    assert not is_rounded(text)


def test_the_order_of_keys_is_pieced_together_from_records_that_lack_some():
    (order := KeyOrder()).learn(['{"a": 1, "c": 1}', '{"a": 1, "b": 1}', '{"b": 1, "c": 1}', "{broken"])
    pattern = familiar_line(dict.fromkeys("acb", "int"), dict.fromkeys("abc", ("integer",)), order)
    lines = ['{"a":1,"b":2,"c":3}', '{"a":1,"c":3}', '{"a":1,"c":3,"b":2}', '{"a":1,"b":2,"b":3}']
    assert [bool(re.fullmatch(pattern, line)) for line in lines] == [True, True, False, False]
