"""`graph -o g.html` and the SVG, in headless Chromium."""

import json

import pytest

from pyplyne import analyze
from pyplyne.dag.render import viewer
from pyplyne.dag.render.picture import describe
from tests.browser import browser  # noqa: F401
from tests.examples import ROOT
from tests.inprocess import command

# ruff: noqa: F811

SHOP = """\
param least = 1
orders = read_csv("orders.csv")
stores = read_csv("absent.csv")
# Small orders
# don't count.
large = orders |> where(amount > least) |> mutate(twice = amount * 2)  # for now
large |> write_csv("large.csv")
both = orders |> join(stores, on=region)
"""
MARKUP = "</script><!--<img src=x onerror=alert(1)>&amp;"
VIEWER = "PyPlyneGraph.of(document.querySelector('.graph-viewer'))"


@pytest.fixture(scope="module")
def tab(browser):
    errors = []
    with browser.new_page() as page:
        page.on("pageerror", errors.append)
        yield page
    assert not errors


@pytest.fixture
def page(tab):
    tab.set_viewport_size({"width": 1200, "height": 700})
    return tab


@pytest.fixture
def draw(page, tmp_path):
    def draw(source, *options, output="g.html"):
        (tmp_path / "orders.csv").write_text("region,amount\nnorth,5\n")
        (tmp_path / "p.ply").write_text(source, encoding="utf-8")
        done = command("graph", "p.ply", "-o", output, *options, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        page.goto((tmp_path / output).as_uri())

    return draw


def box(page, name):
    return page.locator(f"[data-name={json.dumps(name)}]")


def names(page, which=""):
    return set(page.eval_on_selector_all(f".graph-box{which}", "all => all.map(box => box.dataset.name)"))


def selected(page):
    return "".join(names(page, "[aria-current=true]"))


def view(page):
    """The zoom is `a`, and the pan `e` and `f`."""
    return page.evaluate("new DOMMatrix(document.querySelector('.graph-sheet').style.transform).toJSON()")


def is_on_screen(page, name):
    inner, outer = box(page, name).bounding_box(), page.locator(".graph-stage").bounding_box()
    sides = (("x", "width"), ("y", "height"))
    return all(outer[at] <= inner[at] and inner[at] + inner[size] <= outer[at] + outer[size] for at, size in sides)


def test_selecting_shows_lineage_and_details_and_nothing_is_fetched(page, draw):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    draw(SHOP, "--status")
    assert all(word in page.inner_text(".graph-legend") for word in ("parameter", "input", "output", "would run"))
    box(page, "large").click()
    assert names(page, ".related") == {"least", "orders.csv", "orders", "large", "large.csv"}
    assert page.locator(".graph-arrow.related").count() == 4
    details = page.inner_text(".graph-details")
    assert "Small orders\ndon't count.\nfor now" in details and "where(amount > least)" in details
    assert "would run" in details and "first run" in details and "other columns" not in details
    assert page.locator(".graph-columns li").last.text_content() == "inttwicefrom orders.csv: amount"
    page.click("text=Isolate")
    assert names(page) == names(page, ".related") and "both" not in names(page)
    page.keyboard.press("Escape")
    box(page, "both").click()
    assert "may have other columns" in page.inner_text(".graph-details")
    assert len(requests) == 1


def test_pan_zoom_and_search_by_keyboard_and_mouse(page, draw):
    draw(SHOP)
    page.keyboard.press("/")
    page.keyboard.type("TWICE")
    assert names(page, ".match") == {"large", "large.csv"}
    page.keyboard.press("Enter")
    assert selected(page) == "large"
    while not page.evaluate("document.activeElement.matches('.graph-stage')"):
        page.keyboard.press("Tab")
    visited = []
    for key in ("ArrowRight", "ArrowLeft", "ArrowDown", "Escape"):
        page.keyboard.press(key)
        visited.append(selected(page))
    assert visited == ["large.csv", "large", "both", ""]

    page.keyboard.press("0")
    fitted = view(page)
    page.keyboard.press("Shift+ArrowRight")
    assert view(page)["e"] == pytest.approx(fitted["e"] - 80, abs=0.01)
    page.keyboard.press("+")
    assert view(page)["a"] == pytest.approx(fitted["a"] * 1.25)
    page.keyboard.press("0")
    page.mouse.move(50, 150)
    page.mouse.down()
    page.mouse.move(80, 190)
    page.mouse.up()
    assert (view(page)["e"], view(page)["f"]) == pytest.approx((fitted["e"] + 30, fitted["f"] + 40), abs=0.01)
    page.mouse.wheel(0, 200)
    page.wait_for_selector(".graph-sheet[style*='scale(0.']", state="attached")


def test_new_statuses_and_graphs_keep_the_view_and_the_selection(page, draw):
    draw(SHOP, "--status")
    box(page, "large").click()
    page.keyboard.press("+")
    before = view(page), box(page, "large").bounding_box()
    statuses = {"large": {"status": "failed", "note": "3 ms", "reason": MARKUP}}
    page.evaluate(f"statuses => {VIEWER}.setStatuses(statuses)", statuses)
    assert (view(page), box(page, "large").bounding_box()) == before
    assert "failed · 3 ms" in box(page, "large").inner_text() and "would run" not in page.inner_text("body")
    assert MARKUP in page.inner_text(".graph-details")
    longer = json.dumps(describe(analyze(SHOP + "more = large |> head(1)").graph))
    page.evaluate(f"graph => {VIEWER}.setGraph(JSON.parse(graph))", longer)
    assert (view(page), selected(page)) == (before[0], "large") and "more" in names(page, ".related")


def test_tpch_opens_readable_with_arrows_that_can_be_told_apart(page, draw):
    draw((ROOT / "pipelines/tpch.ply").read_text())
    assert 13 * view(page)["a"] >= 11
    ends = page.eval_on_selector_all(
        ".graph-arrow .line",
        "all => all.flatMap(line => [0, 1e9].map(at => line.getPointAtLength(at)).map(({x, y}) => [x, y]))",
    )
    assert len(ends) == 2 * 101
    assert min(abs(x - a) + abs(y - b) for n, (x, y) in enumerate(ends) for a, b in ends[:n]) >= 4
    crossing_a_box = """all => {
        const boxes = [...document.querySelectorAll('.graph-box')]
            .map(box => [box.offsetLeft, box.offsetTop, box.offsetWidth, box.offsetHeight]);
        const inside = ({x, y}) => boxes.some(([l, t, w, h]) => x > l + 2 && x < l + w - 2 && y > t && y < t + h);
        const points = line => [...Array(20).keys()].map(n => line.getPointAtLength(line.getTotalLength() * n / 20));
        return all.filter(line => points(line).some(inside)).length
    }"""
    assert page.eval_on_selector_all(".graph-arrow .line", crossing_a_box) == 0


def test_a_phone_in_dark_mode(page, draw):
    page.set_viewport_size({"width": 390, "height": 700})
    page.emulate_media(color_scheme="dark")
    draw(SHOP)
    page.fill("[type=search]", "large.csv")
    page.keyboard.press("Enter")
    assert is_on_screen(page, "large.csv") and page.is_visible(".graph-details")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    shades = "box => ['backgroundColor', 'color'].map(part => +getComputedStyle(box)[part].match(/\\d+/)[0])"
    background, text = box(page, "large").evaluate(shades)
    assert background < 60 and text > 200


def test_users_text_stays_text(page, draw):
    draw(f"# {MARKUP}\nconstructor = read_csv({MARKUP!r}) |> mutate(`{MARKUP}` = 1)")
    box(page, "constructor").click()
    assert page.inner_text(".graph-details").count(MARKUP) >= 4 and not page.locator("img").count()


@pytest.mark.parametrize(("output", "fonts"), [("g.html", "--sans: serif; --mono: serif"), ("g.svg", "")])
def test_labels_fit_their_boxes_in_any_font(page, draw, output, fonts):
    draw(
        f'{"W" * 24} = read_csv("orders.csv") |> mutate({"M" * 30} = 1, 売上高の合計金額 = 2)',
        "--columns",
        output=output,
    )
    if fonts:
        page.evaluate("fonts => document.documentElement.style = fonts", fonts)
        page.evaluate(f"() => {VIEWER}.setStatuses({{'orders.csv': {{status: 'ran'}}}})")
    spare = page.evaluate("""[
        ...[...document.querySelectorAll('.graph-box > *')].map(label => label.clientWidth - label.scrollWidth),
        ...[...document.querySelectorAll('.node text')].map(label => {
            const text = label.getBBox(), outline = label.closest('.node').querySelector('path, polygon').getBBox();
            return Math.min(text.x - outline.x, outline.x + outline.width - text.x - text.width);
        }),
    ]""")
    assert len(spare) >= 6 and min(spare) >= 0


def test_a_thousand_nodes(page, tmp_path):
    steps = "".join(f"t{n + 1} = t{n - n % 3} |> where(x > least)\n" for n in range(1000))
    graph = describe(analyze(f'param least = 1\nt0 = read_csv("a.csv")\n{steps}').graph)
    (tmp_path / "g.html").write_text(viewer.page_of(graph, {"t700": {"status": "failed"}}, "p.ply"), encoding="utf-8")
    page.goto((tmp_path / "g.html").as_uri())
    assert len(names(page)) == 1003 and is_on_screen(page, "t700")
    page.fill("[type=search]", "t998")
    assert is_on_screen(page, "t998")


def test_a_path_too_long_to_lay_out_is_still_listed(page, draw):
    draw(SHOP)
    page.evaluate("""() => {
        const box = n => ({name: `t${n}`, title: `t${n}`, kind: 'table', caption: 'table'});
        const boxes = [...Array(4000).keys()].map(box), arrows = boxes.slice(1).map((_, n) => [n, n + 1, 'data']);
        PyPlyneGraph.of(document.querySelector('.graph-viewer')).setGraph({boxes, arrows});
    }""")
    assert page.evaluate("['box', 'arrow'].map(each => document.querySelectorAll(`.graph-${each}`).length)") == [
        4000,
        3999,
    ]


def test_an_embedded_graph_is_readable_without_scripts(browser):
    html = viewer.embed(describe(analyze(SHOP).graph), {"large": {"status": "failed"}})
    with browser.new_page(java_script_enabled=False) as page:
        page.set_content(f"<style>{viewer.stylesheet()}</style>{html}<script>{viewer.script()}</script>")
        assert page.locator("svg text", has_text="failed").is_visible()
