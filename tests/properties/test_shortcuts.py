"""Each shortcut is taken in some run that is held to plain execution."""

import pytest

from pyplyne.plan.operations import Join, Scan
from pyplyne.plan.rewrites import Rewrite
from tests.properties.inputs import TABLES
from tests.properties.oracle import hold
from tests.properties.programs import History, Run

LARGE, STAGED, KEPT = ("LARGE_TABLE_BYTES", "JOIN_SIZE_RATIO"), ("STAGED_TABLE_BYTES",), ("KEPT_TABLE_BYTES",)
IN_PARTS = (*LARGE, "BATCH_ROWS", "MANY_GROUPS", "HELD_BYTES")
TINY_BUDGET = ("STEP_SHARE", "BATCH_ROWS")
TOTALS = 'group_by(k) |> summarize(v = sum(v)) |> write_csv("out/1.csv")'
TWO_AGGREGATES = ["{t} |> " + TOTALS, '{t} |> group_by(s) |> summarize(x = max(x)) |> write_csv("out/2.csv")']
TOP = 't2 |> group_by(k) |> summarize(x = {x}) |> arrange(desc(x)) |> head(2) |> write_csv("out/1.csv")'
JOINED = 't2 |> join(df {"k": [1, 2, 2], "w": [3, 4, 5]}, on=k)'
UNUSED_SUM = (
    "group_by(k) |> summarize(x = max(x), v = sum(v)) |> arrange(desc(x), k) |> head(1) |> select(k, x)"
    ' |> write_csv("out/1.csv")'
)
NEW_FILE = [Run(tables={"in/3.csv": (1, None)})]
LIMITS = [Run(limit=limit) for limit in (1, 2, 3)]


def example(lines, lowered=(), then=(), surprise=None):
    return History(lines, [Run(tables=dict.fromkeys(TABLES, (0, surprise))), *then], lowered)


def both(table):
    return [line.format(t=table) for line in TWO_AGGREGATES]


EXAMPLES = [
    ({Rewrite.TOP_ROWS}, example([TOP.format(x="coalesce(max(k), 0) / 2")], LARGE)),
    ({(Rewrite.RERUN, "without", "unordered top rows")}, example([TOP.format(x="count() * 0.0")], LARGE)),
    ({Rewrite.EARLY_AGGREGATION}, example([f"{JOINED} |> {TOTALS}"], LARGE)),
    (
        {Rewrite.RERUN, (Rewrite.RERUN, "without", "early aggregation"), "success"},
        example(
            ['t2 |> join(df {"k": [99]}, on=k) |> summarize(v = sum(big * 2)) |> write_csv("out/1.csv")'],
            LARGE,
            surprise="huge",
        ),
    ),
    (
        {Rewrite.LATE_ROWS, Rewrite.COMPUTED_FIRST},
        example(['t0 |> arrange(desc(v)) |> distinct(k) |> write_csv("out/1.csv")'], (*LARGE, "DROPPED_SHARE")),
    ),
    ({Rewrite.RANGES}, example(['t2 |> arrange(desc(x), s) |> drop(tags) |> write_csv("out/1.csv")'], IN_PARTS)),
    ({Rewrite.PARTITIONS}, example([f"t2 |> mutate(v = lag(v), by=k, order=d) |> {TOTALS}"], IN_PARTS)),
    (
        {Rewrite.KEY_CODES},
        example(
            [both("t0")[1], 't0 |> group_by(s, k, code) |> summarize(x = median(v)) |> write_csv("out/1.csv")'], LARGE
        ),
    ),
    *(
        ({Rewrite.NUMBERED, (Rewrite.NUMBERED, "step", step), "success"}, example([line], TINY_BUDGET))
        for step, line in [
            ("join", f'{JOINED} |> drop(tags) |> write_csv("out/1.csv")'),
            ("aggregate", f"t0 |> {TOTALS}"),
            ("distinct", 't2 |> distinct(k) |> drop(tags) |> write_csv("out/1.csv")'),
        ]
    ),
    (
        {Rewrite.PARTITIONS, "success"},
        example(['t2 |> group_by(k) |> summarize(v = last(v)) |> write_csv("out/1.csv")'], (*IN_PARTS, *TINY_BUDGET)),
    ),
    ({Rewrite.SHARED_SCAN}, example(both("t2"), (*LARGE, "BATCH_ROWS", "UNMERGED_ROWS"))),
    ({Rewrite.STAGED_AGGREGATE}, example(both("t2"), STAGED)),
    ({Rewrite.PARSED_ONCE, "spill"}, example(both("t0"), STAGED)),
    ({Rewrite.CUT, "spill"}, example(["t2 = t2" + " |> arrange(v) |> tail(7)" * 4], ("PLAN_DEPTH", "SPILL_BYTES"))),
    (
        {Rewrite.PUSHDOWN, "success"},
        example(
            [
                't0 |> select(k, v, s) |> write_database("t", "sqlite:///db/a.db")',
                f'read_database("t", "sqlite:///db/a.db") |> where(v > limit) |> {TOTALS}',
            ],
            ("FETCHED_ROWS", "SAMPLED_ROWS"),
        ),
    ),
    ({"pruning"}, example([f"t0 |> {TOTALS}"], ("_LARGE_BYTES",))),
    ({"retyping"}, example(["t0 = t0 |> mutate(v = v + helper.bump())"], ("SAMPLE_BYTES",), surprise="fraction")),
    ({"unused bad cell"}, example(["t0 = t0 |> mutate(x = int(code))", f"t0 |> {TOTALS}"], surprise="text")),
    ({"failure"}, example([f"t0 |> mutate(v = int(code)) |> {TOTALS}"], surprise="text")),
    ({"reuse"}, example([f"t0 |> {TOTALS}"], then=[Run()])),
    ({"stored value"}, example(["n0 = t0.height", "print(n0)"], then=[Run()])),
    ({"replay"}, example([f"t0 |> where(v > limit) |> {TOTALS}"], then=[Run(limit=2)])),
    (
        {Rewrite.SAME_COLUMNS, (Rewrite.SAME_COLUMNS, "job", "check")},
        example(
            ['t0 = t0 |> mutate(x = limit * 0.5) |> check(count() > 0, "n")', f"t0 |> {TOTALS}", both("t0")[1]],
            then=LIMITS,
        ),
    ),
    ({"early cut-off"}, example(["n0 = helper.scaled(1)", f"t0 |> where(v > n0) |> {TOTALS}"], then=[Run()])),
    (
        {"backup"},
        example(["helper.spoil(limit)", f"t0 |> {TOTALS}"], ("SMALL_TABLE_BYTES",)),
    ),
    (
        {Rewrite.KEPT, Rewrite.FROM_CACHE, ("kept", Scan)},
        example([f"t0 |> where(v > limit) |> {TOTALS}"], KEPT, LIMITS),
    ),
    (
        {Rewrite.FROM_CACHE, ("kept", Join)},
        example(["t2 = t2 |> join(t1 |> select(k), on=k)", f"t2 |> where(v > limit) |> {TOTALS}"], KEPT, LIMITS),
    ),
    (
        {Rewrite.BY_FILE, (Rewrite.BY_FILE, "read", 1)},
        example([f"t1 |> {TOTALS}"], (), NEW_FILE),
    ),
    *(
        ({(Rewrite.BY_FILE, "read", 1)}, example([f't1 |> {steps} |> write_csv("out/1.csv")'], lowered, NEW_FILE))
        for steps, lowered in [
            ("arrange(desc(v)) |> distinct(k)", ()),
            ("arrange(desc(v)) |> distinct(k)", (*LARGE, "FEW_GROUPS_BYTES", "SPILL_BYTES")),
            ("where(row_number() <= 2, by=k, order=desc(v))", ()),
            ("arrange(k) |> head(3)", ()),
            ("group_by(k) |> summarize(n = n_distinct(s), d = round(std(v), 6))", ()),
        ]
    ),
    (
        {Rewrite.NEW_ROWS, (Rewrite.NEW_ROWS, "read", 1)},
        example(['t1 |> where(v > limit) |> write_parquet("out/by", partition_by="k")'], (), NEW_FILE),
    ),
    # A second name for a table is no copy of it, also when it is up to date.
    ({"success"}, example(["t2 = t1", "helper.reverse(t2)", "print(t1.rows())"], then=[Run()])),
    ({"success"}, example(["t2 = df t1", "helper.reverse(t2)", "print(t1.rows())"], then=[Run()])),
    # Reading a helper's generator changes what its later calls give.
    (
        {"success"},
        example(["stream = helper.numbers(3)", "n1 = next(stream)", "n0 = helper.bump()"], then=[Run(targets=("n0",))]),
    ),
    # An aggregate that is merged from parts lacks its unused measures, which the steps after it still mention.
    ({Rewrite.BY_FILE}, example([f"t1 |> {UNUSED_SUM}"])),
    ({Rewrite.EARLY_AGGREGATION}, example([f"{JOINED} |> {UNUSED_SUM}"], LARGE)),
    ({Rewrite.SHARED_SCAN}, example([f"t2 |> {UNUSED_SUM}", both("t2")[1]], LARGE)),
]


@pytest.mark.parametrize(("shortcuts", "history"), EXAMPLES)
def test_the_shortcut_is_taken(shortcuts, history):
    assert shortcuts <= set().union(*hold(history))


def test_every_rewrite_has_an_example():
    assert set(Rewrite) <= {shortcut for shortcuts, _ in EXAMPLES for shortcut in shortcuts}
