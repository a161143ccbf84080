"""Plants secrets of each documented kind, and searches everything that leaves the process or stays on disk."""

import functools
import json
import re
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from pyplyne.runner.loading import load
from tests.conftest import PYPLYNE
from tests.interactive.conftest import installed_kernel  # noqa: F401
from tests.interactive.front_ends import Server, execute, kernel

# Each is longer than any text that gets cut short, and made of one marker, so that half of it shows too.
KINDS = ("env", "param", "default", "uri", "typed", "query", "option", "segment", "user", "lowered")
SECRET = {kind: f"zq{kind}" * 12 for kind in KINDS}
LEAK = re.compile(rf".{{0,80}}(?:{'|'.join(f'zq{kind}' for kind in SECRET)}).{{0,20}}".encode())

START = """
param api_token = "none"
param password = "{default}"
key = env("SHOP_SECRET")
param segment = env("FEED")
param feed = f"http://{address}/{{segment}}"
link = name => "http://{address}/" + name + "?auth={query}"
"""
GOOD = """
local = read_csv("sales.csv") |> mutate(key = @key, given = api_token)
local |> check(amount > 1, f"small, says {{key}}", warn=True) |> select(shop) |> write_csv("out/shops.csv")
remote = read_csv("http://{address}/sales.csv?token={query}")
address = link("sales.csv").strip()
by_helper = read_csv(address) |> write_csv("out/helper.csv")
by_default = read_csv(feed + "/sales.csv?key={query}#jwt={query}") |> write_csv("out/default.csv")
remote |> write_csv("out/remote.csv")
read_csv("sales.csv") |> write_csv(f"sent/{{key}}.csv")
back = read_csv(f"sent/{{key}}.csv") |> summarize(n = count())
joined = cache str.upper(api_token).lower() + password
"""
BAD = """
a = int(api_token + password)
b = {{}}[key]
c = read_csv("sales.csv") |> mutate(note = @key) |> check(note == "", key) |> write_csv("out/c.csv")
d = read_database("select '" + key + "'", env("SHOP_URI"))
e = read_database("select 1", "postgresql://me:{typed}@{address}/shop?connect_timeout=2&sslmode=require")
f = read_csv("http://{address}/missing.csv?token={query}")
g = read_delta("s3://bucket/t", storage_options={{"aws_secret_access_key": "{option}", "aws_access_key_id": "dummy",
  "aws_endpoint_url": "http://{address}", "aws_allow_http": "true", "aws_region": "us-east-1"}})
h = open(key)
i = read_csv(f"{{api_token}}.csv")
j = df {{"x": [key]}} |> mutate(y = int(x))
k = read_csv(feed + "/missing.csv?key={query}&jwt={query}")
l = read_json(link("sales.csv"))
m = read_csv(f"http://{address}/a b/{{env('FEED')}}?q=a {query}")
n = read_database("select 1", f"postgresql://{{env('WHO')}}@{address}/shop?sslmode=require")
o = read_csv(link(env("FOLDER").lower() + "/missing.csv"))
"""
WRONG = 'rows = read_database("select 1", "postgresql://me:{typed}@{address}/shop") |> where(x >)\n'

FROM_PYTHON = """
import sys, traceback, pyplyne
params = {"api_token": sys.argv[1]}
pipeline = pyplyne.Pipeline.load("bad.ply")
for attempt in [
    *(lambda name=name: pipeline.run(name, params) for name in "abcdefghijklmno"),
    lambda: pyplyne.run_file("bad.ply", params=params),
    lambda: pyplyne.run_file("wrong.ply"),
    lambda: pyplyne.Pipeline.load("wrong.ply"),
]:
    try:
        attempt()
    except Exception as error:
        print("raised", *traceback.format_exception_only(error), repr(error), error.__cause__, error.__context__)
        print(pipeline.record and pipeline.record.as_json(), repr(pipeline.record))
result = pyplyne.run_file("bad.ply", params=params, raise_on_error=False)
print(result, result.traceback, result.diagnostic.display(), result.diagnostic.message)
print(pyplyne.run_file("good.ply", params=params).stderr, pipeline.graph.nodes(data=True), pipeline._repr_svg_())
"""


class Quiet(SimpleHTTPRequestHandler):
    timeout = 0.2  # the database driver waits for an answer that isn't HTTP

    def log_message(self, *_):
        pass


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """After the test, it searches what PyPlyne has stored."""
    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Quiet, directory=tmp_path)) as files:
        threading.Thread(target=files.serve_forever, args=[0.01], daemon=True).start()
        address = f"127.0.0.1:{files.server_port}"
        for name, text in {"good": START + GOOD, "bad": START + BAD, "wrong": WRONG}.items():
            (tmp_path / f"{name}.ply").write_text(text.format(address=address, **SECRET))
        (tmp_path / "sales.csv").write_text("shop,amount\nnorth,5\nsouth,1\n")
        (tmp_path / SECRET["segment"]).symlink_to(tmp_path)
        for name, kind in {"FEED": "segment", "WHO": "user", "FOLDER": "lowered"}.items():
            monkeypatch.setenv(name, SECRET[kind].upper() if name == "FOLDER" else SECRET[kind])
        monkeypatch.setenv("SHOP_SECRET", SECRET["env"])
        monkeypatch.setenv("SHOP_URI", f"postgresql://me:{SECRET['uri']}@{address}/shop?sslmode=require")
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
        monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "home"))
        yield tmp_path
        files.shutdown()
    stored = [path for place in (".pyplyne", "home", "out") for path in (tmp_path / place).rglob("*") if path.is_file()]
    assert {path.name: found[:3] for path in stored if (found := LEAK.findall(path.read_bytes()))} == {}


def assert_masked(text):
    assert LEAK.findall(text.encode()) == []
    assert "***" in text


def test_commands(folder, cli):
    given, other = (f"api_token={SECRET['param']}{end}" for end in ("", "2"))
    (folder / "pyplyne.toml").write_text(
        f'[jobs.j]\npipeline = "bad.ply"\ncron = "@daily"\nkeep_going = true\non_failure = ["cat"]\n'
        f'params = {{ api_token = "{SECRET["param"]}" }}\n'
    )
    commands = [
        (0, f"run good.ply -p {given} --explain --summary out/good.json"),
        (0, f"run good.ply -p {other} --dry-run"),
        (0, f"run good.ply -p {other} --log-format json"),
        (1, f"run bad.ply -p {given} --keep-going --traceback --explain --summary out/bad.json"),
        (1, f"run bad.ply -p {given} -t a --retries 1 --log-format json --traceback"),
        (2, "run wrong.ply"),
        (2, "check wrong.ply --format json"),
        (1, "schedule tick"),
        (0, "history bad.ply --format json"),
        (0, "report bad.ply -o out/bad.html"),
        (0, f"graph bad.ply -p {given} --format json"),
        (0, f"graph bad.ply -p {given} --format dot"),
    ]
    for status, command in commands:
        done = cli(*command.split())
        assert done.returncode == status, done.stderr
        assert_masked(f"{command.split()[:2]} {done.stdout}{done.stderr}" + "***" * ("out/" in command))
        assert "--log-format" not in command or all(map(json.loads, done.stderr.splitlines()))


def test_python_callers(folder):
    done = subprocess.run(
        [sys.executable, "-c", FROM_PYTHON, SECRET["param"]], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0 and done.stdout.count("raised ") >= 18, done.stderr
    assert_masked(done.stdout + done.stderr)


def test_the_server_and_the_repl(folder, cli):
    program, param = (folder / "bad.ply").read_text(), f"api_token={SECRET['param']}"
    with closing(Server(folder, "--param", param)) as server:
        replies = [server.run(snippet) for snippet in re.split(r"\n(?=\w =)", program)]
    assert [reply["ok"] for reply in replies] == [True] + [False] * 15
    assert_masked(json.dumps(replies))
    done = cli("repl", "--param", param, input=f"{program}\n:vars\n:graph\n:help key\n")
    assert_masked(done.stdout + done.stderr)


@pytest.mark.usefixtures("installed_kernel")
def test_the_kernel(folder):
    snippets = re.split(r"\n(?=\w =)", (folder / "bad.ply").read_text())
    with kernel(folder) as (_, client):
        assert_masked(repr([execute(client, code) | {"execute_input": 0} for code in [*snippets, ":vars", ":graph"]]))


def test_the_editor(folder):
    document = {"uri": (folder / "bad.ply").as_uri()}
    text = f'rows = read_csv("gone.csv?token={SECRET["query"]}")\nrows |> write_csv("a.csv?token={SECRET["query"]}")\n'
    messages = [
        {"id": 1, "method": "initialize", "params": {"capabilities": {}}},
        {
            "method": "textDocument/didOpen",
            "params": {"textDocument": document | {"languageId": "", "version": 1, "text": text}},
        },
        {"id": 2, "method": "textDocument/documentSymbol", "params": {"textDocument": document}},
    ]
    with subprocess.Popen([PYPLYNE, "lsp"], cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        for body in (json.dumps({"jsonrpc": "2.0"} | message).encode() for message in messages):
            server.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        server.stdin.flush()
        said = b""
        while not (b"gone.csv" in said and b"a.csv" in said):
            said += server.stdout.read1() or pytest.fail(said.decode())
        server.kill()
    assert_masked(said.decode())


def test_urls_that_are_masked_alike_stay_apart(folder, cli):
    url = re.search(r"http://[\d.:]+/sales.csv", (folder / "good.ply").read_text())[0]
    program = 'param n: int\nparam url: str\nread_csv(url) |> write_database("t", "sqlite:///s.db", mode="append")\n'
    (folder / "p.ply").write_text(program)
    for page in (1, 2, 1):
        assert cli("backfill", "p.ply", "--over", "n=1..1", "-p", f"url={url}?page={page}").returncode == 0
    with closing(sqlite3.connect(folder / "s.db")) as database:
        assert database.execute("select count(*) from t").fetchone() == (4,)
    (folder / "p.ply").write_text("".join(f'read_csv("{url}?page={page}")\n' for page in (1, 2, 1)))
    labels = [place.label for places in load(folder / "p.ply").graph.places for place in places]
    assert labels == [f"{url}?page=***", f"{url}?page=*** (2)", f"{url}?page=***"]


def test_a_table_of_ordinary_urls_is_cached(folder, cli, monkeypatch):
    monkeypatch.setenv("REGION", "north")
    (folder / "p.ply").write_text(
        'pages = cache df {"url": ["http://h/a?page=1"], "shop": ["north"]} |> where(shop == env("REGION"))\n'
    )
    first, second = (cli("run", "p.ply", "--target", "pages") for _ in range(2))
    assert "?page=1" in first.stdout and second.stdout == first.stdout and "1 cached" in second.stderr


def test_a_parameter_that_only_a_helper_puts_into_a_url(folder, cli, monkeypatch):
    monkeypatch.setenv("STAGE", "production")
    url = re.search(r"http://[\d.:]+/", (folder / "good.ply").read_text())[0]
    params = 'param k = env("FEED")\nparam stage = env("STAGE")\n'
    (folder / "p.ply").write_text(f'{params}link = name => "{url}" + k + name\nrows = read_csv(link("/gone.csv"))\n')
    assert_masked(cli("run", "p.ply", "--log-format", "json").stderr)
    assert '"stage": "production"' in cli("history", "p.ply", "--format", "json").stdout
