"""All that we use of Polars' private and unstable parts. Its tests notice when a new version changes them.

An expression's structure is read from its serialized form: a tree in MessagePack, in which a node is {kind: body}.
One that can't be read, as it holds a Python function that can't be pickled, may hold anything. Flags on our own columns
couldn't replace this, since Python code gives plain Polars expressions, with ours inside.
"""

import os
import pickle
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

import msgpack
import polars as pl
from polars.io.plugins import register_io_source

from pyplyne.diagnostics import with_hint
from pyplyne.plan.polars_kinds import NAMESPACES, NEVER_FAILING, REGROUPING, REPEATABLE, SEEING_NAMES

_LEAVES = ("Column", "Literal", "Selector")  # their bodies hold the program's names and values
_OPTIONS = ("dtype", "options", "variant")  # fields that hold no expression whose values count
_USUAL_BATCH_ROWS = 100_000
_UNKNOWN = "?"
_PURE_FUNCTIONS: set[bytes] = set()  # pickled
_IN_EXPRESSION = "This error occurred in the following expression:"
_DETAIL = re.compile(r"\n\n|\n(Resolved plan|This error occurred)")
_WORKING_COLUMN = re.compile(r"( in)?( column)? ['`](_POLARS_\w+|__\d+)['`]")
_CONVERSION = re.compile(r"conversion from `(.+?)` to `(.+?)` failed.*? values: \[(.*?)\]$", re.DOTALL | re.MULTILINE)
_FIRST_TEXT = re.compile(r'"(.*?)("|…)(, |$)', re.DOTALL)


class ExprProxy(pl.Expr):
    """Polars takes it for its `expr`, and its inherited methods give plain expressions."""

    @property
    def expr(self) -> pl.Expr:
        raise NotImplementedError

    @property
    def _pyexpr(self) -> Any:  # type: ignore[override]
        return self.expr._pyexpr

    @classmethod
    def _from_pyexpr(cls, pyexpr: Any) -> pl.Expr:
        return pl.Expr._from_pyexpr(pyexpr)


def exact_column(name: str) -> pl.Expr:
    """`pl.col`, without taking the name for a pattern."""
    return _expression({"Column": name})


def serialized(expr: pl.Expr) -> bytes | None:
    """Equal bytes mean equal expressions."""
    try:
        return expr.meta.serialize()
    except Exception:  # pickling runs the function's own code, which may raise anything
        return None


def serialized_over(expr: pl.Expr, columns: Mapping[str, str] | None) -> object:
    """Equal results mean equal values, given that `columns` has what stands for each column's. None if it is volatile.

    It leaves out the columns' names unless they may show in the values, as a struct's fields do.
    """
    kinds = _kinds(expr)
    if not kinds <= REPEATABLE:
        return None
    if columns is None:
        return serialized(expr)
    if not kinds.isdisjoint(SEEING_NAMES):
        read = _named_columns(_readable(expr), columns)
        return serialized(expr), [(name, columns.get(name)) for name in read]

    def visit(part: Any) -> Any:
        if isinstance(part, list):
            return list(map(visit, part))
        if not isinstance(part, dict):
            return part
        if "Column" in part:
            return {"Column": columns.get(part["Column"])}
        return {key: body if key in _LEAVES else visit(body) for key, body in part.items()}

    return msgpack.packb(visit(_readable(expr)))


def _named_columns(tree: Any, columns: Mapping[str, str]) -> list[str]:
    """All the columns, unless each selector is a list of some of them."""
    names = {body for kind, body in _nodes(tree) if kind == "Column"}
    for selector in (body for kind, body in _nodes(tree) if kind == "Selector"):
        listed = selector["ByName"]["names"] if "ByName" in selector else None
        if listed is None or not all(name in columns and name[:1] not in "^*" for name in listed):
            return list(columns)
        names.update(listed)
    return sorted(names)


def is_row_separable(expr: pl.Expr, schema: pl.Schema) -> bool:
    """Whether it gives one value for each row, or one for all, that depends on no other row."""
    meta = expr.meta
    return meta.is_row_separable(schema=schema) and (
        meta.is_length_preserving(schema=schema) or meta.is_scalar(schema=schema)
    )


def is_aggregate(expr: pl.Expr, schema: pl.Schema) -> bool:
    return expr.meta.is_scalar(schema=schema) and not expr.meta.is_row_separable(schema=schema)


def dtype_of(expr: pl.Expr, schema: pl.Schema) -> pl.DataType:
    return pl.dtype_of(expr).collect_dtype(schema)


def batches(frame: pl.LazyFrame, rows: int | None = None) -> Iterator[pl.DataFrame]:
    """Computes it a piece at a time, in bounded memory.

    If the query panics, Polars' iterator just ends. So a marked row follows the last, to prove that none is missing.
    """
    schema = frame.collect_schema()
    mark = "__end" + "_" * max(map(len, schema), default=0)
    end = schema.to_frame().clear(1).lazy().with_columns(pl.lit(True).alias(mark))
    marked = pl.concat([frame.with_columns(pl.lit(False).alias(mark)), end])
    return _up_to_mark(marked.collect_batches(chunk_size=rows or _USUAL_BATCH_ROWS), mark)


def _up_to_mark(pieces: Iterator[pl.DataFrame], mark: str) -> Iterator[pl.DataFrame]:
    is_whole = False
    for piece in pieces:
        is_whole = piece.height > 0 and piece[mark][-1]
        if piece.height > is_whole:
            yield piece.head(piece.height - is_whole).drop(mark)
    if not is_whole:
        raise RuntimeError("Polars crashed before it had given all the rows")


def arrow_stream(frame: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    """`batches`, for a library that takes an Arrow stream."""
    return frame_from_pieces(lambda: batches(frame), frame.collect_schema()).collect_batches()


def frame_from_pieces(pieces: Callable[[], Iterator[pl.DataFrame]], schema: pl.Schema) -> pl.LazyFrame:
    """A query that takes each piece only when it needs it. It may start over."""

    def scan(columns: list[str] | None, test: pl.Expr | None, most: int | None, _: object) -> Iterator[pl.DataFrame]:
        for rows in pieces():
            if most is not None:
                rows, most = rows.head(most), most - min(most, rows.height)
            rows = rows if test is None else rows.filter(test)
            yield rows if columns is None else rows[columns]
            if most == 0:
                return

    return register_io_source(scan, schema=schema)


def discard_rows(frame: pl.LazyFrame) -> pl.LazyFrame:
    """A query that computes every cell and keeps none."""
    query = frame.sink_batches(lambda _: None, maintain_order=False, lazy=True)
    assert query is not None
    return query


class SpillLimits(NamedTuple):
    memory_bytes: float
    folder: str
    disk_bytes: float


def set_spill_limits(limits: SpillLimits | None) -> None:
    """None puts back Polars' own. A user's variables win, and `os.environ` shows none of ours.

    Polars reads POLARS_OVERRIDE_TOTAL_MEMORY_MB only once, but these whenever it is asked to.
    """
    settings = {
        "POLARS_OOC_MEMORY_BUDGET_MB": limits and int(limits.memory_bytes / 1e6),
        "POLARS_OOC_DISK_BUDGET_MB": limits and int(limits.disk_bytes / 1e6),
        "POLARS_OOC_SPILL_DIR": limits and limits.folder,
        "POLARS_OOC_SPILL_COMPRESSION_LEVEL": limits and 0,  # compressing doubles the time
    }
    for name, value in settings.items():
        if name in os.environ:
            continue
        if value is None:
            os.unsetenv(name)
        else:
            os.putenv(name, str(value))
    pl.Config.reload_env_vars()


def read_in_small_chunks(format: Literal["CSV", "NDJSON"]) -> None:
    """Polars reads several chunks ahead, and its own size holds 200 MB more for no gain. A user's variable wins."""
    if (name := f"POLARS_{format}_CHUNK_SIZE") not in os.environ:
        os.putenv(name, str(2 << 20))


def is_out_of_disk(error: BaseException) -> bool:
    """Polars has no type for it."""
    if isinstance(error, pl.exceptions.PanicException):
        return "failed to create spill" in str(error)
    return isinstance(error, pl.exceptions.PolarsError) and "exceeded the out-of-core disk budget" in str(error)


def join_where(left: pl.LazyFrame, right: pl.LazyFrame, comparisons: list[pl.Expr]) -> pl.LazyFrame:
    """In any order. For one or two inequalities it sorts, rather than trying every pair."""
    return left.join_where(right, comparisons)


def gather_rows(frame: pl.LazyFrame, numbers: pl.LazyFrame) -> pl.LazyFrame:
    """A null number gives a row of nulls."""
    return frame.gather(numbers)


def encoded_rows(values: list[pl.Expr], descending: list[bool]) -> pl.Expr:
    """Bytes that are equal where all the values are, and that sort as they do, with nulls last."""
    return pl.functions._row_encode(values, descending=descending, nulls_last=[True] * len(values))


def optimised_plan(frames: list[pl.LazyFrame]) -> str:
    return pl.explain_all(frames) if len(frames) > 1 else frames[0].explain()


def pure_batches(expr: pl.Expr, function: Callable[[pl.Series], pl.Series], dtype: pl.DataType) -> pl.Expr:
    """`map_batches`, for a function of ours that works value by value and has no effects, so isn't volatile."""
    applied = pl.first().map_batches(function, dtype, is_elementwise=True)
    _PURE_FUNCTIONS.add(_pickle_in(_readable(applied)["AnonymousFunction"]["function"]))
    return expr.map_batches(function, dtype, is_elementwise=True)


def _pickle_in(function: bytes) -> bytes:
    """Without Polars' header, which changes once a plan has worked out the result's type."""
    return function[max(0, function.find(pickle.PROTO + bytes([pickle.HIGHEST_PROTOCOL]))) :]


def is_volatile(expr: pl.Expr) -> bool:
    """Whether it may have effects, or differ from one evaluation to the next."""
    return not _kinds(expr) <= REPEATABLE


def regroups(expr: pl.Expr, schema: pl.Schema) -> bool:
    """Whether it has a part, as `over` is, that must see the aggregates inside it rather than their results."""
    if not serialized(expr):
        return not is_row_separable(expr, schema)
    kinds = _kinds(expr)
    return not (kinds.isdisjoint(REGROUPING) and kinds <= REPEATABLE)


def has_conditional(expr: pl.Expr) -> bool:
    return not _kinds(expr).isdisjoint(("Ternary", _UNKNOWN))


def is_out_of_context(expr: pl.Expr) -> bool:
    """Whether it has `pl.element()` or `pl.field()` outside the list's or struct's expression that gives it a type."""
    tree = _tree(serialized(expr))
    if tree == "Element" or (isinstance(tree, dict) and "Field" in tree):
        return True
    if isinstance(tree, dict) and (body := tree.get("Eval") or tree.get("StructEval")):
        return is_out_of_context(_expression(body["expr"]))
    return any(map(is_out_of_context, expr.meta.pop()))


def may_select_by_type(expr: pl.Expr) -> bool:
    return expr.meta.has_multiple_outputs() and b"ByDType" in (serialized(expr) or b"ByDType")


def may_fail(expr: pl.Expr) -> bool:
    """False only if no row's values can make it raise."""
    return not _kinds(expr) <= NEVER_FAILING


def outermost(expr: pl.Expr) -> tuple[str, list[pl.Expr]]:
    """The name of its last operation, and that one's operands. No name if an option changes its usual meaning."""
    tree = _tree(serialized(expr))
    if not isinstance(tree, dict):
        return "", []
    [(name, body)] = tree.items()
    if name in ("BinaryExpr", "Function", "Agg"):
        name = body if name == "Agg" else body.get("op") or body["function"]
        while isinstance(name, dict):
            [(key, body)] = name.items()
            name = body if key == "Boolean" else "" if body == {"nulls_equal": True} else key
    return name, expr.meta.pop()[::-1]


def is_larger_than(expr: pl.Expr, nodes: int) -> bool:
    waiting = [expr]
    for _ in range(nodes):
        if not waiting:
            return False
        waiting += waiting.pop().meta.pop()
    return bool(waiting)


def columns_of(expr: pl.Expr) -> list[str]:
    """The columns that it names, also in selectors that list them."""
    names = expr.meta.root_names()
    if expr.meta.has_multiple_outputs():
        selectors = (body for kind, body in _nodes(_tree(serialized(expr))) if kind == "Selector")
        names += [name for body in selectors if "ByName" in body for name in body["ByName"]["names"]]
    return names


def with_columns_replaced(expr: pl.Expr, replace: Callable[[str], pl.Expr]) -> pl.Expr:
    return _rewritten(expr, "Column", lambda node: _readable(replace(node["Column"])))


def with_selectors_listed(expr: pl.Expr, select: Callable[[pl.Expr], list[str]]) -> pl.Expr:
    """Each selector gives way to one that lists its columns."""
    return _rewritten(
        expr, "Selector", lambda node: {"Selector": {"ByName": {"names": select(_expression(node)), "strict": True}}}
    )


def lenient(expr: pl.Expr, spared: pl.Expr | None = None) -> pl.Expr:
    """Its conversions give null where they would fail, other than those inside `spared`."""
    kept = None if spared is None else _readable(spared)

    def visit(part: Any) -> Any:
        if isinstance(part, list):
            return list(map(visit, part))
        if not isinstance(part, dict) or part == kept:
            return part
        part = {key: body if key in _LEAVES else visit(body) for key, body in part.items()}
        match part:
            case {"Cast": {"options": "Strict"} as cast}:
                cast["options"] = "NonStrict"
            case {"Strptime": [_, dict(options)]} | {"ToInteger": dict(options)}:
                options["strict"] = False
        return part

    return _expression(visit(_readable(expr)))


def _rewritten(expr: pl.Expr, kind: str, rule: Callable[[Any], Any]) -> pl.Expr:
    def visit(part: Any) -> Any:
        if isinstance(part, list):
            return list(map(visit, part))
        if not isinstance(part, dict):
            return part
        if kind in part:
            return rule(part)
        return {key: body if key in _LEAVES else visit(body) for key, body in part.items()}

    tree = _readable(expr)
    changed = visit(tree)
    return expr if changed == tree else _expression(changed)


def _readable(expr: pl.Expr) -> Any:
    tree = _tree(serialized(expr))
    if tree is None:
        error = TypeError("this expression is too deep to rewrite, or holds a function that can't be pickled")
        raise with_hint(error, "name its columns without a selector, and compute its aggregates in an earlier step")
    return tree


def _tree(packed: bytes | None) -> Any:
    try:
        return packed and msgpack.unpackb(packed, strict_map_key=False)
    except msgpack.StackError:
        return None


def _expression(tree: Any) -> pl.Expr:
    return pl.Expr.deserialize(msgpack.packb(tree))


def _kinds(expr: pl.Expr) -> set[str]:
    """Of all its nodes, as `polars_kinds` names them."""
    tree = _tree(serialized(expr))
    if not isinstance(tree, dict):
        return {tree or _UNKNOWN}
    found: set[str] = set()
    waiting: list[Any] = [tree]
    while waiting:
        part = waiting.pop()
        for key, body in part.items() if isinstance(part, dict) else enumerate(part):
            if isinstance(key, str) and key[0].isupper():  # a node, where the others are fields
                kind, body = _kind_and_operands(key, body)
                found.add(kind)
            if isinstance(body, dict | list) and key not in _OPTIONS:
                waiting.append(body)
    return found


def _kind_and_operands(kind: str, body: Any) -> tuple[str, Any]:
    match kind, body:
        case (("Column" | "Literal" | "Selector" | "DataTypeFunction"), _):
            return kind, None
        case "Cast", {"options": "Strict"}:
            return "StrictCast", body
        case "RenameAlias", {"function": renaming}:
            return "Map" if "Map" in renaming else kind, [body["expr"]]
        case "AnonymousFunction", {"function": bytes(function)} if _pickle_in(function) in _PURE_FUNCTIONS:
            return "PureBatches", body["input"]
        case "Agg", {"Implode": {"maintain_order": False}}:
            return "Agg.UnorderedImplode", body["Implode"]
        case "Agg", _:
            return f"Agg.{_name_of(body)}", list(body.values())
        case "Function", {"function": {"Rank": {"options": {"method": "Random"}}}}:
            return "Random", body["input"]
        case "Function", {"function": {"RollingExpr": {"function": {"Map": _}}}}:
            return "Map", body["input"]
        case "Function", {"function": function}:
            name = _name_of(function)
            return f"{name}.{_name_of(function[name])}" if name in NAMESPACES else name, body["input"]
    return kind, body


def _name_of(variant: Any) -> str:
    return variant if isinstance(variant, str) else str(next(iter(variant)))


def _nodes(tree: Any) -> Iterator[tuple[str, Any]]:
    waiting = [tree]
    while waiting:
        part = waiting.pop()
        if isinstance(part, dict):
            yield from part.items()
            waiting += [body for kind, body in part.items() if kind not in _LEAVES]
        elif isinstance(part, list):
            waiting += part


# Polars' errors differ in their wording only. These choose our wording, and never what a run does.


def message_of(error: BaseException) -> str:
    """Without the plan that Polars appends, or the names of working columns."""
    return _WORKING_COLUMN.sub("", _DETAIL.split(str(error))[0]).strip()


def failed_conversion(error: BaseException) -> tuple[str, str, str] | None:
    """Polars' names for the two types, and the first value that didn't fit."""
    found = _CONVERSION.search(str(error))  # a value may hold blank lines
    if not found:
        return None
    source, target, values = found.groups()
    text = _FIRST_TEXT.search(values) if source == "str" else None
    return source, target, text[1].removesuffix("?") + text[2].strip('"') if text else values.split(", ")[0]


def invalid_components(error: BaseException) -> tuple[str, str] | None:
    """ "date" or "time", and the numbers that make none."""
    found = re.match(r"Invalid (date|time) components (\(.*?\))", str(error))
    return (found[1], found[2]) if found else None


def is_decimal_overflow(error: BaseException) -> bool:
    return all(word in message_of(error) for word in ("overflow", "decimal"))


def is_length_mismatch(error: BaseException) -> bool:
    return "non-equal length inputs" in message_of(error)


def is_explode_mismatch(error: BaseException) -> bool:
    return "exploded columns must have matching element counts" in message_of(error)


def is_text_subtraction(error: BaseException) -> bool:
    return "sub operation not supported for dtypes `str` and `str`" in message_of(error)


def without_expression(error: BaseException) -> BaseException:
    """Of a Python function's error, to which Polars has added the expression that called it."""
    if len(error.args) == 1 and isinstance(text := error.args[0], str) and _IN_EXPRESSION in text:
        error.args = (text.partition(_IN_EXPRESSION)[0].rstrip(),)
    return error


def json_mismatch(error: BaseException) -> str | None:
    """Polars' name for the type that a JSON value didn't have."""
    found = re.match(r'error deserializing JSON: error deserializing value ".*" as (\w+)\.', str(error), re.DOTALL)
    return found and found[1]


def regex_fault(error: BaseException) -> str:
    found = re.search(r"^error: (.*)", str(error), re.MULTILINE)
    return found[1] if found else str(error).splitlines()[0]
