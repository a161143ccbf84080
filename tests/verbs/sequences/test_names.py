"""Only the program's own variables can clash with a field or a column."""

import math

import pandas as pd
import pyarrow as pa
import pytest

import pyplyne
from pyplyne.session.variables import Variables


@pytest.mark.parametrize("name", ["__name__", "__builtins__", "__doc__", "__file__", "Ellipsis", "copyright"])
@pytest.mark.parametrize("step", ["seq t |> filter({} == 1)", "df t |> where({} == 1) |> to_rows()"])
def test_pythons_own_names_give_way(name, step):
    session = pyplyne.PyPlyneSession({"rows": [{name: 1}, {name: 2}]})
    session.run("t = rows")
    assert session.run(step.format(name)).result == [{name: 1}]


def test_functions_are_filtered_by_name():
    source = 'import math\nseq [math.sqrt, math.cos] |> filter(__name__ == "cos")'
    assert pyplyne.run(source).result == [math.cos]


def test_such_a_name_clashes_once_the_program_binds_it():
    with pytest.raises(NameError, match="both a field and a variable"):
        session = pyplyne.PyPlyneSession()
        session.run("__version__ = 2")
        session.run('seq [{"__version__": 1}] |> map(__version__)')


def test_a_notebooks_own_names_give_way():
    session, notebook = pyplyne.PyPlyneSession(), {"In": [""], "Out": {}}
    session.variables = Variables(session.env | notebook, notebook)
    assert session.run('seq [{"In": 9, "Out": 17}] |> map(Out - In)').result == [8]


@pytest.mark.parametrize("make", [pd.DataFrame, pa.table, pa.record_batch])
def test_another_librarys_table_gives_way_and_gives_its_rows(make):
    assert pyplyne.run("seq n |> map(n + 1)", {"n": make({"n": [1, 2]})}).result == [2, 3]
