"""The verbs that read and write files and databases."""

from pyplyne.catalogue.entry import Format, Mode, StoreKind, Verb

_TABLE = 'df {"code": ["0870", "12"], "n": [5, 1]}'
_PRINTS = "[{'code': '0870', 'n': 5}, {'code': '12', 'n': 1}]"
_DATABASE = Format("formats.databases.source:open_database", StoreKind.DATABASE)
_REJECTS = {"rejects": Mode.PATH}
_PARTITIONS = {"partition_by": Mode.COLUMN, "replace_where": Mode.EXPRESSION}
_LOADS = {"on": Mode.COLUMN, "replace_where": Mode.EXPRESSION}
_LOAD_OPTIONS = "on=, replace_where=, as_of=, close_missing=, add_columns="
_MODES = (
    '`mode` is "replace", "append", "merge", "history" or "fail". "merge" and "history" match rows `on=` their keys, '
    'and `replace_where=` limits "replace" to the rows that satisfy it.'
)


def _pair(
    format: Format,
    reader: tuple[str, str],
    writer: tuple[str, str],
    read_from: str,
    write_to: str | None = None,
    reader_options: dict[str, Mode] | None = None,
    writer_options: dict[str, Mode] | None = None,
) -> list[Verb]:
    """A format's reader and writer, each given as signature and doc. They share one example."""
    read, write = (signature.partition("(")[0] for signature, _ in (reader, writer))
    example = f"{_TABLE} |> {write}({write_to or read_from})\n{read}({read_from}) |> to_rows() |> print"
    reading = Verb(read, f"verbs.readers:{read}", *reader, example, _PRINTS, None, "df", access="reads")
    writing = Verb(write, f"verbs.writers:{write}", *writer, example, _PRINTS, "any", "same", access="writes")
    place = (Mode.VALUE, Mode.VALUE) if format.store is StoreKind.DATABASE else (Mode.PATH,)
    return [
        verb._replace(format=format, arguments=place, required=len(place), named=Mode.VALUE, options=options or {})
        for verb, options in ((reading, reader_options), (writing, writer_options))
    ]


VERBS: list[Verb] = [
    *_pair(
        Format("formats.delimited.source:CsvSource", keeps="names", has_header=True),
        (
            "read_csv(path, rejects=, exclude=, ...)",
            "Reads delimited text from a file or a glob, also in gzip, zstd or a zip archive, where `member=` chooses "
            "among several. It finds the encoding, separator, header row and column types by itself, and options "
            "such as `separator=` and `schema_overrides=` win over what it finds.",
        ),
        ("write_csv(path, ...)", "Replaces a CSV file and passes its input on. Further options go to Polars."),
        '"out/a.csv"',
        reader_options=_REJECTS,
    ),
    *_pair(
        Format("formats.columnar:open_parquet", keeps="types", has_header=True),
        ("read_parquet(path, exclude=, ...)", "Reads a Parquet file, a glob, or a folder of partitions."),
        (
            "write_parquet(path, partition_by=, replace_where=, ...)",
            "Replaces a Parquet file and passes its input on. With `partition_by=` it replaces a folder that has one "
            "subfolder for each value, or just the subfolders that satisfy `replace_where=`.",
        ),
        '"out/a.parquet"',
        writer_options=_PARTITIONS,
    ),
    *_pair(
        Format("formats.excel.reading:ExcelSource", has_header=True),
        (
            "read_excel(path, sheet=, exclude=, ...)",
            "Reads one sheet of a workbook, by name or by number from 1. It finds the header row and the column types.",
        ),
        (
            "write_excel(path, sheet=, ...)",
            "Replaces a workbook of one sheet, and passes its input on. Text is never a formula.",
        ),
        '"out/a.xlsx"',
    ),
    *_pair(
        Format("formats.records.source:open_json"),
        ("read_json(path, exclude=, ...)", "Reads a JSON list of records from a file or a glob."),
        ("write_json(path)", "Replaces a file with a JSON list of records and passes its input on."),
        '"out/a.json"',
    ),
    *_pair(
        Format("formats.records.source:open_jsonl"),
        ("read_jsonl(path, rejects=, exclude=, ...)", "Reads one JSON record a line from a file or a glob."),
        ("write_jsonl(path, ...)", "Replaces a file with one JSON record a line and passes its input on."),
        '"out/a.jsonl"',
        reader_options=_REJECTS,
    ),
    *_pair(
        Format("formats.columnar:open_ipc", keeps="types", has_header=True),
        ("read_ipc(path, exclude=, ...)", "Reads an Arrow IPC (Feather) file or a glob."),
        ("write_ipc(path, ...)", "Replaces an Arrow IPC (Feather) file and passes its input on."),
        '"out/a.arrow"',
    ),
    *_pair(
        Format("formats.delta:DeltaSource", StoreKind.VERSIONED_FOLDER, has_header=True),
        ("read_delta(path, version=, ...)", "Reads a Delta table. Needs the `delta` extra."),
        (
            f'write_delta(path, mode="replace", partition_by=, {_LOAD_OPTIONS}, ...)',
            f"Commits a new version of a Delta table and passes its input on. {_MODES}",
        ),
        '"out/a"',
        writer_options=_PARTITIONS | _LOADS,
    ),
    *_pair(
        _DATABASE,
        (
            "read_database(query, uri, params=)",
            "Reads a query or a table of SQLite, PostgreSQL or DuckDB. `params=` binds values to `?`, or in "
            "PostgreSQL to `$1`, `$2`. Needs the `database` extra.",
        ),
        (
            f'write_database(table, uri, mode="replace", {_LOAD_OPTIONS}, remake=)',
            f"Writes a database table in one transaction and passes its input on. {_MODES} "
            "`remake=True` makes the table anew, without its keys, indexes and grants.",
        ),
        '"select * from stock", "sqlite:///shop.db"',
        '"stock", "sqlite:///shop.db"',
        writer_options=_LOADS,
    ),
    Verb(
        "execute",
        "verbs.statements:execute",
        "execute(sql, uri, params=)",
        "Runs a SQL statement and commits it, in program order with the other uses of that database.",
        'execute("create table if not exists sizes as select 7 as n", "sqlite:///shop.db")\n'
        'read_database("sizes", "sqlite:///shop.db") |> to_rows() |> print',
        "[{'n': 7}]",
        None,
        None,
        arguments=(Mode.VALUE, Mode.VALUE),
        named=Mode.VALUE,
        required=2,
        access="writes",
        format=_DATABASE,
        runs_statement=True,
    ),
]
