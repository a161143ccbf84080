"""What is said when an extra isn't installed."""

import shlex
import sys
import tomllib

import pytest

from tests.examples import ROOT
from tests.inprocess import command

EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]


@pytest.mark.parametrize(
    ("extra", "module", "program", "arguments"),
    [
        ("delta", "deltalake", "df {'a': [1]} |> write_delta('d')", "run p.ply"),
        ("database", "pyarrow", "read_database('select 1', 'postgresql://127.0.0.1:1/d')", "run p.ply"),
        ("dask", "distributed", "1", "run p.ply --scheduler local"),
        ("jupyter", "ipykernel", "", "kernel install --prefix ."),
    ],
)
def test_the_hint_installs_the_extras_own_packages(extra, module, program, arguments, tmp_path, monkeypatch):
    """PyPlyne isn't on PyPI, and there may be no checkout, so the command can name neither."""
    (tmp_path / "p.ply").write_text(program)
    monkeypatch.setitem(sys.modules, module, None)
    done = command(*arguments.split(), cwd=tmp_path)
    assert done.returncode and f"needs the {extra} extra" in done.stderr
    words = shlex.split(done.stderr.split("hint: ")[1].splitlines()[0])
    packages = words[max(words.index("install"), words.index(sys.executable)) + 1 :]
    assert packages and set(packages) <= set(EXTRAS[extra])
