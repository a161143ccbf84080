from pyplyne import PyPlyneSession
from pyplyne.interactive.console import Console


def test_only_the_names_are_left_in_a_session():
    session = PyPlyneSession()
    before = set(session.env)
    result = session.run('t, (n, *rest) = df {"x": [1, 2]}, (1, 2, 3)')
    assert result.shapes == {"t": "df", "rest": "seq"}
    assert set(session.env) - before <= {"t", "n", "rest", "__builtins__"}
    assert session.run("t |> where(x > n) |> to_rows()").result == [{"x": 2}]


def test_a_failure_binds_no_name_and_leaves_its_traceback():
    console = Console()
    assert console.command(":traceback") == "nothing has failed yet"
    assert not console.session.run("a, b = range(3)", raise_on_error=False).ok
    assert "a" not in console.session.env
    console.session.run("a, b = range(2)")
    assert console.continued("|> print") == "|> print"
    assert console.command(":traceback").endswith("ValueError: too many values to unpack (expected 2)")
    assert "a, b = range(3)" in console.command(":traceback")


def test_a_module_gives_its_parts_one_at_a_time(tmp_path):
    (tmp_path / "m.ply").write_text("a, b = [print('once'), 2]\n")
    (tmp_path / "p.ply").write_text("import m\nx = m.a\n")
    session = PyPlyneSession()
    assert session.load_file(tmp_path / "p.ply").stdout == "once\n"
    later = session.run("m.b")
    assert (later.result, later.stdout, later.shapes) == (2, "", {})
