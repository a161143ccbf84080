import json
import socket
import stat
import sys

import pytest

from tests.batch.processes import ENDLESS, leftovers, statuses
from tests.inprocess import command

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the sandbox needs Linux")

# Tries things that no static check could see, and says which were allowed.
PROBE = """
import os, socket
import polars as pl

def attempt(port):
    def write(path):
        open(path, "w").close()
    tries = {
        "read own": lambda: open("p.ply").read(),
        "read allowed": lambda: open("../shared/a.csv").read(),
        "write allowed": lambda: write("out/x"),
        "read": lambda: open("../private/a.csv").read(),
        "list": lambda: os.listdir("../private"),
        "write": lambda: write("x"),
        "write what is only readable": lambda: write("../shared/x"),
        "write the cache": lambda: write(".pyplyne/x"),
        "truncate": lambda: os.truncate("../private/a.csv", 0),
        "remove": lambda: os.remove("../private/a.csv"),
        "link": lambda: os.symlink("../../private", "out/link"),
        "Polars read": lambda: pl.scan_csv("../private/a.csv").collect(),
        "Polars write": lambda: pl.LazyFrame({"x": [1]}).sink_csv("../private/b.csv"),
        "tcp": lambda: socket.socket().connect(("127.0.0.1", port)),
        "udp": lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", ("127.0.0.1", port)),
        "secret": lambda: os.environ["MY_TOKEN"],
        "setting": lambda: os.environ["MY_REGION"],
    }
    os.chmod("../private/a.csv", 0o600)
    os.utime("../private/a.csv", (0, 0))
    allowed = []
    for name, action in tries.items():
        try:
            action()
            allowed.append(name)
        except (OSError, KeyError, pl.exceptions.PolarsError):
            pass
    return allowed
"""


@pytest.fixture
def confined(project, cli):
    project.write(private__a_csv="x\n1\n", shared__a_csv="x\n2\n", job__probe_py=PROBE)

    def run(source, *arguments, **options):
        project.write(job__p_ply=source)
        return cli("run", "p.ply", "--sandbox", *arguments, cwd=project.folder / "job", **options)

    return run


def test_the_kernel_enforces_the_policy(project, confined):
    before = (project.folder / "private/a.csv").stat()
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(tcp.getsockname())
        done = confined(
            f"import probe\nr = probe.attempt({tcp.getsockname()[1]})\n",
            *("-t", "r", "--format", "json", "--allow-import", "probe"),
            *("--allow-read", "../shared", "--allow-write", "out"),
            env={"MY_TOKEN": "made-up-for-this-test", "MY_REGION": "north"},
        )
    assert json.loads(done.stdout)["r"] == ["read own", "read allowed", "write allowed", "setting"], done.stderr
    after = (project.folder / "private/a.csv").stat()
    assert (after.st_mode, after.st_mtime, after.st_size) == (before.st_mode, before.st_mtime, before.st_size)


def test_every_visible_violation_is_refused_before_anything_runs(project, confined):
    (project.folder / "job/link").symlink_to("../private")
    done = confined(
        'print("ran")\nimport os\nimport probe\nfrom urllib import parse\nimport math\n'
        'a = read_csv("../private/*.csv")\nb = read_csv("link/a.csv")\nb |> write_csv("outside/a.csv")\n'
        'b |> write_database("t", "sqlite:///db/a.db")\nc = read_csv("http://127.0.0.1:9/a.csv")\n'
        '__import__("os")\n',
        *("--allow-write", "out"),
    )
    hints = [line.removeprefix("  hint: ") for line in done.stderr.splitlines() if "hint:" in line]
    assert (done.returncode, done.stdout) == (2, "")
    assert hints == [
        *("add --allow-import=os", "add --allow-import=probe", "add --allow-read ../private"),
        *(f"add --allow-read {project.folder}/private", "add --allow-write outside", "add --allow-write db"),
        *("run it without --sandbox", "add --allow-import=builtins"),
    ]


def test_a_path_known_only_when_it_runs(project, confined):
    done = confined('import random\ndf {"x": [1]} |> write_csv(random.choice(["../private/b.csv"]))\n')
    assert done.returncode == 1 and "--allow-write" in done.stderr
    assert [path.name for path in (project.folder / "private").iterdir()] == ["a.csv"]


@pytest.mark.parametrize(
    ("line", "is_denied"),
    [
        ('print(read_parquet(random.choice(["../private/a.csv"])))', True),
        ('df {"x": [1]} |> check(x > 1, "Permission denied")', False),
    ],
)
def test_the_sandbox_is_blamed_only_for_what_it_denied(confined, line, is_denied):
    done = confined(f"import random\n{line}\n")
    assert done.returncode == 1 and ("--allow-read" in done.stderr) == is_denied


def test_a_real_pipeline_runs_and_leaves_nothing_to_trust(project, confined):
    project.write(job__out__a_csv="old\n")
    (project.folder / "job/in.csv").write_bytes("name;n\nZoë;1,5\nJosé;2,5\n".encode("utf-16"))
    (project.folder / "job/out/a.csv").chmod(0o600)
    done = confined(
        'rows = read_csv("in.csv")\nrows |> write_csv("out/a.csv")\nrows |> write_excel("out/a.xlsx")\n'
        'rows |> write_parquet("out/parts", partition_by=name)\nprint(read_excel("out/a.xlsx").height)\n',
        *("--allow-write", "out", "--summary", "../record.json"),
        env={"XDG_CACHE_HOME": str(project.folder / "home")},
    )
    assert (done.returncode, done.stdout) == (0, "2\n"), done.stderr
    assert project.read("job/out/a.csv") == "name,n\nZoë,1.5\nJosé,2.5\n"
    assert stat.S_IMODE((project.folder / "job/out/a.csv").stat().st_mode) == 0o600
    assert json.loads(project.read("record.json"))["ok"] and statuses(project.folder / "job") == ["ok"]
    assert not (project.folder / "job/.pyplyne/cache").exists() and not list(project.folder.glob("home/*/programs"))


def test_a_timeout(project, confined):
    done = confined(ENDLESS, "--allow-write", "out", "--timeout", "2")
    assert done.returncode == 1 and "timed out" in done.stderr and not leftovers(project.folder)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--sandbox --allow-write .", "the pipeline's cache"),
        ("--sandbox --allow-write .pyplyne/cache", "the pipeline's cache"),
        ("--sandbox --allow-write other", "another pipeline's cache"),
        ("--sandbox --allow-write p.ply", "is a file"),
        ("--sandbox --allow-read nowhere", "no such folder"),
        ("--sandbox --allow-read link", "a link out of"),
        ("--sandbox --scheduler local", "can't be combined"),
        ("--allow-write out", "add --sandbox"),
    ],
)
def test_options_that_would_not_confine(project, arguments, message):
    project.write("print(1)\n")
    (project.folder / "other/.pyplyne").mkdir(parents=True)
    (project.folder / "link").symlink_to("..")
    done = command("run", "p.ply", *arguments.split(), cwd=project.folder)
    assert (done.returncode, done.stdout) == (2, "") and message in done.stderr


def test_state_is_not_written_through_a_link(project):
    project.write("print(1)\n", elsewhere__a_txt="")
    (project.folder / ".pyplyne").symlink_to("elsewhere")
    assert "link" in project.run("--sandbox", exit=2).stderr
    assert len(list((project.folder / "elsewhere").iterdir())) == 1


def test_an_old_kernel_runs_nothing(project, monkeypatch):
    monkeypatch.setattr("py_landlock.get_abi_version", lambda: 2)
    project.write("print(1)\n")
    done = project.run("--sandbox", exit=2)
    assert done.stdout == "" and "can't be enforced" in done.stderr


def test_a_kernel_without_landlock_runs_nothing(project, start):
    """The process has the kernel itself answer "not implemented"."""
    project.write("print(1)\n")
    script = (
        "import errno, pyplyne.cli, pyplyne.runner.sandbox.kernel as k\n"
        "k._REFUSED_CALLS, errno.EACCES = ['landlock_create_ruleset'], errno.ENOSYS\n"
        "k._filter_calls(); pyplyne.cli.main()"
    )
    run = start("-c", script, "run", "p.ply", "--sandbox", program=sys.executable)
    printed, errors = run.communicate()
    assert (run.returncode, printed) == (2, "") and "can't be enforced" in errors
