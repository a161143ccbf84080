"""The built page, in headless Chromium. Python is loaded once; the other tests have a server that withholds a file."""

import random
import subprocess
import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from playground.bridge import column_names
from playground.build import examples
from tests.browser import browser, require_program  # noqa: F401
from tests.examples import ROOT
from tests.inprocess import command

# ruff: noqa: F811

MARKUP = '<img src=x onerror="document.title = 1">'
AWKWARD = f"""größe = df {{'é 😀': [1_0]}} |> mutate(a = f'{{`é 😀`!r:>3}}')  # {MARKUP}
größe |> write_csv('{MARKUP}.csv')
print(f"{{größe["a"]}} {{'\\n'.join('ab')}}", b'\\xff', '\\u00a0')
"""


class Handler(SimpleHTTPRequestHandler):
    """Serves the site at /NAME/ without the file of that name."""

    def do_GET(self):
        _, missing, path = self.path.split("/", 2)
        self.path = "/absent" if path.endswith(missing) else f"/{path}"
        super().do_GET()

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    require_program("npm")
    folder = tmp_path_factory.mktemp("site")
    subprocess.run([sys.executable, ROOT / "playground" / "build.py", folder], check=True)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module")
def loaded(site, browser):
    errors, requests = [], []
    with browser.new_page() as page:
        page.on("pageerror", errors.append)
        page.context.on("request", lambda request: requests.append(request.url))
        page.goto(f"{site}/whole/")
        settle(page)
        yield page
    assert not errors
    assert any(url.endswith(".wasm") for url in requests)
    assert [url for url in requests if not url.startswith((site, "data:", "blob:"))] == []


@pytest.fixture
def playground(loaded):
    loaded.set_viewport_size({"width": 1440, "height": 900})
    loaded.select_option("#pipelines", "records.ply")
    settle(loaded)
    return loaded


@pytest.fixture(scope="module")
def page(browser):
    errors = []
    with browser.new_page() as page:
        page.on("pageerror", errors.append)
        page.on("dialog", lambda dialog: dialog.accept())
        yield page
    assert not errors


@pytest.fixture
def editor(site, page):
    """Without Python."""
    page.goto(f"{site}/worker.js/")
    settle(page, "failed")
    yield page
    page.evaluate("localStorage.clear()")


def settle(page, state="ready"):
    page.wait_for_selector("body:not([data-state=busy])[data-state]", timeout=180_000)
    assert page.get_attribute("body", "data-state") == state, page.inner_text("#diagnostics")


def write(page, text, field="#source"):
    page.fill(field, text)
    settle(page)


def test_the_page_compiles_as_the_command_does(playground, tmp_path):
    def compiled(name, source):
        (tmp_path / name).write_text(source, encoding="utf-8")
        return command("compile", name, cwd=tmp_path).stdout

    assert "data workflows" in playground.inner_text("#about") and "runs no data" in playground.inner_text("#about")
    for example in examples():
        playground.select_option("#pipelines", example["id"])
        settle(playground)
        assert playground.text_content("#python") == compiled(example["name"], example["source"])
        assert playground.locator(".diagnostic").count() == (3 if example["name"] == "mistakes.ply" else 0)
        assert playground.locator(".graph-box").count() > 2
        assert playground.locator(".graph-title").first.bounding_box()["height"] >= 12.9

    write(playground, AWKWARD)
    assert playground.text_content("#python") == compiled(example["name"], AWKWARD) != ""
    assert "<img" in playground.text_content("#graph") and not playground.locator("img").count()


def test_a_sample_header_finds_a_misspelt_column(playground):
    write(playground, 'param dir = "in"\nt = read_csv(f"{dir}/a.csv") |> where(amout > 1)\nu = read_csv(input())')
    assert playground.inner_text("#status") == "no problems found; the columns of 2 inputs aren't checked"
    assert "the columns of input()" in playground.inner_text("#unchecked")
    playground.locator('[name="in/a.csv"]').press_sequentially("id;amount")
    settle(playground)
    assert "did you mean `amount`?" in playground.inner_text("#diagnostics")
    assert playground.inner_text("#status") == "1 problem; the columns of 1 input aren't checked"


@pytest.mark.parametrize("sample", ["a b,c", ' "a b" , c\r\n1,2', "\ufeffa b;c", "a b\tc\t", "\na b | c"])
def test_a_header_as_people_paste_it(sample):
    assert column_names(sample) == ["a b", "c"]


def test_stale_python_is_labelled(playground):
    write(playground, "kept = 1")
    assert not playground.is_visible("#stale")
    write(playground, "kept = (")
    assert playground.is_visible("#stale") and "kept = 1" in playground.inner_text("#python")
    write(playground, "kept = 2")
    assert not playground.is_visible("#stale")


@pytest.mark.parametrize("width", [1440, 390])
def test_a_long_message_is_whole_and_its_jump_shows_the_mistake(playground, width):
    playground.set_viewport_size({"width": width, "height": 700})
    mistake = "misspelt_" * 20
    write(
        playground,
        't = df {"😀": [1]}' + "\n" * 80 + f"u = t |> where({'`😀` > 0 and ' * 20}{mistake} > 1)" + "\n" * 80,
    )
    assert mistake in playground.inner_text(".diagnostic")
    assert playground.evaluate("[checks, document.documentElement].every(part => part.scrollWidth <= part.clientWidth)")
    playground.press(".diagnostic", "Enter")
    assert playground.evaluate("source.value.slice(source.selectionStart)").startswith(mistake)
    token = playground.locator("#painted span", has_text=mistake).bounding_box()
    assert playground.evaluate("({x, y}) => document.elementFromPoint(x + 5, y + 5)?.id", token) == "source"


def test_text_outlasts_examples_and_reloads_until_it_is_deleted(editor):
    for text in ("one = 1", "two = 2"):
        editor.select_option("#pipelines", "first.ply")
        assert "read_csv" in editor.input_value("#source")
        editor.fill("#source", text)
    editor.reload()
    settle(editor, "failed")
    assert editor.input_value("#source") == "two = 2"
    editor.select_option("#pipelines", index=1)
    assert editor.input_value("#source") == "one = 1"
    editor.click("#delete")
    assert editor.input_value("#source") == "two = 2"
    assert editor.locator("[label='Your drafts'] option").count() == 1


def test_a_draft_that_cannot_be_saved_says_so_and_outlasts_an_example(editor):
    editor.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('full') } }")
    editor.fill("#source", "one = 1")
    assert "won't save" in editor.inner_text("#saved")
    editor.select_option("#pipelines", "first.ply")
    editor.select_option("#pipelines", index=0)
    assert editor.input_value("#source") == "one = 1"


def test_a_link_carries_the_text_and_replaces_no_draft(editor):
    editor.fill("#source", AWKWARD)
    editor.click("#share")
    editor.wait_for_selector("#link")
    link = editor.input_value("#link")
    editor.fill("#source", "mine = 1")
    editor.goto(link)
    editor.wait_for_function("text => source.value === text", arg=AWKWARD)
    editor.goto(link[:-9])
    editor.wait_for_selector("text=The link is damaged")
    assert editor.input_value("#source") == "mine = 1"

    editor.fill("#source", random.Random(0).randbytes(8000).hex())
    editor.click("#share")
    editor.wait_for_selector("text=too long for a link")
    assert not editor.is_visible("#link")


@pytest.mark.parametrize("missing", ["pyodide.asm.wasm", "packages.zip", "app.js"])
def test_a_failed_download_says_so(site, page, missing):
    page.goto(f"{site}/{missing}/")
    settle(page, "failed")
    assert "could not be loaded" in page.inner_text("#status") and missing in page.inner_text("#diagnostics")


def test_a_download_that_hangs_says_so(site, page):
    page.clock.install()
    page.route("**/silent/worker.js", lambda route: route.fulfill(body="", content_type="text/javascript"))
    page.goto(f"{site}/silent/")
    page.wait_for_selector("body[data-state=busy]")
    page.clock.fast_forward(61_000)
    assert "isn't answering" in page.inner_text("#status") and page.is_visible("text=Try again")
