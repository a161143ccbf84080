import subprocess
import sys

import pytest

from tests.inprocess import command

FILES = {
    "main.ply": "from lib.clean import orders\nimport calendar\nimport lib\nparam run_date: date\n"
    "orders |> summarize(total = sum(x) * calendar.scale + lib.extra) |> to_rows() |> print(run_date)\n",
    "lib.ply": "extra = 1\n",
    "lib/clean.ply": 'param least = 1\norders = df {"x": [1, 2, 3]} |> where(x > least)\nno = read_csv("no.csv")\n',
    "calendar.ply": "scale = 10\n",
}


@pytest.fixture
def project(tmp_path):
    (tmp_path / "lib").mkdir()
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def python(*arguments, cwd):
    return subprocess.run([sys.executable, *arguments], cwd=cwd, capture_output=True, text=True)


def test_a_project_becomes_modules_that_plain_python_runs_with_options(project, cli):
    assert cli("compile", "main.ply", "-o", "build/main.py").returncode == 0
    written = sorted(path.relative_to(project / "build").as_posix() for path in (project / "build").rglob("*.py"))
    assert written == ["calendar_.py", "lib/__init__.py", "lib/clean.py", "main.py"]
    done = python("build/main.py", "--run-date", "2024-02-29", "--lib.clean.least=2", cwd=project)
    assert done.stdout == "[{'total': 31}] 2024-02-29\n", done.stderr
    for arguments, message in [([], "required: --run-date"), (["--run_date", "soon"], "takes a date")]:
        done = python("build/main.py", *arguments, cwd=project)
        assert done.returncode == 2 and message in done.stderr


def test_standard_output_has_the_main_file_alone(project):
    done = command("compile", "main.ply", cwd=project)
    assert "from lib.clean import orders\n" in done.stdout and "-o writes those modules" in done.stderr
    command("compile", "main.ply", "-o", "build/main.py", cwd=project)
    assert command("compile", "main.ply", "-o", "build/main.py", cwd=project).returncode == 0
    assert (project / "build" / "main.py").read_text() == done.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["main.ply", "-o", "main.py"], "would clash with"),
        (["main.ply", "-o", "build/calendar_.py"], "is needed for the module"),
        (["lib.ply", "-o", "lib.ply"], "isn't the output of compile"),
        (["lib.ply", "-o", "lib"], "can't write"),
        (["lib.ply", "-t", "extr"], "did you mean `extra`"),
        (["none.ply"], "can't read none.ply"),
    ],
)
def test_refusals_change_nothing(project, arguments, message):
    done = command("compile", *arguments, cwd=project)
    assert done.returncode == 2 and message in done.stderr
    assert {path.relative_to(project).as_posix(): path.read_text() for path in project.rglob("*.*")} == FILES
