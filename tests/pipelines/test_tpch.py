import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.tpch import SQL, Rivals, assert_same


@pytest.fixture(scope="module")
def rivals(tmp_path_factory):
    data = tmp_path_factory.mktemp("tpch")
    generator = Path(sys.executable).with_name("tpchgen-cli")
    subprocess.run([generator, "parquet", "-s", "0.02", "--output-dir", data], check=True, capture_output=True)
    return Rivals(data)


def test_each_query_equals_duckdb_alone_and_in_one_run(rivals):
    together, expected = rivals.ours(list(SQL)), rivals.theirs(list(SQL))
    assert len(expected) == 22
    for query, answer in expected.items():
        assert answer.height, query
        assert_same(rivals.ours([query])[query], answer)
        assert_same(together[query], answer)
