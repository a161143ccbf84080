"""Connecting to PostgreSQL, and reading what a query gives."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from decimal import Decimal
from functools import partial
from typing import Any, cast
from urllib.parse import quote, unquote

import polars as pl

from pyplyne.diagnostics import with_hint
from pyplyne.formats.databases.batches import Batch, BatchColumn
from pyplyne.formats.databases.connection import Database, Definition, Params, StoredTable, unreadable
from pyplyne.formats.databases.postgres import comparing
from pyplyne.plan import thresholds
from pyplyne.stores.extras import require

_CONNECT_SECONDS = 30
_NAME_BYTES = 63
_BATCH_BYTES = 4 << 20
_DAYS = 95_000_000  # either side of 1970, about as far as Polars' calendar goes
# The types that the driver gets right. It gives money in cents, an oid with a sign, and many others as raw bytes.
_PLAIN = {"bool", "int2", "int4", "int8", "float4", "float8", "text", "varchar", "bpchar", "name", "bytea"}
_NATIVE = _PLAIN | {"date", "time", "timestamp", "timestamptz", "numeric"}
_CASTS = {"money": "numeric", "oid": "int8"}
_TOKEN = re.compile(
    r"""[Ee]'(?:\\.|''|[^'\\])*' | '[^']*' | "[^"]*" | --[^\n]* | /\*.*?\*/ | \w[\w$]*
    | (\$(?:[^\W\d]\w*)?\$).*?\1 | \$(?P<number>\d+)""",
    re.VERBOSE | re.DOTALL,
)

_ORDINARY = """
SELECT 1 FROM pg_class WHERE oid = to_regclass($1) AND relkind = 'r' AND NOT relrowsecurity
  AND relnamespace <> 'pg_catalog'::regnamespace
  AND NOT EXISTS (SELECT FROM pg_inherits WHERE pg_class.oid IN (inhrelid, inhparent))
"""
# Triggers, rules, the actions of foreign keys, and defaults or constraints that call a user's function.
_SIDE_EFFECTS = """
SELECT 1 FROM pg_class t WHERE t.oid = to_regclass($1) AND (
  relhasrules
  OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid = t.oid AND NOT tgisinternal)
  OR EXISTS (SELECT FROM pg_constraint WHERE confrelid = t.oid AND confdeltype::text || confupdtype::text ~ '[cnd]')
  OR EXISTS (
    SELECT FROM pg_depend part JOIN pg_depend uses USING (classid, objid)
    WHERE part.refobjid = t.oid AND part.deptype = 'a' AND uses.refclassid = 'pg_proc'::regclass
  )
)
"""
_DEFINITIONS = """
SELECT relname::text, pg_get_viewdef(oid), false FROM pg_class WHERE relkind = 'v' AND oid >= 16384
UNION ALL SELECT proname::text, pg_get_functiondef(oid), false FROM pg_proc WHERE prokind IN ('f', 'p') AND oid >= 16384
UNION ALL SELECT relname::text, 'FROM ' || inhrelid::regclass, false FROM pg_inherits JOIN pg_class ON oid = inhparent
UNION ALL SELECT relname::text, 'INTO ' || inhrelid::regclass, true FROM pg_inherits JOIN pg_class ON oid = inhparent
UNION ALL SELECT relname::text, pg_get_functiondef(tgfoid), true
FROM pg_trigger JOIN pg_class ON pg_class.oid = tgrelid WHERE NOT tgisinternal
"""  # lower oids are the system's own
_MISTAKES = ("42601", "42703", "42702", "42803", "42P01")  # syntax, a column, an ambiguous one, grouping, a table


class PostgreSQL(Database):
    placeholder = "$"
    prefers_few_rows = True  # a cursor is never run in parallel

    def __init__(self, uri: str, writing: bool) -> None:
        require("pyarrow", "database")
        self.connection = require("adbc_driver_postgresql.dbapi", "database").connect(_for_libpq(uri))
        if not writing:
            self.run("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            self.run("SET LOCAL synchronize_seqscans = off")  # or a scan may start in the middle of its table

    def has_table(self, table: str) -> bool:
        parts = table.split(".", 1)
        if len(parts[0].encode()) > _NAME_BYTES or len(parts[-1].encode()) > _NAME_BYTES or not all(parts):
            return False
        return bool(self.run("SELECT to_regclass($1) IS NOT NULL", self.quoted_table(table))[0][0])

    def quoted_table(self, table: str) -> str:
        for part in table.split(".", 1):
            refuse_long_name(part)
        return super().quoted_table(table)

    def is_stored(self, table: str) -> bool:
        plain = "SELECT 1 FROM pg_class WHERE oid = to_regclass($1) AND relkind IN ('r', 'm', 'p')"
        return self.has_table(table) and bool(self.run(plain, self.quoted_table(table)))

    def is_ordinary(self, table: str) -> bool:
        return bool(self.run(_ORDINARY, self.quoted_table(table)))

    def has_side_effects(self, table: str) -> bool:
        return bool(self.run(_SIDE_EFFECTS, self.quoted_table(table)))

    def in_stored_order(self, table: str) -> str:
        self.run("SET LOCAL enable_indexonlyscan = off")  # an index that has the columns would decide the order
        return self.quoted_table(table)

    def stored_table(self, table: str, sample: pl.DataFrame) -> StoredTable:
        name = self.quoted_table(table)
        [(has_children, is_utf8)] = self.run(
            "SELECT relhassubclass, getdatabaseencoding() = 'UTF8' FROM pg_class WHERE oid = to_regclass($1)", name
        )
        declared = self.run(
            "SELECT attname::text, atttypid::regtype::text, atttypmod, coalesce(collisdeterministic, true)"
            " FROM pg_attribute LEFT JOIN pg_collation ON pg_collation.oid = attcollation"
            " WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped",
            name,
        )
        found = {column: comparing.DeclaredType(*rest) for column, *rest in declared}
        columns = {each.name: comparing.stored_column(each, found[each.name], is_utf8) for each in sample}
        return StoredTable(name, columns, "tableoid, ctid" if has_children else "ctid", not has_children)

    def views(self) -> list[str]:
        own = "relnamespace::regnamespace::text NOT IN ('pg_catalog', 'information_schema')"
        return [name for (name,) in self.run(f"SELECT relname::text FROM pg_class WHERE relkind = 'v' AND {own}")]

    def definitions(self) -> list[Definition]:
        return [Definition(*row) for row in self.run(_DEFINITIONS)]

    def mistake_in(self, statement: str) -> Exception | None:
        try:
            self.describe(statement)
        except require("adbc_driver_postgresql.dbapi", "database").Error as error:
            if error.sqlstate in _MISTAKES and ";" not in statement.rstrip("; \n"):  # several can't be prepared
                return cast(Exception, error)
        return None

    def describe(self, query: str) -> list[tuple[str, pl.DataType | None]]:
        count = max((int(token["number"] or 0) for token in _TOKEN.finditer(query)), default=0)
        query, _ = _without_untyped(query, [None] * min(count, 65_535))
        with closing(self.connection.cursor()) as cursor:
            fields = list(cursor.adbc_execute_schema(query))
        is_sure = (not count and _type_name(field) in _NATIVE - {"numeric"} for field in fields)  # NULL has no type
        arrow = require("pyarrow", "database")
        return [
            (field.name, pl.Series(arrow.array([], field.type)).dtype if sure else None)
            for field, sure in zip(fields, is_sure, strict=True)
        ]

    def batches(self, query: str, params: Params, few: bool = False) -> Iterator[Batch]:
        query, bound = _prepared(query, params)
        with closing(self.connection.cursor()) as cursor:
            fields = list(cursor.adbc_execute_schema(query, bound))
        scales = list(map(self._scale, fields))
        arrays = [field for field in fields if _type_name(field).startswith("_")]
        query = _in_readable_types(query, fields)
        for table in self._through_cursor(query, bound) if bound and not few else self._streamed(query, bound):
            for field, is_shaped in zip(arrays, table.columns[len(fields) :], strict=True):
                if pl.Series(is_shaped).any():
                    holds = "an array that has several dimensions or doesn't start at 1"
                    raise unreadable(field.name, holds, "read it as text with ::text, or unnest it in the query")
            yield [_column(field, table.column(n), scales[n]) for n, field in enumerate(fields)]

    def _streamed(self, query: str, bound: tuple[Any, ...] | None) -> Iterator[Any]:
        with closing(self.connection.cursor()) as cursor:
            cursor.adbc_statement.set_options(**{"adbc.postgresql.batch_size_hint_bytes": str(_BATCH_BYTES)})
            cursor.execute(query, bound)
            reader = cursor.fetch_record_batch()
            arrow = require("pyarrow", "database")
            none = arrow.record_batch([arrow.nulls(0, field.type) for field in reader.schema], schema=reader.schema)
            yield next(iter(reader), none)
            yield from reader

    def _through_cursor(self, query: str, bound: tuple[Any, ...]) -> Iterator[Any]:
        """The driver holds the whole result of a query that has parameters."""
        self.run("SET LOCAL cursor_tuple_fraction = 1")
        with closing(self.connection.cursor()) as cursor:
            cursor.execute(f"DECLARE pyplyne_rows NO SCROLL CURSOR FOR {query}", bound)
            cursor.adbc_statement.set_options(**{"adbc.postgresql.use_copy": "false"})
            while True:
                cursor.execute(f"FETCH {thresholds.FETCHED_ROWS} FROM pyplyne_rows")
                yield (table := cursor.fetch_arrow_table())
                if table.num_rows < thresholds.FETCHED_ROWS:
                    break
        self.run("CLOSE pyplyne_rows")

    def execute(self, statement: str, params: Params) -> None:
        statement, bound = _prepared(statement, params)
        self.connection.adbc_connection.set_autocommit(True)  # VACUUM, for one, refuses to be in a transaction
        with closing(self.connection.cursor()) as cursor:
            if bound:
                cursor.executemany(statement, [bound])
            else:
                cursor.adbc_statement.set_sql_query(statement)
                cursor.adbc_statement.execute_update()

    def _scale(self, field: Any) -> int:
        """The number of decimals that the type declares."""
        if _type_name(field).removeprefix("_") == "money":
            return int(self.run("SELECT scale(0::money::numeric)")[0][0])
        modifier = int((field.metadata or {}).get(b"POSTGRESQL:typmod", -1))
        return 0 if modifier < 0 or (modifier - 4) & 0x400 else (modifier - 4) & 0x3FF  # that bit is the sign


def refuse_long_name(name: str) -> None:
    if len(name.encode()) > _NAME_BYTES:
        raise with_hint(ValueError(f"PostgreSQL would cut the name {name} to {_NAME_BYTES} bytes"), "use a shorter one")


def _for_libpq(uri: str) -> str:
    """Escapes the password, or libpq would take the part after an @ for the host and show it in its message."""
    login = re.match(r"(postgresql://[^:/]*:)(?!\d{1,5}/)(.*)@", uri)
    if login:
        uri = f"{login[1]}{quote(unquote(login[2]), safe='')}@{uri[login.end() :]}"
    return uri if "connect_timeout" in uri else f"{uri}{'&' if '?' in uri else '?'}connect_timeout={_CONNECT_SECONDS}"


def _prepared(query: str, params: Params) -> tuple[str, tuple[Any, ...] | None]:
    if isinstance(params, Mapping):
        raise TypeError("for PostgreSQL, params= is a list, whose values are $1, $2 and so on")
    query, params = _without_untyped(query.strip().rstrip("; \n\t") + "\n", params)
    return query, tuple(map(_bindable, params)) or None


def _without_untyped(query: str, params: Sequence[Any]) -> tuple[str, list[Any]]:
    """The driver would bind None and [] as text. Written into the query, they take the type that their place needs."""
    spellings, typed = {}, []
    for number, value in enumerate(params, 1):
        if value is None:
            spellings[number] = " NULL "
        elif isinstance(value, list | tuple) and all(item is None for item in value):
            spellings[number] = " '{" + ",".join(["NULL"] * len(value)) + "}' "
        else:
            typed.append(value)
            spellings[number] = f"${len(typed)}"
    if len(typed) < len(params):
        query = _TOKEN.sub(lambda token: spellings.get(int(token["number"] or 0), token[0]), query)
    return query, typed


def _bindable(value: object) -> object:
    return Decimal(value) if isinstance(value, int) and not -(2**63) <= value < 2**63 else value


def _type_name(field: Any) -> str:
    """An array's is that of its items, after an underscore."""
    return str((field.metadata or {}).get(b"POSTGRESQL:type", b"").decode())


def _cast_for(field: Any) -> str:
    name = _type_name(field)
    item, brackets = (name[1:], "[]") if name.startswith("_") else (name, "")
    is_struct = name != "record" and hasattr(field.type, "fields")
    if item in _NATIVE or (is_struct and all(_type_name(part) in _PLAIN for part in field.type.fields)):
        return ""
    return f"::{_CASTS.get(item, 'text')}{brackets}"


def _in_readable_types(query: str, fields: Sequence[Any]) -> str:
    """After its columns comes one for each array, true where the driver would lose the array's shape."""
    aliases = [f"c{position}" for position in range(len(fields))]
    columns = [alias + _cast_for(field) for alias, field in zip(aliases, fields, strict=True)]
    columns += [
        f"array_ndims({alias}) > 1 OR array_lower({alias}, 1) <> 1"
        for alias, field in zip(aliases, fields, strict=True)
        if _type_name(field).startswith("_")
    ]
    if columns == aliases:
        return query
    return f"WITH pyplyne_query ({', '.join(aliases)}) AS ({query}) SELECT {', '.join(columns)} FROM pyplyne_query"


def _column(field: Any, column: Any, scale: int) -> BatchColumn:
    arrow = require("pyarrow", "database")
    is_array, item = _type_name(field).startswith("_"), _type_name(field).removeprefix("_")
    if item in ("numeric", "money"):
        texts = pl.Series(column.cast(arrow.list_(arrow.string()) if is_array else arrow.string()))
        typed = partial(_numbers, field.name, is_array, scale)
        return BatchColumn(field.name, typed(texts), typed, texts)
    if item in ("date", "time", "timestamp", "timestamptz"):
        items = require("pyarrow.compute", "database").list_flatten(column) if is_array else column
        _refuse_unbounded(field.name, item, pl.Series(items.cast("int32" if item == "date" else "int64")))
    return BatchColumn(field.name, pl.Series(column))


def _numbers(name: str, is_array: bool, scale: int, values: Sequence[Any] | pl.Series) -> pl.Series:
    texts = pl.Series(values, dtype=pl.List(pl.String) if is_array else pl.String)
    dtype = _number_type(name, texts.explode() if is_array else texts, scale)
    return texts.cast(pl.List(dtype) if is_array else dtype)


def _refuse_unbounded(name: str, kind: str, counts: pl.Series) -> None:
    """The counts are of days for a date, and otherwise of microseconds."""
    day = 1 if kind == "date" else 86_400_000_000
    if kind == "time":
        if (counts >= day).any():
            raise unreadable(name, "24:00:00, which is no time of day", "read it as text with ::text")
    elif not counts.is_between(-_DAYS * day, _DAYS * day).all():
        hint = "in the query, write nullif(x, 'infinity') or least(x, '9999-12-31'), or read it as text with ::text"
        raise unreadable(name, "infinity, -infinity or a date that is too far off", hint)


def _number_type(name: str, texts: pl.Series, scale: int) -> pl.DataType:
    """A numeric comes as text. Unless its type declares a scale, each value has its own."""
    parts = texts.str.strip_chars_start("-0").str.split_exact(".", 1).struct.unnest()
    whole, decimals = (int(part.str.len_bytes().fill_null(0).max() or 0) for part in parts)  # type: ignore[arg-type]
    is_finite = ~texts.str.contains("[a-zA-Z]")
    if is_finite.all():
        if whole + max(scale, decimals) <= 38:
            return pl.Decimal(38, max(scale, decimals))
        if whole + int(parts[:, 1].str.strip_chars_end("0").str.len_bytes().max() or 0) <= 38:  # type: ignore[arg-type]
            return pl.Decimal(38, 38 - whole)
    if all(Decimal(repr(float(text))) == Decimal(text) for text in texts.filter(is_finite)):
        return pl.Float64()  # which has NaN and infinity
    holds = "numbers that neither a decimal of 38 digits nor a float keeps exactly"
    raise unreadable(name, holds, "in the query, round them, or cast them with ::float8 or ::text")
