"""Edits helpers, constants, files, a library's setup and the environment between runs of a fan-out, with any jobs."""

import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.project import Project

PIPELINE = """
import h, scale
bonus = {bonus}
scores = [cache h.score(name, bonus) for name in {names}]
total = cache h.total(scores)
title = cache h.title()
df {{"score": scores}} |> summarize(most = max(score)) |> write_csv("most.csv")
print(scores, total, title)
"""
HELPER = """
# {comment}
import mimetypes, os
FACTOR = {factor}
def weight(name):
    return int(open(f"{{name}}.extra").read()) if os.path.exists(f"{{name}}.extra") else 0
def score(name, bonus):
    print("ran", name)
    parts = [int(open(f"in/{{name}}/{{file}}").read()) for file in os.listdir(f"in/{{name}}")]
    open(f"{{name}}.out", "w").write(str(sum(parts)))
    return sum(parts) * FACTOR + weight(name) + bonus + int(mimetypes.guess_type("a.plyz")[0][2:]) + level()
def level(): return len(os.path.expanduser("~"))
def total(scores): return sum(scores)
def title(): return "{title}"
"""
SETUP = "import mimetypes\nmimetypes.add_type('n/{scale}', '.plyz')"
NAMES = "abc"
numbers, names = st.integers(0, 9), st.sampled_from(NAMES)
edits = st.one_of(
    st.tuples(st.sampled_from(["comment", "title", "factor", "bonus", "scale", "home"]), st.none(), numbers),
    st.tuples(st.sampled_from(["in/{}/0", "in/{}/1", "{}.extra", "{}.out"]), names, st.none() | numbers),
    st.tuples(st.just("names"), st.none(), st.lists(names, min_size=1, max_size=3)),
)


def item_inputs(folder, name):
    files = [*(folder / "in" / name).iterdir(), folder / f"{name}.extra", folder / f"{name}.out"]
    return {file.name: file.read_text() for file in files if file.exists()}


@settings(max_examples=8)
@given(st.lists(st.tuples(st.lists(edits, max_size=2), st.integers(1, 3)), min_size=4, max_size=4))
def test_results_equal_an_uncached_run_and_untouched_items_never_run_again(runs):
    with tempfile.TemporaryDirectory() as temporary:
        project, folder = Project(Path(temporary)), Path(temporary)
        project.write(**{f"in__{name}__first_txt": "1" for name in NAMES})
        words, made = (
            {"comment": 0, "title": 0, "factor": 1, "bonus": 0, "scale": 0, "home": 0, "names": ["a", "b"]},
            {},
        )
        for changes, jobs in runs:
            for what, name, value in changes:
                if name is None:
                    words[what] = value
                elif value is None:
                    (folder / what.format(name)).unlink(missing_ok=True)
                else:
                    (folder / what.format(name)).write_text(str(value))
            project.write(PIPELINE.format(**words), h_py=HELPER.format(**words), scale_py=SETUP.format(**words))
            env, setup = {"HOME": f"{temporary}/home{'e' * words['home']}"}, (words["scale"], words["home"])
            keys = {name: (name, words["factor"], words["bonus"]) for name in words["names"]}
            due = [f"ran {name}" for name, key in keys.items() if made.get(key) != (setup, item_inputs(folder, name))]

            *ran, shown = project.run("-j", jobs, env=env).stdout.splitlines()
            left = {file.name: file.read_text() for file in (*folder.glob("*.out"), folder / "most.csv")}
            made |= {key: (setup, item_inputs(folder, name)) for name, key in keys.items()}

            assert ran == due
            assert shown == project.run("--no-cache", env=env).stdout.splitlines()[-1]
            assert left == {name: project.read(name) for name in left}
