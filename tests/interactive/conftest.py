import subprocess

import pytest

from tests.conftest import PYPLYNE


@pytest.fixture(scope="package")
def installed_kernel(tmp_path_factory):
    home = tmp_path_factory.mktemp("jupyter")
    subprocess.run([PYPLYNE, "kernel", "install", "--prefix", home], check=True, capture_output=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JUPYTER_PATH", str(home / "share" / "jupyter"))
        for name in ("JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"):
            patch.setenv(name, str(home / name))
        yield
