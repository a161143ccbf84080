"""Generated pipelines that end in or pass through the verbs for joining on ranges, testing and reshaping."""

import random

import duckdb
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.evaluation import table
from tests.verbs.tables.test_against_duckdb import AGGREGATES, ORDERED, Generator

PIPELINES = 8  # for each verb


class Reshaper(Generator):
    """Goes on from a generated pipeline with one more verb."""

    def twin(self, key):
        return next(name for name, kind in self.other.items() if kind == self.kinds[key])

    def renumber(self, step, columns, source, order):
        self.add(step, f"select {columns}, row_number() over (order by {order}) as pos from {source}")

    def range_join(self):
        how, nulls_equal = self.chance.choice(["inner", "left", "right", "full", "semi", "anti"]), self.coin()
        equal = self.keys()
        ours = [f"{key} == v{self.twin(key)}" for key in equal]
        theirs = [f"{key} {'is not distinct from' if nulls_equal else '='} v{self.twin(key)}" for key in equal]
        for key in self.chance.choices(list(self.kinds), k=self.chance.randint(0 if equal else 1, 3)):
            symbol, other = self.chance.choice(["<", "<=", ">", ">="]), self.twin(key)
            ours.append(f"{key} {symbol} v{other}")
            theirs.append(f"{key} {symbol} v{other}")
            theirs += [f"not isnan({key}) and not isnan(v{other})"] * (self.kinds[key] == "float")
        step = f"join(u |> rename('v' + _), on = {' and '.join(ours)}, how={how!r}, nulls_equal={nulls_equal})"
        renamed = ", ".join(f"{name} as v{name}" for name in self.other)
        source = f"$ {how} join (select {renamed}, u_pos from u) on {' and '.join(theirs)}"
        if how in ("semi", "anti"):
            return self.add(step, f"from {source}")
        self.kinds |= {f"v{name}": kind for name, kind in self.other.items()}
        return self.renumber(step, ", ".join(self.kinds), source, "pos, u_pos")

    def coin(self):
        return self.chance.random() < 0.5

    def rename(self):
        self.add("rename(str.upper)", f"select {', '.join(f'{n} as {n.upper()}' for n in self.kinds)}, pos from $")
        self.kinds = {name.upper(): kind for name, kind in self.kinds.items()}

    def drop_nulls(self):
        keys = self.keys()
        present = " and ".join(f"{key} is not null" for key in keys or self.kinds)
        self.add(f"drop_nulls({', '.join(keys)})", f"from $ where {present}")

    def count_rows(self):
        keys = self.keys()
        columns = ", ".join([*keys, "count(*) as n"])
        self.add(f"count({', '.join(keys)})", f"select {columns}, min(pos) as pos from $ group by all")
        self.kinds = {key: self.kinds[key] for key in keys} | {"n": "int"}

    def head_by(self):
        keys, (verb, direction) = ", ".join(self.keys(1)), self.chance.choice([("head", "asc"), ("tail", "desc")])
        numbered = f"row_number() over (partition by {keys} order by pos {direction})"
        self.add(f"{verb}(2, by=[{keys}])", f"from $ qualify {numbered} <= 2")

    def sample(self):
        """Which rows are drawn is up to each engine, but not how many."""
        keys = self.keys(1)
        by, (ours, size) = ", ".join(keys), self.chance.choice([("2", "least(2, @)"), ("fraction=0.5", "(@ + 1) // 2")])
        step = f"sample({ours}, by=[{by}], seed=1) |> count({by}) |> arrange({by})"
        self.renumber(step, f"{by}, {size.replace('@', 'count(*)')} as n", f"$ group by {by}", by)
        self.kinds = {key: self.kinds[key] for key in keys} | {"n": "int"}

    def subtotals(self):
        keys, (ours, theirs, kind) = self.keys(1), self.call(AGGREGATES)
        by, level = ", ".join(keys), " + ".join(f"grouping({key})" for key in keys)
        measure = theirs.replace("@", "")
        groups = f"select {by}, {level} as subtotal, {measure} as m, min(pos) as pos from $ group by rollup({by})"
        outer = f"min(pos) over (partition by {keys[0]}, subtotal = {len(keys)})"
        source = f"(select *, row(subtotal = {len(keys)}, {outer}, subtotal, pos) as place from ({groups}))"
        self.renumber(f"group_by({by}, subtotals=True) |> summarize(m = {ours})", f"{by}, subtotal, m", source, "place")
        self.kinds = {key: self.kinds[key] for key in keys} | {"subtotal": "int", "m": kind}

    def unnest(self):
        a = self.chance.choice(list(self.kinds))
        step = f"mutate(z = pl.concat_list(pl.struct(p={a}), pl.struct(p={a}))) |> unnest(z, separator='_')"
        source = f"(select *, unnest([{{p: {a}, place: 1}}, {{p: {a}, place: 2}}], recursive := true) from $)"
        self.renumber(step, f"{', '.join(self.kinds)}, p as z_p", source, "pos, place")
        self.kinds["z_p"] = self.kinds[a]

    def describe(self):
        rows = [
            f"select '{name}' as \"column\", count({name}) as count, count(*) - count({name}) as nulls, "
            f'count(distinct {name}) as "distinct", {at} as pos, '
            + (f"min({name})::text as min, max({name})::text as max, " if kind in ORDERED else "null min, null max, ")
            + (f"median({name}) as median" if kind == "int" else "null as median")
            + " from described"
            for at, (name, kind) in enumerate(self.kinds.items())
        ]
        ends = ", ".join(f"{end} = {end} if `type` in {list(ORDERED)} else None" for end in ("min", "max"))
        step = f"describe() |> mutate({ends}, median = median if `type` == 'int' else None) |> drop(type, mean, std)"
        self.add(step, f"with described as $ {' union all '.join(rows)}")
        self.kinds = dict.fromkeys(['"column"', "count", "nulls", '"distinct"', "min", "median", "max"])

    def stack(self):
        name = self.chance.choice(list(self.kinds))
        source, part = self.twin(name), f"u |> select({name} = {self.twin(name)})"
        rows = f"select {source} as {name}, u_pos + 10000000 * copy as pos from u, range(1, 3) as copies(copy)"
        self.add(f"concat(*[{part} for _ in range(2)])", f"from $ union all by name {rows}")

    def pivot(self):
        key, a, b = self.chance.choices(list(self.kinds), k=3)
        both = "concat(df {'side': ['l', 'r']} |> mutate(k = None, a = None, b = None))"  # so both columns are there
        step = f"select(k = {key}, a = {a}, b = {b}, side = 'l' if {a} is None else 'r') |> {both}"
        step += " |> pivot(names=side, values=[count(a), n_distinct(b)], fill=0) |> select(k, a_l, a_r, b_l, b_r)"
        rows = f"select {key} as k, {a} as a, {b} as b, if({a} is null, 'l', 'r') as side, pos from $"
        rows += " union all by name select 1e9 as pos"
        measures = {"a": "count(a)", "b": "count(distinct b)"}
        cells = [f"{m} filter (side = '{side}') as {name}_{side}" for name, m in measures.items() for side in "lr"]
        self.add(step, f"select k, {', '.join(cells)}, min(pos) as pos from ({rows}) group by k")
        self.kinds = dict.fromkeys(["k", "a_l", "a_r", "b_l", "b_r"])

    def data_tests(self):
        keys = self.keys(1)
        by, has_null = ", ".join(keys), " or ".join(f"{key} is null" for key in keys)
        match = " and ".join(f"known.{self.twin(key)} = tested.{key}" for key in keys)
        other = ", ".join(f"k{at} = {self.twin(key)}" for at, key in enumerate(keys))
        known = f"u |> select({other}), [{', '.join(f'k{at}' for at in range(len(keys)))}]"
        tests = [
            (f"not_null({by})", f"not ({has_null})"),
            (f"unique({by})", f"({has_null} or count(*) over (partition by {by}) = 1)"),
            (f"references([{by}], {known})", f"({has_null} or exists (from u as known where {match}))"),
        ]
        ours, theirs = zip(*self.chance.sample(tests, self.chance.randint(1, 3)), strict=True)
        passes = f"select *, {' and '.join(theirs)} as passes from $ as tested"
        self.add(f"check({', '.join(ours)}, rejects='bad.csv')", f"from ({passes}) where passes")


VERBS = [
    *(Reshaper.range_join, Reshaper.rename, Reshaper.drop_nulls, Reshaper.count_rows, Reshaper.head_by),
    *(Reshaper.sample, Reshaper.subtotals, Reshaper.unnest, Reshaper.describe, Reshaper.stack, Reshaper.pivot),
    Reshaper.data_tests,
]


@pytest.mark.parametrize("verb", VERBS, ids=lambda verb: verb.__name__)
def test_generated_pipelines_equal_duckdb(verb, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    chance, database = random.Random(verb.__name__), duckdb.connect(config={"threads": 1})
    database.execute("pragma disable_optimizer")
    for _ in range(PIPELINES):
        verb(case := Reshaper(chance))
        t, u = case.frames.values()
        database.register("t", t.with_row_index("pos"))
        database.register("u", u.with_row_index("u_pos"))
        steps = " |> ".join(case.steps)
        try:
            expected = database.sql(f"select {', '.join(case.kinds)} from ({case.sql}) order by pos").pl()
            assert_frame_equal(table(steps, t, u=u, pl=pl), expected, check_dtypes=False)
        except BaseException as error:
            error.add_note(steps)
            raise
