"""A call is observed in a process of its own, as a filter can't be taken off. Its record is checked in this one."""

import json
import os
import subprocess
import sys
import textwrap
import time

import pytest

from pyplyne.cache.fingerprints import Fingerprints
from pyplyne.cache.observed import FileChecker, FileRecord
from pyplyne.cache.store import Store

PRELUDE = """
import json, os, shutil, signal, sqlite3, subprocess, sys, tempfile, threading, time
from pathlib import Path
from pyplyne import observation
from pyplyne.cache.fingerprints import Fingerprints
from pyplyne.cache.observed import FileChecker, record_of
from pyplyne.cache.store import Store
from pyplyne.observation import requests
prints = Fingerprints(Store(".", writable=False))
KEYED = [os.path.abspath('m.py')]
def sh(command): return subprocess.run(["bash", "-c", command], check=True)
observation.allow_kernel()
"""
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs seccomp")
both = pytest.mark.parametrize("way", [pytest.param("kernel", marks=linux), "python"])


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    subprocess.run("mkdir d; echo 1 > a; echo 2 > b; echo 3 > d/x; ln -s a link", shell=True, check=True)


def python(code, way="kernel"):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(code)]
    done = subprocess.run(command, env=os.environ | {"PYPLYNE_OBSERVE": way}, capture_output=True, timeout=60)
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)


def observed(call, way="kernel", arguments="", before=""):
    code = f"{before}\nwith observation.observe([{arguments}]) as seen:\n    {call}\n"
    limitation, record = python(code + "print(json.dumps([seen.limitation, record_of(seen, prints, KEYED)]))", way)
    assert (limitation is None) == (way == "kernel"), limitation
    return FileRecord(*record)


def verdict(record, after=":"):
    subprocess.run(after, shell=True, check=True)
    cause = FileChecker(Fingerprints(Store(".", writable=False))).why_stale(record)
    return cause and str(cause)


SEEN_BY_PYTHON = [
    ("open('a').read()", "touch a; echo 9 > b; echo > c", "echo 9 > a", "a changed"),
    ("open('d/../a').read()", "echo > d/y", "rm a", "a is gone"),
    ("open('link').read()", "echo 9 > b", "ln -sf b link", "link changed"),
    ("os.listdir('d')", "echo 9 > d/x; mkdir d/__pycache__", "echo > d/y", "d changed"),
    ("os.listdir('.'); open('o', 'w').close()", "mkdir .pyplyne", "rm b", ". changed"),
    ("try: open('c')\n    except OSError: pass", "echo > e", "echo > c", "c is new"),
    ("Path('o').write_text('1'); open('o').read()", "touch o", "echo 2 > o", "o was edited"),
    ("Path('b').write_text('1')", "touch b", "rm b", "b is missing"),
    ("Path('t').write_text('1'); os.rename('t', 'o')", "echo > t", "rm o", "o is missing"),
    ("os.mkdir('t'); Path('t/f').write_text('1'); os.rename('t', 'o')", ":", "rm o/f", "o was edited"),
    ("os.remove('b')", ":", "echo > b", "b is new"),
    ("print(1, file=open('b', 'a'), flush=True)", "echo more >> b", "echo 2 > b", "b was edited"),
    ("open('a', 'r+').read()", "touch a", "echo 9 > a", "a changed"),
    ("with tempfile.TemporaryDirectory() as t: shutil.copy('a', t)", ":", "echo 9 > a", "a changed"),
    ("open('/dev/urandom', 'rb').read(1); os.chdir('d'); open('x'); os.chdir('..')", ":", "rm d/x", "d/x is gone"),
    ("import m; open('a')", "echo '# note' >> m.py; echo > new.py", "rm a", "a is gone"),
    ("import m; open('m.py').read()", ":", "echo '# note' >> m.py", "m.py changed"),
    ("import unforeseen", "echo > new.py", "echo '# note' >> unforeseen.py", "unforeseen.py changed"),
    ("import m, pickle; pickle.loads(b'cm\\nx\\n.')", "echo > new.py", "echo 'x = 2' > m.py", "m.py changed"),
    ("import m; os.listdir('.')", ":", "echo > new.py", ". changed"),
]
SEEN_BY_THE_KERNEL = [
    ("sh('cat a | sort > o')", "echo 9 > b; touch a", "echo 9 > a", "a changed"),
    ("sh('cd d; cat * > ../o')", "echo > c", "echo > d/y", "d changed"),
    ("sh('[ -e c ] || :')", ":", "echo > c", "c is new"),
    ("sh('echo 1 > t; cat t > o; rm t')", "echo > t", "echo > o", "o was edited"),
    ("sh('( (sleep 0.1; cat a > o) & ) | cat')", ":", "echo 9 > a", "a changed"),
    ("os.path.getsize('a')", "echo 9 > b", "echo 99 > a", "a changed"),
    ("os.access('a', os.F_OK)", "echo 99 > a", "rm a", "a is gone"),
    ("os.readlink('link')", "echo 9 > a", "ln -sf b link", "link changed"),
    ("os.open('x', os.O_RDONLY, dir_fd=os.open('d', os.O_RDONLY))", "echo > d/y", "echo 9 > d/x", "d/x changed"),
    ("import polars; polars.read_csv('a')", "echo > c", "echo 9 > a", "a changed"),
]


@pytest.mark.parametrize(
    ("way", "call", "harmless", "harmful", "cause"),
    [pytest.param("kernel", *row, marks=linux) for row in SEEN_BY_PYTHON + SEEN_BY_THE_KERNEL]
    + [("python", *row) for row in SEEN_BY_PYTHON],
)
def test_only_a_change_that_the_call_could_see_makes_it_stale(tmp_path, way, call, harmless, harmful, cause):
    for name in ("m.py", "unforeseen.py"):
        (tmp_path / name).write_text("x = 1\n")
    record = observed(call, way)
    assert verdict(record, harmless) is None
    assert verdict(record, harmful) == cause


@both
def test_a_file_that_it_read_and_that_then_changed_is_not_trusted(way):
    record = observed("n = open('a').read(); Path('a').write_text(n * 2)", way)
    assert verdict(record) == "a changed while it ran"


@both
def test_a_change_by_someone_else_during_the_call_is_not_trusted(way):
    record = observed("open('a').read()\n    with observation.unobserved(): Path('a').write_text('22')", way)
    assert verdict(record) == "a changed while it ran"


@both
def test_a_record_stands_only_for_its_working_directory(way, monkeypatch):
    record = observed("open('a')", way)
    monkeypatch.chdir("d")
    assert verdict(record) == "the working directory changed"


@pytest.mark.parametrize(
    ("arguments", "change", "cause"),
    [
        ("{'k': ['a']}", "echo 9 > a", "a changed"),
        ("Path('d')", "echo 9 > d/x", "d/x changed"),
        ("'d'", "echo > d/y", "d changed"),
        ("'c.txt'", "echo > c.txt", "c.txt is new"),
        ("'o.txt', '/', '.'", "rm o.txt", "o.txt is missing"),
    ],
)
def test_without_the_kernel_each_path_among_the_arguments_counts(arguments, change, cause):
    record = observed("os.system('echo 1 > o.txt')", "python", arguments)
    assert verdict(record) is None
    assert verdict(record, change) == cause


@both
def test_a_thread_that_was_there_before_is_seen(way):
    before = "from concurrent.futures import ThreadPoolExecutor as P\npool = P(1); pool.submit(int).result()"
    assert verdict(observed("pool.submit(open, 'a').result()", way, before=before), "rm a") == "a is gone"


@both
def test_an_outer_call_depends_on_what_an_inner_one_used_even_if_that_was_not_run(way):
    before = "with observation.observe() as inner: shutil.copyfile('a', 'o')\nkept = record_of(inner, prints)"
    record = observed("assert not FileChecker(prints).why_stale(kept)", way, before=before)
    assert verdict(record) is None
    assert verdict(record, "rm o") == "o is missing"
    assert verdict(record, "echo 9 > a") == "a changed"


@linux
def test_installed_files_are_stored_and_checked_once(monkeypatch):
    records = [observed(f"sh('cat {name} > /dev/null')") for name in "ab"]
    checker = FileChecker(Fingerprints(Store(".")))
    first, second = map(checker.keep, records)
    assert first.system == second.system
    assert any(fact[0].endswith("/cat") for fact in records[0].system)
    assert checker.why_stale(first) is None
    looked, stat = [], os.stat
    with monkeypatch.context() as patch:
        patch.setattr(os, "stat", lambda path, **options: looked.append(path) or stat(path, **options))
        assert checker.why_stale(second) is None
    assert {path for path in looked if ".pyplyne" not in path} == {os.path.abspath("b")}


@linux
def test_a_worker_shares_the_supervisor_but_not_the_log_of_its_parent():
    worker = PRELUDE + textwrap.dedent("""
        observation.allow_kernel(worker=True)
        print(flush=True); input()
        with observation.observe() as seen: sh("cat b > /dev/null")
        print(json.dumps([seen.limitation, os.path.abspath("b") in seen.accesses]))""")
    assert python(f"""
        with observation.observe(): pass
        child = subprocess.Popen([sys.executable, "-c", {worker!r}], stdin=-1, stdout=-1)
        child.stdout.readline()
        with observation.observe() as seen:
            answer = json.loads(child.communicate(b"\\n")[0])
        print(json.dumps([*answer, os.path.abspath("b") in seen.accesses]))""") == [None, True, False]


@linux
def test_the_death_of_the_supervisor_fails_the_call_and_blocks_nothing():
    assert "has ended" in python("""
        try:
            with observation.observe():
                os.kill(requests.ask(requests.HELLO), signal.SIGKILL)
                os.path.exists("a")
        except OSError as error:
            print(json.dumps(str(error)))""")


@linux
def test_the_supervisor_serves_whatever_outlives_the_run_and_then_ends(tmp_path):
    supervisor = python("""
        with observation.observe():
            subprocess.Popen("sleep 0.3; cat a > late", shell=True, stdout=-3, stderr=-3)
        print(requests.ask(requests.HELLO))""")
    for _ in range(600):
        state = subprocess.run(["cat", f"/proc/{supervisor}/stat"], capture_output=True).stdout
        if not state or b") Z" in state:
            break
        time.sleep(0.05)
    else:
        pytest.fail("it is still there")
    assert (tmp_path / "late").read_text() == "1\n"


@linux
def test_a_child_whose_memory_is_closed_to_us_is_known_by_its_arguments():
    hide, drop_tracing = "import ctypes; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)", "prctl(24, 19, 0, 0, 0)"
    inner = PRELUDE + textwrap.dedent(f"""
        with observation.observe() as seen:
            subprocess.run([sys.executable, "-c", {hide!r} + "; open('a')", "a"])
        print(json.dumps([seen.limitation, record_of(seen, prints)]))""")
    limitation, record = python(
        f"import ctypes; ctypes.CDLL(None).{drop_tracing}; os.execv(sys.executable, [sys.executable, '-c', {inner!r}])"
    )
    assert "child process" in limitation
    assert verdict(FileRecord(*record), "echo 9 > a") == "a changed"
