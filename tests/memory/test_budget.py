import os

import pytest

from pyplyne import Pipeline, budget
from pyplyne.batch.jobs import read_jobs
from pyplyne.diagnostics import UsageError
from tests.inprocess import command

SHOW = "from pyplyne.budget import budget_bytes\n"


@pytest.mark.parametrize(
    ("size", "count"),
    [
        *((size, 10**9) for size in ("1GB", "1gb", "1 G", " 1.0 GB ", "1\xa0GB", "1000MB", "1000000000", 10**9)),
        *((size, 2**29) for size in ("512MiB", "512Mi", ".5GiB", "0,5 gib", "524288KiB")),
        ("2TB", 2 * 10**12),
        ("50%", round(budget.allowed_bytes() / 2)),
    ],
)
def test_sizes(size, count):
    assert budget.parse_memory(size, "it") == count


@pytest.mark.parametrize(
    "size", ["", "lots", "-1GB", "1,500MB", "1e9", "nan", "1 GB each", "GB", True, "9" * 500, "٣GB"]
)
def test_what_is_no_size_is_refused(size):
    with pytest.raises(UsageError, match=r"^it must be a size"):
        budget.parse_memory(size, "it")


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.delenv("PYPLYNE_MEMORY", raising=False)
    (tmp_path / "p.ply").write_text(SHOW + "param n = 0\nsize = budget_bytes()\nprint(size)")
    return tmp_path


def test_a_hopeless_budget_is_refused_where_it_was_set(project):
    done = command("run", "p.ply", "--memory", "1000", cwd=project)
    assert (done.returncode, done.stdout) == (2, "")
    assert "--memory is 1 kB, and a run needs at least 64 MB" in done.stderr
    assert "a plain number counts bytes" in done.stderr
    assert "PYPLYNE_MEMORY must be a size" in command("p.ply", cwd=project, env={"PYPLYNE_MEMORY": "x"}).stderr
    done = command("backfill", "p.ply", "--over", "n=1..9", "-j", 4, "--memory", "200MB", cwd=project)
    assert done.returncode == 2
    assert "lower --jobs to 3" in done.stderr
    (project / "pyplyne.toml").write_text('[run]\nmemory = "1MB"')
    assert "pyplyne.toml: run.memory is 1 MB" in command("p.ply", cwd=project).stderr


def test_the_nearest_setting_wins(project):
    def size(*options, **env):
        return int(command("run", "p.ply", *options, cwd=project, env=env).stdout)

    assert size() == round(0.8 * budget.allowed_bytes())
    (project / "pyplyne.toml").write_text('jobs = 1\nmemory = "100MB"')
    assert size() == 100e6
    assert size(PYPLYNE_MEMORY="200MB") == 200e6
    assert size("--memory", "300MB", PYPLYNE_MEMORY="200MB") == size("--memory=300MB") == 300e6
    assert size("--memory", "900TB") == budget.allowed_bytes()
    assert Pipeline(project / "p.ply").run("size", memory="400MB") == {"size": 400e6}
    assert budget.budget_bytes() == round(0.8 * budget.allowed_bytes())


def test_a_scheduled_job_has_its_own(project):
    job = '[jobs.a]\npipeline = "p.ply"\ncron = "@daily"\nmemory = "{}"'
    (project / "pyplyne.toml").write_text(job.format("150MB"))
    assert [job.memory for job in read_jobs(str(project))] == [150e6]
    (project / "pyplyne.toml").write_text(job.format("much"))
    with pytest.raises(UsageError, match=r"jobs\.a\.memory must be a size"):
        read_jobs(str(project))


def test_jobs_share_it(project):
    done = command("backfill", "p.ply", "--over", "n=1,2", "-j", 2, "--memory", "600MB", cwd=project)
    assert (done.stdout + done.stderr).count("300000000") == 2
    (project / "helper.py").write_text(SHOW + "def size(n):\n    return budget_bytes()")
    (project / "p.ply").write_text("from helper import size\na = cache size(1)\nb = cache size(2)\nprint(a, b)")
    assert command("p.ply", "-j", 2, "--memory", "600MB", cwd=project).stdout == "200000000 200000000\n"


def test_another_budget_reruns_nothing(project):
    (project / "a.csv").write_text("k\n1\n")
    (project / "p.ply").write_text(
        'import os\nf = () => [print("made", len(list(os.environ)) > 0), read_csv("a.csv") |> arrange(k) |> count()]\n'
        "n = cache f()\n"
    )
    before = dict(os.environ)
    shown = [command("p.ply", cwd=project, env={"PYPLYNE_MEMORY": size}).stdout for size in ("1GB", "200MB")]
    assert shown == ["made True\n", ""]
    assert os.environ == before


@pytest.mark.parametrize(
    ("groups", "files", "limits"),
    [
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": "700", "a/b/memory.high": "900"}, [700, 900]),
        ("0::/", {"memory.max": "500"}, [500]),
        ("5:cpu:/x\n4:memory:/docker/1\n0::/", {"memory/memory.limit_in_bytes": "300"}, [300]),
        ("4:memory:/a", {"memory/a/memory.limit_in_bytes": "200", "memory/b/memory.limit_in_bytes": "1"}, [200]),
        ("0::/", {}, []),
    ],
)
def test_a_container_s_limits(groups, files, limits, tmp_path):
    for name, text in {"proc/self/cgroup": groups, **{f"sys/fs/cgroup/{k}": v for k, v in files.items()}}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert sorted(budget.container_limits(str(tmp_path))) == limits
