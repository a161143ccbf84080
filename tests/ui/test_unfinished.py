# ruff: noqa: F401, F811
"""Runs that haven't ended, or never did."""

import subprocess
import sys

import pytest

from pyplyne.batch.execution import Execution
from pyplyne.runner.record import NodeRecord
from pyplyne.ui.routes import ProjectPages
from tests.batch.conftest import start
from tests.batch.processes import until

KEY = "made-up-Zk81qrT7"
URL = '"http://127.0.0.1:1/a.json"'


@pytest.mark.parametrize(
    "source",
    [
        f'read_json({URL}, headers={{"Odd": "{KEY}"}})',
        f'k = "{KEY}"\nread_json({URL}, headers={{"Odd": f"Bearer {{k}}"}})',
        f'param k = "{KEY}"\nread_json({URL}, headers={{"Odd": k, "Other": helper.same(1)}})',
        f'param k = "{KEY}"\nread_json({URL}, headers=helper.same({{"Odd": helper.same(k)}}))',
        f'h = {{}}\nh.update({{"Odd": "{KEY}"}})\nread_json({URL}, headers=h)',
        f'o = {{"headers": {{"Odd": "{KEY}"}}}}\nread_json({URL}, **o)',
        f'fetch = k => read_json({URL}, headers={{"Odd": k}})\nt = fetch("{KEY}")',
        f'fetch = u => read_json(u, headers={{"Odd": "{KEY}"}})\nt = fetch({URL})',
        f"[read_json({URL}, headers={{'Odd': k}}) for k in ['{KEY}']]",
        f'k = "{KEY}"\nread_database("t", f"postgresql://me:{{k}}@127.0.0.1:1/db")',
        f'k = "{KEY}"\nread_csv("s3://b/a.csv", storage_options={{"secret": k, "endpoint_url": "http://127.0.0.1:1"}})',
    ],
)
def test_a_credential_is_masked_before_the_run_comes_to_it(project, monkeypatch, source):
    project.write(f"import helper\n{source}\n", helper_py="def same(x):\n    return x\n")
    pages, seen = ProjectPages(str(project.folder)), []

    def look_and_stop(execution):
        [lock] = project.folder.glob(".pyplyne/locks/*")
        started = pages.answer("/", {})[1].partition("started=")[2].partition('"')[0]
        seen.extend([lock.read_text(), pages.answer("/run", {"pipeline": "p.ply", "started": started})[1]])
        raise KeyboardInterrupt

    monkeypatch.setattr(Execution, "execute", look_and_stop)
    project.run(exit=130)
    seen.append(pages.answer("/run", {"pipeline": "p.ply", "id": "1"})[1])
    assert len(seen) == 3 and all("read_" in text and KEY not in text for text in seen)
    assert KEY.encode() not in (project.folder / ".pyplyne/history.db").read_bytes()


def test_an_error_quotes_no_credential_that_the_run_had_yet_to_use(project):
    project.write(f'fetch = k => read_json({URL}, headers={{"Odd": k}})\nprint(1 // 0, fetch("{KEY}"))\n')
    [error] = project.run(exit=1).record["errors"]
    assert "1 // 0" in error["display"] and KEY not in str(error)


def test_a_check_says_itself_whether_it_warns(project):
    project.write('df {"x": [1]} |> check(x > 1, "same", warn=True) |> check(x > 2, "same")\n')
    [node] = project.run(exit=1).record["nodes"]
    assert [check["warns"] for check in node["checks"]] == [True, False]
    page = ProjectPages(str(project.folder)).answer("/run", {"pipeline": "p.ply", "id": "1"})[1]
    table = page.partition('id="checks"')[2].partition("</table>")[0]
    assert (table.count(">warning<"), table.count(">failed<")) == (1, 1)
    old = node | {"checks": [{"message": "m", "failures": 1}]}
    assert [NodeRecord.from_json(old | {"status": each}).checks[0].warns for each in ("ran", "failed")] == [True, False]


def test_pages_work_after_a_death_in_the_middle_of_a_commit(project):
    project.write("x = 1\n")
    project.run()
    path = project.folder / ".pyplyne/history.db"
    script = """import os, sqlite3, sys
db = sqlite3.connect(sys.argv[1])
db.executescript("pragma journal_mode = persist; pragma cache_size = 1")
db.execute("update runs set summary = zeroblob(1000000)")
os._exit(0)"""
    before = path.read_bytes()
    subprocess.run([sys.executable, "-S", "-c", script, path], check=True)
    assert path.read_bytes() != before
    status, text = ProjectPages(str(project.folder)).answer("/run", {"pipeline": "p.ply", "id": "1"})
    assert status == 200 and "run 1 of 1" in text


def test_a_run_is_shown_while_it_waits_for_its_lock(project, start):
    project.write('import time\nprint("held", flush=True)\ntime.sleep(100)\n')
    first, pages = start("run", "p.ply"), ProjectPages(str(project.folder))
    until(lambda: "Running now" in pages.answer("/", {})[1])
    assert first.stdout.readline() == "held\n"
    second = start("run", "p.ply", "--wait")
    assert "waiting" in second.stderr.readline()
    for path in ("/", "/runs"):
        assert f"another run (process {first.pid})" in pages.answer(path, {})[1]
    second.kill()
    second.wait()
    assert 'id="waiting"' not in pages.answer("/", {})[1]
    first.kill()
    first.wait()
    project.write("x = 1\n")
    project.run()
    assert not list(project.folder.glob(".pyplyne/locks/*"))
    killed = pages.answer("/run", {"pipeline": "p.ply", "id": "1"})[1]
    assert "<dd>unknown</dd>" in killed
