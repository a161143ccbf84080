import json
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from pyplyne.interactive.access import AccessRules
from pyplyne.interactive.server import MOST_BYTES
from tests.conftest import PYPLYNE
from tests.interactive.front_ends import PATIENCE, Server


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    (folder / "start.ply").write_text("import sys, time\nparam first = 0\nxs = seq [first, 2]")
    with closing(Server(folder, "--load", "start.ply", "-p", "first=1", env={"PYPLYNE_TOKEN": ""})) as server:
        yield server


def wait_for(path):
    deadline = time.monotonic() + PATIENCE
    while not path.exists():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize(
    ("source", "answer"),
    [("n = 1", "ok\n"), ("", "ok\n"), ('print("é", end="")\nxs', "é\n[1, 2]\n"), ('"text"', "'text'\n")],
)
def test_text_answers(server, source, answer):
    assert server.request("POST", "/run", source) == (200, answer)


def test_json_answers(server):
    status, text = server.request(
        "POST", "/run?filename=a%20b.ply", 'print("hi")\ny = 1 / 0', Accept="application/json"
    )
    answer = json.loads(text)
    assert status == 500 and "y = 1 / 0" in answer.pop("traceback")
    assert answer.pop("shapes")["xs"] == json.loads(server.request("GET", "/shapes")[1])["xs"] == "seq"
    diagnostic = answer.pop("diagnostic")
    assert diagnostic.pop("display").startswith("a b.ply:2:5: error in y")
    error = "ZeroDivisionError: division by zero"
    assert answer == {
        **{"ok": False, "filename": "a b.ply", "stdout": "hi\n", "stderr": ""},
        **{"result": None, "error": error, "phase": "runtime"},
    }
    assert diagnostic == {
        **{"phase": "runtime", "error_type": "ZeroDivisionError", "message": "division by zero", "filename": "a b.ply"},
        **{"line": 2, "column": 5, "source": "y = 1 / 0", "caret": "    ^^^^^", "hint": None},
    }


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Authorization": None}, 401),
        ({"Authorization": "Bearer wröng"}, 401),
        ({"Origin": "https://example.com"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Host": "example.com"}, 403),
        ({"Host": "localhost.example.com"}, 403),
    ],
)
def test_refused_requests_run_nothing(server, headers, status):
    assert server.request("POST", "/run", "refused = 1", **headers)[0] == status
    assert server.request("GET", "/shapes", **headers)[0] == status
    assert server.run("refused")["error"].startswith("NameError")


def test_health_needs_no_token_and_the_token_is_private(server):
    assert server.request("GET", "/health", Authorization=None) == (200, "ok\n")
    assert server.request("POST", "/run", "1", Origin=server.url)[0] == 200
    assert server.token_file.stat().st_mode & 0o077 == 0


def test_a_server_on_another_address_knows_its_own_names():
    guard = AccessRules.at("0.0.0.0", "token", ["Data.Example"])
    hosts = ["192.0.2.1:8765", "data.example", socket.gethostname(), "192.0.2.2", "other.example", "[", ""]
    assert [not guard.foreign({"Host": host}, "192.0.2.1") for host in hosts] == [True] * 3 + [False] * 4


def test_bad_bodies_are_refused(server):
    status, text = server.request("POST", "/run", "#" * (MOST_BYTES + 1))
    assert status == 413 and "5,000,000" in text
    assert server.request("POST", "/run", iter([b"#" * MOST_BYTES] * 2))[0] == 413
    assert server.request("POST", "/run", b"'\xff'") == (400, "the body isn't UTF-8 text\n")


def test_concurrent_requests_take_turns_and_keep_their_output(server):
    server.run("turns = 0")
    sources = [f"print({n})\nseen = turns\ntime.sleep(0.005)\nturns = seen + 1\nprint({n})" for n in range(8)]
    with ThreadPoolExecutor(8) as pool:
        assert [answer["stdout"] for answer in pool.map(server.run, sources)] == [f"{n}\n{n}\n" for n in range(8)]
    assert server.run("turns")["result"] == "8"


def test_health_answers_while_a_snippet_runs_and_send_can_stop_it(server, cli, tmp_path):
    source = f"open({str(tmp_path / 'started')!r}, 'w').close()\ntime.sleep(600)"
    done = cli("send", "--url", server.url, "--timeout", "0.1", "--expr", source)
    assert done.returncode == 1 and "within 0.1 s" in done.stderr
    wait_for(tmp_path / "started")
    assert server.request("GET", "/health")[0] == server.request("GET", "/shapes")[0] == 200
    assert cli("send", "--url", server.url, "--interrupt").stdout == "interrupted\n"
    assert server.run("xs")["result"] == "[1, 2]"


def test_neither_exit_nor_a_crash_takes_the_server_down(server):
    assert server.run("sys.exit(3)")["error"] == "SystemExit: 3"
    assert server.run("input()")["error"].startswith("EOFError")
    died = server.run("import os\nos._exit(9)")
    assert "exited with status 9" in died["error"] and died["shapes"]["xs"] == "seq"
    assert server.run("xs")["result"] == "[1, 2]"


def test_send(server, cli, tmp_path):
    (tmp_path / "bad.ply").write_text("1 +")
    done = cli("send", "--port", server.port, input="xs |> map(_ * 2)")
    assert (done.returncode, done.stdout, done.stderr) == (0, "[2, 4]\n", "")
    done = cli("send", "--file", "bad.ply", env={"PYPLYNE_URL": f"{server.url}/run"})
    assert (done.returncode, done.stdout) == (1, "") and "bad.ply:1:" in done.stderr
    done = cli("send", "--host", "localhost", "--port", server.port, "--json", "--source-name", "é.ply", "--expr", "1")
    assert (json.loads(done.stdout)["filename"], json.loads(done.stdout)["result"]) == ("é.ply", "1")
    done = cli("send", "--url", server.url, "--expr", "1", env={"PYPLYNE_TOKEN": "wrong"})
    assert done.returncode == 1 and "PYPLYNE_TOKEN" in done.stderr
    done = cli("send", "--url", server.url, input="#" * 2 * MOST_BYTES)
    assert done.returncode == 1 and "too large" in done.stderr


def test_send_imports_next_to_nothing(server):
    command = [sys.executable, "-X", "importtime", PYPLYNE, "send", "--url", server.url, "--expr", "1"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "socket" in imported and not imported & {"typer", "http.client", "polars", "lark", "ssl", "typing"}


def test_send_with_no_server_says_so_in_one_line(cli):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        done = cli("send", "--port", reserved.getsockname()[1], "--expr", "1")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert "no server is running" in done.stderr


def test_other_ways_to_set_the_token(tmp_path, cli):
    with closing(Server(tmp_path, env={"PYPLYNE_TOKEN": "chosen"})) as server:
        assert [server.request("POST", "/run", "1", Authorization=a)[0] for a in (None, "Bearer chosen")] == [401, 200]
    with closing(Server(tmp_path, "--no-token")) as server:
        assert [server.request("POST", "/run", "1", Origin=o)[0] for o in (None, "http://example.com")] == [200, 403]
    done = cli("serve", "--no-token", "--host", "0.0.0.0", "--port", "0")
    assert done.returncode == 2 and "--no-token" in done.stderr


def test_a_port_in_use_is_refused_and_its_token_kept(server, cli):
    done = cli("serve", "--port", server.port)
    assert done.returncode == 2 and "already in use" in done.stderr
    assert server.token_file.read_text() == server.token


def test_stopping_in_the_middle_of_a_snippet_leaves_nothing_behind(tmp_path):
    with closing(Server(tmp_path, env={"PYPLYNE_TOKEN": ""})) as server, ThreadPoolExecutor() as pool:
        pool.submit(server.run, "import time\nopen('started', 'w').close()\ntime.sleep(600)")
        wait_for(tmp_path / "started")
        server.process.terminate()
        assert server.process.stderr.read() == ""  # it ends only once the interpreter has gone too
    assert server.process.returncode == 143 and not server.token_file.exists()
