"""What every store must do, whichever it is."""

import pytest

from pyplyne.stores.locations import ABSENT, DatabaseTable, file_location
from tests.formats.stores import TRANSACTIONAL, new_store

ROWS = '{"k": ["0870", "é \\"q\\"", None], "n": [1, None, 9007199254740993], "x": [0.1, -2.5, None]}'
OLD, NEW = 'df {"n": [1, 2]}', 'df {"n": [3]}'


@pytest.fixture(params=["local", "s3", "delta on s3", *TRANSACTIONAL])
def store(request, tmp_path):
    return new_store(request, tmp_path)


@pytest.fixture
def numbers(store, ply):
    return lambda name="t": sorted(ply(store.read(name))["n"])


def test_round_trip(store, ply):
    written = ply(f"df {ROWS} |> {store.write()}")
    found = ply(store.read(way=1))
    assert (found.schema, found.rows()) == (written.schema, written.rows())


def test_replace_leaves_only_the_new_rows_and_columns(store, ply, numbers):
    ply(f"{OLD} |> {store.write()}\n{OLD} |> {store.write('u')}\n{NEW} |> {store.write()}")
    assert (numbers(), numbers("u")) == ([3], [1, 2])
    assert ply(f'df {{"k": ["a"]}} |> {store.write()}\n{store.read()}').to_dicts() == [{"k": "a"}]


def test_no_rows_keep_their_columns(store, ply):
    found = ply(f"{OLD} |> {store.write()}\n{NEW} |> where(n > 3) |> {store.write()}\n{store.read()}")
    assert (found.columns, found.height) == (["n"], 0)


def test_append_and_fail_where_they_are_offered(store, ply, failure, numbers):
    if store.location().modes == ("replace",):
        assert "no option mode" in failure(f"{NEW} |> {store.write(mode='append')}")
        return
    ply(f"{OLD} |> {store.write(mode='append')}\n{NEW} |> {store.write(mode='append')}")
    assert "exists" in failure(f"{NEW} |> {store.write(mode='fail')}")
    assert "no column m" in failure(f'df {{"m": [1]}} |> {store.write(mode="append")}')
    assert "mode= is" in failure(f"{NEW} |> {store.write(mode='add')}")
    ply(f"{NEW} |> {store.write('u', mode='fail')}")
    assert (numbers(), numbers("u")) == ([1, 2, 3], [3])


@pytest.mark.parametrize("step", ['check(n > 3, "too small")', 'mutate(n = int("x" + str(n)))'])
def test_a_failed_write_changes_nothing(step, store, ply, failure, numbers):
    ply(f"{OLD} |> {store.write()}")
    version = store.location().version()
    failure(f"{NEW} |> {step} |> {store.write()}")
    failure(f"{NEW} |> {step} |> {store.write('u')}")
    assert (numbers(), store.location().version()) == ([1, 2], version)
    assert store.location("u").version() in (ABSENT, None)
    assert "u" + store.suffix in failure(store.read("u"))


def test_the_version_changes_with_the_contents_and_with_nothing_else(store, ply):
    versions = [store.location().version()]
    for step in (
        f"{OLD} |> {store.write()}",
        store.read(),
        f"{NEW} |> {store.write('t2')}",
        f"{NEW} |> {store.write()}",
    ):
        ply(step)
        versions.append(store.location().version())
    absent, first, read, beside, second = versions
    if store.format == "database":  # nothing short of reading it tells
        assert set(versions) == {None}
    else:
        assert absent == ABSENT
        assert first == read == beside
        assert len({absent, first, second}) == 3
        assert store.location(way=1).version() == second


def test_one_identity_however_it_is_spelt(store):
    here, respelt, other = store.location(), store.location(way=1), store.location("t2")
    assert here.identity == respelt.identity != other.identity
    assert "s3cr3t" not in here.identity
    assert here.overlaps(respelt) and respelt.overlaps(here)
    assert not here.overlaps(file_location("elsewhere.csv"))
    assert not here.overlaps(DatabaseTable("postgresql://127.0.0.1/elsewhere"))
    assert here.overlaps(other) == (store.format == "database")  # through views and keys


def test_a_target_runs_the_write_that_it_reads_by_another_spelling(store, project, ply):
    ply(f"{OLD} |> {store.write()}")
    project.write(f"{NEW} |> {store.write()}\nr = {store.read(way=1)}\n")
    assert project.value("r") == [{"n": 3}]


def test_a_read_keeps_its_rows_after_a_later_overwrite(store, project, ply, numbers):
    ply(f"{OLD} |> {store.write()}")
    project.write(f'before = {store.read()}\n{NEW} |> {store.write(way=1)}\nbefore |> write_csv("before.csv")\n')
    project.run()
    assert (project.read("before.csv"), numbers()) == ("n\n1\n2\n", [3])


def test_a_table_can_be_made_from_itself(store, ply, numbers):
    ply(f"{OLD} |> {store.write()}\n{store.read()} |> mutate(n = n * 10) |> {store.write()}")
    assert numbers() == [10, 20]


@pytest.mark.parametrize("name", ["Größe 表", "a [1] #2", "50%25 [x] + 'y'", "Select"])
def test_odd_names(name, store, ply, failure):
    program = f"df {{{name!r}: [1]}} |> {store.write(name)}\n{store.read(name)}"
    if store.format == "delta" and "[" in name:  # which deltalake takes for part of a URL
        assert "the path of a Delta table can't hold" in failure(program)
    else:
        assert ply(program).to_dicts() == [{name: 1}]


FILES = [
    *("a.csv", "_b.csv", ".c.csv", "~$d.csv", "s[1].csv", "s1.csv", "é #%20.csv", "_SUCCESS", "p_$folder$"),
    *("p/k=1/a.csv", "p/k=2/a.csv", "p/k=2/_meta.csv", "p/k=2_$folder$", "p/_tmp/a.csv", "p/.h/a.csv", "pq/a.csv"),
    *("d [2024]/a.csv", "d 2/a.csv"),
]
TOP = ["_b.csv", "a.csv", "s1.csv", "s[1].csv", "é #%20.csv"]
PARTITIONS = ["p/k=1/a.csv", "p/k=2/a.csv"]
GLOBS = {
    "*.csv": TOP,
    "*": TOP,
    ".*": [".c.csv"],
    "s[1].csv": ["s[1].csv"],
    "s[12].csv": ["s1.csv"],
    "?.csv": ["a.csv"],
    "p": PARTITIONS,
    "p/": PARTITIONS,
    "p/k=*": PARTITIONS,
    "p/k=*/": PARTITIONS,
    "p/*": PARTITIONS,
    "p/*/a.csv": ["p/_tmp/a.csv", *PARTITIONS],
    "p/**": ["p/_tmp/a.csv", "p/k=1/a.csv", "p/k=2/_meta.csv", "p/k=2/a.csv"],
    "**/a.csv": ["a.csv", "d 2/a.csv", "d [2024]/a.csv", "p/_tmp/a.csv", *PARTITIONS, "pq/a.csv"],
    "d [2024]": ["d [2024]/a.csv"],
    "d [2024]/*.csv": ["d [2024]/a.csv"],
    "d [23]/*.csv": ["d 2/a.csv"],
    "none/*.csv": [],
    "none": [],
}


def test_globs_agree_here_and_in_a_bucket(s3, save):
    for name in FILES:
        save(f"globs/{name}", "n\n1\n")
        s3.put_object(Bucket="lake", Key=f"globs/{name}", Body=b"n\n1\n")
    for marker in ("globs/", "globs/p", "globs/p/", "globs/p/k=1", "globs/p/k=1/"):
        s3.put_object(Bucket="lake", Key=marker, Body=b"")
    for root in ("globs/", "s3://lake/globs/"):
        found = {glob: [file.removeprefix(root) for file in file_location(root + glob).files()] for glob in GLOBS}
        assert found == GLOBS
