"""CSV files in zip archives."""

import gzip
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZipFile

import pytest

from pyplyne.formats import decoding

CLUTTER = dict.fromkeys(["__MACOSX/._a.csv", "d/", "d/.DS_Store", "d/._b.csv", "README.txt", "guide.pdf"], "\0\5")
TWO_TABLES = {"d/sales.csv": "n\n1\n", "d/shops.csv": "shop\nAlder\n"}


def archive(members, path="a.zip", method=ZIP_DEFLATED):
    with ZipFile(path, "w", method) as file:
        for name, data in members.items():
            file.writestr(name, data)


@pytest.mark.parametrize("name", ["a.csv", "d/A.TSV", "d\\a.txt", "../a.csv"])
def test_the_one_table_among_clutter(name, any_size, ply):
    archive({**CLUTTER, name: ("Käse;n\n" + "Größe;1,5\n" * 40).encode("cp1252")})
    assert (ply('read_csv("a.zip")').rows(), ply.warnings) == ([("Größe", 1.5)] * 40, "")


def test_members_of_one_table_in_each_archive_of_a_glob(ply):
    archive({"y=2/b.csv": "N,k\n2.5,b\n", "y=1/a.csv": "k,n\na,1\n", "codes.txt": "a: all"})
    archive({"data": "k,n\nc,3\n"}, "b.zip")
    assert ply('read_csv("*.zip", include_file_paths="f")').rows() == [
        ("a", 1, 1, "a.zip/y=1/a.csv"),
        ("b", 2.5, 2, "a.zip/y=2/b.csv"),
        ("c", 3, None, "b.zip/data"),
    ]
    assert ply.warnings.count("a.zip: left out codes.txt") == 1


def test_no_table_is_overlooked_for_its_name(ply, failure):
    archive({"licenses.csv": "n\n1\n", "readme_counts.csv": "n\n2\n", "LICENSE.txt": "free"})
    assert (ply('read_csv("a.zip")')["n"].to_list(), ply.warnings) == ([1, 2], "")
    archive({"jan.csv": "n\n1\n", "feb.csv.gz": gzip.compress(b"n\n2\n")})
    assert "feb.csv.gz: it is compressed itself" in failure('read_csv("a.zip")')


def test_different_tables_need_a_choice(ply, failure):
    archive(TWO_TABLES)
    assert "member= chooses among d/sales.csv, d/shops.csv" in failure('read_csv("a.zip")')
    assert [ply('read_csv("a.zip", member=m)', m=m).item() for m in ("d/sales.csv", "sh*")] == [1, "Alder"]
    assert ply('read_csv("a.zip", member=["shops.csv", "*"])').rows() == [("Alder", None), (None, 1)]
    assert "has no member x.csv" in failure('read_csv("a.zip", member="x.csv")')


@pytest.mark.parametrize(
    ("members", "method", "cause"),
    [
        ({}, ZIP_DEFLATED, "a.zip: the archive has no member"),
        ({"a.pdf": "", "b.png": ""}, ZIP_DEFLATED, "member= chooses among a.pdf, b.png"),
        ({"a.csv": "k,n\n1,2\n1,2,3\n"}, ZIP_DEFLATED, "a.zip/a.csv, line 3"),
        ({"a.csv": "n\n1\n"}, ZIP_BZIP2, "other than deflate"),
        ({"a.csv.gz": gzip.compress(b"n\n1\n")}, ZIP_DEFLATED, "compressed itself"),
        (dict.fromkeys(["a.csv", "b.csv"], "1,2\n" * 250_000), ZIP_DEFLATED, "200 times its size"),
    ],
    ids=range(6),
)
def test_refusals(members, method, cause, failure, monkeypatch):
    monkeypatch.setattr(decoding, "FREE_EXPANSION", 1 << 20)
    archive(members, method=method)
    assert cause in failure('read_csv("a.zip")')


def test_a_damaged_archive_or_the_wrong_reader(save, failure):
    archive({"a.csv": "n\n1\n"})
    assert "try read_csv" in failure('read_excel("a.zip")')
    save("cut.zip", Path("a.zip").read_bytes()[:-30])
    assert "cut.zip: the archive is cut off" in failure('read_csv("cut.zip")')
    save("a.csv", "n\n1\n")
    assert "no zip archive" in failure('read_csv("a.csv", member="a")')


def test_from_the_web_and_a_bucket(s3, ply, tmp_path):
    archive(TWO_TABLES)
    s3.upload_file("a.zip", "lake", f"{tmp_path.name}/a.zip")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        for url in (f"http://127.0.0.1:{server.server_port}/a.zip", f"s3://lake/{tmp_path.name}/*.zip"):
            assert ply('read_csv(url, member="sales.csv")', url=url).item() == 1


def test_a_rerun_follows_the_archive(project):
    project.write('read_csv("a.zip") |> summarize(s = sum(n)) |> write_csv("out.csv")')
    for n in (1, 2):
        archive({"a.csv": f"n\n{n}\n"}, project.folder / "a.zip")
        project.run()
        assert project.read("out.csv") == f"s\n{n}\n"
    assert project.run().ran == {}
