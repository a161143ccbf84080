"""check, lineage and graph."""

import json
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PROGRAM = """\
param least = 0
sales = read_csv("s.csv")
large = sales |> where(amount > least) |> mutate(twice = amount * 2)
large |> write_csv(f"out/{least}.csv")
open("ran.txt", "w")
"""


@pytest.fixture(autouse=True)
def _files(tmp_path):
    (tmp_path / "s.csv").write_text("region,amount\nn,1\n")
    (tmp_path / "p.ply").write_text(PROGRAM)
    yield
    assert not (tmp_path / "ran.txt").exists()


def test_check_passes_and_writes_nothing(cli, tmp_path):
    done = cli("check", ".")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "no errors in 1 file\n")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["p.ply", "s.csv"]


def test_check_reports_every_file_as_json(cli, tmp_path):
    (tmp_path / "q.ply").write_text("import p\np.large |> select(twise)")
    done = cli("check", "absent.ply", "q.ply", "p.ply", "--format", "json", "-p", "least=many")
    report = json.loads(done.stdout)
    assert (done.returncode, report["ok"]) == (2, False)
    assert [(each["filename"], each["line"], each["column"], each["hint"]) for each in report["diagnostics"]] == [
        (None, None, None, None),
        ("q.ply", 2, 19, "did you mean `twice`?"),
        ("p.ply", 1, 1, "write it like 100"),
    ]


def test_check_refuses_an_unknown_parameter(cli):
    done = cli("check", "p.ply", "-p", "lest=1")
    assert done.returncode == 2 and "did you mean `least`?" in done.stderr


def test_lineage(cli):
    assert cli("lineage", "p.ply", "large.twice").stdout == "large.twice: int\n  from s.csv: amount\n"
    found = json.loads(cli("lineage", "p.ply", "large.twice", "--format", "json").stdout)
    assert found["sources"] == [{"source": "s.csv", "column": "amount", "certain": True}]


def test_graph_takes_the_format_from_the_name_and_loads_no_polars(cli, tmp_path):
    done = cli("graph", "p.ply", "-C", tmp_path, "-o", "new/g.png", cwd="/", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert (tmp_path / "new/g.png").read_bytes().startswith(b"\x89PNG")
    assert "graphviz" in done.stderr and "polars" not in done.stderr


@pytest.mark.parametrize("options", [("-o", "g.pdf"), ("-o", "p.ply", "--format", "dot")])
def test_graph_refuses_a_bad_output(cli, tmp_path, options):
    assert cli("graph", "p.ply", *options).returncode == 2
    assert (tmp_path / "p.ply").read_text() == PROGRAM


def test_graph_with_target_parameter_columns_and_status(cli):
    def nodes(*options):
        done = cli("graph", "p.ply", "--format", "json", "--status", "-t", "out/*", *options)
        return {node["name"]: node for node in json.loads(done.stdout)["nodes"]}

    assert cli("run", "p.ply", "-t", "out/0.csv").returncode == 0
    assert nodes()["out/0.csv"]["status"] == "cached"
    changed = nodes("-p", "least=5", "--columns")
    assert list(changed) == ["least", "s.csv", "sales", "large", "out/5.csv"]
    assert changed["large"]["columns"] == {"region": "str", "amount": "int", "twice": "int"}
    assert (changed["large"]["status"], changed["large"]["reason"]) == ("would_run", "least: 0 -> 5")


def test_the_picture_in_the_readme_is_current(cli, tmp_path):
    shutil.copy(ROOT / "pipelines/sales.ply", tmp_path)
    picture = (ROOT / "docs/graph.svg").read_text()
    nodes = json.loads(cli("graph", "sales.ply", "--format", "json").stdout)["nodes"]
    assert [node["name"] for node in nodes if f">{node['name']}<" not in picture.replace("&#45;", "-")] == []
