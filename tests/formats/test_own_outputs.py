"""A glob that matches one of the program's outputs."""

import json
import shutil
import sys

import pytest

from pyplyne import PyPlyneSession, run_file
from tests.emit.running import run_script
from tests.inprocess import command

TOTAL = 'read_csv("data/*.csv") |> write_csv("data/total.csv")\n'


@pytest.fixture(params=["run", "no cache", "run_file", "snippet", "script"])
def attempt(request, save, ply, tmp_path):
    """Runs a program in one of the ways, and gives its refusal, if any."""

    def attempt(source):
        save("p.ply", source)
        if request.param == "script":
            command("compile", "p.ply", "-o", "p.py", cwd=tmp_path)
            return run_script(tmp_path / "p.py", cwd=tmp_path)[0]
        if request.param in ("run", "no cache"):
            done = command("run", "p.ply", *["--no-cache"] * (request.param == "no cache"), cwd=tmp_path)
            return done.stderr if done.returncode else None
        try:
            ply(source) if request.param == "snippet" else run_file("p.ply")
        except ValueError as error:
            return "\n".join([str(error), *error.__notes__])
        return None

    save("data/a.csv", "n\n1\n")
    return attempt


@pytest.fixture
def total(tmp_path):
    return lambda: (tmp_path / "data/total.csv").read_text().split()[1:]


def test_its_own_result_is_left_out_run_after_run(attempt, save, total):
    assert [attempt(TOTAL), attempt(TOTAL), total()] == [None, None, ["1"]]
    save("data/b.csv", "n\n2\n")
    assert [attempt(f"# edited\n{TOTAL}"), attempt(TOTAL), total()] == [None, None, ["1", "2"]]


@pytest.mark.parametrize("made_first", [False, True])
def test_the_users_rows_are_never_dropped(made_first, attempt, save, total):
    if made_first:
        attempt(TOTAL)
    save("data/total.csv", "n\n7\n")
    refusal = attempt(TOTAL)
    assert 'exclude="data/total.csv"' in refusal
    assert '["data/total.csv", "data/*.csv"]' in refusal
    assert total() == ["7"]


def test_excluding_it_once_is_enough(attempt, save, total):
    save("data/total.csv", "n\n7\n")
    assert attempt(TOTAL.replace('*.csv"', '*.csv", exclude="data/total.csv"')) is None
    assert [attempt(TOTAL), total()] == [None, ["1"]]


def test_a_listed_output_is_read_once_and_never_counts_as_made(attempt, save, total):
    attempt(TOTAL)
    listed = TOTAL.replace('"data/*.csv"', '["data/total.csv", "data/*.csv"]')
    assert [attempt(listed), attempt(listed), total()] == [None, None, ["1", "1", "1"]]
    assert "exclude=" in attempt(TOTAL)


def test_a_folder_of_partitions_beside_the_inputs(attempt, ply, tmp_path):
    ply('df {"k": ["a"]} |> write_parquet("lake/in.parquet")')
    source = 'read_parquet("lake/**/*.parquet") |> write_parquet("lake/out", partition_by=k)\n'
    assert [attempt(source), attempt(source), ply('read_parquet("lake/out")').height] == [None, None, 1]
    shutil.copy("lake/in.parquet", "lake/out/k=a/mine.parquet")
    assert 'exclude="lake/out/*"' in attempt(source)


def test_in_a_bucket(attempt, s3, tmp_path):
    source, key = TOTAL.replace("data/", f"s3://lake/{tmp_path.name}/"), f"{tmp_path.name}/total.csv"
    s3.put_object(Bucket="lake", Key=f"{tmp_path.name}/a.csv", Body=b"n\n1\n")
    assert [attempt(source), attempt(source)] == [None, None]
    assert s3.get_object(Bucket="lake", Key=key)["Body"].read() == b"n\n1\n"
    s3.put_object(Bucket="lake", Key=key, Body=b"n\n7\n")
    assert "exclude=" in attempt(source)
    assert s3.get_object(Bucket="lake", Key=key)["Body"].read() == b"n\n7\n"


def test_a_delta_table_beside_the_inputs(attempt, ply):
    ply('df {"k": ["a"]} |> write_parquet("lake/in.parquet")')
    source = 'read_parquet("lake/**/*.parquet") |> write_delta("lake/out")\n'
    assert [attempt(source), attempt(source), ply('read_delta("lake/out")').height] == [None, None, 1]


def test_the_record_outlasts_the_cache_and_a_move(project, tmp_path_factory):
    project.write('read_csv("data/a.csv") |> write_csv("data/total.csv")', data__a_csv="n\n1\n")
    project.run()
    project.write(TOTAL)
    assert command("cache", "clean", "p.ply", cwd=project.folder).returncode == 0
    project.folder = shutil.copytree(project.folder, tmp_path_factory.mktemp("moved") / "copy")
    project.run()
    assert project.run().ran == {}
    assert project.read("data/total.csv") == "n\n1\n"


def test_another_pipelines_output_or_another_format_is_not_known(project):
    project.write(TOTAL, other_ply=TOTAL, data__a_csv="n\n1\n")
    project.run()
    assert "exclude=" in command("run", "other.ply", cwd=project.folder).stderr
    assert command("check", "p.ply", cwd=project.folder).returncode == 0
    (record,) = (project.folder / ".pyplyne/outputs").iterdir()
    record.write_text(json.dumps(json.loads(record.read_text()) | {"format": 2}))
    assert "exclude=" in command("check", "p.ply", cwd=project.folder).stderr


def test_a_read_that_is_up_to_date_still_counts(project):
    source = 'old = read_csv("data/total.csv") |> head(1)\nold |> mutate(n = 1) |> write_csv("data/total.csv")\n'
    project.write(source, data__total_csv="n\n1\n", data__a_csv="n\n5\n")
    project.run()
    project.edit("n = 1", "n = n + 1")
    project.run()
    project.write(TOTAL)
    assert "exclude=" in command("run", "p.ply", cwd=project.folder).stderr


LATE = 'read_csv("data/*.csv") |> write_csv(open("name.txt").read())\n'


def test_an_output_whose_path_only_the_run_reveals(attempt, save, total):
    save("name.txt", "data/total.csv")
    assert attempt(LATE) is None
    assert 'exclude="data/total.csv"' in attempt(LATE)
    assert total() == ["1"]
    assert [attempt(LATE.replace('*.csv"', '*.csv", exclude="data/total.csv"')), total()] == [None, ["1"]]
    assert [attempt(LATE.replace('"data/*.csv"', '["data/total.csv", "data/*.csv"]')), total()] == [None, ["1", "1"]]


def test_such_an_output_in_a_bucket(attempt, s3, save, tmp_path):
    save("name.txt", f"s3://lake/{tmp_path.name}/total.csv")
    source = LATE.replace("data/", f"s3://lake/{tmp_path.name}/")
    s3.put_object(Bucket="lake", Key=f"{tmp_path.name}/a.csv", Body=b"n\n1\n")
    assert attempt(source) is None
    assert "exclude=" in attempt(source)
    assert s3.get_object(Bucket="lake", Key=f"{tmp_path.name}/total.csv")["Body"].read() == b"n\n1\n"


def test_an_output_that_a_later_snippet_writes(save, total):
    save("data/a.csv", "n\n1\n")
    session, read, write = PyPlyneSession(), 't = read_csv("data/*.csv")', 'u |> write_csv("data/total.csv")'
    for snippet in (read, "u = t |> where(n > 0)", write, write, read, "u = t"):
        session.run(snippet)
    with pytest.raises(ValueError, match="which this program writes"):
        session.run(write)
    assert total() == ["1"]
    for snippet in ('u = df {"n": [5]}', write):
        session.run(snippet)
    assert total() == ["5"]


def test_an_output_that_the_glob_reaches_through_a_link(project):
    project.write('read_csv("data/*.csv") |> write_csv("out/all.csv")', data__a_csv="n\n1\n", out__all_csv="n\n7\n")
    (project.folder / "data/latest.csv").symlink_to("../out/all.csv")
    assert "data/latest.csv" in command("run", "p.ply", cwd=project.folder).stderr
    assert project.read("out/all.csv") == "n\n7\n"


def test_a_link_to_a_folder_above_is_walked_once(ply, save, tmp_path):
    save("data/sub/a.csv", "n\n1\n")
    (tmp_path / "data/sub/up").symlink_to("..")
    assert ply('read_csv("data/**/*.csv")').height == 1


@pytest.mark.skipif(sys.platform != "linux", reason="the sandbox needs Linux")
def test_in_the_sandbox(project, cli):
    project.write(TOTAL, data__a_csv="n\n1\n")
    runs = [cli("run", "p.ply", "--sandbox", "--allow-write", "data") for _ in range(2)]
    assert [run.returncode for run in runs] == [0, 0]
    assert project.read("data/total.csv") == "n\n1\n"
