"""What a name stands for inside a verb."""

import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, NoReturn, Protocol

import polars as pl

from pyplyne.catalogue.columns import not_one_column
from pyplyne.diagnostics import with_hint
from pyplyne.plan.dtypes import coarse_type, converted
from pyplyne.plan.polars_internals import ExprProxy
from pyplyne.plan.table import Table

VARIES: Any = object()
FOR_EACH_ROW = (
    "use the language's functions, as in sqrt(x), or call Python for each row with `to_rows() |> set_fields(...)`"
)
_UFUNCS = {
    **{"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "floor_divide": "//", "remainder": "%"},
    **{"power": "**", "equal": "==", "not_equal": "!=", "bitwise_and": "&", "bitwise_or": "|"},
    **{"less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">="},
}


class Owner(Protocol):
    """What a column needs of the `Draft` that it belongs to."""

    scope: Any  # the `Scope`, which has the rules of operators and functions
    recording: Any  # the `RecordedArgument`, while the program's code runs and the types may be a guess
    fallible: int
    overflows: int
    visible: dict[str, str]

    @property
    def table(self) -> Table: ...
    def dtype_of(self, expr: pl.Expr) -> pl.DataType: ...
    def wrap(self, expr: pl.Expr) -> "Column": ...
    def lift(self, value: Any) -> "Column": ...
    def reusable(self, value: "Column") -> "Column": ...


def _operator(symbol: str, reflected: bool = False) -> Callable[..., Any]:
    def apply(self: "Column", *other: object) -> Any:
        return self.draft.scope.operate(symbol, *((*other, self) if reflected else (self, *other)))

    return apply


class Column(ExprProxy):
    """A Polars expression that knows its type, and whose operators follow the language's rules.

    Python functions may take it for any other expression. `expr` is the same without our rules.
    """

    __pandas_priority__ = 5000  # so that `series * x` comes to our operator
    whole_days = False  # of a duration: adding it to a date gives a date
    table: Any = None  # gives the program's table of the same name, for `vip.height`
    meant_as: str | None = None  # of `1 & y`, which in `x > 1 & y > 2` stands for `and`
    in_decimals: "Callable[[], Column] | None" = None  # of `0.9 if c else 1`: builds it again with exact literals

    def __init__(self, draft: Owner, expr: pl.Expr, dtype: pl.DataType | None = None, value: Any = VARIES) -> None:
        self.draft = draft
        self.value = value  # the plain value, if it is one
        self._expr, self._dtype = expr, dtype

    def duplicate(self) -> "Column":
        copy = Column(self.draft, self._expr)
        vars(copy).update(vars(self))
        return copy

    @property
    def expr(self) -> pl.Expr:
        if self.draft.recording:  # what is made of it here can't be typed again
            self.draft.recording.settle()
        return self._expr

    @property
    def dtype(self) -> pl.DataType:
        expr = self.expr
        if self._dtype is None:
            self._dtype = self.draft.dtype_of(expr)
        return self._dtype

    @property
    def kind(self) -> str | None:
        return coarse_type(self.dtype)

    @property
    def is_plain(self) -> bool:
        return self.value is not VARIES

    def to(self, dtype: Any) -> pl.Expr:
        return converted(self.expr, self.dtype, dtype)

    @property
    def text(self) -> pl.Expr:
        """As a plain string, which categories and all-null columns are not."""
        return self.to(pl.String)

    def call_function(self, name: str, /, *arguments: Any, **options: Any) -> Any:
        """For a function of the language that the program's own function calls on a column."""
        return self.draft.scope.function(name, *arguments, **options)

    def __array_ufunc__(self, ufunc: Callable[..., Any], method: str, *inputs: Any, **options: Any) -> Any:
        """A NumPy number on the left of an operator comes here, and not to the reflected operator."""
        if method == "__call__" and ufunc.__name__ in _UFUNCS and not options:
            return self.draft.scope.operate(_UFUNCS[ufunc.__name__], *inputs)
        plain = (each.expr if isinstance(each, Column) else each for each in inputs)
        return self.expr.__array_ufunc__(ufunc, method, *plain, **options)

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        error = TypeError("a whole column was used where Python needs one value")
        raise with_hint(error, FOR_EACH_ROW)

    def __hash__(self) -> NoReturn:
        error = TypeError("a whole column was used where Python needs one key")
        raise with_hint(error, "to look a column's values up in a dict, write codes.get(x)")

    __bool__ = __str__ = __repr__ = __format__ = __iter__ = __len__ = __contains__ = _refuse
    __int__ = __float__ = __index__ = __array__ = _refuse

    __add__, __radd__ = _operator("+"), _operator("+", True)
    __sub__, __rsub__ = _operator("-"), _operator("-", True)
    __mul__, __rmul__ = _operator("*"), _operator("*", True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", True)
    __floordiv__, __rfloordiv__ = _operator("//"), _operator("//", True)
    __mod__, __rmod__ = _operator("%"), _operator("%", True)
    __pow__, __rpow__ = _operator("**"), _operator("**", True)
    __lshift__, __rlshift__ = _operator("<<"), _operator("<<", True)
    __rshift__, __rrshift__ = _operator(">>"), _operator(">>", True)
    __and__, __rand__ = _operator("&"), _operator("&", True)
    __or__, __ror__ = _operator("|"), _operator("|", True)
    __xor__, __rxor__ = _operator("^"), _operator("^", True)
    __eq__, __ne__ = _operator("=="), _operator("!=")
    __lt__, __le__, __gt__, __ge__ = map(_operator, ("<", "<=", ">", ">="))
    __neg__, __pos__, __invert__, __abs__, __round__ = map(_operator, ("neg", "pos", "~", "abs", "round"))
    __getitem__ = _operator("[]")


class Unfinished:
    """A Polars object that a method will make an expression of, such as `x.dt` or `pl.when(x > 1)`."""

    def __init__(self, draft: Owner, inner: Any) -> None:
        self._draft, self._inner = draft, inner

    def __getattr__(self, name: str) -> Any:
        if self._draft.recording:
            self._draft.recording.settle()
        return getattr(self._inner, name)

    def __getitem__(self, key: Any) -> Any:
        return self.__getattr__("__getitem__")(key)


def _for_each(apply: Callable[..., Any], reflected: bool = False) -> Callable[..., Any]:
    def method(self: "NamedColumns", *others: Any) -> "NamedColumns":
        others = tuple(each.only() if isinstance(each, NamedColumns) else each for each in others)
        values = {n: apply(*others, each) if reflected else apply(each, *others) for n, each in self.values.items()}
        return NamedColumns(values, self.stands_for_each)

    return method


class NamedColumns:
    """What `across` gives, or with `stands_for_each` a function of a selector, which other functions treat alike."""

    def __init__(self, values: dict[str, Any], stands_for_each: bool = False) -> None:
        self.values, self.stands_for_each = values, stands_for_each

    def keys(self) -> Iterable[str]:
        """For `**`."""
        return self.values.keys()

    def __getitem__(self, name: str) -> Any:
        return self.values[name]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.values.values())

    def only(self) -> Any:
        if len(self.values) != 1:
            self._refuse()
        return next(iter(self))

    def _refuse(self, *_: object) -> NoReturn:
        raise not_one_column(len(self.values))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.only(), name)

    __bool__ = __format__ = _refuse
    __add__, __radd__ = _for_each(operator.add), _for_each(operator.add, True)
    __sub__, __rsub__ = _for_each(operator.sub), _for_each(operator.sub, True)
    __mul__, __rmul__ = _for_each(operator.mul), _for_each(operator.mul, True)
    __truediv__, __rtruediv__ = _for_each(operator.truediv), _for_each(operator.truediv, True)
    __eq__, __ne__, __neg__ = _for_each(operator.eq), _for_each(operator.ne), _for_each(operator.neg)
    __lt__, __le__, __gt__, __ge__ = map(_for_each, (operator.lt, operator.le, operator.gt, operator.ge))


class Descending(NamedTuple):
    """`desc(x)`."""

    key: Column
