import pexpect

from tests.conftest import PYPLYNE

HELPER = "import json\ndef load(n):\n    text = '{' * n\n    return json.loads(text)\n"


def test_the_debugger_opens_in_the_users_last_frame(tmp_path):
    (tmp_path / "h.py").write_text(HELPER)
    (tmp_path / "p.ply").write_text("import h\nn = 20 + 1\nr = h.load(n)\n")
    terminal = pexpect.spawn(PYPLYNE, ["run", "p.ply", "--pdb"], cwd=tmp_path, encoding="utf-8", timeout=30)
    terminal.expect_exact("JSONDecodeError")
    for shown, typed in [("h.py(4)load()", "p len(text) * 3"), ("63", "up"), ("r = h.load(n)", "p n * 2"), ("42", "q")]:
        terminal.expect_exact(shown)
        terminal.expect_exact("(Pdb)")
        terminal.sendline(typed)
    terminal.expect(pexpect.EOF)
    assert terminal.wait() == 1


def test_it_opens_only_where_there_is_something_to_see(tmp_path, cli):
    (tmp_path / "p.ply").write_text("r = 1\n")
    assert cli("run", "p.ply", "--pdb").returncode == 0
    assert "can't be combined" in cli("run", "p.ply", "--pdb", "--sandbox").stderr
    (tmp_path / "p.ply").write_text('df {"x": ["a"]} |> mutate(y = x.cast(int)) |> write_csv("o.csv")\n')
    done = cli("run", "p.ply", "--pdb")
    assert done.returncode == 1 and "nothing to debug" in done.stderr
