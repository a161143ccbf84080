import gzip

import pytest

from pyplyne.formats import decoding


@pytest.mark.parametrize(
    ("word", "encoding"),
    [
        *((word, "cp1252") for word in ("£5", "José", "5 €", "Århus Tromsø", "it’s", "5 µm ½", "Käse für Größe")),
        ("Kraków Łódź Gdańsk", "cp1250"),
        ("Příliš žluťoučký kůň", "cp1250"),
        ("Москва", "cp1251"),
        ("Θεσσαλονίκη", "cp1253"),
        ("東京の名前", "cp932"),
        ("北京城市", "gbk"),
        ("서울특별시", "cp949"),
    ],
)
def test_a_code_page_is_found_from_a_few_words(word, encoding, save, ply):
    save("a.csv", "n,word\n" + "1,x\n" * 50 + f"2,{word}\n", encoding)
    assert ply('read_csv("a.csv")')[-1, 1] == word


@pytest.mark.parametrize(("word", "encoding"), [("Győr", "cp1250"), ("Łódź Gdańsk", "cp1250"), ("naïve", "cp1252")])
def test_a_close_call_names_both_code_pages(word, encoding, save, ply):
    save("a.csv", f"n,word\n2,{word}\n", encoding)
    ply('read_csv("a.csv")')
    assert "cp1252" in ply.warnings and encoding in ply.warnings
    assert (ply('read_csv("a.csv", encoding=e)', e=encoding)[0, 1], ply.warnings) == (word, "")


def test_no_hint_names_the_encoding_that_failed(save, failure):
    save("a.csv", b"a\n\x81\n")
    assert "hint: mend the line, or name the file's true encoding" in failure('read_csv("a.csv", encoding="cp1252")')


@pytest.mark.parametrize(("verb", "line"), [("read_csv", b"1,2\n"), ("read_jsonl", b'{"a": 1}\n')])
def test_a_text_that_expands_past_the_limit_is_refused(verb, line, save, failure, monkeypatch):
    monkeypatch.setattr(decoding, "FREE_EXPANSION", 1 << 20)
    save("a.gz", gzip.compress(line * 2_000_000))
    assert "200 times its size" in failure(f'{verb}("a.gz")')
