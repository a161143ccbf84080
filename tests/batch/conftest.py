import subprocess

import pytest

from tests.batch.processes import GATE, kill_group
from tests.conftest import PYPLYNE


@pytest.fixture
def start(tmp_path):
    """Each command gets a process group, which is killed after the test."""
    started = []

    def launch(*arguments, program=PYPLYNE):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        line = [program, *map(str, arguments)]
        started.append(subprocess.Popen(line, cwd=tmp_path, text=True, start_new_session=True, **pipes))
        return started[-1]

    (tmp_path / "gate.py").write_text(GATE)
    yield launch
    for process in started:
        kill_group(process)
