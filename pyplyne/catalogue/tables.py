"""The verbs that work on tables."""

from typing import Any

from pyplyne.catalogue.entry import ColumnRule, Mode, Verb

_SALES = 'df {"shop": ["a", "b", "a"], "n": [5, 1, 7]}'
_WINDOW = {"by": Mode.COLUMN, "order": Mode.COLUMN}


def _verb(module: str, signature: str, doc: str, steps: str, prints: str, table: str = _SALES, **modes: Any) -> Verb:
    name = signature.partition("(")[0]
    example = f"{table}\n  |> {steps}\n  |> to_rows() |> print"
    return Verb(name, f"verbs.tables.{module}:{name}", signature, doc, example, prints, "df", "df", **modes)


VERBS: list[Verb] = [
    _verb(
        "rows",
        "where(condition, ..., by=, order=)",
        "Keeps the rows for which every condition is true. Aggregates and windows look at each `by=` group.",
        "where(n == max(n), by=shop)",
        "[{'shop': 'b', 'n': 1}, {'shop': 'a', 'n': 7}]",
        arguments=(Mode.EXPRESSION,),
        rest=Mode.EXPRESSION,
        options=_WINDOW,
        required=1,
        columns=ColumnRule.KEEP,
        conditions=True,
        counterpart="filter",
    ),
    _verb(
        "columns",
        "mutate(name = expression, ..., by=, order=)",
        "Adds or replaces columns. An argument sees the columns that earlier ones added. Aggregates and windows "
        "look at each `by=` group, sorted by `order=`, and the rows stay where they are.",
        "mutate(total = sum(n), rest = total - n, by=shop) |> head(1)",
        "[{'shop': 'a', 'n': 5, 'total': 12, 'rest': 7}]",
        rest=Mode.EXPRESSION,
        named=Mode.EXPRESSION,
        options=_WINDOW,
        columns=ColumnRule.ADD,
        counterpart="set_fields",
    ),
    _verb(
        "columns",
        "select(column, name = expression, ...)",
        "Keeps these columns, in this order.",
        "select(twice = n * 2, shop) |> head(1)",
        "[{'twice': 10, 'shop': 'a'}]",
        rest=Mode.COLUMN,
        named=Mode.EXPRESSION,
        columns=ColumnRule.SELECT,
        counterpart="keep_fields",
    ),
    _verb(
        "names",
        "rename(function, new = old, ...)",
        "Renames columns, which keep their places. A function, such as `str.lower` or `_.strip()`, gives the new "
        "names of those that no pair mentions.",
        "rename(str.upper, sold = n) |> head(1)",
        "[{'SHOP': 'a', 'sold': 5}]",
        arguments=(Mode.CALLBACK,),
        named=Mode.COLUMN,
        columns=ColumnRule.RENAME,
    ),
    _verb(
        "columns",
        "drop(column, ...)",
        "Removes columns.",
        "drop(shop)",
        "[{'n': 5}, {'n': 1}, {'n': 7}]",
        rest=Mode.COLUMN,
        columns=ColumnRule.DROP,
        counterpart="drop_fields",
    ),
    _verb(
        "groups",
        "group_by(column, name = expression, ..., subtotals=False)",
        "Names the groups for the `summarize` that must follow. Groups come in order of first appearance. "
        "`subtotals=True` adds a row after each outer group, and a total at the end, with nulls for the keys that are "
        "left out. The column `subtotal` counts those keys, and is 0 in other rows. Text for `True` renames it.",
        "group_by(large = n > 4) |> summarize(rows = count())",
        "[{'large': True, 'rows': 2}, {'large': False, 'rows': 1}]",
        rest=Mode.COLUMN,
        named=Mode.EXPRESSION,
        options={"subtotals": Mode.VALUE},
        columns=ColumnRule.GROUP,
    ),
    _verb(
        "groups",
        "summarize(name = aggregate, ...)",
        "Gives one row for each group, or one for the whole table. Inside an aggregate a name is an input column. "
        "Outside, it is an earlier summary or a group key.",
        "group_by(shop) |> summarize(total = sum(n), each = total / count())",
        "[{'shop': 'a', 'total': 12, 'each': 6.0}, {'shop': 'b', 'total': 1, 'each': 1.0}]",
        rest=Mode.EXPRESSION,
        named=Mode.EXPRESSION,
        columns=ColumnRule.SUMMARIZE,
        costly=True,
    ),
    _verb(
        "groups",
        "count(column, name = expression, ..., sort=False)",
        "Gives the number of rows in each group, as the column `n`. Groups come in order of first appearance, or with "
        "`sort=True` the largest first.",
        "count(shop)",
        "[{'shop': 'a', 'n': 2}, {'shop': 'b', 'n': 1}]",
        rest=Mode.COLUMN,
        named=Mode.EXPRESSION,
        options={"sort": Mode.VALUE},
        columns=ColumnRule.COUNT,
        costly=True,
    ),
    _verb(
        "groups",
        "describe(column, ...)",
        "Gives a row for each of these columns, or of all: `column`, `type`, `count` (of values), `nulls`, `distinct`, "
        "`mean`, `std`, `min`, `median` and `max`. `min` and `max` are text, so that they can hold any type. "
        "They are null for lists, structs, and amounts or dates that a reader had to leave as text.",
        "describe() |> select(column, distinct, median, max)",
        "[{'column': 'shop', 'distinct': 2, 'median': None, 'max': 'b'}, "
        "{'column': 'n', 'distinct': 3, 'median': 5.0, 'max': '7'}]",
        rest=Mode.COLUMN,
        columns=ColumnRule.DESCRIBE,
        costly=True,
    ),
    _verb(
        "rows",
        "drop_nulls(column, ...)",
        "Drops the rows that have a null in any of these columns, or in any column at all.",
        "drop_nulls(n)",
        "[{'shop': None, 'n': 5}]",
        'df {"shop": [None, "b"], "n": [5, None]}',
        rest=Mode.COLUMN,
        all_by_default=True,
        columns=ColumnRule.KEEP,
    ),
    _verb(
        "rows",
        "arrange(column, desc(column), ..., descending=False)",
        "Sorts rows. Ties keep their order, and nulls come last.",
        "arrange(shop, desc(n))",
        "[{'shop': 'a', 'n': 7}, {'shop': 'a', 'n': 5}, {'shop': 'b', 'n': 1}]",
        rest=Mode.COLUMN,
        options={"descending": Mode.VALUE},
        columns=ColumnRule.KEEP,
        costly=True,
    ),
    _verb(
        "rows",
        'distinct(key, ..., keep="first")',
        'Keeps one row for each value of the keys, or of all columns. `keep` is "first", "last", or "none" to drop '
        "every row that has a duplicate.",
        'distinct(shop, keep="last")',
        "[{'shop': 'b', 'n': 1}, {'shop': 'a', 'n': 7}]",
        rest=Mode.COLUMN,
        options={"keep": Mode.VALUE},
        all_by_default=True,
        columns=ColumnRule.KEEP,
        costly=True,
    ),
    _verb(
        "rows",
        "head(n=5, by=)",
        "Keeps the first `n` rows, or the first `n` of each `by=` group. They stay in their order.",
        "head(1, by=shop)",
        "[{'shop': 'a', 'n': 5}, {'shop': 'b', 'n': 1}]",
        arguments=(Mode.VALUE,),
        options={"n": Mode.VALUE, "by": Mode.COLUMN},
        columns=ColumnRule.KEEP,
    ),
    _verb(
        "rows",
        "tail(n=5, by=)",
        "Keeps the last `n` rows, or the last `n` of each `by=` group.",
        "tail(1)",
        "[{'shop': 'a', 'n': 7}]",
        arguments=(Mode.VALUE,),
        options={"n": Mode.VALUE, "by": Mode.COLUMN},
        columns=ColumnRule.KEEP,
    ),
    _verb(
        "rows",
        "sample(n, fraction=, by=, seed=None)",
        "Keeps `n` rows chosen at random, in their own order, or all rows if there are fewer. "
        "`fraction` in place of `n` keeps that share, to the nearest row and with a half rounded up. With `by=`, each "
        "group is sampled. The same `seed` picks the same rows.",
        "sample(2, seed=1) |> summarize(rows = count())",
        "[{'rows': 2}]",
        arguments=(Mode.VALUE,),
        options={"n": Mode.VALUE, "fraction": Mode.VALUE, "by": Mode.COLUMN, "seed": Mode.VALUE},
        columns=ColumnRule.KEEP,
        costly=True,
        random_unless="seed",
    ),
    _verb(
        "joins",
        'join(other, on=, how="inner", validate=None, suffix=None, nulls_equal=False)',
        "Pairs rows that have equal keys: `on=id`, `on=[a, b]` or `on = a == b and c == d`, with this table on the "
        "left of `==`. `on` may also compare columns with `<`, `<=`, `>` and `>=`, as in "
        "`on = sku and start <= day < end`. `how` is inner, left, right, full, semi, anti or cross. Null keys match "
        "nothing, unless `nulls_equal` lets them equal each other. `suffix` "
        'renames the other table\'s columns where names clash. `validate` is "1:1", "m:1", "1:m" or "m:m", and '
        "fails if a key is repeated on a side marked 1 or, for ranges, if a row matches two rows of that side.",
        'join(df {"shop": ["b"], "city": ["Oslo"]}, on=shop, validate="m:1")',
        "[{'shop': 'b', 'n': 1, 'city': 'Oslo'}]",
        arguments=(Mode.TABLE,),
        options={"on": Mode.JOIN_KEYS, **dict.fromkeys(("how", "validate", "suffix", "nulls_equal"), Mode.VALUE)},
        required=1,
        columns=ColumnRule.JOIN,
    ),
    _verb(
        "joins",
        'join_asof(other, on=, by=None, direction="backward", tolerance=None, suffix=None)',
        "Gives each row the other table's latest row at or before its `on` key, among those with equal `by` keys. "
        '`direction` may also be "forward" or "nearest", and `tolerance` limits the distance. Neither table needs '
        "to be sorted, and every row stays in its place.",
        'join_asof(df {"n": [0, 6], "band": ["low", "high"]}, on=n) |> select(band)',
        "[{'band': 'low'}, {'band': 'low'}, {'band': 'high'}]",
        arguments=(Mode.TABLE,),
        options={
            "on": Mode.JOIN_KEYS,
            "by": Mode.JOIN_KEYS,
            "direction": Mode.VALUE,
            "tolerance": Mode.VALUE,
            "suffix": Mode.VALUE,
        },
        required=1,
        columns=ColumnRule.JOIN,
    ),
    _verb(
        "reshape",
        "concat(table, ...)",
        "Appends other tables' rows, matching columns by name. A column that a table lacks is null there. "
        "`concat(*tables)` stacks a list of them, also at the start of a pipeline.",
        'concat(df {"n": [9]}) |> tail(2)',
        "[{'shop': 'a', 'n': 7}, {'shop': None, 'n': 9}]",
        rest=Mode.TABLE,
        columns=ColumnRule.STACK,
    ),
    _verb(
        "reshape",
        "pivot(names=, values=, fill=None)",
        "Makes a column for each value of `names`. The remaining columns identify a row. `values` is a column, or "
        "an aggregate where several rows share a cell. Empty cells hold `fill`. A list of `values` gives names like "
        "`amount_jan`, or `sum_amount_jan` where one column is aggregated twice.",
        "pivot(names=shop, values=sum(n))",
        "[{'a': 12, 'b': 1}]",
        options={"names": Mode.COLUMN, "values": Mode.COLUMN, "fill": Mode.VALUE},
        columns=ColumnRule.WIDEN,
        costly=True,
    ),
    _verb(
        "reshape",
        'unpivot(column, ..., names="name", values="value")',
        "Turns these columns into rows, with each column's name under `names` and its value under `values`.",
        'unpivot(jan, feb, names="month")',
        "[{'id': 1, 'month': 'jan', 'value': 5}, {'id': 1, 'month': 'feb', 'value': 7}]",
        'df {"id": [1], "jan": [5], "feb": [7]}',
        rest=Mode.COLUMN,
        options={"names": Mode.COLUMN, "values": Mode.COLUMN},
        columns=ColumnRule.LENGTHEN,
    ),
    _verb(
        "reshape",
        "explode(column, ...)",
        "Gives each item of a list its own row. An empty or null list leaves one row with a null.",
        "explode(tags)",
        "[{'id': 1, 'tags': 'x'}, {'id': 1, 'tags': 'y'}]",
        'df {"id": [1], "tags": [["x", "y"]]}',
        rest=Mode.COLUMN,
        columns=ColumnRule.RETYPE,
    ),
    _verb(
        "reshape",
        "unnest(column, ..., separator=None)",
        "Puts a struct's fields in its place, as columns. A list is exploded first, so a list of structs gives rows "
        'and columns. With `separator="_"`, the field `id` of `item` becomes `item_id`.',
        'unnest(items, separator="_")',
        "[{'id': 1, 'items_sku': 'x'}, {'id': 1, 'items_sku': 'y'}]",
        'df [{"id": 1, "items": [{"sku": "x"}, {"sku": "y"}]}]',
        rest=Mode.COLUMN,
        options={"separator": Mode.VALUE},
        columns=ColumnRule.UNNEST,
    ),
    _verb(
        "checks",
        "check(condition, ..., message=None, warn=False, rejects=None, by=, order=)",
        "Passes the table on. If a condition is false or null for any row, the run fails with the count and the "
        "first such rows, and nothing downstream is published. A condition may be an aggregate or a data test, and a "
        "last argument that is text is the message. `warn=True` only reports. `rejects` names a file for the "
        "failing rows, and the others go on.",
        'check(n > 0, unique(shop, n)) |> check(count() <= 2, "too many sales", by=shop) |> head(1)',
        "[{'shop': 'a', 'n': 5}]",
        arguments=(Mode.EXPRESSION,),
        rest=Mode.EXPRESSION,
        options={"message": Mode.VALUE, "warn": Mode.VALUE, "rejects": Mode.PATH, **_WINDOW},
        required=1,
        columns=ColumnRule.KEEP,
        conditions=True,
        guards=True,
        costly=True,
    ),
    Verb(
        "collect",
        "verbs.tables.convert:collect",
        "collect()",
        "Computes a deferred plan.",
        f"plan = defer {_SALES} |> where(n > 1)\nprint((plan |> collect()).height)",
        "2",
        takes="any",
        gives="same",
        columns=ColumnRule.KEEP,
        computes=True,
    ),
    Verb(
        "to_rows",
        "verbs.tables.convert:to_rows",
        "to_rows()",
        "Turns a table into a list of dicts.",
        'df {"n": [1, 2]} |> to_rows() |> print',
        "[{'n': 1}, {'n': 2}]",
        takes="df",
        gives="seq",
    ),
    Verb(
        "to_table",
        "verbs.tables.convert:to_table",
        "to_table()",
        "Turns records into a table, with types that fit all of them.",
        'seq [{"n": 1}, {"n": 2.5}] |> to_table() |> to_rows() |> print',
        "[{'n': 1.0}, {'n': 2.5}]",
        takes="seq",
        gives="df",
        columns=ColumnRule.KEEP,
    ),
]
