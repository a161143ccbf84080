# ruff: noqa: F401, F811
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.batch.conftest import start
from tests.batch.processes import history, kill_group, lines, until
from tests.browser import browser, page
from tests.inprocess import command
from tests.ui.serving import TOKEN, serving

expect.set_options(timeout=30_000)
MARKUP = "<img src=x onerror=alert(1)></svg></script><script>document.title=1</script>"
PROGRAM = f"""
param least = 0
param remark = "{MARKUP}"
rows = read_csv("in.csv") |> check(x < 3, "large {MARKUP}", warn=True) |> check(x > least, "too small")
total = rows |> summarize(x = sum(x), note = first(note)) |> write_csv(f"total-{{env('PLACE', 'here')}}.csv")
rows |> write_csv("all.csv") |> head(1) |> write_parquet("one.parquet")
"""
ROWS = f"x,note\n1,{MARKUP}\n2,b\n3,c\n"
HELD = """
import gate
rows = df {"x": [1, 2]} |> write_csv("first.csv")
gate.hold()
rows |> write_csv("second.csv")
"""


@pytest.fixture
def visit(project, page):
    with serving(project.folder) as address:
        page.set_extra_http_headers({"Authorization": f"Bearer {TOKEN}"})
        yield lambda path: page.goto(address + path)
        page.goto("about:blank")


def cells(page, table, *columns):
    script = "rows => rows.map(row => [...row.cells].map(cell => cell.innerText.trim()))"
    return [tuple(row[at] for at in columns) for row in page.locator(f"#{table} tbody tr").evaluate_all(script)]


def box(page, name):
    return page.locator(f'.graph-box[data-name="{name}"]')


def test_a_failed_run_and_its_report(project, page):
    project.write(PROGRAM, in_csv=ROWS)
    project.run()
    project.run("-p", "least=2", exit=1, env={"PLACE": "then"})
    project.run()
    project.write("edited = 1\n")
    done = command("report", "p.ply", "--run", "2", "-o", "out/r.html", cwd=project.folder, env={"PLACE": "now"})
    assert done.returncode == 0 and "total-now" not in project.read("out/r.html")
    fetched, address = [], (project.folder / "out/r.html").as_uri()
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(address)
    assert page.title() == "p.ply, run 2: failed" and fetched == [address]
    assert "run 2 of 3" in page.locator("h1").inner_text() and "p.ply:4" in page.locator(".error").inner_text()
    assert page.locator("img").count() == 0 and MARKUP in page.locator("#live-heading").inner_text()
    assert cells(page, "checks", 1, 2) == [("warning", "1"), ("failed", "2")]
    assert page.locator("#checks pre").inner_text().split() == ["x", "note", "3", "c"]
    assert cells(page, "outputs", 0, 1) == [
        (name, "not written") for name in ("total-then.csv", "all.csv", "one.parquet")
    ]
    for name in ("total-then.csv", "all.csv", "one.parquet"):
        expect(box(page, name)).to_contain_text("not written")
    assert page.locator(".bar").count() == 3 and "run 2," in page.locator(".bar[aria-current]").get_attribute("title")

    box(page, "rows").click()
    expect(page.locator(".graph-details")).to_contain_text("from in.csv: note")

    phone = {"viewport": {"width": 390, "height": 800}, "color_scheme": "dark"}
    with page.context.browser.new_page(java_script_enabled=False, **phone) as plain:
        plain.goto(address)
        assert plain.locator(".graph svg").bounding_box()["width"] <= 390
        assert plain.locator(".graph svg").is_visible() and plain.locator("#steps").is_visible()


def test_time_inputs_and_kinds_of_success(project, page, visit):
    project.write(PROGRAM + 'read_parquet("one.parquet") |> write_csv("copy.csv")\n', in_csv=ROWS)
    project.run()
    project.run()
    project.run("--force", "-t", "total")
    visit("/run?pipeline=p.ply&id=1")
    parts = dict(cells(page, "time", 0, 3))
    assert parts["Start-up"].startswith("loading the program")
    assert (parts["Pass 1"], parts["Pass 2"]) == ("rows, total, one.parquet", "copy.csv")
    assert cells(page, "inputs", 0, 1) == [("in.csv", "3"), ("one.parquet", "1")]
    assert cells(page, "outputs", 1, 2) == [("written", "1"), ("written", ""), ("written", "1"), ("written", "1")]
    page.click("a[rel=next]")
    assert {state for (state,) in cells(page, "outputs", 1)} == {"up to date"}
    assert page.title().endswith("all cached")
    page.click("a[rel=next]")
    assert cells(page, "outputs", 1, 5)[:2] == [("written", "total"), ("not written", "not selected")]
    expect(box(page, "copy.csv")).to_contain_text("not written")
    visit("/runs")
    assert cells(page, "runs", 1) == [(f"{each} 1 warning",) for each in ("ok partial", "all cached", "ok")]


def test_a_refused_run_lists_its_outputs(project, page, visit):
    project.write('print(1)\nread_csv("in.csv") |> select(wrong) |> write_csv("o.csv")\n', in_csv=ROWS)
    project.run(exit=2)
    project.write("x = (\n")
    project.run(exit=2)
    for id in (1, 2):
        visit(f"/run?pipeline=p.ply&id={id}")
        assert page.title().endswith("refused") and cells(page, "outputs", 0, 1) == [("o.csv", "not written")]


def test_runs_are_filtered_and_paged_by_keyboard(project, page, visit, monkeypatch):
    monkeypatch.setattr("pyplyne.ui.routes.PAGE_ROWS", 2)
    project.write("param n = 1\nr = 10 // (n % 2)\n", deep__other_ply="x = 1\n")
    for n in range(1, 6):
        project.run("-p", f"n={n}", exit=1 - n % 2)
    command("run", "deep/other.ply", cwd=project.folder)
    visit("/runs")
    assert cells(page, "runs", 0) == [("deep/other.ply #1",), ("p.ply #5",)]
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")  # skips to the content
    for keys in ("p.ply", "ok", ""):
        page.keyboard.press("Tab")
        page.keyboard.type(keys)
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert cells(page, "runs", 0, 5) == [("p.ply #5", "n=5"), ("p.ply #3", "n=3")]
    with page.expect_navigation():
        page.locator("a[rel=next]").press("Enter")
    assert cells(page, "runs", 0) == [("p.ply #1",)]
    for query, found in {"text=n=4": ["p.ply #4"], "text=by zero": ["p.ply #4", "p.ply #2"], "by=backfill": []}.items():
        visit(f"/runs?{query}")
        assert [name for (name,) in cells(page, "runs", 0)] == found


def test_jobs_a_backfill_and_a_dated_output(project, page, visit):
    jobs = '[jobs.nightly]\npipeline = "p.ply"\ncron = "30 2 * * *"\nparams = { day = "{date}" }\n'
    source = 'param day: date\ndf {"x": [1] * day.day} |> check(sum(x) != 3) |> write_csv(f"out/{day}.csv")\n'
    project.write(source + 'read_csv("out/*.csv") |> summarize(n = count())\n', pyplyne_toml=jobs)
    command("backfill", "p.ply", "--over", "day=2024-05-01..2024-05-04", cwd=project.folder)
    command("schedule", "tick", "--now", "2024-05-05T03:00:00Z", cwd=project.folder)
    visit("/backfills")
    page.click("#backfills a")
    grid = [text.split(maxsplit=1)[1] for text in page.locator(".grid li").all_inner_texts()]
    assert grid == ["ok", "ok", "failed", "not run"]
    page.click(".grid [data-status=failed] a")
    assert page.title() == "p.ply, run 3: failed"
    visit("/")
    [(name, status, last, following)] = cells(page, "jobs", 0, 1, 2, 3)
    assert (
        (name, status) == ("nightly", "ok") and last.startswith("2024-05-05 02:30:00 UTC") and "02:30:00" in following
    )
    page.click("#jobs .badge")
    assert page.locator("#outputs .spark title").text_content() == "1 to 5 rows in 3 runs"


def test_outputs_and_first_rows_on_every_screen(project, page, visit):
    project.write(PROGRAM, in_csv=ROWS)
    project.run()
    (project.folder / "one.parquet").rename(project.folder / "moved")
    visit("/outputs")
    states = dict(cells(page, "outputs", 0, 1))
    assert (states["total-here.csv"], states["one.parquet"]) == ("not known", "missing")
    page.click("text=all.csv")
    assert page.locator("#lines").inner_text() == ROWS
    visit("/run?pipeline=p.ply&id=1")
    page.click("#step-3 a[title]")
    assert cells(page, "rows", 0, 1) == [("6", MARKUP)]

    page.set_viewport_size({"width": 390, "height": 800})
    page.emulate_media(color_scheme="dark")
    for path in ("/", "/runs", "/run?pipeline=p.ply&id=1", "/outputs", "/backfills", f"/run?pipeline={MARKUP}"):
        visit(path)
        assert page.evaluate("document.documentElement.scrollWidth") == 390 and page.locator("img").count() == 0
        assert page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/g).every(part => part < 50)")


def test_a_run_from_python_is_followed_to_its_end(project, page, visit, start):
    project.write(HELD)
    start("-c", "import pyplyne; pyplyne.Pipeline.load('p.ply').run()", program=sys.executable)
    until(lambda: lines(project.folder / "holding"))
    visit("/")
    page.click("#running a")
    assert cells(page, "steps", 1) == [("ran",), ("running",), ("waiting",)]
    assert cells(page, "outputs", 1) == [("written",), ("waiting",)]
    page.get_by_text("All runs").focus()
    (project.folder / "go").touch()
    expect(page).to_have_title("p.ply, run 1: ok")
    expect(box(page, "second.csv")).to_contain_text("written")
    expect(page.get_by_text("All runs")).to_be_focused()
    assert cells(page, "outputs", 1) == [("written",), ("written",)] and page.url.endswith("id=1")


def test_a_killed_run(project, page, visit, start):
    project.write(HELD)
    process = start("run", "p.ply")
    until(lambda: lines(project.folder / "holding"))
    visit("/runs")
    page.click("#runs a")
    kill_group(process)
    expect(page).to_have_title("p.ply: killed")
    assert not (project.folder / ".pyplyne/history.db").exists()
    for _ in ("from its lock", "from the history"):
        assert cells(page, "outputs", 0, 1) == [("first.csv", "written"), ("second.csv", "not written")]
        assert cells(page, "steps", 1, 2)[1] == ("failed", "the process died during it")
        expect(box(page, "second.csv")).to_contain_text("not written")
        assert history(project.folder)[0]["outputs"] == ["first.csv"]
        page.reload()
    assert page.title() == "p.ply, run 1: killed"


def test_the_history_of_release_0_1(project, page, visit):
    project.write("x = 1\n")
    (project.folder / ".pyplyne").mkdir()
    with closing(sqlite3.connect(project.folder / ".pyplyne/history.db")) as connection:
        connection.executescript(Path(__file__).parents[1].joinpath("batch/history-1-backfill.sql").read_text())
    visit("/outputs")
    assert cells(page, "outputs", 0, 1) == [("t in sqlite:///a.db", "not known")]
    project.run()
    visit("/backfills")
    page.click("#backfills a")
    assert [text.split() for text in page.locator(".grid li").all_inner_texts()] == [
        ["1", "ok"],
        ["2", "failed"],
        ["3", "failed"],
    ]
    for id, state in ((1, "written"), (3, "not written")):
        visit(f"/run?pipeline=p.ply&id={id}")
        assert cells(page, "outputs", 0, 1) == [("t in sqlite:///a.db", state)] and len(cells(page, "steps", 0)) == 4
        expect(box(page, "t in sqlite:///a.db")).to_contain_text(state)


def test_signing_in_leaves_the_token_in_no_address_or_cookie(project, page):
    sent = []
    page.on("request", lambda request: sent.append(request.url + str(request.headers)))
    with serving(project.folder) as address:
        page.goto(f"{address}/runs")
        page.keyboard.type("wrong\n")
        expect(page.get_by_role("alert")).to_be_visible()
        page.goto(f"{address}/outputs#token={TOKEN}")
        expect(page.locator("h1")).to_have_text("Outputs")
        assert TOKEN not in f"{page.url}{sent}{page.context.cookies()}"
        page.goto("about:blank")


def test_a_graph_on_its_own_page_takes_keys_at_once(project, page):
    project.write("first = 1\n")
    command("graph", "p.ply", "-o", "g.html", cwd=project.folder)
    page.goto((project.folder / "g.html").as_uri())
    page.keyboard.type("/fir")
    expect(page.get_by_label("Search the graph")).to_have_value("fir")
