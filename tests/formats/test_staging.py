import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from pyplyne.stores.staging import Staged

WRITERS = ["csv", "jsonl", "json", "parquet", "ipc", "excel"]


@pytest.mark.parametrize("verb", WRITERS)
def test_a_write_that_runs_out_of_room_keeps_the_old_file(verb, save, failure):
    save("out/a", "old")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, before[1]))
    try:
        message = failure(f'df {{"n": n}} |> write_{verb}("out/a")', n=[os.urandom(40).hex() for _ in range(2000)])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert "can't write out/a" in message
    assert "too large" in message
    assert (os.listdir("out"), Path("out/a").read_text()) == (["a"], "old")


def test_the_next_run_clears_a_killed_runs_leftovers_but_not_a_live_ones(ply):
    killed = "import os; from pyplyne.stores.staging import Staged; s = Staged('a.csv'); os.kill(os.getpid(), 9)"
    live = Staged("a.csv")
    subprocess.run([sys.executable, "-c", killed], check=False)
    assert len(os.listdir()) == 2
    ply('df {"n": [1]} |> write_csv("a.csv")')
    assert sorted(os.listdir()) == [os.path.basename(live.workspace.folder), "a.csv"]
    live.discard()


def test_a_link_and_the_permissions_survive(save, ply):
    save("real.csv", "n\n1\n")
    os.chmod("real.csv", 0o600)
    os.symlink("real.csv", "link.csv")
    ply('read_csv("link.csv") |> mutate(n = n + 1) |> write_csv("link.csv")')
    assert Path("link.csv").is_symlink()
    assert (Path("real.csv").read_text(), os.stat("real.csv").st_mode & 0o777) == ("n\n2\n", 0o600)


def test_standard_output_is_written_to_even_when_it_is_a_file(ply, capfd):
    os.write(1, b"before\n")
    ply('df {"n": [1]} |> write_csv("/dev/stdout")')
    assert capfd.readouterr().out == "before\nn\n1\n"


def test_writers_take_rows_and_pass_them_on(ply):
    assert ply('seq [{"n": 1}] |> write_csv("a.csv") |> write_json("a.json")') == [{"n": 1}]
    assert Path("a.json").read_text() == '[{"n":1}]'


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ('read_csv("sale.csv")', "did you mean `sales.csv`"),
        ('read_csv("*.txt")', "no file matches *.txt"),
        ('read_csv("C:\\new\\table.csv")', 'r"..."'),
        ('read_csv("sales.csv", seperator=";")', "did you mean `separator`"),
        ('df {"n": [1]} |> write_csv(".")', "it is a folder"),
        ('df {"n": [1]} |> write_csv("sales.csv/a.csv")', "sales.csv is a file"),
        ('df {"n": [[1]]} |> write_csv("a.csv")', "can't write a.csv"),
    ],
)
def test_mistakes_in_a_path_or_an_option(program, message, save, failure):
    save("sales.csv", "n\n1\n")
    assert message in failure(program)
    assert os.listdir() == ["sales.csv"]


def test_a_file_that_a_command_made_read_only_is_published():
    """As `cp` does for a read-only source. Root may write to any file, so the test gives that up."""
    code = """
import os, pathlib, sys
from pyplyne.stores.staging import StagedOutput
if os.geteuid() == 0:
    os.chmod(sys.argv[1], 0o777)
    os.seteuid(65534)
staged = StagedOutput(sys.argv[1] + "/a.txt")
pathlib.Path(staged.path).write_text("new")
os.chmod(staged.path, 0o444)
staged.publish()
"""
    with tempfile.TemporaryDirectory() as folder:  # pytest's own is closed to other users
        subprocess.run([sys.executable, "-c", code, folder], check=True)
        assert Path(folder, "a.txt").read_text() == "new"
