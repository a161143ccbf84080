import os
import select
import subprocess
import time
from contextlib import closing

import pytest

from pyplyne.interactive.entries import entries_in
from tests.conftest import PYPLYNE
from tests.interactive.front_ends import PATIENCE, Terminal


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repl")
    (folder / "sales.csv").write_text("shop,amount\nnorth,5\nsouth,1\nnorth,7\n")
    (folder / "start.ply").write_text('sales = read_csv("sales.csv")')
    return folder


@pytest.fixture(scope="module")
def terminal(folder):
    with closing(Terminal(folder, "--load", "start.ply", env={"XDG_STATE_HOME": str(folder)})) as terminal:
        yield terminal


def test_tables_are_readable(terminal):
    assert "│ north ┆     12 │" in terminal.type("sales |> group_by(shop) |> summarize(amount = sum(amount))")


def test_an_unfinished_entry_takes_more_lines(terminal):
    terminal.child.send("sum([1,\r")
    terminal.child.expect_exact("...>")
    assert terminal.type("2])") == "3"


@pytest.mark.parametrize("how", ["paste", "type"])
def test_a_pasted_pipeline_is_one_entry(terminal, how):
    text = 'got = seq [print("once"), 2]\r\r  # keep the last\r  |> filter(_ == 2)\r|> map(_ * 2)'
    assert getattr(terminal, how)(text) == "once"
    assert terminal.type("got") == "[4]"


def test_a_leading_pipe_goes_on_without_repeating_effects(terminal):
    assert terminal.type('more = seq [print("once"), 2]') == "once"
    assert terminal.type("|> filter(_ == 2)") == ""
    assert terminal.type("more") == "[2]"
    assert terminal.type("|> map(_ + 1)") == "[3]"


def test_paste_mode_ends_at_a_dot(terminal):
    terminal.type(":paste")
    for line in ("seq [1]", "|> map(_ + 1)"):
        terminal.type(line)
    assert terminal.type(".") == "[2]"


def test_tab_completes_names_verbs_and_columns(terminal):
    for keys, completed in [("sal", "es"), (" |> summar", "ize"), ("(n = sum(amo", "unt")]:
        terminal.child.send(keys + "\t")
        terminal.child.expect_exact(completed)
    assert "13" in terminal.type("))")


def test_history_is_kept_without_secrets(terminal, folder):
    terminal.type('password = "hunter2hunter2"')
    terminal.type("40 + 2")
    terminal.child.expect_exact("ply>")
    terminal.child.send("\x1b[A")
    terminal.child.expect_exact("40")
    assert terminal.type("") == "42"
    history = folder / "pyplyne" / "repl-history"
    assert "40 + 2" in history.read_text() and "hunter2" not in history.read_text()
    assert history.stat().st_mode & 0o077 == 0


def test_a_snippet_can_ask_for_input(terminal):
    terminal.start('input("na" + "me? ")')
    terminal.child.expect_exact("name? ")
    terminal.child.send("Ann\r")
    assert terminal.until_prompt().endswith("'Ann'")


def test_ctrl_c_stops_the_entry_and_keeps_the_session(terminal):
    terminal.paste("import time\nstamp = time.time()")
    terminal.start('print("started") or time.sleep(600)')
    terminal.child.expect_exact("started")
    terminal.child.sendintr()
    assert "interrupted" in terminal.until_prompt()
    terminal.child.send("half typed\x03")
    terminal.until_prompt()
    assert terminal.type("stamp > 0") == "True"


def test_ctrl_c_stops_a_query_even_if_it_is_pressed_many_times(terminal):
    terminal.paste('import polars as pl\nwide = df {"n": range(200_000)}')
    terminal.start('print("started") or wide.lazy().join(wide.lazy(), how="cross").select(pl.all().hash().max())')
    terminal.child.expect_exact("started")
    for _ in range(20):
        time.sleep(0.02)
        terminal.child.sendintr()
    terminal.child.expect_exact("interrupted")
    terminal.child.send("wide.height + 1\r")
    terminal.child.expect_exact("200001")
    terminal.until_prompt()


def test_the_prompt_survives_a_crash_and_native_code_that_ignores_ctrl_c(terminal):
    terminal.paste("import ctypes\nimport random\nlucky = random.random()\nbig = sales |> where(amount > 1)")
    said = terminal.type("ctypes.string_at(0)")
    assert "Segmentation fault" in said and "lost lucky: it depends on a call of random.random" in said
    assert terminal.type("big.height") == "2"
    terminal.start('print("started") or ctypes.CDLL(None).system(b"trap \\"\\" INT; echo deaf; sleep 4")')
    terminal.child.expect_exact("deaf")
    terminal.child.sendintr()
    terminal.child.expect_exact("press Ctrl-C again")
    terminal.child.sendintr()
    assert "has rebuilt" in terminal.until_prompt()
    assert terminal.type("big.height") == "2"


def test_keywords_are_coloured_and_ctrl_d_leaves(tmp_path):
    with closing(Terminal(tmp_path, env={"NO_COLOR": ""})) as terminal:
        terminal.child.send("seq [1]")
        terminal.child.expect(r"\x1b\[0;32mseq")
        terminal.type(" |> nonsense")
        terminal.child.sendeof()
        assert terminal.child.wait() == 0


def test_piped_input_goes_on_after_an_error_and_reports_it(cli):
    done = cli("repl", input="\ufeffxs = seq [1, 2]\r\n  |> map(_ * 2)\r\nxs\n1 / 0\n:shapes\n:quit\nprint('never')")
    assert (done.returncode, done.stdout) == (1, "[2, 4]\nxs: seq\n_: seq\n")
    assert "division by zero" in done.stderr


def test_a_program_on_the_other_end_of_a_pipe_gets_each_answer(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([PYPLYNE, "repl"], cwd=tmp_path, bufsize=0, **pipes) as process:
        process.stdin.write(b"1 + 1\n")
        assert select.select([process.stdout], [], [], PATIENCE)[0]
        assert process.stdout.readline() == b"2\n"
        process.stdin.write(b"import sys\nsys.exit(7)\n")
        assert process.wait(PATIENCE) == 7


def test_a_file_that_cannot_be_loaded_stops_a_piped_repl(cli):
    done = cli("repl", "--load", "missing.ply", input="1")
    assert (done.returncode, done.stdout) == (2, "")
    assert f"can't read missing.ply: {os.strerror(2)}" in done.stderr


@pytest.mark.parametrize(
    "entries",
    [
        ["a = 1", "b = a\n\n# why\n|> f", "c"],
        ["xs = [\n1,\n2\n]", ":vars", "xs |>\nf"],
        ['s = """\n:quit\n\nx\n"""', "1 +* 2", "s"],
        ["t |> group_by(a)", "b = 2"],
        ["  a = 1\n    + 2", "  b = 2"],
    ],
)
def test_lines_are_grouped_into_entries(entries):
    lines = "\n".join(entries).splitlines(keepends=True)
    assert [entry.rstrip() for entry in entries_in(lines)] == entries
