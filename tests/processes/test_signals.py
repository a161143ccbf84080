import subprocess
import sys

import pytest

SIGNALLED_IN_A_FINALIZER = """
import signal, sys, time
from pyplyne.processes import signals

class Garbage:
    def __del__(self):
        signal.raise_signal(signal.{name})

try:
    with signals.{block}():
        Garbage()
        time.sleep(20)
except KeyboardInterrupt:
    sys.exit(3)
"""


@pytest.mark.parametrize(
    ("block", "name", "status"),
    [("exiting_on_signals", "SIGTERM", 143), ("exiting_on_signals", "SIGINT", 130), ("interruptible", "SIGINT", 3)],
)
def test_a_signal_that_arrives_in_a_finalizer_is_not_lost(block, name, status):
    program = SIGNALLED_IN_A_FINALIZER.format(block=block, name=name)
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (status, "")
