import pytest

from pyplyne import Pipeline, PyPlyneSession
from pyplyne.batch.settings import settings_for
from pyplyne.lsp.workspace import EditorWorkspace
from tests.batch.processes import history
from tests.inprocess import command


@pytest.fixture
def shop(project, monkeypatch):
    project.write(
        pyplyne_toml="[env.prod]\nparams = { rate = 10 }\n[run]\njobs = 3\n",
        staging__s_ply='param rate = 1\norders = df {"v": [rate]} |> write_csv("orders.csv")',
        marts__m_ply="from staging.s import orders\nimport fees\ntotal = orders['v'].sum() + fees.FEE",
        marts__a_ply='back = read_csv("orders.csv") |> mutate(w = v)',
        fees_py="FEE = 100",
    )
    monkeypatch.chdir(project.folder)
    return project


def test_a_folder_is_a_pipeline_in_python(shop):
    pipeline = Pipeline.load(shop.folder)
    assert pipeline.run("total", env="prod") == {"total": 110}
    assert pipeline.run(params={"rate": 2}, env="prod")["marts.a.back"]["w"].to_list() == [2]
    assert ("staging.s.orders", "marts.m.total") in pipeline.graph.edges
    assert [run["status"] for run in history(shop.folder, ".")] == ["ok", "ok"]


def test_a_file_keeps_its_history_beside_it(shop):
    assert Pipeline.load("marts/m.ply").run("total") == {"total": 101}
    assert (shop.folder / "marts/.pyplyne/history.db").exists() and not (shop.folder / ".pyplyne").exists()
    assert command("report", "marts/m.ply", "-o", "r.html", cwd=shop.folder).returncode == 0
    assert "<svg" in shop.read("r.html") and "staging.s" in shop.read("r.html")


def test_a_new_module_nearer_by_is_noticed(shop):
    assert Pipeline.load("marts/m.ply").run("total") == {"total": 101}
    shop.write(marts__staging__s_ply='orders = df {"v": [5]}')
    assert Pipeline.load("marts/m.ply").run("total") == {"total": 105}


def test_sessions_and_the_editor_start_at_the_root(shop):
    session = PyPlyneSession()
    session.load_file("marts/m.ply")
    assert session.get("total") == 101
    analysis = EditorWorkspace().analysis(str(shop.folder / "marts/m.ply"))
    assert analysis.diagnostics == [] and list(analysis.program.modules) == ["staging.s"]


def test_the_count_of_parallel_tasks_has_two_spellings(shop):
    assert settings_for("marts/m.ply").parallel_jobs == 3
    shop.write(pyplyne_toml="jobs = 2")
    assert settings_for("marts").parallel_jobs == 2
