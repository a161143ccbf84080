"""What a macro computes is part of the key of whatever calls it."""

import pytest

from tests.inprocess import command

FILL = "usual = 0\nor_usual = x => usual if x is None else x\nfill = x => or_usual(x)\n"


@pytest.mark.parametrize("argument", ["a = fill(a)", "across(numeric(), fill)", '**{c: fill(col(c)) for c in ["a"]}'])
def test_an_edit_reruns_its_users_and_nothing_else_does(tmp_path, argument):
    (tmp_path / "in.csv").write_text("k,a\nx,1\ny,\n")
    program = f'from rules import fill\nread_csv("in.csv") |> mutate({argument}) |> write_csv("out.csv")'
    (tmp_path / "p.ply").write_text(program)
    for rules, filled, is_cached in [
        (FILL, 0, False),
        (FILL + "# a remark\n", 0, True),
        (FILL.replace("= 0", "= 7"), 7, False),
        (FILL.replace("usual if", "usual - 1 if"), -1, False),
    ]:
        (tmp_path / "rules.ply").write_text(rules)
        done = command("run", "p.ply", cwd=tmp_path)
        assert (tmp_path / "out.csv").read_text() == f"k,a\nx,1\ny,{filled}\n"
        assert (" ran" not in done.stderr) == is_cached
