"""Generated pipelines, each with its translation to SQL. There, the column `pos` holds the order of the rows."""

import random
import re
from datetime import date
from decimal import Decimal

import duckdb
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.evaluation import table

SEEDS, PIPELINES_PER_SEED = range(5, 12), 40
TYPES = {"int": pl.Int64, "float": pl.Float64, "decimal": pl.Decimal(9, 2), "str": pl.String, "bool": pl.Boolean}
TYPES["date"] = pl.Date
CELLS = {
    "int": [0, 1, 2, -3, 7],
    "float": [0.0, 0.5, -1.25, 3.0, float("nan")],  # halves and quarters add up exactly, in any order
    "decimal": [Decimal("0.04"), Decimal("-1.50"), Decimal("0.00"), Decimal("19.99")],
    "str": ["", "a", "Zoë", "zoë", "日本語", " a b ", "🙂"],
    "bool": [True, False],
    "date": [date(2024, 1, 31), date(2024, 2, 29), date(1969, 12, 28)],
}
ORDERED = ("int", "decimal", "str", "date")
# For each type: the language's spelling, SQL's, and the operands' types.
FORMS = {
    "int": [
        *((f"({{}} {sign} {{}})", f"({{}} {sign} {{}})", "int", "int") for sign in "+-*"),
        ("({} // {})", "floor({} / nullif({}, 0))::bigint", "int", "int"),
        ("({} % {})", "(({0} % nullif({1}, 0) + {1}) % nullif({1}, 0))", "int", "int"),
        ("abs({})", "abs({})", "int"),
        ("max({}, {})", "greatest({}, {})", "int", "int"),
        ("len({})", "length({})", "str"),
        ("{}.find({})", "(instr({}, {}) - 1)", "str", "str"),
        ("weekday({})", "(isodow({}) - 1)", "date"),
        ("({} - {}).days", "({} - {})", "date", "date"),
        ("floor({})", "floor({})::bigint", "decimal"),
        ("ceil({} / 4)", "ceil({} / 4)::bigint", "int"),
        ("round_half_up({})", "round({})::bigint", "decimal"),
        ("round(sqrt(abs({})) * 1000)", "round(sqrt(abs({})) * 1000)::bigint", "int"),
        ("round(log(abs({}) + 1) * 1000)", "round(ln(abs({}) + 1) * 1000)::bigint", "int"),
        ("floor(log(abs({}) + 1, 2))", "floor(log2(abs({}) + 1))::bigint", "int"),
        ("round(exp({} % 5))", "round(exp(({} % 5 + 5) % 5))::bigint", "int"),
        ("int({}, default=None)", "if(isnan({0}), null, trunc({0}))::bigint", "float"),
        (
            "int(str({}) + {}, default=-1)",
            "(coalesce(try_cast({0}::varchar || {1} as bigint), -1) + 0 * length({0} || {1}))",
            "int",
            "str",
        ),
        ("months_between({}, {})", "date_sub('month', {}, {})", "date", "date"),
        ("len(date_range({}, {}, weeks(99)))", "len(generate_series({}, {}, interval 693 day))", "date", "date"),
        ("from_json(to_json([{}]), [int])[0]", "(to_json([{}]) ->> 0)::bigint", "int"),
        ("hour(to_zone(with_zone({}, 'Asia/Tokyo'), 'UTC'))", "hour({} - interval 9 hour)", "date"),
    ],
    "float": [("({} + {})", "({} + {})", "float", "int"), ("({} * {})", "({} * {})", "float", "float")],
    "decimal": [
        ("({} - {})", "({} - {})", "decimal", "decimal"),
        ("({} * 2)", "({} * 2)", "decimal"),
        ("decimal(round_half_up({}, 1), 2)", "round({}, 1)::decimal(18, 2)", "decimal"),
    ],
    "str": [
        ("({} + {})", "({} || {})", "str", "str"),
        ("{}.upper()", "upper({})", "str"),
        ("{}.strip()", "trim({})", "str"),
        ("{}[1:3]", "substring({}, 2, 2)", "str"),
        ("str({})", "{}::varchar", "int"),
        *((f"{name}({{}})", f"{name}({{}})", "str") for name in ("md5", "sha256")),
        ("to_json({})", "to_json({})::varchar", "str"),
        (
            "str(cut({}, [0, 2], ['a', 'b', 'c']))",
            "if({0} <= 0, 'a', if({0} <= 2, 'b', if({0} > 2, 'c', null)))",
            "int",
        ),
    ],
    "bool": [
        *((f"({{}} {sign} {{}})", f"({{}} {sign} {{}})", kind, kind) for sign in ("<", ">=", "==") for kind in ORDERED),
        ("({} > {})", "({0} > {1} and not isnan({0}))", "float", "float"),
        ("({} <= {})", "({0} <= {1} and not isnan({1}))", "int", "float"),
        ("({} / {} < 0.5)", "({} / nullif({}, 0) < 0.5)", "int", "int"),
        ("({} * {} > 0.001)", "({} * {} > 0.001)", "decimal", "decimal"),
        *((f"({{}} {word} {{}})", f"({{}} {word} {{}})", "bool", "bool") for word in ("and", "or") * 2),
        ("(not {})", "(not {})", "bool"),
        *(("({} is None)", "({} is null)", kind) for kind in ("float", "str")),
        ("({} not in [1, 7])", "({} not in (1, 7))", "int"),
        ("({} in {})", "contains({1}, {0})", "str", "str"),
        ("like({}, '_o%')", "({} like '_o%')", "str"),
    ],
    "date": [
        ("({} + months(1))", "({} + interval 1 month)::date", "date"),
        ("trunc({}, 'week')", "date_trunc('week', {})::date", "date"),
    ],
}
for _kind, _forms in FORMS.items():
    _forms.append(("coalesce({}, {})", "coalesce({}, {})", _kind, _kind))
    _forms.append(("({1} if {0} else {2})", "(case when {} then {} else {} end)", "bool", _kind, _kind))
# The language's spelling, SQL's, the operand's type and the result's. A window goes where @ is.
AGGREGATES = [
    ("count()", "count(*) @", "int", "int"),
    ("count({})", "count({}) @", "float", "int"),
    ("n_distinct({})", "count(distinct {}) @", "str", "int"),
    ("n_distinct({})", "count(distinct {}) @", "float", "int"),
    ("sum({})", "coalesce(sum({}) @, 0)::bigint", "int", "int"),
    ("sum({})", "coalesce(sum({}::int) @, 0)::bigint", "bool", "int"),
    *(("sum({})", "coalesce(sum({}) @, 0)", kind, kind) for kind in ("float", "decimal")),
    ("(mean({}) > 0.3001)", "(avg({}) @ > 0.3001)", "int", "bool"),
    ("median({})", "median({}) @", "int", "float"),
    ("median({})", "if(bool_or(isnan({0})) @, 'nan'::double, median({0}) @)", "float", "float"),
    *((f"{name}({{}})", f"{name}({{}}) @", kind, kind) for name in ("min", "max") for kind in ORDERED),
    ("round(var({}) * 9.7313)", "round(var_samp({}) @ * 9.7313)::bigint", "int", "int"),
    (
        "round(corr({0}, abs({0})) * 9.7313)",
        "round(nullif(corr({0}, abs({0})) @, 'nan') * 9.7313)::bigint",
        "int",
        "int",
    ),
    ("first({0}, order=[desc(len({0})), {0}])", "arg_min({0}, (-length({0}), {0})) @", "str", "str"),
    ("last({0}, order=[abs({0}), {0}])", "arg_max({0}, (abs({0}), {0})) @", "int", "int"),
    ("any({})", "coalesce(bool_or({}) @, false)", "bool", "bool"),
    ("all({})", "coalesce(bool_and({}) @, true)", "bool", "bool"),
]
WINDOWS = [
    ("row_number()", "row_number() over (@)", "int", "int"),
    *(("lag({})", "lag({}) over (@)", kind, kind) for kind in ("str", "float")),
    ("lead({}, 2, default=9)", "lead({}, 2, 9) over (@)", "int", "int"),
    *(("cumsum({})", "coalesce(sum({}) over (@), 0)", kind, kind) for kind in ("float", "decimal")),
    ("cumsum({})", "coalesce(sum({}) over (@), 0)::bigint", "int", "int"),
    ("rolling_sum({}, 2, min_rows=1)", "(sum({}) over (@ rows 1 preceding))::bigint", "int", "int"),
    ("rolling_mean({}, 2, min_rows=1)", "avg({}) over (@ rows 1 preceding)", "float", "float"),
    *((f"cum{end}({{}})", f"{end}({{}}) over (@)", kind, kind) for end in ("min", "max") for kind in ORDERED),
    ("rolling_min({}, 3, min_rows=1)", "min({}) over (@ rows 2 preceding)", "decimal", "decimal"),
    ("rolling_max({}, 2, min_rows=1)", "max({}) over (@ rows 1 preceding)", "date", "date"),
    ("ntile(4)", "ntile(4) over (@)", "int", "int"),
    ("fill_down({})", "last_value({} ignore nulls) over (@)", "date", "date"),
    (
        "first({})",
        "first_value({} ignore nulls) over (@ rows between unbounded preceding and unbounded following)",
        "str",
        "str",
    ),
]

# Those over a stretch of time, whose length goes where # is.
TIME_WINDOWS = [
    ("rolling_sum({}, #)", "(sum({}) @)::bigint", "int", "int"),
    ("rolling_sum({}, #)", "sum({}) @", "decimal", "decimal"),
    ("rolling_mean({}, #)", "avg({}) @", "float", "float"),
    ("rolling_min({}, #)", "min({}) @", "int", "int"),
    ("rolling_max({}, #, min_rows=2)", "if(count({0}) @ > 1, max({0}) @, null)", "date", "date"),
]


class Generator:
    def __init__(self, chance):
        self.chance = chance
        self.kinds = {f"{kind[0]}{n}": kind for n, kind in enumerate(TYPES)}
        self.other = {f"u_{name}": kind for name, kind in self.kinds.items()}
        self.frames = {"t": self.frame(self.kinds), "u": self.frame(self.other)}
        self.steps, self.sql, self.count = [], "from t", 0
        verbs = [
            self.where,
            self.mutate,
            self.window,
            self.time_window,
            self.summarize,
            self.arrange,
            self.distinct,
            self.head,
        ]
        for verb in chance.sample([*verbs, *verbs, self.join, self.concat], chance.randint(1, 5)):
            verb()

    def frame(self, kinds):
        height = self.chance.choice([0, 1, 6, 12, 12, 25])
        cells = {name: self.chance.choices([*CELLS[kind], None], k=height) for name, kind in kinds.items()}
        return pl.DataFrame(cells, schema={name: TYPES[kind] for name, kind in kinds.items()})

    def add(self, step, sql):
        self.steps.append(step)
        self.sql = sql.replace("$", f"({self.sql})")

    def new(self):
        self.count += 1
        return f"c{self.count}"

    def expression(self, kind, depth=2):
        names = [name for name in self.kinds if self.kinds[name] == kind]
        if names and self.chance.random() > depth * 0.4:
            return (self.chance.choice(names),) * 2
        if depth <= 0:
            return None
        ours, theirs, *kinds = self.chance.choice(FORMS[kind])
        operands = [self.expression(each, depth - 1) for each in kinds]
        if None in operands:
            return None
        return ours.format(*(each[0] for each in operands)), theirs.format(*(each[1] for each in operands))

    def call(self, choices):
        while True:
            ours, theirs, kind, result = self.chance.choice(choices)
            if operand := self.expression(kind, 1) if "{" in ours else ("", ""):
                return ours.format(operand[0]), theirs.format(operand[1]), result

    def keys(self, least=0):
        return self.chance.sample(list(self.kinds), min(len(self.kinds), self.chance.randint(least, 2)))

    def sorting(self, least=0):
        keys = [(key, self.chance.random() < 0.5) for key in self.keys(least)]
        ours = ", ".join(f"desc({key})" if falls else key for key, falls in keys)
        nans = {key: f"isnan({key}) nulls last, " for key, _ in keys if self.kinds[key] == "float"}
        return ours, "".join(f"{nans.get(key, '')}{key} {'desc' * falls} nulls last, " for key, falls in keys) + "pos"

    def where(self):
        if test := self.expression("bool"):
            self.add(f"where({test[0]})", f"from $ where {test[1]}")

    def mutate(self):
        kind, name = self.chance.choice(list(TYPES)), self.new()
        if value := self.expression(kind, 3):
            self.add(f"mutate({name} = {value[0]})", f"select *, {value[1]} as {name} from $")
            self.kinds[name] = kind

    def window(self):
        name, keys, (order, sql_order) = self.new(), ", ".join(self.keys()), self.sorting()
        partition = keys and f"partition by {keys}"
        if self.chance.random() < 0.3:
            (ours, theirs, kind), frame = self.call(AGGREGATES), f"over ({partition})"
        else:
            (ours, theirs, kind), frame = self.call(WINDOWS), f"{partition} order by {sql_order}"
        step = f"mutate({name} = {ours}, by=[{keys}], order=[{order}])"
        self.add(step, f"select *, {theirs.replace('@', frame)} as {name} from $")
        self.kinds[name] = kind

    def time_window(self):
        if clock := self.expression("date", 1):
            name, keys, days = self.new(), ", ".join(self.keys()), self.chance.choice([1, 29, 30, 30_000])
            ours, theirs, kind = self.call(TIME_WINDOWS)
            frame = (
                f"over ({keys and 'partition by'} {keys} order by {clock[1]} range interval {days - 1} day preceding)"
            )
            step = f"mutate({name} = {ours.replace('#', f'days({days})')}, by=[{keys}], order={clock[0]})"
            self.add(step, f"select *, if({clock[1]} is null, null, {theirs.replace('@', frame)}) as {name} from $")
            self.kinds[name] = kind

    def summarize(self):
        keys, calls = self.keys(), {self.new(): self.call(AGGREGATES) for _ in range(3)}
        ours = ", ".join(f"{name} = {call[0]}" for name, call in calls.items())
        theirs = ", ".join([*keys, *(f"{call[1].replace('@', '')} as {name}" for name, call in calls.items())])
        grouping = f"group_by({', '.join(keys)}) |> " if keys else ""
        self.add(f"{grouping}summarize({ours})", f"select {theirs}, coalesce(min(pos), 0) as pos from $ group by all")
        self.kinds = {key: self.kinds[key] for key in keys} | {name: call[2] for name, call in calls.items()}

    def arrange(self):
        ours, theirs = self.sorting(1)
        self.add(f"arrange({ours})", f"select * replace (row_number() over (order by {theirs}) as pos) from $")

    def distinct(self):
        keys, (keep, end) = ", ".join(self.keys(1)), self.chance.choice([("first", "min"), ("last", "max")])
        self.add(f"distinct({keys}, keep={keep!r})", f"from $ qualify pos = {end}(pos) over (partition by {keys})")

    def head(self):
        verb, direction = self.chance.choice([("head", "asc"), ("tail", "desc")])
        self.add(f"{verb}(4)", f"from $ order by pos {direction} limit 4")

    def concat(self):
        name, kind = self.chance.choice(list(self.kinds.items()))
        source = next(other for other in self.other if self.other[other] == kind)
        rows = f"select {source} as {name}, u_pos + 1000000 as pos from u"
        self.add(f"concat(u |> select({name} = {source}))", f"from $ union all by name {rows}")

    def join(self):
        how = self.chance.choice(["inner", "left", "right", "full", "semi", "anti"])
        twins = {kind: name for name, kind in self.other.items()}
        on = " and ".join(f"{key} == {twins[self.kinds[key]]}" for key in self.keys(1))
        step, sql = f"join(u, on = {on}, how={how!r})", f"from $ {how} join u on {on}"
        if how not in ("semi", "anti"):
            sql = f"select * exclude (pos, u_pos), row_number() over (order by pos, u_pos) as pos {sql}"
            self.kinds |= self.other
        self.add(step, sql)


@pytest.mark.parametrize("seed", SEEDS)
def test_generated_pipelines_equal_duckdb(seed):
    chance, database = random.Random(seed), duckdb.connect(config={"threads": 1})
    database.execute("pragma disable_optimizer")
    for _ in range(PIPELINES_PER_SEED):
        case = Generator(chance)
        t, u = case.frames.values()
        database.register("t", t.with_row_index("pos"))
        database.register("u", u.with_row_index("u_pos"))
        expected = database.sql(f"select {', '.join(case.kinds)} from ({case.sql}) order by pos").pl()
        steps = " |> ".join(case.steps) or "collect()"
        try:
            assert_frame_equal(table(steps, t, u=u), expected, check_dtypes=False, check_exact=True)
        except BaseException as error:
            error.add_note(steps)
            raise


def test_the_seeds_reach_every_function_that_has_a_translation():
    chances = map(random.Random, SEEDS)
    steps = [step for chance in chances for _ in range(PIPELINES_PER_SEED) for step in Generator(chance).steps]
    forms = [form[0] for forms in (*FORMS.values(), AGGREGATES, WINDOWS, TIME_WINDOWS) for form in forms]
    wanted, reached = (set(re.findall(r"\w+\(", " ".join(texts))) for texts in (forms, steps))
    assert wanted <= reached
