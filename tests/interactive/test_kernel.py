import os
import tempfile
import time
from xml.etree import ElementTree

import jupyter_kernel_test
import nbformat
import pytest
from nbclient import NotebookClient

from tests.interactive.front_ends import PATIENCE, execute

pytestmark = pytest.mark.usefixtures("installed_kernel")


class TestProtocol(jupyter_kernel_test.KernelTests):
    kernel_name = language_name = "pyplyne"
    file_extension = ".ply"
    code_hello_world = 'print("hello, world")'
    code_stderr = 'import sys\nprint("oops", file=sys.stderr)'
    code_generate_error = "1 / 0"
    code_inspect_sample = "where"
    completion_samples = ({"text": "read_parq", "matches": {"read_parquet"}},)
    complete_code_samples = ("1", "xs\n  |> map(_ * 2)", ":vars")
    incomplete_code_samples = ("xs |>", "f(1,", 'x = """a', "t |> group_by(a)")
    invalid_code_samples = ("1 +* 2",)
    code_execute_result = ({"code": "seq [1, 2] |> map(_ * 2)", "result": "[2, 4]"},)
    code_display_data = ({"code": ":graph", "mime": "image/svg+xml"},)
    test_pager = test_history = test_clear_output = None  # these are IPython's own features

    def test_an_interrupt_keeps_the_session(self):
        self.flush_channels()
        seen = []

        def interrupt_once_started(message):
            seen.append(message["msg_type"])
            if message["msg_type"] == "stream":
                time.sleep(0.3)
                self.km.interrupt_kernel()

        execute(self.kc, 'import polars as pl\nwide = defer df {"n": range(1_000_000)}')
        code = 'kept = 5\nprint("started", flush=True)\nwide.join(wide, how="cross").select(pl.all().hash().max())'
        reply = self.kc.execute_interactive(
            code, output_hook=interrupt_once_started, timeout=PATIENCE, stop_on_error=False
        )
        assert reply["content"]["ename"] == "KeyboardInterrupt" and "error" in seen
        assert execute(self.kc, "kept")["execute_result"][0]["data"] == {"text/plain": "5"}

    def test_figures_and_display(self):
        self.flush_channels()
        found = execute(self.kc, 'display(df {"n": [1]})\nimport IPython.display as d\nd.display(d.Markdown("*a*"))')
        table, text = (each["data"] for each in found["display_data"])
        assert "<table" in table["text/html"] and text["text/markdown"] == "*a*"
        for code, count in [
            ("from matplotlib.figure import Figure\nf = Figure()\naxes = f.subplots()\nf", 1),
            ("import matplotlib.pyplot as plt\nlines = plt.plot([1, 2])", 1),
            ("1", 0),
            ("plt.plot([1])\nplt.show()\nplt.plot([2])\nplt.show()", 2),
            ("figure, axes = plt.subplots()\nfigure", 1),
        ]:
            found = execute(self.kc, code)
            shown = [each["data"] for kind in ("display_data", "execute_result") for each in found.get(kind, ())]
            assert [data["image/png"][:5] for data in shown if "image/png" in data] == ["iVBOR"] * count, code

    def test_a_cached_call_is_made_once(self):
        self.flush_channels()
        folder = self.enterContext(tempfile.TemporaryDirectory())
        execute(self.kc, f"import os\nos.chdir({folder!r})")
        self.addCleanup(execute, self.kc, f"os.chdir({os.getcwd()!r})")
        code = "train = n => print('training') or n * 2\ncache train(21)"
        first, second = (execute(self.kc, code) for _ in range(2))
        assert "".join(each["text"] for each in first["stream"]) == "training\n" and not second.get("stream")
        assert second["execute_result"][0]["data"] == {"text/plain": "42"}

    def test_input_comes_from_the_front_end(self):
        self.flush_channels()
        found = execute(self.kc, 'input("name? ")', allow_stdin=True, stdin_hook=lambda _: self.kc.input("Ann"))
        assert found["execute_result"][0]["data"] == {"text/plain": "'Ann'"}


def executed(folder, kernel_name, *cells):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    resources = {"metadata": {"path": str(folder)}}
    NotebookClient(
        notebook, kernel_name=kernel_name, allow_errors=True, timeout=PATIENCE, resources=resources
    ).execute()
    return [cell.outputs for cell in notebook.cells]


def test_a_notebook(tmp_path):
    (tmp_path / "sales.csv").write_text("<i>shop</i>,amount\n<script>,5\nb,1\n")
    (tmp_path / "fees.py").write_text("LEAST = 2")
    _, [table], [error], [exited], [plan], [graph] = executed(
        tmp_path,
        "pyplyne",
        'import fees\nsales = read_csv("sales.csv")',
        "big = sales\n  |> where(amount > fees.LEAST)\nbig",
        "big\n  |> select(amont)",
        "import sys\nsys.exit(1)",
        "defer big",
        ":graph",
    )
    html = table.data["text/html"]
    assert "<td>5</td>" in html and "&lt;script&gt;" in html and "<script>" not in html and "<i>" not in html
    assert error.traceback[0].startswith("<cell 3>:2:") and "did you mean `amount`?" in error.traceback[-1]
    assert exited.ename == "SystemExit" and plan.data["text/plain"].startswith("deferred table")
    assert {"sales.csv", "sales", "big"} <= set(ElementTree.fromstring(graph.data["image/svg+xml"]).itertext())


def test_the_magic_shares_variables_with_a_python_notebook(tmp_path):
    _, [piped], [seen], [error], [again] = executed(
        tmp_path,
        "python3",
        "%load_ext pyplyne\nimport polars as pl\nsales = pl.DataFrame({'n': [1, 5]})\nlimit = 2\nxs = [1, 2]",
        "%%ply\nbig = sales |> where(n > limit)\nxs |> map(_ * limit)",
        "sales = [{'n': 9}]\n(big.height, _)",
        "%%ply\nsales |> where(n > 1)",
        "%ply sales |> map(n)",
    )
    assert [output.data["text/plain"] for output in (piped, seen, again)] == ["[2, 4]", "(1, [2, 4])", "[9]"]
    assert ":2:10: error: where is a df verb, but the current pipeline is seq" in error.traceback[0]
