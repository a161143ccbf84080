"""Servers keep what they have in a run that writes nothing."""

import pytest

T = 'df {"v": [1]}'


@pytest.mark.parametrize(
    ("writer", "reader"),
    [
        ('write_csv("{}/t.csv")', 'read_csv("{}/*.csv")'),
        ('write_parquet("{}/t", partition_by=v)', 'read_parquet("{}/t")'),
        ('write_delta("{}/t")', 'read_delta("{}/t")'),
    ],
)
def test_a_bucket(project, s3, writer, reader):
    _keeps_its_rows(
        project, writer.format(f"s3://lake/{project.folder.name}"), reader.format(f"s3://lake/{project.folder.name}")
    )


def test_a_database(project, uri):
    _keeps_its_rows(project, f'write_database("t", "{uri}", mode="append")', f'read_database("t", "{uri}")')


def _keeps_its_rows(project, writer, reader):
    project.write(f"{T} |> {writer}")
    project.run()
    project.write(f"{T} |> mutate(v = 2) |> {writer}\nr = {reader}")
    assert "would miss the write" in project.run("--no-write", exit=1).stderr
    project.write(f"r = {reader}")
    assert project.value("r") == [{"v": 1}]
