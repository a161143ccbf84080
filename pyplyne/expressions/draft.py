"""The plan that one verb is building, and what its names mean."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple, NoReturn

import polars as pl

from pyplyne.catalogue import columns as rules
from pyplyne.diagnostics import with_hint
from pyplyne.executor.boundary import collect
from pyplyne.expressions import macros, names
from pyplyne.expressions.column import Column, NamedColumns
from pyplyne.expressions.literals import is_array, literal
from pyplyne.plan import polars_internals
from pyplyne.plan.conversion import series
from pyplyne.plan.operations import Aggregate, Data, Measure, Opaque, Operation, Project, Ranking, Window, column
from pyplyne.plan.polars_internals import columns_of
from pyplyne.plan.properties import is_row_local, schema_for
from pyplyne.plan.table import Table

LONG_EXPRESSION = 120  # nodes
_NO_ROWS = "__no_rows"


class _Branch(NamedTuple):
    """Part of a conditional, with the draft's counts as it began."""

    taken: pl.Expr  # true in the rows where it counts
    fallible: int
    overflows: int


class Draft:
    """Aggregates and windows become working columns, so the expressions around them work row by row.

    An aggregate is only noted at first, as its verb may either reduce the table to it or broadcast it.

    A `formless` table takes any name for an empty column of nulls.
    """

    def __init__(self, table: Table) -> None:
        self._formless = table if is_formless(table) else None
        if self._formless:  # with no column at all, Polars would make a row for a constant
            table = Table(Data(pl.DataFrame(schema={_NO_ROWS: pl.Null})))
        self._table = table
        self._pending: dict[str, pl.Expr] = {}  # columns that the next projection will add
        self._stored = set(table.schema)
        self.schema = pl.Schema(table.schema, check_dtypes=False)  # of everything an expression may refer to
        # The program's name for a column, and the stored one
        self.visible = {} if self._formless else {name: name for name in table.schema}
        self.read: dict[str, None] = {}  # the names that arguments have used, in order
        self.overwritten: set[str] = set()
        self.results: dict[str, Column] = {}  # of earlier arguments
        self.measures: dict[str, Measure] = {}
        self.labels: dict[str, str] = {}  # the function that made each measure
        self._spanning: dict[str, pl.Expr] = {}  # what each working column that spans rows stands for, without groups
        self._branches: list[_Branch] = []  # the open ones
        self.scope: Any = None  # see `Owner`
        self.recording: Any = None
        self.by: list[str] = []
        self.namesakes: set[str] = set()  # of the keys that are stored beside a column of their name
        self.order: list[tuple[pl.Expr, bool]] = []  # keys, and whether each descends
        self._position: dict[str, pl.Expr] = {}  # the working column by which windows get their order
        self._windows: dict[str, Window] = {}
        self._sees_order = False  # some working column depends on the order of the rows
        self.uses_window = False
        self.uses_polars = False  # some expression was made by Polars' own methods, so it may span rows
        self.fallible = 0  # counts conversions that fail on bad data
        self.overflows = 0  # those of them that only check a result's size

    def __reduce__(self) -> NoReturn:
        """A lambda that is given to Polars may hold its verb's draft, which holds that lambda's expression."""
        raise TypeError("a verb's columns can't be pickled")

    def record(self, primitive: Callable[..., Any], *operands: Any) -> Any:
        """`primitive(self, *operands)`, which must depend on nothing else and run none of the program's code."""
        if readings := macros.readings():
            return readings.both(
                operands,
                lambda: self._apply(primitive, operands),
                lambda: self._apply(primitive, readings.of_inputs(operands)),
            )
        return self._apply(primitive, operands)

    def _apply(self, primitive: Callable[..., Any], operands: tuple[Any, ...]) -> Any:
        return self.recording.apply(primitive, operands) if self.recording else primitive(self, *operands)

    def open_branch(self, taken: pl.Expr) -> None:
        """What follows counts only in the rows that a condition lets through."""
        self._branches.append(_Branch(taken, self.fallible, self.overflows))

    def switch_branch(self) -> None:
        """What follows counts only in the other rows."""
        self._branches[-1] = self._branches[-1]._replace(taken=self._branches[-1].taken.ne_missing(True))

    def close_branch(self) -> bool:
        """Whether it may fail on the other rows."""
        return self._branches.pop().fallible < self.fallible

    def shielded(self, value: Column, read_from: int | None = None) -> Column:
        """For the argument of an aggregate or window in a branch, which is computed for the excluded rows too.

        There, a conversion that fails gives null. So it does in a row whose only reader, `read_from` rows on, is
        excluded.
        """
        if not self._branches:
            return value
        outermost = self._branches[0]
        converts = self.fallible - self.overflows > outermost.fallible - outermost.overflows
        if not (converts and polars_internals.may_fail(value.expr) and polars_internals.serialized(value.expr)):
            return value
        tests = (self.per_row(self.wrap(branch.taken)) for branch in reversed(self._branches))
        taken = self.keep(reduce(lambda inner, outer: pl.when(outer).then(inner), tests)).expr
        if read_from is not None:
            taken &= self.window(taken.shift(-read_from)).expr
        strict = self.per_row(value)
        return self.keep(pl.when(taken).then(strict).otherwise(polars_internals.lenient(strict)))

    def find(self, name: str) -> str:
        """The stored column that the program means."""
        if name in self.overwritten:
            raise rules.overwritten(name)
        self.assume(name)
        spelling = names.resolve(name, self.visible)
        if spelling != name:
            self.visible = {name if known == spelling else known: stored for known, stored in self.visible.items()}
        self.read[name] = None
        return self.visible[name]

    def assume(self, name: str) -> None:
        """Gives a formless table this column."""
        if self._formless and name not in self.schema:
            self.add({name: column(_NO_ROWS)})
            self.visible[name] = name

    def stored(self, name: str) -> Column:
        return Column(self, column(name), self.schema[name])

    def column_or_value(self, given: Any) -> Column:
        """Where text stands for a column's name."""
        return self.stored(self.find(given)) if isinstance(given, str) else self.lift(given)

    def dtype_of(self, expr: pl.Expr) -> pl.DataType:
        return polars_internals.dtype_of(expr, self._schema_for(expr))

    def _schema_for(self, expr: pl.Expr) -> pl.Schema:
        for name in columns_of(expr):
            if name not in self.schema:  # from pl.col
                if not self._formless:
                    raise rules.unknown(name, self.visible, kind=names.ColumnNotFoundError)
                self.assume(name)
        return schema_for(expr, self.schema)

    def wrap(self, expr: pl.Expr) -> Column:
        """For expressions that we built."""
        return expr if isinstance(expr, Column) else Column(self, expr)

    def lift(self, value: Any) -> Column:
        """For anything that the program gives."""
        if isinstance(value, Column):
            return value
        if isinstance(value, NamedColumns):
            return self.lift(value.only())
        if not isinstance(value, pl.Expr):
            return self._attach(value) if is_array(value) else literal(self, value)
        if value.meta.is_literal() and not value.meta.is_scalar(schema=pl.Schema()):  # from `series * x`
            return self._attach(pl.select(value).to_series())
        self.uses_polars = True
        if value.meta.has_multiple_outputs():
            value, outputs = self.expand(value)
            if len(outputs) != 1:
                error = TypeError(f"this stands for {'several' if outputs else 'no'} columns, where one is needed")
                raise with_hint(error, "combine them, as in pl.all_horizontal(...) or pl.sum_horizontal(...)")
        self.fallible += polars_internals.may_fail(value)
        if self._spans(value) and polars_internals.regroups(value, self.schema):
            value = self._self_contained(value)
        if polars_internals.is_aggregate(value, self._schema_for(value)):
            measured = self.measure(Measure("other", value))
            name = value.meta.output_name(raise_if_undetermined=False)
            return Column(self, measured.expr.alias(name), measured.dtype) if name else measured
        return Column(self, value)

    def _attach(self, array: Any) -> Column:
        """An array's values become a working column, row for row."""
        name, table = self.unused_name(), self.table
        values, counted = series(name, array), Aggregate((), {name: Measure("rows", pl.len())})
        height = collect(Table(counted, table)).item() if table.rows is None else table.rows.height
        if len(values) != height:
            error = ValueError(f"the length of this array is {len(values):,}, but that of the table is {height:,}")
            raise with_hint(error, "an array is a column, with a value for each row; for its one value, use .item()")
        self._table = Table(Opaque("beside", _side_by_side, frozenset()), table, Table(Data(values.to_frame())))
        self.schema[name] = values.dtype
        self._stored.add(name)
        return self.stored(name)

    def expand(self, expr: pl.Expr) -> tuple[pl.Expr, list[str]]:
        """Fixes what its selectors mean, among the program's columns and not ours. Also gives its outputs' names."""
        blank = pl.LazyFrame(schema={name: self.schema[stored] for name, stored in self.visible.items()})

        def select(selector: pl.Expr) -> list[str]:
            chosen = blank.select(selector).collect_schema().names()
            self.read.update(dict.fromkeys(chosen))
            return [self.visible[name] for name in chosen]

        listed = polars_internals.with_selectors_listed(expr, select)
        return listed, pl.LazyFrame(schema=self.schema).select(listed).collect_schema().names()

    def _spans(self, expr: pl.Expr) -> bool:
        return bool(self._spanning) and not self._spanning.keys().isdisjoint(columns_of(expr))

    def _self_contained(self, expr: pl.Expr) -> pl.Expr:
        """As in `sum(x).over(g)`, an aggregate may turn out not to be over the verb's groups."""
        return polars_internals.with_columns_replaced(
            expr, lambda name: self._self_contained(self._spanning[name]) if name in self._spanning else column(name)
        )

    def measure(self, measure: Measure) -> Column:
        self.uses_window = True
        self._broadcast(measure.argument)  # for one aggregate inside another
        for name, known in self.measures.items():
            if known.kind == measure.kind and known.argument.meta.eq(measure.argument):
                return self.stored(name)
        name = self.unused_name()
        self.schema[name] = self.dtype_of(measure.expression())
        self.measures[name], self._spanning[name] = measure, measure.expression()
        return self.stored(name)

    def window(self, expr: pl.Expr, ordered: bool = True, ranking: Ranking | None = None) -> Column:
        self.uses_window = True
        self._broadcast(expr)
        result = self.keep(self._over(expr, ordered))
        name = result.expr.meta.output_name()
        self._spanning[name], self._windows[name] = expr, replace(self._window(expr, ordered), ranking=ranking)
        return result

    def row_inputs(self, expr: pl.Expr) -> list[str]:
        """The columns that it reads outside any aggregate."""
        return [name for name in columns_of(expr) if name not in self.measures]

    def is_by_group(self, expr: pl.Expr) -> bool:
        """Whether it has one value for all of a group's rows."""
        return set(self.row_inputs(expr)) <= set(self.by) and (
            not self.uses_polars or is_row_local([expr], self.schema)
        )

    def is_aggregated(self, expr: pl.Expr) -> bool:
        return bool(columns_of(expr)) and not self.row_inputs(expr)

    def per_row(self, value: Column) -> pl.Expr:
        """An argument's finished expression, with a value for each row."""
        self._broadcast(value.expr)
        if self.uses_polars and (self.by or self.order) and not is_row_local([value.expr], self.schema):
            return self.window(value.expr).expr
        return value.expr

    def reusable(self, value: Column) -> Column:
        """For an operand that a rule repeats. Nested rules would otherwise grow exponentially."""
        # A working column is computed for every row, even those that a condition shields from it.
        longest = LONG_EXPRESSION * (100 if self._branches and self.fallible else 1)
        is_long = not value.is_plain and polars_internals.is_larger_than(value.expr, longest)
        return self._stored_if_by_row(value) if is_long else value

    def guarded(self, value: Column) -> Column:
        """For a conditional with a branch that may fail: inside a group, Polars evaluates both on every row."""
        return self._stored_if_by_row(value) if self.by and not self._branches else value

    def _stored_if_by_row(self, value: Column) -> Column:
        by_row = set(self.row_inputs(value.expr)) - set(self.by) and is_row_local([value.expr], self.schema)
        return self.keep(self.per_row(value)) if by_row else value

    def keep(self, expr: pl.Expr) -> Column:
        """Stores a working column."""
        name = self.unused_name()
        self.add({name: expr})
        if self._spans(expr):
            self._spanning[name] = expr
        return self.stored(name)

    def add(self, columns: dict[str, pl.Expr]) -> None:
        """Stores columns, all computed from what is there before."""
        needed = {name for expr in columns.values() for name in columns_of(expr)}
        if self._pending.keys() & (needed | columns.keys()):
            self._flush()
        self.schema.update({name: self.dtype_of(expr) for name, expr in columns.items()})
        self._pending.update(columns)
        self._stored.update(columns)

    def extend(self, step: Operation, other: Table) -> None:
        """Stores the columns that a step with another table adds. The rows must stay as they are."""
        self._table = Table(step, self.table, other)
        self.schema.update(self._table.schema)
        self._stored.update(self._table.schema)

    def unused_name(self) -> str:
        number = len(self.schema)
        while f"__{number}" in self.schema:
            number += 1
        return f"__{number}"

    @property
    def table(self) -> Table:
        """With its working columns."""
        self._flush()
        return self._table

    def finish(self, table: Table | None = None) -> Table:
        """The table as the program knows it, without working columns. A formless one stays so, for later verbs."""
        return self._formless or renamed(table or self.table, self.visible)

    def summarize(self, columns: dict[str, pl.Expr]) -> Table:
        """One row for each group, with these expressions over its keys and aggregates."""
        # An aggregate that needs no further work takes its final name at once.
        used = [name for expr in columns.values() for name in columns_of(expr)]
        measures, final = {}, dict(columns)
        for name, expr in columns.items():
            for root in filter(self.measures.__contains__, columns_of(expr)):
                direct = expr.meta.is_column() and used.count(root) == 1 and name not in self.by
                measures[name if direct else root] = self.measures[root]
                if direct:
                    final[name] = column(name)
        if not measures and not self.by:
            measures[self.unused_name()] = Measure("rows", pl.len())
        return project(Table(Aggregate(tuple(self.by), measures), self.table), final)

    def _flush(self) -> None:
        if self._pending:
            windows = {name: self._windows.pop(name) for name in self._pending if name in self._windows}
            step = Project(self._pending, True, not (self._sees_order or self.uses_polars), windows)
            self._table, self._pending = Table(step, self._table), {}

    def _broadcast(self, expr: pl.Expr) -> None:
        for name in columns_of(expr) if self.measures else ():
            if name in self.measures and name not in self._stored:
                measure = self.measures[name]
                ordered = measure.kind in ("first", "last", "other") and not measure.order_blind
                self.add({name: self._over(measure.expression(), ordered)})
                self._windows[name] = replace(self._window(measure.expression(), ordered), measure=measure)

    def _window(self, expr: pl.Expr, ordered: bool) -> Window:
        return Window(expr, tuple(self.by), tuple(self.order) if ordered else None, self._position if ordered else {})

    def _over(self, expr: pl.Expr, ordered: bool) -> pl.Expr:
        self._sees_order |= ordered
        groups = [column(name) for name in self.by] or None
        if not (ordered and self.order):
            return expr.over(groups) if groups else expr
        keys, descending = zip(*self._one_way(), strict=True)
        if groups and len(set(descending)) == 1:
            # For ties, as the sort in Polars' windows isn't stable.
            position = self._positioned(pl.int_range(pl.len()) * (-1 if descending[0] else 1))
            return expr.over(groups, order_by=[*keys, position], descending=descending[0], nulls_last=True)
        rows = pl.arg_sort_by(keys, descending=descending, nulls_last=True, maintain_order=True)
        return expr.over(groups, order_by=self._positioned(rows.arg_sort()))  # Polars' windows can't mix directions

    def _one_way(self) -> list[tuple[pl.Expr, bool]]:
        """The order with all keys in one direction, if the others are whole numbers, whose bits can be flipped."""
        for direction in (False, True):
            others = [self.dtype_of(key) for key, descends in self.order if descends != direction]
            if all(dtype.is_integer() or dtype.is_temporal() for dtype in others):
                return [
                    (key if descends == direction else ~key.to_physical(), direction) for key, descends in self.order
                ]
        return self.order

    def _positioned(self, positions: pl.Expr) -> pl.Expr:
        if not self._position:
            self._position = {self.keep(positions).expr.meta.output_name(): positions}
        return column(*self._position)


def _side_by_side(*frames: pl.LazyFrame) -> pl.LazyFrame:
    return pl.concat(frames, how="horizontal")


def is_formless(table: Table) -> bool:
    """Like `df []`, it has no columns and no rows, so nothing says which columns its rows would have had."""
    return not table.schema and (table.rows is None or not table.rows.height)


def project(table: Table, columns: dict[str, pl.Expr]) -> Table:
    """Just these columns, adding no step if that changes nothing."""
    if list(columns) == table.schema.names() and all(expr.meta.eq(column(name)) for name, expr in columns.items()):
        return table
    return Table(Project(columns, keep=False), table)


def renamed(table: Table, columns: dict[str, str]) -> Table:
    """`project`, for new names and the columns that they stand for."""
    if list(columns) == list(columns.values()) == table.schema.names():
        return table
    schema = pl.Schema({name: table.schema[stored] for name, stored in columns.items()}, check_dtypes=False)
    return Table(Project({name: column(stored) for name, stored in columns.items()}, keep=False), table, schema=schema)


def pick(table: Table, columns: Iterable[str]) -> Table:
    return renamed(table, {name: name for name in columns})
