"""Readers of web addresses, against servers on loopback."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from pyplyne import run
from pyplyne.stores import web
from tests.inprocess import command

BODIES = {"json": b'[{"n": 1}]', "jsonl": b'{"n": 1}\n', "csv": b"n\n1\n"}


@contextmanager
def serving():
    """It gives its `answers` in turn, and then the table. It notes each request's headers in `heard`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.heard.append(self.headers)
            status, headers = server.answers.pop(0) if server.answers else (200, {})
            if status == "hang up":
                return
            body = BODIES[self.path.rpartition(".")[2]].replace(b"1", self.headers.get("X-Page", "1").encode())
            self.send_response(status, f"not for {self.headers['X-Shop']}")
            for name, value in ({"Content-Length": len(body)} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.heard, server.answers, server.url = [], [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(web, "WAITS", (0, 0))
    with serving() as server:
        yield server


def read(server, headers=None, kind="json"):
    source = f'read_{kind}("{server.url}/t.{kind}", headers=headers) |> to_rows()'
    return run(source, {"headers": headers}).result


@pytest.mark.parametrize("kind", BODIES)
def test_headers_are_sent(server, kind):
    assert read(server, {"Authorization": "Bearer from-a-file\n", "User-Agent": "shop/1"}, kind) == [{"n": 1}]
    [heard] = server.heard
    assert (heard["Authorization"], heard.get_all("User-Agent")) == ("Bearer from-a-file", ["shop/1"])


def test_one_address_gives_a_table_for_each_set_of_headers(server):
    reads = "".join(f'p{n} = defer read_csv("{server.url}/t.csv", headers={{"X-Page": {n}}})\n' for n in (1, 2))
    assert run(f"{reads}p1 |> concat(p2) |> to_rows()").result == [{"n": 1}, {"n": 2}]


def test_headers_follow_a_redirect_only_to_the_same_server(server):
    with serving() as other:
        server.answers = [(302, {"Location": "/moved.json"}), (307, {"Location": f"{other.url}/t.json"})]
        other.answers = [(302, {"Location": "/again.json"})]
        assert read(server, {"X-Shop": "till-key-1"}) == [{"n": 1}]
    assert [each["X-Shop"] for each in server.heard + other.heard] == ["till-key-1", "till-key-1", None, None]


@pytest.mark.parametrize(
    "headers",
    [
        {"X-A": "one\r\nX-B: two"},
        {"X-A": "one\n two"},
        {"X-A": "a\0b"},
        {"X-A: 1\r\nX-B": "2"},
        {"X-A": None},
        "X-A: 1",
    ],
)
def test_a_bad_header_is_refused_unsent(server, headers):
    with pytest.raises(ValueError, match="header") as caught:
        read(server, headers)
    assert not server.heard and "two" not in str(caught.value)


@pytest.mark.parametrize(
    "answer", [(429, {"Retry-After": "0"}), (503, {}), ("hang up", {}), (200, {"Content-Length": 99})]
)
def test_what_may_pass_is_tried_again(server, answer):
    server.answers = [answer] * 2
    assert read(server) == [{"n": 1}]
    server.answers = [answer] * 3
    with pytest.raises((ValueError, OSError), match="can't read"):
        read(server)
    assert len(server.heard) == 6


@pytest.mark.parametrize(("status", "requests", "exit"), [(404, 1, 1), (401, 1, 1), (503, 4, 0)])
def test_retries_repeat_only_what_can_succeed(server, tmp_path, status, requests, exit):
    server.answers = [(status, {})] * 3
    (tmp_path / "p.ply").write_text(f'read_json("{server.url}/t.json") |> write_csv("o.csv")')
    assert command("run", "p.ply", "--retries", "1", cwd=tmp_path).returncode == exit
    assert len(server.heard) == requests


def test_header_values_are_shown_and_stored_nowhere(server, tmp_path, cli):
    headers = '{"X-Shop": env("TILL"), "Authorization": "Basic written-out"}'
    (tmp_path / "p.ply").write_text(f'r = read_json("{server.url}/t.json", headers={headers})')
    server.answers = [(403, {})]
    done = cli("run", "p.ply", "--traceback", "--summary", "s.json", env={"TILL": "till-key-2"})
    assert "403: not for ***" in done.stderr
    assert cli("run", "p.ply", env={"TILL": "till-key-2"}).returncode == 0
    shown = done.stderr + cli("graph", "p.ply").stdout
    kept = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file() and path.name != "p.ply")
    for secret in ("till-key-2", "written-out"):
        assert secret not in shown and secret.encode() not in kept
