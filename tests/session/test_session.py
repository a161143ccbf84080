import gc
import io
import sys
import threading
import traceback
import weakref
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import polars as pl
import pytest

from pyplyne import PyPlyneExecutionResult, PyPlyneParseError, PyPlyneSession, run, run_file

SALES = 'sales = df {"shop": ["a", "b", "a"], "n": [5, 1, 7]}'


@pytest.fixture
def session(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return PyPlyneSession()


def attempt(session, source, filename=None):
    return session.run(source, filename, raise_on_error=False)


def test_a_result_has_the_value_the_output_and_the_shapes():
    result = run('import sys\nxs = seq [1, 2]\nprint("out")\nprint("err", file=sys.stderr)\nxs |> map(_ * 2)')
    assert isinstance(result, PyPlyneExecutionResult)
    assert (result.ok, result.result, result.stdout, result.stderr) == (True, [2, 4], "out\n", "err\n")
    assert (result.error, result.phase, result.traceback, result.filename) == (None, None, "", "<pyplyne>")
    assert result.shapes == {"xs": "seq", "_": "seq"}


def test_snippets_are_numbered(session):
    assert [session.run("1").filename for _ in range(2)] == ["<pyplyne-session:1>", "<pyplyne-session:2>"]


def test_imports_values_and_shapes_are_kept(session):
    session.run(f"import math\n{SALES}\nlimit = 4")
    session.run("big = sales |> where(n > limit)")
    assert session.run("math.sqrt(big.height * 2)").result == 2
    assert session.symbol_kinds == {"sales": "df", "big": "df"}


def test_context_gets_its_shapes_and_is_not_changed():
    context = {"t": pl.DataFrame({"n": [1, 2]}), "p": pd.DataFrame({"n": [3]}), "xs": [1, 2], "s": "text", "d": {}}
    assert PyPlyneSession(context).symbol_kinds == {"t": "df", "p": "df", "xs": "seq"}
    source = "t = t |> concat(p |> where(n > 0)) |> summarize(n = sum(n))\n(t.item(), xs |> map(_ + 1))"
    assert run(source, context).result == (6, [2, 3])
    assert list(context) == ["t", "p", "xs", "s", "d"] and context["t"].height == 2


def test_shapes_follow_changes_made_through_env(session):
    session.run("a = seq [1]\nb = seq [2]")
    session.env["a"] = pl.DataFrame({"n": [1]})
    del session.env["b"]
    assert session.run("a |> select(n)", store_result=False).shapes == {"a": "df"}


def test_the_last_expression_becomes_underscore(session):
    session.run("[1, 2, 3]")
    assert session.run("_ |> filter(_ > 1)").result == [2, 3]
    assert session.run("x = 5").result is None
    assert session.run("99", store_result=False).result == 99
    assert session.run("len(_)").shapes == {}
    assert session.run("_ + 1").result == 3


def test_getters(session):
    session.run(f"{SALES}\nlater = defer sales |> head(1)\nxs = seq [1]\nn = 3")
    assert (session.get("n"), session.get("nope", default=None), session.get_seq("xs")) == (3, None, [1])
    assert (session.get_df("sales").height, session.get_df("later").height) == (3, 1)
    with pytest.raises(KeyError, match="no value named 'x'"):
        session.get("x")
    with pytest.raises(TypeError, match="'xs' is not a Polars DataFrame"):
        session.get_df("xs")
    for name in ("sales", "n"):
        with pytest.raises(TypeError, match=f"'{name}' is not a sequence"):
            session.get_seq(name)


@pytest.mark.parametrize(
    ("bad", "phase", "kind"),
    [("y = (", "parse", PyPlyneParseError), ("xs |> where(n > 1)", "compile", SyntaxError)],
)
def test_a_snippet_that_does_not_compile_changes_nothing(session, bad, phase, kind):
    session.run("xs = seq [1]")
    result = attempt(session, f'print("ran")\nfresh = seq [2]\n{bad}')
    assert (result.ok, result.phase, result.stdout, result.shapes) == (False, phase, "", {"xs": "seq"})
    assert isinstance(result.error, kind) and "fresh" not in session.env
    with pytest.raises(kind):
        session.run(bad)


def test_a_failed_snippet_keeps_what_came_before(session):
    session.run("b = seq [0]")
    result = attempt(session, 'a = seq [1]\nprint("so far")\nb = df 1 / 0\nc = seq [3]')
    assert (result.phase, result.stdout, result.shapes) == ("runtime", "so far\n", {"a": "seq", "b": "seq"})
    assert (result.diagnostic.span.line, result.diagnostic.node, session.get("b")) == (3, "b", [0])
    assert "b = df 1 / 0" in result.traceback and "session.py" not in result.traceback


def test_a_raised_error_keeps_its_type_and_shows_the_line(session):
    with pytest.raises(ZeroDivisionError) as caught:
        session.run("x = 1\ny = x / 0")
    assert "line 2, in <module>\n    y = x / 0" in "".join(traceback.format_exception(caught.value))


def test_an_error_points_into_the_snippet_that_made_the_function(session):
    session.run("\ninvert = x => 1 / x", "cell.ply")
    for _ in range(300):
        attempt(session, "1 / 0")
    found = attempt(session, "invert(0)", "cell.ply").diagnostic.as_dict()
    assert (found["line"], found["source"]) == (2, "invert = x => 1 / x")


def test_a_late_error_points_at_the_verb_of_an_earlier_snippet(session):
    session.run('plan = defer df {"s": ["x"]}\n  |> mutate(n = int(s))')
    found = attempt(session, "plan |> collect()").diagnostic.as_dict()
    assert (found["filename"], found["line"]) == ("<pyplyne-session:1>", 2)


def test_exit_is_a_failure_but_an_interrupt_gets_through(session):
    assert isinstance(attempt(session, "import sys\nsys.exit(3)").error, SystemExit)
    with pytest.raises(KeyboardInterrupt):
        attempt(session, "import signal\nkept = 1\nsignal.raise_signal(signal.SIGINT)")
    assert session.run("kept").result == 1


def test_warnings_are_located(session):
    result = session.run(f'{SALES}\nsales |> check(n > 1, "too few", warn=True)')
    assert result.stderr.startswith("<pyplyne-session:1>:2:10: warning:") and "too few" in result.stderr


def test_secrets_stay_out_of_tracebacks(session):
    result = attempt(session, 'int("postgresql://ann:hunter2hunter2@db/shop")')
    assert "hunter2" not in result.traceback + result.diagnostic.display() + repr(result.diagnostic.as_dict())


def test_output_can_go_to_the_real_streams(session, capsys):
    assert session.run('print("seen")', capture_output=False).stdout == ""
    assert capsys.readouterr().out == "seen\n"


def test_sessions_in_different_threads_keep_their_output_apart(monkeypatch):
    monkeypatch.setattr(sys, "stdout", host := io.StringIO())
    meet = threading.Barrier(3, timeout=30).wait
    source = "meet()\nprint(me)\nmeet()"
    with ThreadPoolExecutor(2) as pool:
        results = [pool.submit(run, source, {"me": me, "meet": meet}) for me in "ab"]
        meet()
        print("host")
        meet()
    assert [result.result().stdout for result in results] == ["a\n", "b\n"]
    assert sys.stdout is host and host.getvalue() == "host\n"


def test_runs_are_serialised(session):
    session.run("import time\nn = 0")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(session.run, ["seen = n\ntime.sleep(0.002)\nn = seen + 1"] * 20))
    assert session.get("n") == 20


def test_a_snippet_may_run_another(session):
    session.env["again"] = lambda: session.run('print("inner")\n2').result
    result = session.run('print("outer")\nagain() + 1')
    assert (result.result, result.stdout) == (3, "outer\n")


def test_files_find_their_imports_and_take_parameters(tmp_path):
    (tmp_path / "fees_for_session.py").write_text("RATE = 3")
    (tmp_path / "p.ply").write_bytes(
        b"\xef\xbb\xbfimport fees_for_session\r\nparam n = 1\r\nn * fees_for_session.RATE * k"
    )
    assert run_file(tmp_path / "p.ply", {"k": 10}, params={"n": "2"}).result == 60
    with pytest.raises(FileNotFoundError):
        run_file(tmp_path / "missing.ply")


def test_a_module_runs_only_as_far_as_snippets_need_it(session, tmp_path):
    (tmp_path / "clean.ply").write_text('print("effect")\nxs = seq [print("xs"), 2]\nys = xs |> head(1)\nbad = 1 / 0')
    assert session.run("import clean").stdout == ""
    result = session.run("clean.xs |> filter(_ == 2)")
    assert (result.result, result.stdout) == ([2], "xs\n")
    assert session.run("clean.ys").stdout == ""
    assert attempt(session, "clean.bad").diagnostic.as_dict()["line"] == 4
    assert attempt(session, "clean.bad").phase == "runtime"
    session.run("clean = 5")
    assert session.run("clean + 1").result == 6


def test_a_module_gives_what_running_it_from_the_top_would(session, tmp_path):
    (tmp_path / "m.ply").write_text('xs = [1]\nn = len(xs)\nxs.append(2)\nt = df {"a": [0]}\nt |> check(a > 0, "zero")')
    session.run("import m")
    assert [session.run(name).result for name in ("m.xs", "m.n", "m.xs", "m.n")] == [[1, 2], 1, [1, 2], 1]
    assert "zero" in attempt(session, "m.t").diagnostic.message
    assert "zero" in attempt(session, "m.t").diagnostic.message


def test_a_name_from_a_module_is_a_variable(session, tmp_path):
    (tmp_path / "clean.ply").write_text("xs = seq [1, 2]\nys = seq [3]")
    assert not attempt(session, "from clean import xs as mine\n1 / 0\nfrom clean import ys").ok
    assert (session.get("mine"), session.get("ys", None), session.get("clean.ys")) == ([1, 2], None, [3])
    assert session.run("mine |> map(_ + 1)").result == [2, 3]


def test_a_long_session_does_not_grow(session):
    def blocks_after(count):
        for number in range(count):
            session.run(f"x = seq [{number % 5}] |> map(_ + 1)\nx")
        gc.collect()
        return sys.getallocatedblocks()

    before = blocks_after(300)
    assert blocks_after(1000) - before < 1000


def test_a_glob_passes_over_what_the_snippet_itself_writes(session, tmp_path):
    (tmp_path / "a.csv").write_text("n\n1\n")
    session.run('name = "all"')
    source = 'read_csv("*.csv") |> write_csv(f"{name}.csv")'
    assert [session.run(source).result.height for _ in range(2)] == [1, 1]
    assert session.run('read_csv("*.csv").height').result == 2


def test_a_misspelt_parameter_is_refused():
    with pytest.raises(ValueError, match="did you mean `limit`"):
        run("param limit = 1", params={"limt": 2})


def test_a_deleted_value_is_freed(session):
    table = weakref.ref(session.run(f"{SALES}\nsales", store_result=False).result)
    del session.env["sales"]
    gc.collect()
    assert table() is None


def test_a_snippet_that_wraps_standard_output_does_no_lasting_harm(session, capsys):
    session.run('import sys, types\nsetattr(sys, "stdout", types.SimpleNamespace(write=sys.stdout.write))')
    assert session.run('print("next")').stdout == "next\n"
    print("host")
    assert capsys.readouterr().out == "host\n"


def test_a_function_sees_a_variable_that_a_later_snippet_binds(session):
    session.run(f"{SALES}\nlarge = t => df t |> where(n > limit)")
    assert session.run("limit = 4\nlarge(sales).height").result == 2


def test_a_file_that_failed_to_be_read_can_be_written_over(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text("x,y\n" + "1,2\n" * 100_000 + "late,2\n")
    session = PyPlyneSession()
    failed = session.run('t = read_csv("a.csv", schema={"x": int, "y": int})', raise_on_error=False)
    assert session.run('df {"x": [1]} |> write_csv("a.csv")').ok and not failed.ok
    assert (tmp_path / "a.csv").read_text() == "x\n1\n"
