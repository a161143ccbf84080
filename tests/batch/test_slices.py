import pytest

SOURCE = """
param d: date = "2024-01-01"
param n = 1
until = d + days(1)
df {{"day": [d], "k": [n]}} |> write_database("t", "sqlite:///a.db", {})
"""


@pytest.mark.parametrize(
    ("options", "verdict"),
    [
        ("replace_where = day == d", "apart"),
        ("replace_where = d == day and k > 0", "apart"),
        ("replace_where = d <= day < d + days(1)", "apart"),
        ("replace_where = day >= d and day < until", "apart"),
        ("replace_where = day == d or k is None", "in order"),
        ("replace_where = day.day in [d.day, d.day + 10]", "apart"),
        ("replace_where = day - d == days(0)", "in order"),
        ('mode="merge", on=k', "in order"),
        ('mode="history", on=k, as_of=d', "in order"),
        ("replace_where = d <= day <= until", "refused"),
        ("replace_where = day >= d", "refused"),
        ("replace_where = day.year == d.year", "refused"),
        ("replace_where = day == d or k == n", "refused"),
        ("replace_where = k % 2 == n and day is not None", "refused"),
    ],
)
def test_a_backfill_knows_which_slices_clash(options, verdict, project, cli):
    project.write(SOURCE.format(options))
    done = cli("backfill", "p.ply", "--over", "d=2024-01-01..2024-01-02", "-j", 2)
    said = done.stdout + done.stderr
    assert (done.returncode != 0) == ("would both replace the same rows of t" in said) == (verdict == "refused"), said
    assert ("one at a time" in said) == (verdict == "in order")
    assert (project.folder / "a.db").exists() == (verdict != "refused")
