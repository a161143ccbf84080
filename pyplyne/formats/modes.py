"""What each `mode=` of a writer does, for every store that has transactions."""

import datetime
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Protocol

import polars as pl

from pyplyne.diagnostics import did_you_mean, with_hint
from pyplyne.formats import lossless
from pyplyne.formats.transaction import Transaction
from pyplyne.plan.operations import column
from pyplyne.secrets import shorten
from pyplyne.stores.preview import Setting

VALID_FROM, VALID_TO = PERIOD = "valid_from", "valid_to"


class RowTest(Protocol):
    """A condition whose result for a row depends on that row alone."""

    columns: list[str]

    def __call__(self, rows: pl.DataFrame) -> pl.Series:
        """Never null."""

    def identity(self) -> object:
        """Equal only for the same condition, with the same values in it."""


class Load(NamedTuple):
    """How rows are to be written."""

    mode: str = "replace"  # one of the location's `modes`
    keys: Sequence[str] = ()  # for "merge" and "history"
    replace_where: RowTest | None = None
    as_of: datetime.date | None = None  # None for the moment of the write
    close_missing: bool = False
    add_columns: bool = False
    remake: bool = False  # whether "replace" is to make the table anew, whatever is attached to it

    def settings(self) -> dict[str, Setting]:
        flags = {name: getattr(self, name) for name in ("as_of", "close_missing", "add_columns", "remake")}
        plain = {"mode": self.mode, "on": ", ".join(sorted(self.keys)), **flags}
        found = {name: Setting(str(value), value) for name, value in plain.items() if value}
        if test := self.replace_where:
            found["replace_where"] = Setting(
                f"a condition on {', '.join(test.columns) or 'no column'}", test.identity()
            )
        return found

    def refuse_unsuitable(self, schema: pl.Schema) -> None:
        for key in _spellings(schema, self.keys if schema else ()).values():
            if key not in schema:
                raise with_hint(ValueError(f"there is no column {key} to match rows on"), did_you_mean(key, schema))
            if schema[key].is_nested():
                raise with_hint(TypeError(f"the key {key} is {schema[key]}"), "use columns of single values")
        for name in schema if self.mode == "history" else ():
            if name.casefold() in PERIOD:
                raise with_hint(ValueError(f'mode="history" fills in {name} itself'), "rename or drop the column")


def write(transaction: Transaction, rows: pl.LazyFrame, load: Load) -> None:
    schema = rows.collect_schema()  # empty for `df []`, which suits any table
    held = transaction.columns()
    as_of = pl.Series(VALID_FROM, [load.as_of or datetime.datetime.now(datetime.UTC)])
    period = dict.fromkeys(PERIOD if load.mode == "history" else (), as_of.dtype)
    is_whole = load.mode == "replace" and not load.replace_where
    if held is None and not schema:
        if load.keys or load.replace_where:  # the first load that has rows will make it
            return
        raise with_hint(ValueError("a new table needs columns, and there are none"), "name them with select")
    if held is not None and load.mode == "fail":
        raise with_hint(FileExistsError("the table exists"), 'mode="replace" or "append" writes to it anyway')
    if held is None or (is_whole and schema and _needs_remaking(transaction, rows, load)):
        transaction.create({**schema, **period})
        held, is_whole = [*schema, *period], False
    spellings = _spellings(held, [*schema, *load.keys, *(load.replace_where.columns if load.replace_where else ())])
    rows = rows.rename(spellings, strict=False)
    if load.add_columns:
        transaction.add_columns(rows.collect_schema())
        held = [*held, *rows.collect_schema()]
    _refuse_new_columns(transaction, held, spellings.values(), is_whole)
    if load.mode != "replace" or load.replace_where:
        _refuse_text_by_default(transaction, rows)
    stored, keys = _converted(transaction, rows), [spellings[key] for key in load.keys]
    if load.mode == "history":
        _keep_history(transaction, stored, keys, _spellings(held, PERIOD), held, as_of, load.close_missing)
        return
    if load.replace_where:
        _delete_slice(transaction, rows, load.replace_where, spellings, held)
    elif is_whole:
        transaction.clear()
    if schema and load.mode == "merge":
        _refuse_bad_keys(stored, keys)
        transaction.upsert(stored, keys)
    elif schema:
        transaction.insert(stored)


def _needs_remaking(transaction: Transaction, rows: pl.LazyFrame, load: Load) -> bool:
    return load.remake or not (load.add_columns or transaction.attachments() or transaction.suits(rows))


def _spellings(held: Collection[str], names: Sequence[str]) -> dict[str, str]:
    """The table's name for each of these columns."""
    by_case = {name.casefold(): name for name in held}
    return {name: name if name in held else by_case.get(name.casefold(), name) for name in names}


def _refuse_new_columns(transaction: Transaction, held: Collection[str], names: Collection[str], whole: bool) -> None:
    for name in names:
        if name not in held:
            attachments = transaction.attachments() if whole else ()
            loss = f", and making it anew would lose {', '.join(attachments[:3])}" if attachments else ""
            raise with_hint(
                ValueError(f"the table has no column {name}{loss}"),
                did_you_mean(name, held) or transaction.new_column_hint,
            )


def _refuse_text_by_default(transaction: Transaction, rows: pl.LazyFrame) -> None:
    for name, given in rows.collect_schema().items():
        is_typed = given.is_numeric() or given.is_temporal() or given == pl.Boolean
        becomes_text = is_typed and transaction.stored_type(name, given) == pl.String
        if becomes_text and transaction.is_text_by_default(name) and not lossless.is_empty(rows, name):
            error = ValueError(f"the table's column {name} is text with no value yet, and would make text of {given}")
            hint = "a column that is all null in the first load is made as text: drop it from the table and give "
            raise with_hint(error, f"{hint}add_columns=True, or replace the table; if text is meant, use str({name})")


def _converted(transaction: Transaction, rows: pl.LazyFrame) -> pl.LazyFrame:
    types = {name: transaction.stored_type(name, dtype) for name, dtype in rows.collect_schema().items()}
    return lossless.converted(rows, types)


def _refuse_bad_keys(rows: pl.LazyFrame, keys: Sequence[str]) -> None:
    found = rows.select(map(column, keys)).collect()
    for key in found:
        if key.has_nulls():
            error = ValueError(f"the key {key.name} is null in {key.null_count():,} of the rows")
            raise with_hint(error, "fill it in, or leave those rows out with where")
    if found.n_unique() < found.height:
        raise repeated_key(found.filter(found.is_duplicated()).row(0, named=True))


def repeated_key(key: Mapping[str, object]) -> ValueError:
    error = ValueError(f"more than one of the rows has the key {_shown(key)}")
    return with_hint(error, "keep one row for each key, as with arrange and then distinct")


def _shown(row: Mapping[str, object]) -> str:
    texts = {name: repr(value) if isinstance(value, str) else str(value) for name, value in row.items()}
    return ", ".join(f"{name} = {shorten(text, 60)}" for name, text in texts.items())


def _delete_slice(
    transaction: Transaction, rows: pl.LazyFrame, test: RowTest, spellings: Mapping[str, str], held: Collection[str]
) -> None:
    """The condition is never put to the store, whose rules for nulls, text and dates are not the language's."""
    given = rows.collect_schema()
    by = [spellings[name] for name in test.columns] or list(given or held)[:1]
    found = transaction.find(by)
    new = found.values.clear()
    if given:
        new = transaction.as_stored(_converted(transaction, rows.select(map(column, by)).unique())).collect()
    old_values, new_values = {}, {}
    for name, stored in zip(test.columns or by, by, strict=True):
        both = found.values[stored], new[stored]
        # The condition was written for the batch's types, but a column with no values has no type to go by.
        has_type = stored in given and not (given[stored] in (pl.Null, pl.String) and both[1].is_null().all())
        dtype = given[stored] if has_type and all(_fits(each, given[stored]) for each in both) else both[0].dtype
        old_values[name], new_values[name] = (
            lossless.converted(each.to_frame().lazy(), {stored: dtype}).collect().to_series() for each in both
        )
    outside = new.filter(~test(pl.DataFrame(new_values)))
    if outside.height:
        error = ValueError(f"a new row doesn't satisfy replace_where: it has {_shown(outside.row(0, named=True))}")
        raise with_hint(error, "leave such rows out with where, or widen the condition")
    if (doomed := test(pl.DataFrame(old_values))).any():
        transaction.delete(found.filter(doomed))


def _fits(values: pl.Series, dtype: pl.DataType) -> bool:
    return lossless.first_changed(values.to_frame().lazy(), values.name, dtype) is None


def _keep_history(
    transaction: Transaction,
    rows: pl.LazyFrame,
    keys: Sequence[str],
    period: Mapping[str, str],
    held: Collection[str],
    as_of: pl.Series,
    close_missing: bool,
) -> None:
    """A second load with the same `as_of` corrects the first. An earlier one may only repeat what is recorded."""
    start, end = period.values()
    if start not in held or end not in held:
        error = ValueError(f"the table isn't a history table: it lacks {VALID_FROM} or {VALID_TO}")
        raise with_hint(error, "keep the history in a table of its own")
    opening, closing = (_converted(transaction, as_of.to_frame(name).lazy()).collect() for name in (start, end))
    periods = transaction.find([start, end])
    began, ended = (_relative_to(periods.values[name], as_of) for name in (start, end))
    is_late = bool((began > 0).any() or (ended > 0).any())
    if rows.collect_schema():
        batch = transaction.as_stored(rows).collect()
        _refuse_bad_keys(batch.lazy(), keys)
    else:
        batch = pl.DataFrame(schema=dict.fromkeys(keys, pl.Null))
    touching = periods.filter((began <= 0).fill_null(True) & (ended >= 0).fill_null(True))
    versions = transaction.find([*keys, start, end], [name for name in batch.columns if name not in keys], touching)
    began, ended = (_relative_to(versions.values[name], as_of) for name in (start, end))
    is_valid, is_new = (ended > 0).fill_null(True), (began == 0).fill_null(False)
    position, is_same = _compared(versions.values, batch, keys)
    outdated = is_valid & ~is_same & (position.is_not_null() | close_missing)
    is_known = pl.int_range(batch.height, eager=True).is_in(position.filter(is_valid & is_same).implode())
    if is_late:
        changed = versions.values.filter(outdated) if outdated.any() else batch.filter(~is_known)
        if changed.height:
            key = _shown(changed.select(map(column, keys)).row(0, named=True))
            error = ValueError(f"its history goes on after {as_of[0]}, and these rows would change it for {key}")
            raise with_hint(error, "load in order of as_of; to rewrite the past, load a new table from the start")
        return
    restored = ~is_valid & ~is_new & is_same & ~position.is_in(position.filter(is_valid & is_same).implode())
    restored = restored.fill_null(False)
    is_known |= pl.int_range(batch.height, eager=True).is_in(position.filter(restored).implode())
    if (outdated & is_new).any():
        transaction.delete(versions.filter(outdated & is_new))
    if (outdated & ~is_new).any():
        transaction.update(versions.filter(outdated & ~is_new), closing.to_series())
    if restored.any():
        transaction.update(versions.filter(restored), closing.clear(1).to_series())
    if rows.collect_schema():
        added = _converted(transaction, batch.filter(~is_known).lazy())
        transaction.insert(added.join(opening.hstack(closing.clear(1)).lazy(), how="cross", maintain_order="left"))


def _relative_to(moments: pl.Series, as_of: pl.Series) -> pl.Series:
    """Negative for those that are earlier, zero for the same moment, and positive for later ones."""
    zone = "UTC" if getattr(as_of.dtype, "time_zone", None) else None
    stored, given = (
        lossless.converted(each.to_frame().lazy(), {each.name: pl.Datetime("us", zone)}).collect().to_series()
        for each in (moments, as_of)
    )
    return stored.to_physical() - given.to_physical()


def _compared(stored: pl.DataFrame, batch: pl.DataFrame, keys: Sequence[str]) -> tuple[pl.Series, pl.Series]:
    """For each stored row, the position of the batch's row with its key, and whether all their values are equal."""
    typed = {
        name: lossless.conversion(column(name), stored.schema[name], dtype) for name, dtype in batch.schema.items()
    }
    numbered = {f"key{number}": key for number, key in enumerate(keys)}
    old = stored.select(pl.when(typed[key].kept).then(typed[key].values).alias(to) for to, key in numbered.items())
    new = batch.select(column(key).alias(to) for to, key in numbered.items()).with_row_index()
    position = old.join(new, on=list(numbered), how="left", maintain_order="left")["index"].cast(pl.Int64)
    equal = (each.kept & each.values.eq_missing(batch[name].gather(position)) for name, each in typed.items())
    return position, position.is_not_null() & stored.select(pl.all_horizontal(equal)).to_series()
