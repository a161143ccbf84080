import os
import stat
import sys

import pytest

from pyplyne.syntax.tables import statement_parser

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME moves the cache on Linux")


def parses():
    return "assignment" in {rule.origin.name for rule in statement_parser.__wrapped__().rules}


def test_tables_are_kept_privately_and_damage_costs_only_time(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert parses()
    (kept,) = (tmp_path / "pyplyne" / "grammar").iterdir()
    assert stat.S_IMODE(kept.parent.stat().st_mode) == 0o700
    os.utime(kept, (0, 0))
    assert parses()
    assert kept.stat().st_mtime == 0
    os.truncate(kept, 1000)
    assert parses()
    assert kept.stat().st_size > 1000
    assert not caplog.records


def test_a_cache_folder_that_cannot_be_made(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    assert parses()


def test_without_platformdirs(monkeypatch):
    monkeypatch.setitem(sys.modules, "platformdirs", None)
    assert parses()
