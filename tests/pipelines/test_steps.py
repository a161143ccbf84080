"""The examples of docs/examples.md do what that page says."""

import pickle
import shutil
from collections import Counter

import polars as pl
import pytest
from sklearn.datasets import load_wine

from tests.pipelines.test_samples import PIPELINES


@pytest.fixture
def run(tmp_path, cli):
    """Gives the names of the outputs that were made."""
    shutil.copytree(PIPELINES, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("out", ".pyplyne"))

    def stamps():
        return {(path.name, path.stat().st_mtime_ns) for path in tmp_path.glob("out/**/*.*")}

    def run(*arguments):
        before = stamps()
        run.done = cli("run", *arguments)
        assert run.done.returncode == 0, run.done.stderr
        return {name for name, _ in stamps() - before}

    return run


def test_a_model_is_trained_only_when_it_has_to_be(run, tmp_path, cli):
    helper = tmp_path / "wine_model.py"
    announcing = "def classifier(strength):\n    print('training', strength)\n"
    helper.write_text(helper.read_text().replace("def classifier(strength):\n", announcing))

    assert run("wine.ply", "-t", "accuracy", "-t", "out/*") == {"scores.csv", "wine.pickle", "confusion.png"}
    assert run.done.stdout.count("training") == 4
    wines = load_wine()
    assert pickle.loads((tmp_path / "out/wine.pickle").read_bytes()).score(wines.data, wines.target) > 0.95
    assert (tmp_path / "out/confusion.png").read_bytes().startswith(b"\x89PNG")

    helper.write_text(helper.read_text().replace("set_title(title)", "set_title(title.upper())"))
    assert run("wine.ply") - {"scores.csv"} == {"confusion.png"} and not run.done.stdout
    run("wine.ply", "-p", "strengths=0.01,0.1,1,1000")
    assert run.done.stdout == "training 1000.0\n"
    (tmp_path / "out/wine.pickle").unlink()
    assert "wine.pickle" in run("wine.ply", "-t", "out/wine.pickle") and not run.done.stdout
    assert cli("repl", "--load", "wine.ply", input="len(model.classes_)\n").stdout == "3\n"


def test_only_a_new_export_is_scattered(run, tmp_path):
    def assert_counts():
        counts = Counter(pl.read_csv(tmp_path / "data/orders-*.csv", infer_schema=False)["sku"].str.to_uppercase())
        expected = sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))[:3]
        assert pl.read_csv(tmp_path / "out/popular.csv").rows() == expected

    assert len(run("exports.ply", "--jobs", "2")) == 5
    assert_counts()
    assert run("exports.ply") == set()
    shutil.copy(tmp_path / "data/orders-2024-01.csv", tmp_path / "data/orders-2024-04.csv")
    assert run("exports.ply") == {"orders-2024-04.txt", "codes.csv", "popular.csv"}
    assert_counts()
