"""The Python whose behaviour is known: functions by their dotted names, methods by their receiver's kind.

Anything that isn't listed may do anything to whatever it can reach.
"""

from typing import Literal, NamedTuple

from pyplyne.dag.graph import Effect
from pyplyne.dag.values import (
    CONTAINER,
    DATA,
    DECIMAL,
    ENVIRONMENT,
    EXPRESSION,
    FRAME,
    FUNCTION,
    ITERATOR,
    LITERAL,
    PATH,
    SCALAR,
    SERIES,
    SET,
    TABLE,
    TUPLE,
    UNKNOWN,
    VIEW,
)


class Impurity(NamedTuple):
    effect: Effect
    reason: str  # as the user is told
    is_confined: bool = False  # to the files that the call is given


PRINTS = Impurity(Effect.PRINTS, "prints")
READS_FILES = Impurity(Effect.PRINTS, "looks at files")
COMMAND = Impurity(Effect.ANYTHING, "runs a command")
RANDOM = Impurity(Effect.VOLATILE, "is random")
CLOCK = Impurity(Effect.VOLATILE, "reads the clock")
READS_ENVIRONMENT = Impurity(Effect.VOLATILE, "reads the environment")
SETTINGS = Impurity(Effect.VOLATILE, "depends on the process's settings")  # time zone, locale, decimal context
UNLISTED = Impurity(Effect.ANYTHING, "calls Python")  # for a method that has the name of another kind's safe one
HASH_ORDER = Impurity(Effect.VOLATILE, "depends on hashing")


class Behaviour(NamedTuple):
    gives: int  # the kinds of its result
    # What of its arguments is in its result, or goes into a receiver that it changes: `items` as in `list`,
    # `arguments` as in `zip`. Or the result is `one` of them or their items as in `max`, or `like` them as in `abs`.
    keeps: Literal["nothing", "items", "arguments", "one", "like"] = "nothing"
    impurity: Impurity | None = None
    changes: bool = False  # its receiver
    calls: bool = False  # any of its arguments; a `key=` is always called
    loops: bool = False  # over its arguments, which uses up an iterator
    ordered: bool = True  # the order of a set among its arguments may show
    quick: bool = False  # enough to be evaluated just to learn a path
    is_data: bool = False  # and no function


def _each(names: str, gives: int, *more: object, prefix: str = "", **flags: object) -> dict[str, Behaviour]:
    return dict.fromkeys((prefix + name for name in names.split()), Behaviour(gives, *more, **flags))  # type: ignore[arg-type]


def _in(module: str, names: str, gives: int, *more: object, **flags: object) -> dict[str, Behaviour]:
    return _each(names, gives, *more, prefix=f"{module}.", **flags)


def _public(*types: type) -> str:
    return " ".join(name for each in types for name in dir(each) if not name.startswith("_"))


_MOMENT_MAKERS = "fromisoformat fromordinal fromisocalendar"
# fmt: off
LIBRARY = {
    **_in("builtins", "str int float format chr ord repr ascii bin hex oct", SCALAR, quick=True),
    **_in("builtins", "len bool", SCALAR, ordered=False, quick=True),
    **_in("builtins", "callable isinstance issubclass hasattr", SCALAR, ordered=False),
    **_in("builtins", "bytes complex range slice bytes.fromhex int.from_bytes str.maketrans", SCALAR),
    **_in("builtins", "all any", SCALAR, loops=True, ordered=False),
    **_in("builtins", "abs round", SCALAR, "like", quick=True),
    **_in("builtins", "divmod pow", SCALAR, "like"),
    **_in("builtins", "min max", 0, "one", loops=True, ordered=False, quick=True),
    **_in("builtins", "sum", SCALAR, "one", loops=True),
    **_in("builtins", "next", 0, "one", loops=True),
    **_in("builtins", "list", CONTAINER, "items", loops=True, quick=True),
    **_in("builtins", "tuple", TUPLE, "items", loops=True, quick=True),
    **_in("builtins", "sorted", CONTAINER, "items", loops=True, ordered=False, quick=True),
    **_in("builtins", "set frozenset", SET, "items", loops=True, ordered=False),
    **_in("builtins", "dict dict.fromkeys", CONTAINER, "arguments", loops=True),
    **_in("builtins", "enumerate reversed zip", ITERATOR, "arguments", loops=True),
    **_in("builtins", "filter map iter", ITERATOR, "arguments", loops=True, calls=True),
    **_in("builtins", "type", UNKNOWN),
    **_in("builtins", "hash id", SCALAR, impurity=HASH_ORDER),
    **_in("builtins", "print", SCALAR, impurity=PRINTS),
    **_in("pprint", "pprint pp", SCALAR, impurity=PRINTS),
    **_in("sys", "stdout.write stdout.flush stderr.write stderr.flush", SCALAR, impurity=PRINTS),
    **_in("sys", "stdout stderr maxsize", SCALAR, is_data=True),
    **_in("sys", "argv executable platform", SCALAR, impurity=SETTINGS, is_data=True),
    **_in("math", "pi e tau inf nan", SCALAR, is_data=True),
    **_in("math", "acos acosh asin asinh atan atan2 atanh cbrt ceil comb copysign cos cosh degrees erf erfc exp exp2 "
          "expm1 fabs factorial floor fmod frexp gamma gcd hypot isclose isfinite isinf isnan isqrt lcm ldexp lgamma "
          "log log10 log1p log2 modf perm pow radians remainder sin sinh sqrt tan tanh trunc", SCALAR),
    **_in("math", "dist fsum prod", SCALAR, "one", loops=True),
    **_in("statistics", "correlation covariance fmean geometric_mean harmonic_mean mean median median_high median_low "
          "mode pstdev pvariance stdev variance", SCALAR, "one", loops=True),
    **_in("statistics", "multimode quantiles", CONTAINER, "arguments", loops=True),
    **_in("decimal", "Decimal", SCALAR | DECIMAL),
    **_in("decimal", "ROUND_CEILING ROUND_DOWN ROUND_FLOOR ROUND_HALF_DOWN ROUND_HALF_EVEN ROUND_HALF_UP ROUND_UP",
          SCALAR, is_data=True),
    **_in("fractions", "Fraction", SCALAR),
    **_in("datetime", "date datetime time timedelta timezone", SCALAR, quick=True),
    **_in("datetime.date", _MOMENT_MAKERS, SCALAR, quick=True),
    **_in("datetime.datetime", f"{_MOMENT_MAKERS} combine strptime", SCALAR, quick=True),
    **_in("datetime", "date.today datetime.today datetime.now datetime.utcnow", SCALAR, impurity=CLOCK, quick=True),
    **_in("datetime", "date.fromtimestamp datetime.fromtimestamp", SCALAR, impurity=SETTINGS),
    **_in("datetime", "UTC timezone.utc date.min date.max datetime.min datetime.max time.min time.max", SCALAR,
          is_data=True, quick=True),
    **_in("zoneinfo", "ZoneInfo", SCALAR),
    **_in("calendar", "isleap leapdays monthrange timegm weekday", SCALAR),
    **_in("time", "time time_ns monotonic perf_counter strftime gmtime localtime", SCALAR, impurity=CLOCK),
    **_in("time", "sleep", SCALAR, impurity=Impurity(Effect.PRINTS, "waits")),
    **_in("re", "compile escape fullmatch match search", SCALAR),
    **_in("re", "sub subn", SCALAR, calls=True),
    **_in("re", "findall split", CONTAINER),
    **_in("re", "finditer", ITERATOR),
    **_in("re", "A ASCII DOTALL I IGNORECASE M MULTILINE S VERBOSE X", SCALAR, is_data=True),
    **_in("string", "ascii_letters ascii_lowercase ascii_uppercase digits punctuation whitespace", SCALAR,
          is_data=True),
    **_in("string", "capwords", SCALAR),
    **_in("textwrap", "dedent fill indent shorten wrap", DATA, calls=True),
    **_in("unicodedata", "category combining name normalize", SCALAR),
    **_in("base64", "b64decode b64encode urlsafe_b64decode urlsafe_b64encode", SCALAR),
    **_in("hashlib", "blake2b md5 sha1 sha256 sha512", DATA),
    **_in("urllib.parse", "parse_qs parse_qsl quote quote_plus unquote unquote_plus urlencode urljoin urlparse "
          "urlsplit", DATA),
    **_in("json", "dumps", SCALAR, calls=True),
    **_in("json", "loads", DATA, calls=True),
    **_in("copy", "copy deepcopy", SCALAR, "like"),
    **_in("collections", "Counter OrderedDict deque", CONTAINER, "arguments", loops=True),
    **_in("collections", "defaultdict", CONTAINER | ITERATOR, "arguments", loops=True, calls=True),
    **_in("itertools", "batched chain chain.from_iterable combinations combinations_with_replacement compress count "
          "cycle islice pairwise permutations product zip_longest", ITERATOR, "arguments", loops=True),
    **_in("itertools", "repeat", ITERATOR, "arguments"),
    **_in("itertools", "accumulate dropwhile filterfalse starmap takewhile", ITERATOR, "arguments", loops=True,
          calls=True),
    **_in("functools", "reduce", 0, "one", loops=True, calls=True),
    **_in("operator", "add and_ eq floordiv ge gt le lt mod mul ne neg not_ or_ pow sub truediv", SCALAR, "like"),
    **_in("operator", "itemgetter", FUNCTION),
    **_in("operator", "getitem itemgetter()", 0, "one"),
    **_in("typing", "Any Callable Iterable Iterator Optional Sequence", SCALAR, is_data=True),
    **_in("__future__", "annotations", SCALAR, is_data=True),
    **_in("random", "gauss randint random randrange uniform normalvariate expovariate seed", SCALAR, impurity=RANDOM),
    **_in("random", "choice", 0, "one", RANDOM),
    **_in("random", "choices sample", CONTAINER, "items", RANDOM),
    **_in("random", "shuffle", SCALAR, impurity=RANDOM, changes=True),
    **_in("uuid", "uuid4", SCALAR, impurity=RANDOM),
    **_in("pathlib", "Path PurePath PurePosixPath", PATH, quick=True),
    **_in("pathlib", "Path.cwd Path.home", PATH, impurity=READS_ENVIRONMENT),
    **_in("os.path", "basename dirname join normpath split splitext", SCALAR, quick=True),
    **_in("os.path", "abspath expanduser expandvars", SCALAR, impurity=READS_ENVIRONMENT),
    **_in("os.path", "exists getmtime getsize isdir isfile realpath", SCALAR, impurity=READS_FILES),
    **_each("os.listdir glob.glob", CONTAINER, impurity=READS_FILES),
    **_in("os", "getcwd", SCALAR, impurity=READS_ENVIRONMENT),
    **_in("os", "getenv", SCALAR, "one", READS_ENVIRONMENT, quick=True),
    **_in("os", "environ", ENVIRONMENT, impurity=READS_ENVIRONMENT, is_data=True, quick=True),
    **_in("polars", "Array Binary Boolean Categorical Date Datetime Decimal Duration Enum Field Float32 Float64 Int128 "
          "Int16 Int32 Int64 Int8 List Null Schema String Struct Time UInt16 UInt32 UInt64 UInt8 Utf8", SCALAR),
    **_in("polars", "DataFrame LazyFrame from_dict from_dicts from_records json_normalize select", TABLE, loops=True),
    **_in("polars", "Series", SERIES, loops=True),
    **_in("polars", "concat", FRAME | EXPRESSION, "one", loops=True),
    **_in("polars", "Expr all all_horizontal any any_horizontal arctan2 arg_sort_by business_day_count coalesce col "
          "concat_arr concat_list concat_str corr count cov cum_count cum_sum cum_sum_horizontal date datetime "
          "duration element exclude field first format last len lit max max_horizontal mean mean_horizontal median min "
          "min_horizontal n_unique nth quantile row_index std struct sum sum_horizontal time var when", EXPRESSION,
          loops=True),
    **_in("polars", "arange date_range date_ranges datetime_range datetime_ranges from_epoch int_range int_ranges "
          "linear_space ones repeat time_range zeros", EXPRESSION | SERIES),
    **_in("polars", "cum_fold cum_reduce fold map_batches reduce", EXPRESSION, loops=True, calls=True),
    **_in("polars.selectors", "all alpha alphanumeric binary boolean by_dtype by_index by_name categorical contains "
          "date datetime decimal digit duration ends_with exclude first float integer last matches numeric "
          "signed_integer starts_with string temporal time unsigned_integer", EXPRESSION),
}

# Unknown code, by function or package, that writes no file but those whose paths it is given.
_CONFINED = frozenset({"builtins.open", "builtins.input", "logging", "warnings"})
# Unknown code that finds the program's variables by name: those that its text names, or every one.
SQL_ENGINES = frozenset({"polars.sql", "duckdb"})
SEES_EVERY_TABLE = frozenset({"polars.SQLContext"})
SEES_EVERY_VARIABLE = frozenset(f"builtins.{name}" for name in ("eval", "exec", "globals", "locals", "vars"))

_SCALARS = {
    **_each(_public(str, bytes, int, float, complex, range), SCALAR, quick=True),
    **_each("year month day hour minute second microsecond days seconds microseconds tzinfo ctime date time isoformat "
            "isocalendar isoweekday weekday strftime toordinal total_seconds utcoffset week combine fold strptime",
            SCALAR, quick=True),
    **_each("quantize sqrt normalize to_integral_value as_tuple is_nan is_finite is_infinite limit_denominator exp ln "
            "log10 max min rotate shift", SCALAR | DECIMAL),
    **_each("end expand fullmatch group groups match search span start digest hexdigest hostname netloc query scheme",
            SCALAR),
    **_each("join", SCALAR, loops=True, quick=True),
    **_each("split rsplit splitlines findall groupdict", CONTAINER, quick=True),
    **_each("sub subn", SCALAR, calls=True),
    **_each("finditer", ITERATOR),
    **_each("astimezone timestamp", SCALAR, impurity=SETTINGS),
    **_each("now today", SCALAR, impurity=CLOCK),
}
_CONTAINERS = {
    **_each("count index total", SCALAR, quick=True),
    **_each("get", SCALAR, "one", ordered=False, quick=True),
    **_each("copy", CONTAINER, "items", quick=True),
    **_each("most_common", CONTAINER, "arguments"),
    **_each("keys values items", VIEW, "arguments", quick=True),
    **_each("elements", ITERATOR, "arguments"),
    **_each("append appendleft insert", SCALAR, "arguments", changes=True, ordered=False),
    **_each("extend extendleft", SCALAR, "items", changes=True, loops=True),
    **_each("update subtract", SCALAR, "arguments", changes=True, loops=True),
    **_each("pop popitem popleft setdefault", SCALAR, "one", changes=True, ordered=False),
    **_each("clear move_to_end remove reverse rotate sort", SCALAR, changes=True),
}
_SETS = {
    **_each("isdisjoint issubset issuperset", SCALAR, loops=True, ordered=False),
    **_each("copy difference intersection symmetric_difference union", SET, "items", loops=True, ordered=False),
    **_each("add clear discard remove", SCALAR, "arguments", changes=True, ordered=False),
    **_each("update difference_update intersection_update symmetric_difference_update", SCALAR, "items", changes=True,
            loops=True, ordered=False),
    **_each("pop", 0, "one", HASH_ORDER, changes=True),
}
_PATHS = {
    **_each("name stem suffix parts", SCALAR, is_data=True, quick=True),
    **_each("parent parents", PATH, is_data=True, quick=True),
    **_each("as_posix is_absolute match", SCALAR, quick=True),
    **_each("joinpath relative_to with_name with_stem with_suffix", PATH, quick=True),
    **_each("absolute expanduser", PATH, impurity=READS_ENVIRONMENT),
    **_each("resolve", PATH, impurity=READS_FILES),
    **_each("exists is_dir is_file read_bytes read_text", SCALAR, impurity=READS_FILES),
    **_each("replace rename group", UNKNOWN, impurity=UNLISTED),
}
# Of tables, series, expressions, groups and namespaces such as `.str`, each of which gives another of those.
_POLARS = """
    abs add add_business_days agg alias all and_ any approx_n_unique arccos arcsin arctan arg_max arg_min arg_sort
    arg_true arg_unique arr backward_fill bin bottom_k bottom_k_by cast cast_time_unit cat cbrt ceil clear clip clone
    collect combine concat contains contains_any convert_time_zone corr cos cosh count count_matches cum_count cum_max
    cum_min cum_prod cum_sum cumulative_eval cut date day days_in_month decode degrees describe diff dot drop drop_nans
    drop_nulls dt encode ends_with entropy epoch eq eq_missing escape_regex eval ewm_mean ewm_mean_by ewm_std ewm_var
    exclude exp explode extend_constant extract extract_all extract_groups extract_many field fill_nan fill_null filter
    find first floor floordiv forward_fill gather gather_every ge get get_column group_by group_by_dynamic gt hash head
    hist hour hstack implode index_of interpolate interpolate_by is_between is_business_day is_close is_duplicated
    is_finite is_first_distinct is_infinite is_last_distinct is_leap_year is_nan is_not_nan is_not_null is_null
    is_unique iso_year item join join_asof join_where json_decode json_encode json_path_match keep kurtosis last lazy le
    len len_bytes len_chars limit list log log10 log1p lt max max_by max_horizontal mean mean_horizontal median
    merge_sorted microsecond millisecond min min_by min_horizontal minute mod mode month month_end month_start mul
    n_unique name nan_max nan_min ne ne_missing neg normalize not_ null_count offset_by or_ ordinal_day otherwise over
    pad_end pad_start pct_change peak_max peak_min pivot pow prefix product qcut quantile quarter radians rank rechunk
    remove rename rename_fields repeat_by replace replace_all replace_many replace_strict replace_time_zone reshape
    reverse rle rle_id rolling rolling_max rolling_max_by rolling_mean rolling_mean_by rolling_median rolling_median_by
    rolling_min rolling_min_by rolling_quantile rolling_quantile_by rolling_skew rolling_std rolling_std_by rolling_sum
    rolling_sum_by rolling_var rolling_var_by round round_sig_figs search_sorted second select set_difference
    set_intersection set_sorted set_symmetric_difference set_union shift sign sin sinh skew slice sort sort_by split
    split_exact splitn sqrt starts_with std str strftime strip_chars strip_chars_end strip_chars_start strip_prefix
    strip_suffix strptime struct sub suffix sum sum_horizontal tail tan tanh then time timestamp to_array to_date
    to_datetime to_decimal to_dummies to_frame to_integer to_lowercase to_physical to_series to_string to_struct to_time
    to_titlecase to_uppercase top_k top_k_by total_days total_hours total_microseconds total_milliseconds total_minutes
    total_seconds transpose truediv truncate unique unique_counts unnest unpivot unstack update upsample value_counts
    var vstack week weekday when with_columns with_fields with_row_index xor year zfill zip_with
"""
_POLARS_CALLERS = "fold map map_batches map_columns map_elements map_fields map_groups map_rows pipe rolling_map"


def _polars(gives: int) -> dict[str, Behaviour]:
    return {
        **_each(_POLARS, gives),
        **_each("is_in", gives, ordered=False),
        **_each(_POLARS_CALLERS, gives, calls=True),
        **_each("sample shuffle", gives, impurity=RANDOM),
        **_each("glimpse inspect show", gives, impurity=PRINTS),
    }


_FRAMES = {
    **_polars(FRAME),
    **_each("height width shape dtype", SCALAR, is_data=True),
    **_each("columns dtypes schema", CONTAINER, is_data=True),
    **_each("equals estimated_size explain get_column_index has_nulls is_empty is_sorted", SCALAR),
    **_each("collect_schema item row rows rows_by_key to_dicts to_list", DATA),
    **_each("get_columns partition_by to_dict", CONTAINER | FRAME),
    **_each("iter_columns iter_slices", ITERATOR | FRAME),
    **_each("iter_rows", ITERATOR),
    **_each("to_arrow to_numpy to_pandas", UNKNOWN),
    **_each("append drop_in_place extend insert_column replace_column scatter", FRAME, changes=True),
}
METHODS = {
    LITERAL | SCALAR: _SCALARS,
    TUPLE: _each("count index", SCALAR, quick=True),
    CONTAINER: {**_CONTAINERS, **_each("names dtypes", CONTAINER)},  # those two of a table's schema
    SET | VIEW: _SETS,
    PATH: _PATHS,
    ENVIRONMENT: {name: _CONTAINERS[name] for name in ("get", "keys", "values", "items")},
    TABLE: _FRAMES,
    SERIES: {
        **_FRAMES,
        **_each("all any arg_max arg_min count len max mean median min n_unique null_count product quantile std sum "
                "var", SCALAR),
    },
    EXPRESSION: {
        **_each(" ".join(_SCALARS), EXPRESSION),
        **_polars(EXPRESSION),
        **_each("append has_nulls is_empty is_sorted to_list", EXPRESSION),
    },
}
# fmt: on

_PARENTS = {dotted.rsplit(".", depth)[0] for dotted in LIBRARY for depth in range(1, dotted.count(".") + 1)}
STATELESS_PACKAGES = frozenset(("os", "pathlib", "shutil", "subprocess", "tempfile", "json", "pickle", "decimal"))
QUICK_PACKAGES = frozenset(dotted.partition(".")[0] for dotted, each in LIBRARY.items() if each.quick)
PURE_BUILTINS = frozenset(
    dotted.removeprefix("builtins.")
    for dotted, each in LIBRARY.items()
    if dotted.rpartition(".")[0] == "builtins" and not each.impurity
)


def is_listed(dotted: str) -> bool:
    """Whether it or something in it has a known behaviour."""
    return dotted in LIBRARY or dotted in _PARENTS


def is_confined(dotted: str) -> bool:
    return dotted in _CONFINED or dotted.partition(".")[0] in _CONFINED


def methods(kinds: int, name: str) -> list[Behaviour]:
    """A kind that has no such method fails. A test holds the lists to that: no name is safe in one and not another."""
    return [table[name] for some, table in METHODS.items() if some & kinds and name in table]
