import ctypes  # noqa: F401 (for the code that children evaluate)
import os
import signal
import subprocess
import sys
import threading  # noqa: F401
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from pyplyne.processes import signals
from pyplyne.processes.child import Child, ChildGone
from tests.batch.processes import until

ROOT = str(Path(__file__).parents[2])


@pytest.fixture(autouse=True)
def _children_find_this_module(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", ROOT)


def evaluate(parent):
    for code in parent:
        try:
            with signals.interruptible():
                answer = eval(code, globals() | {"parent": parent})
        except KeyboardInterrupt:
            answer = "interrupted"
        parent.send(answer)


def ask(child, code):
    child.send(code)
    return child.receive()


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def test_messages_output_and_a_clean_exit():
    with ThreadPoolExecutor(1) as pool:  # it outlasts the thread that started it
        child = pool.submit(Child, evaluate, captures_output=True).result()
    assert ask(child, "print('é') or {1, 2}") == {1, 2}
    assert [child.take_output(), child.take_output()] == ["é\n".encode(), b""]
    assert ask(child, "sys.stdin.read(), threading.active_count()") == ("", 1)
    child.stop()
    assert child.ending() == "exited with status 0"


def test_ctrl_c_counts_only_where_the_child_asks_for_it():
    child = Child(evaluate)
    child.send_signal(signal.SIGINT)  # while it starts
    assert ask(child, "1") == 1
    assert ask(child, "parent.send('asleep') or time.sleep(600)") == "asleep"
    child.send_signal(signal.SIGINT)
    assert child.receive() == "interrupted"
    child.stop()


@pytest.mark.parametrize(
    ("code", "ending"),
    [
        ("os._exit(3)", "exited with status 3"),
        ("ctypes.string_at(0)", r"died \(Segmentation fault\)"),
        ("os.kill(os.getpid(), 9)", "was killed, perhaps for lack of memory"),
        ("os._exit(4) if os.fork() else time.sleep(3) or os._exit(0)", "exited with status 4"),
    ],
)
def test_how_it_died(code, ending):
    child = Child(evaluate, captures_output=True)
    with pytest.raises(ChildGone, match=ending):
        ask(child, f"print('before', flush=True) or ({code})")
    assert child.take_output() == b"before\n"


def test_a_child_that_ignores_a_stop_is_killed(monkeypatch):
    monkeypatch.setattr(signals, "GRACE_SECONDS", -0.9)
    child = Child(evaluate)
    ask(child, "bool(signal.signal(signal.SIGTERM, signal.SIG_IGN))")
    child.send("time.sleep(600)")
    child.stop()
    assert child.ending() == "was stopped"


def test_an_untrusted_child_is_never_unpickled():
    child = Child(evaluate, trusted=False)
    assert ask(child, "1, 2") == [1, 2]
    with pytest.raises(ChildGone, match="was stopped"):
        ask(child, "parent._connection.send('a pickle')")


@pytest.mark.parametrize(
    ("start", "survives"),
    [
        # The call holds the interpreter, so no thread in the child could end it.
        ("Child(evaluate); ask(child, 'parent.send(0) or ctypes.PyDLL(None).sleep(600)')", False),
        ("Process(['sleep', '600'])", False),
        ("Child(evaluate, outlives_parent=True); ask(child, 'parent.send(0) or time.sleep(600)')", True),
    ],
)
def test_when_the_parent_is_killed(start, survives):
    imports = f"from pyplyne.processes.process import Process; from {__name__} import *"
    script = f"{imports}; child = {start}; print(child.pid, flush=True); time.sleep(600)"
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        pid = int(parent.stdout.readline())
        parent.kill()
    if survives:
        time.sleep(0.2)
        assert is_running(pid)
        os.kill(pid, signal.SIGKILL)
    until(lambda: not is_running(pid))
