"""Real spills, in processes of their own, as Polars keeps to its first spill folder."""

import os
import signal
import subprocess
import sys
import time

import polars as pl
import pytest

from pyplyne.diagnostics import UsageError
from pyplyne.plan.polars_internals import (
    SpillLimits,
    arrow_stream,
    batches,
    frame_from_pieces,
    is_out_of_disk,
    set_spill_limits,
)
from pyplyne.runner.sandbox import kernel
from pyplyne.stores import spill_folder

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="they use Linux's limits and mounts")
ROWS = 1_500_000
JOIN = 't = read_parquet("{data}")\nt |> join(t |> select(id = other, w = id), on=id)'


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "t.parquet"
    pl.select(id=pl.int_range(ROWS), other=pl.int_range(ROWS).reverse()).write_parquet(path)
    return path


def start(folder, program, *options, before=""):
    (folder / "p.ply").write_text(program)
    code = f"{before}\nfrom pyplyne.cli import main\nmain()"
    arguments = [sys.executable, "-c", code, "run", "p.ply", "--memory", "64MB", "--no-cache", *options]
    env = os.environ | {"PYPLYNE_SPILL_DIR": str(folder / "spill")}
    return subprocess.Popen(arguments, cwd=folder, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_polars_takes_limits_after_its_import_and_gives_them_up(data):
    query = pl.scan_parquet(data).sort("other").select(pl.col.id.diff().max())
    set_spill_limits(SpillLimits(0, spill_folder.spill_folder(), 0))
    try:
        with pytest.raises(pl.exceptions.PolarsError) as caught:
            query.collect()
    finally:
        set_spill_limits(None)
    assert is_out_of_disk(caught.value)
    assert query.collect().item() == -1


def test_a_killed_run_s_spill_is_cleared_at_once(data, tmp_path):
    with start(tmp_path, JOIN.format(data=data) + ' |> write_parquet("o.parquet")\nprint(1, flush=True)\n'
               "import time\ntime.sleep(60)") as run:  # fmt: skip
        assert run.stdout.readline() == "1\n"
        [folder] = (tmp_path / "spill").iterdir()
        assert folder.stat().st_mode & 0o077 == 0
        own = folder / str(run.pid)
        assert own.stat().st_mtime_ns > folder.stat().st_mtime_ns  # Polars has spilled there
        run.send_signal(signal.SIGKILL)
    deadline = time.monotonic() + 30
    while folder.exists() and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not folder.exists()
    expected = pl.read_parquet(data).with_columns(w="other")
    assert pl.read_parquet(tmp_path / "o.parquet").equals(expected)


def test_a_sandboxed_run_spills(data, tmp_path):
    try:
        kernel.require_support()
    except UsageError as error:
        pytest.skip(str(error))
    program = JOIN.format(data=data) + ' |> write_parquet("out/o.parquet")'
    with start(tmp_path, program, "-q", "--sandbox", "--allow-write", "out", "--allow-read", str(data.parent)) as run:
        assert run.communicate() == ("", "")
    assert pl.read_parquet(tmp_path / "out/o.parquet").equals(pl.read_parquet(data).with_columns(w="other"))
    assert not os.listdir(tmp_path / "spill")


@pytest.mark.parametrize("pieces", [batches, arrow_stream])
def test_a_crash_doesnt_pass_for_the_last_batch(pieces):
    def source():
        yield pl.DataFrame({"a": [1]})
        raise pl.exceptions.PanicException("crash")

    with pytest.raises(RuntimeError, match="Polars crashed"):
        list(pieces(frame_from_pieces(source, pl.Schema({"a": pl.Int64}))))


def test_the_next_run_clears_what_the_guard_couldnt(tmp_path, monkeypatch):
    monkeypatch.setenv("PYPLYNE_SPILL_DIR", str(tmp_path))
    dead, alive = spill_folder.new_spill_workspace(), spill_folder.new_spill_workspace()
    dead.lock.close()
    spill_folder.new_spill_workspace().remove()
    assert list(map(str, tmp_path.iterdir())) == [alive.folder]
    alive.remove()


@pytest.mark.parametrize(
    ("steps", "lowered"),
    [
        (JOIN, ""),
        ('read_parquet("{data}") |> arrange(other)', "LARGE_TABLE_BYTES"),
        ('read_parquet("{data}")' + " |> tail(1400000)" * 45, "SPILL_BYTES"),
    ],
    ids=["by Polars", "in parts", "a whole table"],
)
def test_a_full_disk_is_a_clear_error(steps, lowered, data, tmp_path):
    before = "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))"
    before += f"\nfrom pyplyne.plan import thresholds\nthresholds.{lowered} = 0" * bool(lowered)
    with start(tmp_path, steps.format(data=data) + ' |> write_csv("/dev/null")', before=before) as run:
        errors = run.communicate()[1]
    assert run.returncode == 1
    assert f"can't spill to {tmp_path / 'spill'}: " in errors
    assert "set PYPLYNE_SPILL_DIR to a folder on a larger disk, or raise --memory" in errors
    assert not os.listdir(tmp_path / "spill")


def test_a_temporary_folder_in_memory_is_passed_over(monkeypatch):
    if not spill_folder.is_in_memory("/dev/shm") or spill_folder.is_in_memory("/var/tmp"):
        pytest.skip("this machine's mounts are unusual")
    monkeypatch.delenv("PYPLYNE_SPILL_DIR", raising=False)
    monkeypatch.setattr("tempfile.tempdir", "/dev/shm")
    workspace = spill_folder.new_spill_workspace()
    workspace.remove()
    assert os.path.dirname(workspace.folder) == "/var/tmp"
