import csv
import gzip
import io
import os
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pyplyne.formats import decoding
from pyplyne.formats.delimited import widths
from pyplyne.formats.delimited.layout import Layout

LAYOUT = Layout("utf-8", skip=1, header=("a", "b", "c"))
CELL = st.sampled_from(["", "x", "é", "a,b", 'a"b', "a\nb", ",\n\n,,\n", '","'])
ROW = st.sampled_from([3] * 12 + [0, 1, 2, 4, 6]).flatmap(lambda width: st.lists(CELL, min_size=width, max_size=width))


def verdicts(text, layout=LAYOUT):
    with open("a.csv", "wb") as file:
        file.write(b"a,b,c\n" + text.encode())
    found = set()
    for piece, few in ((3, 0), (20, 0), (len(text) - 2, 0), (1 << 20, 1 << 18)):
        with patch.multiple(widths, _PIECE_BYTES=max(piece, 1), _FEW_BYTES=few):
            found.add(widths.even_rows("a.csv", layout) is not None)
    return found


@settings(max_examples=80)
@given(st.lists(ROW, max_size=8), st.sampled_from(["\n", "\r\n"]), st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]))
def test_rows_are_counted_rightly_wherever_the_pieces_end(ply, rows, ending, quoting):
    csv.writer(text := io.StringIO(), lineterminator=ending, quoting=quoting).writerows(rows)
    assert verdicts(text.getvalue()) == {all(len(row) in (0, 3) for row in rows)}


@pytest.mark.parametrize(
    "odd", ['1,5" a,6" b,2', '1,2,"open', "1,2\n1,2,3,4", "1,2,3,", " ", '1,"a"b,2', '1,"a \\"b\\"",2']
)
def test_a_row_that_only_seems_even_is_not(odd, ply):
    assert verdicts(f"1,2,3\n{odd}\n1,2,3\n") == {False}


def test_comments_are_no_rows(ply):
    assert verdicts("1,2,3\n# a, b\n1,2,3\n", LAYOUT._replace(comment="#")) == {True}


def test_a_compressed_file_is_copied_while_there_is_room(ply, save, monkeypatch):
    rows = "".join(f"{number},{number * 7}\n" for number in range(300))
    for name in "ab":
        save(f"{name}.csv.gz", gzip.compress(f"k,v\n{rows}".encode()))
    monkeypatch.setattr(decoding, "_CHUNK", 64)
    monkeypatch.setattr(decoding, "_copied_bytes", {})
    monkeypatch.setattr(decoding, "_MOST_COPIED_BYTES", os.path.getsize("a.csv.gz"))
    assert ply('read_csv("*.csv.gz") |> summarize(v = sum(v))').item() == 14 * sum(range(300))
    assert list(decoding._copied_bytes) == [os.path.abspath("a.csv.gz")]


def test_a_row_may_be_longer_than_a_piece_or_one_of_polars_chunks(ply, save):
    long, rows = "a line, of text\n" * 400_000, "1,x\n" * 200_000
    save("a.csv", f'n,text\n{rows}2,"{long}"\n{rows}')
    table = ply('read_csv("a.csv")')
    assert (table.height, table["text"][200_000] == long) == (400_001, True)
