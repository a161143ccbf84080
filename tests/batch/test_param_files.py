from datetime import UTC, datetime

import pytest

from pyplyne.batch.jobs import read_jobs

JOB = '[jobs.j]\npipeline = "p.ply"\ncron = "@daily"\nparams = %s\n'


def test_a_jobs_parameters_may_be_lists(tmp_path):
    (tmp_path / "p.ply").touch()
    (tmp_path / "pyplyne.toml").write_text(JOB % '{ inputs = ["in/{date}.csv", "old.csv"], m.rates = [1, 0.5] }')
    [job] = read_jobs(str(tmp_path))
    expected = {"inputs": ["in/2024-03-09.csv", "old.csv"], "m.rates": [1, 0.5]}
    assert job.params_at(datetime(2024, 3, 9, tzinfo=UTC)) == expected
    (tmp_path / "pyplyne.toml").write_text(JOB % "{ rates = [[1]] }")
    with pytest.raises(ValueError, match=r"jobs\.j\.params\.rates must be"):
        read_jobs(str(tmp_path))
