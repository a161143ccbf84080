import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import pyplyne
from pyplyne.verbs.commands import CommandFailed, sh
from pyplyne.verbs.paths import output, producing
from tests.conftest import PYPLYNE

# Each prints its value in brackets, once.
PLACES = [
    "printf '[%s]' {}",
    "printf '[%s]' \"{}\"",
    "printf '[%s]' '{}'",
    "printf '[%s]' $'{}'",
    "printf %s \"$(printf '[%s]' '{}')\"",
    "printf %s \"`printf '[%s]' {}`\"",
    "printf %s \"$(case x in x) printf '[%s]' {};; esac)\"",
    "printf %s \"$(case x in (y) ;; x) printf '[%s]' '{}';; esac)\"",
    "printf '[%s]' \"$(: case x in x){}\"",
    'printf \'[%s]\' "${{unset:-"{}"}}"',
    "cat <((printf '[%s]' {}) | cat)",
    "head -c -1 <<A\n$(printf '[%s]' '{}')\nA",
    "x={}; printf '[%s]' \"$x\"",
    "# it's a comment\n: \\' \"'\" $((1 << 2)) <<< a; printf '[%s]' {}",
    ": <<'A'\nit's\nA\nhead -c -1 <<-B\n\t[{}]\n\tB",
]


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("template", PLACES)
@settings(max_examples=10)
@given(value=st.text(" \n'\"\\$`(){}*;#aé-"))
@example(value='a\'; echo "$HOME" `echo b` $(echo c) * \\\nB\n')
def test_a_value_is_one_word_whatever_surrounds_it(template, value):
    assert sh(template, [value]).stdout == f"[{value}]"


@pytest.mark.parametrize("template", PLACES[:4])
def test_a_list_is_several_words(template):
    assert sh(template, [["a b", Path("-c"), 1]]).stdout == "[a b][./-c][1]"


@pytest.mark.parametrize(
    ("command", "printed"),
    [
        ("f'echo a {[]} b'", "a b"),
        ("f'echo $(({n} + 1)) {n / 3:.2f} {w!r}'", "3 0.67 'x y'"),
        ("f'echo ${n} \"${w}\"'", "$2 $x y"),
        ("\"echo 1 5 | awk '{print $2}'\"", "5"),
        ("['echo', w, [n, '$HOME']]", "x y 2 $HOME"),
        ("f'printf %s {[w] * 50000} | wc -c'", "150000"),
    ],
)
def test_what_a_command_prints(command, printed):
    source = f"n = 2\nw = 'x y'\nprint(sh({command}).stdout.strip())"

    assert pyplyne.run(source).stdout.strip() == printed


@pytest.mark.parametrize(
    ("template", "value", "message"),
    [
        ("echo $(({}))", "a[$(touch ran)]", "whole number"),
        ("cat <<'A'\n{}\nA", "a", "quoted delimiter"),
        ("echo {}", None, "None can't be a word"),
        ("echo {}", {"a": 1}, "a dict can't be a word"),
        ("echo {}", "a\0", "NUL"),
    ],
)
def test_a_value_that_cannot_be_a_word_there_is_refused(template, value, message):
    with pytest.raises((TypeError, ValueError), match=message):
        sh(template, [value])


@pytest.mark.parametrize(
    "template",
    [
        "[[ {} -gt 1 ]]",
        "[[ 1 -eq '{}' ]]",
        "echo $[{}]",
        "s=abc; echo ${{s:{}}}",
        "s=abc; echo ${{s[{}]}}",
        "x={}; echo $((x))",
        "x={}; [[ $x -gt 1 ]]",
        "x={}; echo ${{!x}}",
        "f() {{ local -i n=$1; }}; f {}",
        "let {}",
        "a[{}]=1",
        "read {} <<< 1",
        "printf -v {} 1",
        "test -v {}",
        "OPTIND={}",
        "echo >& {}",
        "cat <<A\n$(({}))\nA",
    ],
)
@pytest.mark.parametrize("value", ["a[$(touch ran)]", "PATH=0"])
def test_a_value_that_bash_could_evaluate_is_refused(template, value):
    with pytest.raises(ValueError, match=r"whole number|could run as code"):
        sh(template, [value])


@pytest.mark.parametrize("place", ["{}", '"{}"'])
def test_an_empty_list_is_no_word_and_empty_text_is_one(place):
    assert sh(f"printf '[%s]' a {place} {place}", [[], ""]).stdout == "[a][]"


def test_arithmetic_takes_numbers_beside_other_values():
    assert sh("s=abc; [[ {} -gt 1 ]] && echo ${{s:{}}} $[{}+1] {}", [2, -1, 3, "a b"]).stdout == "c 4 a b\n"
    assert sh("echo $(({} + 1)) {} | while read x; do echo $x; done", [1, "y=1/$a"]).stdout == "2 y=1/$a\n"


def test_a_failure_has_the_end_of_standard_error():
    with pytest.raises(CommandFailed) as failure:
        sh("seq 1000 >&2; exit 2", [])
    assert str(failure.value).splitlines() == ["the command exited with status 2:", *map(str, range(981, 1001))]


def test_a_missing_program_is_named():
    with pytest.raises(FileNotFoundError, match="there is no program ls -l"):
        sh(["ls -l"])


def test_outputs_are_published_in_a_session_and_in_a_compiled_script(tmp_path):
    (tmp_path / "a.in").write_text("1")
    source = (
        "import shutil\n"
        "made = files('*.in') |> map(f => cache sh(f'cat {f} > {output(f.stem + \".out\")}'))\n"
        "file('a.out') |> shutil.copy(output('d/b.out')) |> print\n"
    )
    script = subprocess.run([sys.executable, "-c", pyplyne.to_python(source)], capture_output=True, text=True)
    assert (script.stdout, script.stderr) == ("d/b.out\n", "")
    assert (tmp_path / "d/b.out").read_text() == "1"
    (tmp_path / "a.in").write_text("2")
    pyplyne.run(source)
    assert (tmp_path / "d/b.out").read_text() == "2"
    assert os.listdir("d") == ["b.out"]


def wait_for(condition):
    for _ in range(1200):
        if condition():
            return
        time.sleep(0.025)
    pytest.fail("it never happened")


def is_running(process):
    state = subprocess.run(["cat", f"/proc/{process}/stat"], capture_output=True).stdout
    return bool(state) and b") Z" not in state


@pytest.mark.skipif(sys.platform != "linux", reason="looks in /proc")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_part_of_a_pipe_and_no_partial_output_survives_the_run(tmp_path, cli, number):
    (tmp_path / "part").write_text("trap '' INT TERM HUP; echo $$ >> started; [ -e quick ] || exec sleep 100")
    (tmp_path / "p.ply").write_text("sh(f\"timeout 100 sh part | sh part > {output('out/a.txt')}\")")
    started = tmp_path / "started"
    with subprocess.Popen([PYPLYNE, "run", "p.ply"], stderr=subprocess.DEVNULL) as run:
        wait_for(lambda: started.exists() and len(started.read_text().split()) == 2)
        run.send_signal(number)
    wait_for(lambda: not any(map(is_running, started.read_text().split())))
    assert not (tmp_path / "out/a.txt").exists()
    (tmp_path / "quick").touch()
    assert cli("run", "p.ply").returncode == 0
    assert os.listdir("out") == ["a.txt"]


@pytest.mark.skipif(sys.platform != "linux", reason="looks in /proc")
@pytest.mark.parametrize(("number", "jobs"), [(signal.SIGINT, 1), (signal.SIGKILL, 1), (signal.SIGKILL, 2)])
def test_no_child_of_a_cached_python_call_survives_the_run(tmp_path, number, jobs):
    command = "sleep 100 & echo $$ $! >> started; wait"
    call = f"subprocess.run('{command}', shell=True, env={{'N': n}}, start_new_session=True)"
    (tmp_path / "p.ply").write_text(f"import subprocess\nseq ['1', '2'] |> map(n => cache {call})")
    started = tmp_path / "started"
    with subprocess.Popen([PYPLYNE, "run", "p.ply", f"-j{jobs}"], stderr=subprocess.DEVNULL) as run:
        wait_for(lambda: started.exists() and len(started.read_text().split()) == 2 * jobs)
        run.send_signal(number)
    wait_for(lambda: not any(map(is_running, started.read_text().split())))


@pytest.mark.parametrize(
    "command",
    ["(sleep 0.2; echo a) > {} 2>&1 &", "echo a | tee >((sleep 0.2; timeout 9 cat) > {} 2>&1) > /dev/null"],
)
def test_an_output_waits_for_a_writer_in_the_background(command):
    pyplyne.run('sh(f"' + command.format("{output('a.txt')}") + '")')
    assert Path("a.txt").read_text() == "a\n"


@pytest.mark.parametrize(
    ("cache", "option"), [("cache", "-j1"), ("cache", "-j2"), ("cache", "--no-cache"), ("", "-j1")]
)
def test_two_items_cannot_have_one_output(tmp_path, cli, cache, option):
    command = "sh(f'echo {f} >> log; cat {f} > {output(f.name)}')"
    (tmp_path / "p.ply").write_text(f"files('in/*/*') |> map(f => {cache} {command})")

    def run_with(name):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(name)
        return cli("run", "p.ply", option)

    assert run_with("in/a/r.txt").returncode == run_with("in/b/s.txt").returncode == 0
    for failed in (run_with("in/c/r.txt"), cli("run", "p.ply", option)):
        assert failed.returncode == 1
        assert "two calls of this statement write the output r.txt" in failed.stderr


def written(wrap):
    def call():
        (path := output("d/a.txt")).write_text("a")
        return wrap(path)

    return producing(call)


def test_a_staged_path_inside_a_result_becomes_the_published_one():
    result = written(lambda path: SimpleNamespace(all={path}, folder=path.parent, said=os.fsencode(f"in {path}")))
    assert result == SimpleNamespace(all={Path("d/a.txt")}, folder=Path("d"), said=b"in d/a.txt")


@pytest.mark.parametrize("hold", [lambda path: pl.DataFrame({"path": [str(path)]}), pl.scan_csv])
def test_a_table_with_a_staged_path_is_refused(hold):
    with pytest.raises(ValueError, match="temporary path of its output d/a"):
        written(hold)
    assert os.listdir() == []


def test_an_output_is_neither_a_link_nor_a_folder():
    Path("in").touch()
    with pytest.raises(OSError, match="made a link of a,"):
        producing(lambda: sh("ln -sr in {}", [output("a")]))
    os.mkdir("a")
    with pytest.raises(IsADirectoryError, match=r"^can't write a: it is a folder"):
        producing(lambda: output("a"))
