import os

import polars as pl
import pytest

from pyplyne.diagnostics import CompileError
from pyplyne.runner.loading import load
from pyplyne.runner.options import Options
from pyplyne.runner.run import run
from pyplyne.runner.schemas import analyze_file


@pytest.fixture
def program(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "s.csv").write_text("region,amount\nn,1\n")

    def write(text):
        (tmp_path / "p.ply").write_text(text)
        return "p.ply"

    return write


def messages(path, **params):
    return [each.message for each in analyze_file(path, params)[0].diagnostics]


def test_a_typo_in_the_last_line_stops_a_run_before_any_work(program, tmp_path):
    path = program('s = read_csv("s.csv")\ns |> write_csv("o.csv")\nprint(s)\na = s |> select(x)\nb = s |> select(y)')
    with pytest.raises(CompileError) as refusal:
        run(load(path), Options())
    assert [each.span.line for each in refusal.value.diagnostics] == [4, 5]
    assert not (tmp_path / "o.csv").exists()
    assert run(load(path), Options(["o.csv"])).ok


def test_a_run_checks_a_reusable_step_with_its_table(program):
    path = program('print(1)\nkeep = t => df t |> where(amont > 1)\nr = read_csv("s.csv") |> keep')
    with pytest.raises(CompileError, match="amont"):
        run(load(path), Options())


def test_a_missing_input_is_an_error_of_check_but_one_failed_step_of_a_run(program):
    path = program('a = read_csv("ss.csv") |> select(x)\nb = read_csv("s.csv") |> select(amount)')
    [mistake] = analyze_file(path, {})[0].diagnostics
    assert (mistake.message, mistake.hint) == ("no such file: ss.csv", "did you mean `s.csv`?")
    record = run(load(path), Options(keep_going=True))
    assert [node.status for node in record.nodes] == ["failed", "ran"]


def test_a_file_that_an_imported_module_rewrites_does_not_stop_a_run(program, tmp_path):
    (tmp_path / "rewriter.py").write_text('from pathlib import Path\nPath("s.csv").write_text("fresh\\n1\\n")')
    assert run(load(program('import rewriter\nr = read_csv("s.csv") |> select(fresh)')), Options()).ok


def test_a_type_that_rests_on_a_sample_is_confirmed_before_it_is_reported(program, tmp_path):
    (tmp_path / "late.csv").write_text("code,n\n" + "1,2\n" * 300_000 + "x,2\n")
    path = program('t = read_csv("late.csv")\na = t |> where(code == "x")\nb = t |> where(n == "x")')
    assert [each.span.line for each in analyze_file(path, {})[0].diagnostics] == [3]
    assert run(load(path), Options(["a"])).values["a"].height == 1


def test_a_field_that_comes_late_in_json_is_no_mistake(program, tmp_path):
    (tmp_path / "e.jsonl").write_text('{"a": 1}\n' * 200_000 + '{"a": 1, "late": 2}\n')
    assert messages(program('read_jsonl("e.jsonl") |> select(late, never)')) == ["there is no column `never`"]


def test_a_glob_never_takes_columns_from_the_programs_own_outputs(program, tmp_path):
    (tmp_path / "sum.csv").write_text("total\n1\n")
    path = program('read_csv("s*.csv") |> select(total) |> write_csv("sum.csv")')
    assert "s*.csv matches sum.csv" in messages(path)[0]
    path = program('read_csv("s*.csv", exclude="sum.csv") |> select(total) |> write_csv("sum.csv")')
    assert messages(path) == ["there is no column `total`"]


def test_parameters_choose_the_file(program):
    pl.DataFrame({"x": [1]}).write_parquet("one.parquet")
    path = program('param name: str\nread_parquet(f"{name}.parquet") |> select(y)')
    assert messages(path) == []
    assert messages(path, name="one") == ["there is no column `y`"]


def test_it_writes_nothing_and_opens_no_pipe_or_database(program, tmp_path):
    os.mkfifo("pipe.csv")
    (tmp_path / "bad.csv").write_text("a\n1\n1,2\n")
    path = program("""read_csv("pipe.csv") |> select(x)
read_database("select 1", "sqlite:///new.db") |> select(x)
read_csv("bad.csv", rejects="rejects.csv") |> select(a) |> write_csv("out/o.csv")""")
    before = set(os.listdir())
    assert messages(path) == []
    assert set(os.listdir()) == before


def test_a_missing_module(program, tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/clean.ply").write_text("x = 1")
    (tmp_path / "boom.py").write_text("raise SystemExit")
    [mistake] = analyze_file(program("import os.path, boom\nfrom lib.claen import x"), {})[0].diagnostics
    assert (mistake.span.line, mistake.hint) == (2, "did you mean `lib.clean`?")
