"""A helper's generator, property or operator is unknown Python too, though no call shows."""

import pytest

from pyplyne import run_file

HELPER = """
import polars as pl
def lines(path): yield from open(path)
def rewriting():
    open("in.csv", "w").write("x\\n100\\n")
    yield 1
class Output:
    looks = 0
    @property
    def text(self):
        self.looks += 1
        return open("out.csv").read()
    def __add__(self, other): return self.text
output = Output()
def digits(n): pl.Config.set_float_precision(n)
"""
WRITE = 'read_csv("in.csv") |> write_csv("out.csv")'


@pytest.mark.parametrize("sizes", ["as they are", "all large"], indirect=True)
@pytest.mark.parametrize(
    "source",
    [
        f'g = h.lines("out.csv")\n{WRITE}\nr = list(g)',
        f"o = h.Output()\n{WRITE}\nr = o.text",
        f"o = h.Output()\n{WRITE}\nr = o + 1",
        f"{WRITE}\nr = h.output.text, h.output.looks",
        'g = h.rewriting()\nt = read_csv("in.csv")\nn = [x for x in g]\nr = t |> to_rows()',
    ],
)
def test_it_runs_in_program_order(project, sizes, monkeypatch, source):
    monkeypatch.chdir(project.folder)
    project.write(f"import h\n{source}\nprint(r)", h_py=HELPER)
    for n in (1, 2):
        project.write(in_csv=f"x\n{n}\n", h_py=HELPER)
        found = project.run().stdout
        project.write(in_csv=f"x\n{n}\n", h_py=f"{HELPER}# {n}")
        assert found == run_file("p.ply").stdout


def test_it_waits_for_an_earlier_check(project):
    source = 'import h\ng = h.rewriting()\ndf {"x": [0]} |> check(x > 0, "bad")\nn = list(g)'
    project.write(source, h_py=HELPER, in_csv="x\n1\n")
    project.run(exit=1)
    assert project.read("in.csv") == "x\n1\n"


def test_a_target_needs_the_loop_that_writes_its_input(project):
    project.write('import h\ng = h.rewriting()\nn = list(g)\nr = read_csv("in.csv")', h_py=HELPER, in_csv="x\n1\n")
    assert project.value("r") == [{"x": 100}]


def test_plain_data_from_python_ends_no_pass(project):
    source = f'import json\nc = json.load(open("c.json"))\n{WRITE}\ndf {{"n": [c["n"]]}} |> write_csv("n.csv")'
    project.write(source, c_json='{"n": 1}', in_csv="x\n1\n")
    assert "pass 2" not in project.run("--explain").stderr


def test_a_tables_text_follows_polars_settings(project, cli):
    project.write('import h\nparam n = 1\nh.digits(n)\nt = df {"x": [0.123456]}\nr = str(t)', h_py=HELPER)
    assert ["0.123" in cli("run", "p.ply", "-t", "r", "-p", f"n={n}").stdout for n in (1, 3)] == [False, True]
