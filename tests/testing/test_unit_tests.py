import gzip
from datetime import date, datetime
from decimal import Decimal

import polars as pl
import pytest

from pyplyne.plan.frames import notations_in
from pyplyne.testing import unit_tests
from pyplyne.testing.tables import Fixture
from tests.inprocess import command

SHOP = """
param least = 0
orders = read_csv("orders.csv")
priced = orders
  |> check(id is not None, "no id")
  |> mutate(net = amount * rate, shop = name.upper(), year = day.year)
  |> check(net > 0, "no net")
  |> check(amount >= 0, "an amount is negative")
totals = priced |> where(amount >= least) |> group_by(region) |> summarize(total = sum(amount), mean = mean(amount))
totals |> write_csv("out/totals.csv")
totals |> write_database("totals", "sqlite:///s.db")
n = len(totals)
"""
REAL = "id,region,amount,rate,name,day\n1,x,100,0.5,a,2024-01-01\n"
GIVEN = 'given.orders = "region,amount\\nnorth,5\\nnorth,7\\nsouth,1"\n'


@pytest.fixture
def check(project):
    def check(body, *arguments, exit=0):
        project.write(tests__a_toml=f'[[test]]\nname = "one"\npipeline = "p.ply"\n{body}\n')
        before = set(project.folder.rglob("*"))
        done = command("test", *arguments, cwd=project.folder)
        assert done.returncode == exit, done.stdout + done.stderr
        assert set(project.folder.rglob("*")) == before
        return done.stdout + done.stderr

    project.write(SHOP)
    return check


@pytest.mark.parametrize("real", [True, False])
@pytest.mark.parametrize(
    ("body", "shown"),
    [
        ('expect.totals = "total,region\\n1,south\\n12,north"', None),
        ('expect.totals = """\n  region, mean\n  north, 6\n  south, 1.0000000001\n"""', None),
        ('expect."out/totals.csv" = "total\\n12\\n1"\nexpect.n = 2', None),
        ('params = { least = 2 }\nexpect.totals = "region\\nnorth"', None),
        ('params = { least = 20 }\nexpect.totals = "region"', None),
        ('expect.priced = "id,net,shop\\n,,\\n,,\\n,,"', None),
        ('expect.totals = "total\\n12\\n1"\nordered = true', None),
        ('expect.totals = "total\\n1\\n12"\nordered = true', "another order, from row 1"),
        ('expect.totals = "total\\n12\\n1\\n1"', "1 row expected but not found\n      total\n      1\n"),
        ('expect.totals = "total\\n12"', "1 row found but not expected"),
        ('expect.totals = "total\\n12.4\\n1"', "12.4"),
        ('expect.totals = "total\\ntwelve\\n1"', "twelve"),
        ('expect.totals = "mean\\n6.001\\n1"', "6.001"),
        ('expect.totals = "sum\\n12"', "has no column sum; it has region, total, mean"),
        ("expect.n = 3", "n is 2, and 3 was expected"),
        ('fails = "negative"', "but succeeded"),
    ],
)
def test_expectations(project, check, real, body, shown):
    if real:
        project.write(orders_csv=REAL)
    assert (shown or "1 passed") in check(GIVEN + body, exit=int(bool(shown)))


def test_checks_on_given_columns_hold(check):
    given = 'given.orders = "region,amount\\nnorth,-5"\n'
    check(given + 'fails = "is negative"')
    assert "failed in another way" in check(given + 'fails = "no id"', exit=1)
    assert "p.ply:8:6: error in priced: check failed" in check(given + 'expect.totals = "total\\n-5"', exit=1)
    check('given.orders = "id,amount\\n,5"\nfails = "no id"')


def test_given_columns_have_the_real_types(project, check):
    real = {"code": ["x"], "price": [Decimal("1.25")], "at": [datetime(2024, 1, 1)], "day": [date.min], "tags": [[1]]}
    pl.DataFrame(real).write_parquet(project.folder / "t.parquet")
    project.write('t = read_parquet("t.parquet")\nr = t |> mutate(c = code + "!", p = price * 3, h = at.hour)')
    given = 'given.t = "code,price,at,tags\\n12,0.1,2024-03-01,\\"[1, 2]\\""\n'
    check(given + 'expect.r = "c,p,h,tags,day\\n12!,0.3,0,\\"[1,2]\\","')
    check(given + 'expect.r = "p\\n0.301"', exit=1)
    assert "given.t: line 2: 'soon' in the column at" in check('given.t = "at\\nsoon"\nexpect.r = "h\\n0"', exit=2)


def test_whole_numbers_in_a_text_file_may_have_fractions(project, check):
    project.write(orders_csv=REAL)
    check('given.orders = "region,amount\\n7,1.5"\nexpect.totals = "region,total\\n7,1.5"')


def test_joins_modules_files_and_no_database(project, check):
    project.write(
        'from staging import orders\nusers = read_database("users", "postgresql://127.0.0.1:1/none")\n'
        "r = orders |> join(users, on=user, how='left') |> check(email != 0, 'x') |> select(id, city, email)\n"
        "rows = r |> to_rows()",
        staging_ply='orders = read_parquet("none.parquet")',
        tests__users_csv="user,city\n1,Oslo\n",
    )
    given = 'given.staging.orders = "id,user\\n7,1\\n8,2"\ngiven.users = "tests/users.csv"\n'
    check(given + 'expect.r = "id,city\\n7,Oslo\\n8,"\nexpect.rows = "id\\n7\\n8"')


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('expects.totals = "a"', "a.toml:4:1: error: a test has no key expects"),
        (GIVEN + 'expect.total = "a"', "a.toml:5:8: error: p.ply has no total"),
        ('given.order = "a"\nfails = "x"', "a.toml:4:7: error: p.ply has no order"),
        ('given.orders = "amuont\\n1"\nfails = "x"', "did you mean `amount`"),
        ('given.orders = "id,amount\\n1"\nfails = "x"', "4:7: error: given.orders: line 2 has 1 field(s)"),
        ('given.orders = "none.csv"\nfails = "x"', "there is no file none.csv"),
        ('given.orders = 5\nfails = "x"', "it is a table"),
        (GIVEN, "either expect or fails"),
        ('ordered = "yes"', "a.toml:4:1: error: ordered must be true or false"),
        ('params = { lest = 1 }\nfails = "x"', "a.toml:4:1: error"),
        ('given.orders = "a\nb"', "a.toml:4:18: error: this isn't TOML"),
        ('fails = "x"\n[[tests]]', "a.toml:5:3: error: unknown key tests"),
    ],
)
def test_mistakes_are_located(project, check, body, message):
    project.write(orders_csv=REAL)
    assert message in check(body, exit=2)


def test_choosing_tests_and_compiling_once(project, check, monkeypatch):
    loads, load = [], unit_tests.load
    monkeypatch.setattr(unit_tests, "load", lambda *given: loads.append(given) or load(*given))
    project.write(tests__deep__b_toml=f'\ufeff[[test]]\r\nname = "Two"\r\npipeline = "p.ply"\r\n{GIVEN}expect.n = 2')
    body = GIVEN + "expect.n = 2"
    assert "2 passed" in check(body) and len(loads) == 1
    for arguments in (["-k", "two"], ["tests/deep"], ["tests/deep/b.toml"], ["-C", "tests/deep"]):
        assert "ok     tests/deep/b.toml:1: Two\n1 passed" in check(body, *arguments)
    assert "no test matches" in check(body, "-k", "three", exit=2)


def test_a_new_project_has_a_test(tmp_path):
    command("init", "shop", cwd=tmp_path)
    done = command("test", "shop", cwd=tmp_path)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "1 passed, 0 failed")


def test_every_row_that_is_typed_counts(check):
    rows = 'given.orders = """\n region , amount\n a , 1\n\n " b", 2\n total, 3\n ,\n"""\n'
    check(rows + 'expect.orders = """\nregion,amount\na,1\n" b",2\ntotal,3\n,"""')
    check(rows + 'expect.orders = "region,amount\\na,1\\nb,2\\ntotal,3\\n,"', exit=1)


def test_a_check_after_python_is_skipped_too(project, check):
    source = 'import h\nt = read_csv("orders.csv")\n'
    source += 'r = df h.same(t) |> check(id > 0, "no id") |> check(amount > 0, "low")'
    project.write(source, h_py="def same(t):\n    return t\n", orders_csv=REAL)
    check('given.t = "amount\\n1"\nexpect.r = "amount\\n1"')
    check('given.t = "amount\\n0"\nfails = "low"')


@pytest.mark.parametrize("text", ["a,b\n5,x\n-1234,\n0,NA", "a,b\n1,007"])
def test_plain_text_is_typed_as_the_reader_types_it(text, tmp_path):
    (tmp_path / "t.csv").write_text(text)
    types = {"a": pl.Int64(), "b": pl.String()}
    typed, read = (Fixture(each, str(tmp_path)).as_given(types) for each in (text, "t.csv"))
    assert typed.equals(read) and notations_in(typed, types) == notations_in(read, types)


@pytest.mark.parametrize("writer", ['write_database("t", "sqlite:///s.db", ', 'write_delta("t", '])
@pytest.mark.parametrize("options", ['mode="merge", on=id', 'mode="history", on=["id"]', "replace_where = id > 1"])
def test_a_writer_refuses_given_rows_but_not_for_columns_left_out(project, check, writer, options):
    project.write(f'o = read_csv("o.csv")\no |> mutate(u = w) |> {writer}{options})', o_csv="id,v,w\n5,5,5\n")
    assert "can't write t" in check('given.o = "id,v\\n1,1\\n1,2"\nexpect.t = "v\\n1\\n2"', exit=1)
    check('given.o = "v\\n1\\n2"\nexpect.t = "v\\n1\\n2"')


def test_a_misspelt_column_where_the_real_ones_are_unknown(project, check):
    project.write('o = read_database("o", "sqlite:///s.db")\nt = o |> check(amount >= 0 and valid_to) |> select(id)')
    shown = check('given.o = "id,amout\\n1,-5"\nexpect.t = "id\\n1"', exit=2)
    assert "a.toml:4:" in shown and "did you mean `amount`" in shown
    check('given.o = "id,amout,amount,valid_from\\n1,-5,5,1"\nexpect.t = "id\\n1"')


@pytest.mark.parametrize("rows", ["a,10.5\nb,20\nTotal,30.6", "Total,30.6\na,10.5\nb,20"])
def test_a_given_row_that_is_nearly_a_total_is_a_row(rows):
    assert Fixture(f"k,n\n{rows}", ".").as_given({})["n"].sum() == pytest.approx(61.1)


def test_the_total_in_an_expected_file_is_compared(check, project):
    (project.folder / "e.csv").write_text("region,total\nnorth,12\nsouth,1\nTotal,13\n")
    assert "1 row expected but not found" in check(GIVEN + 'expect.totals = "e.csv"', exit=1)


@pytest.mark.parametrize(("name", "write"), [("a.ndjson", "ndjson"), ("a.ipc", "ipc"), ("a.jsonl.gz", "ndjson")])
def test_a_file_is_read_in_the_format_of_its_name(name, write, tmp_path):
    getattr(pl.DataFrame({"n": [1, 2]}), f"write_{write}")(plain := tmp_path / "plain")
    (tmp_path / name).write_bytes(gzip.compress(plain.read_bytes()) if name.endswith(".gz") else plain.read_bytes())
    assert Fixture(name, str(tmp_path)).as_given({})["n"].to_list() == [1, 2]
