from tests.browser import browser, page  # noqa: F401
from tests.inprocess import command

MARKUP = "<img src=x onerror=alert(1)></svg><script>document.title=1</script>"
PROGRAM = f"""
param least = 0
param note = "{MARKUP}"
rows = read_csv("in.csv") |> check(x < 3, "large {MARKUP}", warn=True)
total = rows |> summarize(x = sum(x)) |> write_csv("total.csv")
sound = rows |> check(x > least, "too small")
sound |> write_csv("sound.csv")
"""


def test_the_page_in_a_browser(project, page):  # noqa: F811
    project.write(PROGRAM, in_csv="x\n1\n2\n3\n")
    project.run()
    project.run("--force")
    project.run("--force", "--keep-going", "-p", "least=2", exit=1)
    project.write("edited = 1\n")
    assert command("report", "p.ply", "-o", "out/r.html", cwd=project.folder).returncode == 0
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(address := (project.folder / "out/r.html").as_uri())

    def rows(table):
        return [row.locator("td").all_inner_texts() for row in page.locator(f"#{table} tbody tr").all()]

    def fill(name):
        return page.locator(f".graph .node:has(text:text-is('{name}')) :is(path, polygon)").first.get_attribute("fill")

    assert page.title() == "p.ply, run 3: failed" and fetched == [address]
    assert page.locator("img, script").count() == 0 and MARKUP in page.locator("header").inner_text()
    assert rows("checks") == [["rows", "warning", "1", f"large {MARKUP}"], ["sound", "failed", "2", "too small"]]
    steps = {name: (status, reason, count) for name, _, status, reason, count, *_ in rows("steps")}
    assert steps["total"] == ("ran", "forced", "1") and steps["sound.csv"] == ("skipped", "sound failed", "")
    assert len({fill("total"), fill("sound"), fill("sound.csv")}) == 3
    assert [bar.get_attribute("data-status") for bar in page.locator(".bar").all()] == ["ok", "ok", "failed"]
    assert "p.ply:6" in page.locator(".error").inner_text()
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 400


def test_a_pipeline_that_has_not_run(project):
    project.write("x = 1\n")
    done = command("report", "p.ply", "-o", "r.html", cwd=project.folder)
    assert done.returncode == 2 and "no runs" in done.stderr
