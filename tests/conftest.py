import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings

from pyplyne import secrets
from pyplyne.cache import library_state
from pyplyne.plan import thresholds
from pyplyne.secrets import urls

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
# For a longer search: HYPOTHESIS_PROFILE=random pytest ...
settings.register_profile("random", settings.get_profile("seeded"), derandomize=False, phases=[Phase.generate])
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "seeded"))

PYPLYNE = str(Path(sys.executable).with_name("pyplyne"))


@pytest.fixture(scope="session", autouse=True)
def _private_home(tmp_path_factory):
    """Compiled programs and tokens go to a folder of the tests' own."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(home / "cache"))
        patch.setenv("XDG_STATE_HOME", str(home / "state"))
        patch.setenv("NO_COLOR", "1")
        yield


@pytest.fixture
def cli(tmp_path):
    """Runs the installed command, by default in the test's own folder."""

    def run(*arguments, cwd=tmp_path, env=None, input="", timeout=120):
        command = [PYPLYNE, *map(str, arguments)]
        environment = os.environ | (env or {})
        return subprocess.run(
            command, cwd=cwd, env=environment, input=input, capture_output=True, text=True, timeout=timeout
        )

    return run


@pytest.fixture
def sizes(request, monkeypatch):
    """With "all large", tiny tables take the paths that are meant for large ones."""
    if getattr(request, "param", "all large") == "all large":
        for name in filter(str.isupper, vars(thresholds)):
            monkeypatch.setattr(thresholds, name, {"BATCH_ROWS": 2, "PLAN_DEPTH": 5, "PLAN_PATHS": 4}.get(name, 0))


@pytest.fixture
def project(tmp_path):
    from tests.project import Project

    return Project(tmp_path)


@pytest.fixture(autouse=True)
def _nothing_remembered():
    """One test's secrets would be masked in the messages of the next, and its changes would keep calls from workers."""
    for remembered in (secrets._known, urls._from_environment, urls._in_use, library_state.lasting):
        remembered.clear()
