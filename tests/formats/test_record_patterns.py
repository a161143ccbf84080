import json
import re
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pyplyne.formats.cells.digits import SURE_FRACTION, is_rounded
from pyplyne.formats.errors import BadFile
from pyplyne.formats.records import source, survey
from pyplyne.formats.records.patterns import Familiar, KeyOrder, familiar_lines
from pyplyne.formats.sources import open_source
from pyplyne.stores import findings

VALUE = st.sampled_from(
    [
        *("1", "-0", "01", "2.5", "1.234", "1e3", "0.1234567890123456789", "9007199254740993", "9" * 19, "NaN"),
        *("true", "null", '"x"', '""', '"7"', '"007"', '"2.50"', '"NA"', r'"\ud83d"', r'"\"\u00e9"', r'"\q"', '"é"'),
        *('"2024-01-31"', '"2023-02-29"', '"2024-04-31"', '"2024-01-31T10:00:00"', '"2024-01-31T10:00:00.123456789"'),
        *("[]", "[1]", "[1,]", "[1.5, null]", '["a"]', '{"a":1}', '{"a":1,"a":2}', '{"b":[2],"a":"x"}', '{"a":1,}'),
        *('1,"x":2', "1e-07", "1.2345678901234567E-5", '1,"new":2', "1} {"),
    ]
)
LINES = [
    *('{"k":[1],"x":%s}\n', '{"x":%s,"k":[1]}\n', '{"x": %s}\r\n \n', ' {"k":2,"x" :%s}\n', '{"x":%s}\nnull\n'),
    *('{"x":%s,"k":[1],"k":[2]}\n', '{"k":null,"x":%s,"k":[2]}\n', '{"k":[2],"x":%s,"k":null}\n', '{"x":%s},\n'),
]
LINE = st.sampled_from(LINES)


def outcome(piece):
    findings._memo.clear()
    with patch.object(survey, "_PIECE_BYTES", piece):
        try:
            table = open_source("read_jsonl", "a.jsonl")
        except BadFile as error:
            return str(error)
        return table.schema, repr(table.scan(table.schema).collect().rows())


@settings(max_examples=150)
@given(VALUE, st.lists(VALUE, min_size=1, max_size=2), st.sampled_from(["%s", '{"in": %s}', "[%s]"]), LINE)
def test_leaving_out_familiar_lines_never_shows(ply, usual, late, place, line):
    with open("a.jsonl", "w", encoding="utf-8") as file:
        file.writelines([LINES[0] % (place % usual)] * 2 + [line % (place % value) for value in [*late, usual]])
    with (
        patch.object(survey, "familiar_lines", lambda *_: Familiar("", "", {})),
        patch.object(source, "suits", lambda *_: False),
    ):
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
    pattern = familiar_lines(dict.fromkeys("acb", "int"), dict.fromkeys("abc", ("integer",)), order).in_order
    lines = ['{"a":1,"b":2,"c":3}', '{"a":1,"c":3}', '{"a":1,"c":3,"b":2}', '{"a":1,"b":2,"b":3}']
    assert [bool(re.fullmatch(pattern, line)) for line in lines] == [True, True, False, False]


NUMBER = st.integers(-(2**63), 2**63 - 1)
FLOAT = st.floats(-1e5, 1e5)
WORDS = st.text().map("word {}".format)
FIELDS = {
    "n": NUMBER | st.none(),
    "*": FLOAT | st.none(),
    "line": WORDS | st.none(),
    "tags": st.lists(WORDS | st.none(), max_size=2) | st.none(),
    "items": st.lists(st.fixed_dictionaries({"n": NUMBER, "sizes": st.lists(FLOAT, max_size=2)}), max_size=2),
}
RECORD = st.fixed_dictionaries({}, optional=FIELDS).flatmap(lambda record: st.permutations(list(record.items())))


@settings(max_examples=40)
@given(st.lists(RECORD.map(dict), max_size=5), st.booleans(), st.sampled_from([(",", ":"), (", ", ": ")]))
def test_records_with_lists_are_read_as_python_reads_them(ply, records, escapes, separators):
    first = {"n": 1, "*": 0.5, "line": "a", "tags": ["a"], "items": [{"n": 1, "sizes": [0.5]}]}
    lines = [json.dumps(record, ensure_ascii=escapes, separators=separators) for record in [first, *records]]
    with open("a.jsonl", "w", encoding="utf-8") as file:
        file.write("\n".join(lines))
    findings._memo.clear()
    with patch.object(survey, "_PIECE_BYTES", 1):
        rows = open_source("read_jsonl", "a.jsonl").scan(first).collect().rows()
    assert rows == [tuple(map(json.loads(line).get, first)) for line in lines]


@pytest.mark.parametrize(("others", "is_by_line"), [(3, True), (150, False)])
def test_shuffled_keys_are_familiar_and_only_narrow_records_are_read_by_line(
    others, is_by_line, save, ply, monkeypatch
):
    members = [("tags", [1, 2]), *((f"field {number}", number) for number in range(others))]
    save("a[1].jsonl", "".join(json.dumps(dict(members[at:] + members[:at])) + "\n\n" for at in range(4)))
    parsed, read, scanned, scan = [], survey._read_quickly, [], source.scan_by_line
    monkeypatch.setattr(survey, "_PIECE_BYTES", 1)
    monkeypatch.setattr(survey, "_read_quickly", lambda data: parsed.append(data) or read(data))
    monkeypatch.setattr(source, "scan_by_line", lambda *given: scanned.append(given) or scan(*given))
    assert ply('read_jsonl("a[1].jsonl")').to_dicts() == [dict(members)] * 4
    assert (len(parsed), bool(scanned)) == (1, is_by_line)
