"""The built page, in headless Chromium."""

import json
import subprocess
import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from tests.browser import browser, page, require_program  # noqa: F401
from tests.examples import ROOT
from tests.inprocess import command

MARKUP = '<img src=x onerror="document.title = 1">'
AWKWARD = f"""größe = df {{'é 😀': [1_0]}} |> mutate(a = f'{{`é 😀`!r:>3}}')  # {MARKUP}
größe |> write_csv('{MARKUP}.csv')
print(f"{{größe["a"]}} {{'\\n'.join('ab')}}", b'\\xff', '\\u00a0')
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    require_program("npm")
    folder = tmp_path_factory.mktemp("site")
    subprocess.run([sys.executable, ROOT / "playground" / "build.py", folder], check=True)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield folder, f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def settle(page):  # noqa: F811
    page.wait_for_selector("body:not([data-state=busy])[data-state]", timeout=180_000)
    assert page.get_attribute("body", "data-state") == "ready", page.inner_text("#diagnostics")


def test_the_page_compiles_as_the_command_does(site, page, tmp_path):  # noqa: F811
    """One test, as loading Python takes most of the time."""
    (folder, address), requests = site, []
    page.context.on("request", lambda request: requests.append(request.url))
    page.goto(address)
    assert "runs no data" in page.inner_text("#notice")

    def compiled(name, source):
        (tmp_path / name).write_text(source, encoding="utf-8")
        return command("compile", name, cwd=tmp_path).stdout

    for example in json.loads((folder / "examples.json").read_text(encoding="utf-8")):
        page.select_option("#examples", label=example["name"])
        settle(page)
        assert page.text_content("#python") == compiled(**example)
        assert page.locator("#diagnostics button").count() == (3 if example["name"] == "mistakes.ply" else 0)
        assert page.locator("#graph .node").count() > 2

    page.fill("#source", AWKWARD)
    settle(page)
    assert page.text_content("#python") == compiled(example["name"], AWKWARD) != ""
    assert "<img" in page.text_content("#graph") and not page.locator("img").count()

    page.fill("#source", 't = df {"amount": [1]}\nu = t |> where(')
    page.locator("#source").press_sequentially("amout > 1)")
    settle(page)
    assert "did you mean `amount`?" in page.inner_text("#diagnostics")
    page.click("#diagnostics button")
    assert page.evaluate("source.value.slice(source.selectionStart)") == "amout > 1)"
    page.check("#columns")
    settle(page)
    assert "amount" in page.text_content("#graph")

    assert any(url.endswith(".wasm") for url in requests)
    assert [url for url in requests if not url.startswith((address, "data:", "blob:"))] == []
