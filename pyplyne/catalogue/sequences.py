"""The verbs that work on sequences."""

from typing import Any

from pyplyne.catalogue.entry import Mode, Verb

_NUMBERS = "seq [3, 1, 2]"
_ORDERS = 'seq [{"id": 1, "qty": 3}, {"id": 2, "qty": 1}]'
_ONE_CALLBACK: dict[str, Any] = {"arguments": (Mode.CALLBACK,), "required": 1}


def _verb(implementation: str, signature: str, doc: str, data: str, step: str, prints: str, **modes: Any) -> Verb:
    name = signature.partition("(")[0]
    modes.setdefault("gives", "seq")
    example = f"{data}\n  |> {step}\n  |> print"
    return Verb(name, f"verbs.sequences.{implementation}", signature, doc, example, prints, "seq", **modes)


VERBS: list[Verb] = [
    _verb(
        "verbs:map_items",
        "map(function)",
        "Gives the function's result for each item. It may also be an expression with `_` or over a record's fields.",
        _NUMBERS,
        "map(_ * 10)",
        "[30, 10, 20]",
        **_ONE_CALLBACK,
    ),
    _verb(
        "verbs:filter_items",
        "filter(test)",
        "Keeps the items for which the test is true. A missing field is false, and passes no comparison but `!=`.",
        _ORDERS,
        "filter(qty > 1)",
        "[{'id': 1, 'qty': 3}]",
        **_ONE_CALLBACK,
        conditions=True,
        keeps_items=True,
        counterpart="where",
    ),
    _verb(
        "verbs:flat_map",
        "flat_map(function)",
        "Joins the sequences that the function gives for the items. `None` or a missing field adds nothing.",
        'seq ["a b", "c"]',
        "flat_map(_.split())",
        "['a', 'b', 'c']",
        **_ONE_CALLBACK,
    ),
    _verb(
        "verbs:reduce_items",
        "reduce(function, initial)",
        "Combines the items from left to right into one value. Without `initial`, it starts from the first item.",
        _NUMBERS,
        "reduce(_1 + _2, 100)",
        "106",
        gives=None,
        arguments=(Mode.CALLBACK, Mode.VALUE),
        options={"initial": Mode.VALUE},
        required=1,
        combines=True,
    ),
    _verb(
        "reshape:set_fields",
        "set_fields(name = expression, ...)",
        "Adds or replaces fields, in copies of the records. An argument sees the fields that earlier ones added.",
        _ORDERS,
        "set_fields(twice = qty * 2) |> head(1)",
        "[{'id': 1, 'qty': 3, 'twice': 6}]",
        named=Mode.CALLBACK,
        counterpart="mutate",
    ),
    _verb(
        "reshape:keep_fields",
        "keep_fields(field, ...)",
        "Keeps these fields, in this order, passing over any that a record lacks.",
        _ORDERS,
        "keep_fields(id)",
        "[{'id': 1}, {'id': 2}]",
        rest=Mode.FIELD,
        counterpart="select",
    ),
    _verb(
        "reshape:drop_fields",
        "drop_fields(field, ...)",
        "Removes these fields, passing over any that a record lacks.",
        _ORDERS,
        "drop_fields(id)",
        "[{'qty': 3}, {'qty': 1}]",
        rest=Mode.FIELD,
        counterpart="drop",
    ),
    _verb(
        "verbs:head_items",
        "head(n=5)",
        "Keeps the first `n` items.",
        _NUMBERS,
        "head(2)",
        "[3, 1]",
        arguments=(Mode.VALUE,),
        options={"n": Mode.VALUE},
        keeps_items=True,
        stops_early=True,
    ),
    _verb(
        "order:arrange_items",
        "arrange(key, desc(key), ..., descending=False)",
        "Sorts items by fields, expressions or lambdas, or with no key by the items themselves. Ties keep their "
        "order. NaN follows every number, and `None` and missing fields come last.",
        _ORDERS,
        "arrange(qty) |> map(id)",
        "[2, 1]",
        rest=Mode.FIELD,
        options={"descending": Mode.VALUE},
        keys=True,
        keeps_items=True,
    ),
    _verb(
        "order:distinct_items",
        'distinct(key, ..., keep="first")',
        'Keeps one item for each value of the keys, or of the whole item. `keep` is "first", "last", or "none" to '
        "drop every item that has a duplicate.",
        "seq [3, 1, 3]",
        "distinct()",
        "[3, 1]",
        rest=Mode.FIELD,
        options={"keep": Mode.VALUE},
        keys=True,
        keeps_items=True,
    ),
]
