"""Whole runs, in processes of their own so that the kernel observes them."""

import json

import pytest

from tests.project import write

LOAD = "def load(): return open('ref').read()\n"
MEMOS = {
    "functools": "import functools\nref = functools.cache(load)",
    "a global": "R = None\ndef ref():\n global R\n R = R or load()\n return R",
    "a dict": "M = {}\ndef ref():\n if not M: M['r'] = load()\n return M['r']",
    "a large dict": "M = dict.fromkeys(range(999))\ndef ref():\n if 'r' not in M: M['r'] = load()\n return M['r']",
    "a default": "def ref(m=[]):\n if not m: m.append(load())\n return m[0]",
    "a closure": "def once(g):\n r = None\n def h():\n  nonlocal r\n  r = r or g()\n  return r\n return h\n"
    "ref = once(load)",
    "a class": "class A:\n r = None\ndef ref():\n A.r = A.r or load()\n return A.r",
    "an object": "import functools\nclass A:\n r = functools.cached_property(lambda _: load())\n"
    "a = A()\ndef ref(): return a.r",
}


@pytest.fixture
def run(cli):
    def once(*arguments, env=None):
        done = cli("run", "p.ply", "-t", "r", "--format", "json", *arguments, env=env)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)["r"], done.stderr

    return once


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_file_that_a_helper_reads_once_and_keeps_counts_for_every_item(tmp_path, run, jobs):
    modules = {f"h{n}.py": f"{LOAD}{memo}\ndef f(i): return i + ref()" for n, memo in enumerate(MEMOS.values())}
    source = "".join(f"import h{n}\n" for n in range(len(MEMOS)))
    source += f"r = [{', '.join(f'[cache h{n}.f(i) for i in list(abc)]' for n in range(len(MEMOS)))}]"
    write(tmp_path, modules | {"p.ply": "abc = 'abc'\n" + source})
    for text in "12":
        write(tmp_path, {"ref": text})
        found = dict(zip(MEMOS, run("-j", jobs)[0], strict=True))
        assert found == {name: [item + text for item in "abc"] for name in MEMOS}


@pytest.mark.parametrize("way", ["kernel", "python"])
def test_a_cached_command_follows_its_inputs_outputs_and_variables(tmp_path, run, way):
    source = (
        "made = cache sh(f\"echo ran >> log; cat {file('in put')} extra > {output('out/a')}; echo $PLY_X\")\n"
        "r = [file('out/a').read_text(), made.stdout]"
    )
    write(tmp_path, {"p.ply": source, "in put": "1", "extra": "2"})

    def after(files, setting=""):
        write(tmp_path, files)
        value, said = run(env={"PYPLYNE_OBSERVE": way, "PLY_X": setting})
        assert "ran     made" not in said or ("only on the files that Python" in said) == (way == "python")
        return *value, (tmp_path / "log").read_text().count("ran")

    assert after({}) == ("12", "\n", 1)
    assert after({"unrelated": "", "in put": "1"}) == ("12", "\n", 1)
    assert after({"in put": "3"}) == ("32", "\n", 2)
    assert after({"extra": "4"}) == ("34", "\n", 3)
    assert after({"out/a": "edited"}) == ("34", "\n", 4)
    assert after({}, "x") == ("34", "x\n", 5)


@pytest.mark.parametrize("way", ["kernel", "python"])
@pytest.mark.parametrize("folder", ["out", "{folder}"])
def test_items_that_share_their_folders_stay_independent(tmp_path, run, way, folder):
    command = f"echo >> {{n}}.log; cat {{file(f'in/{{n}}.txt')}} > {{output(f'{folder}/{{n}}.txt')}}"
    source = f'param last: int\nfolder = "out"\nr = [(cache sh(f"{command}")).stdout for n in range(last)]'
    write(tmp_path, {"p.ply": source, "out/other": ""})
    for last in (12, 12, 13):
        write(tmp_path, {f"in/{n}.txt": str(n) for n in range(last)})
        run("-j", 2, "--param", f"last={last}", env={"PYPLYNE_OBSERVE": way})
    assert [(tmp_path / f"{n}.log").read_text() for n in range(13)] == ["\n"] * 13
    assert [(tmp_path / f"out/{n}.txt").read_text() for n in range(13)] == list(map(str, range(13)))


@pytest.mark.parametrize("way", ["kernel", "python"])
@pytest.mark.parametrize("words", ["in/{name}/1.txt", "in/{name}/{{1..1}}.txt", "in/*/*.txt", "in/{name}/*"])
def test_a_command_follows_a_path_that_it_puts_together(tmp_path, run, way, words):
    write(tmp_path, {"p.ply": f'name = "a"\nr = (cache sh(f"cat {words}")).stdout'})
    for files, plain, matched in (("1", "1", "1"), ("2", "2", "2"), ("23", "2", "23")):
        write(tmp_path, {f"in/a/{n}.txt": text for n, text in enumerate(files, 1)})
        assert run(env={"PYPLYNE_OBSERVE": way})[0] == (matched if "*" in words else plain)


@pytest.mark.parametrize("way", ["kernel", "python"])
def test_an_edit_reruns_one_item_of_a_folder_that_a_variable_names(tmp_path, run, way):
    command = "echo >> {n}.log; cat {folder}/{n} > {folder}/{n}.out"
    write(tmp_path, {"p.ply": f'folder = "my data"\nr = [(cache sh(f"{command}")).stdout for n in range(4)]'})
    for edited in ({f"my data/{n}": "old" for n in range(4)}, {"my data/2": "new"}):
        write(tmp_path, edited)
        run("-j", 2, env={"PYPLYNE_OBSERVE": way})
    assert [len((tmp_path / f"{n}.log").read_text()) for n in range(4)] == [1, 1, 2, 1]
    assert (tmp_path / "my data/2.out").read_text() == "new"


@pytest.mark.parametrize("way", ["kernel", "python"])
def test_a_folder_that_comes_later_and_a_path_in_a_dataclass_count(tmp_path, run, way):
    helper = (
        "import dataclasses, pathlib, polars\n"
        "@dataclasses.dataclass\nclass Setup: path: str\n"
        "def total(setup): return polars.read_csv(setup.path).item()\n"
        "def names(folder): return [each.name for each in pathlib.Path(folder).glob('*')]"
    )
    source = "import h\nsetup = h.Setup('a.csv')\nr = [cache h.total(setup), cache h.names('late')]"
    write(tmp_path, {"p.ply": source, "h.py": helper, "a.csv": "n\n1\n"})
    assert run(env={"PYPLYNE_OBSERVE": way})[0] == [1, []]
    write(tmp_path, {"a.csv": "n\n2\n", "late/x": ""})
    assert run(env={"PYPLYNE_OBSERVE": way})[0] == [2, ["x"]]


@pytest.mark.parametrize("secret", ["hunter2hunter2", "eyJhbGciOi.hunter2.dGhpcmQ"])
def test_a_secret_is_not_stored_as_a_path_that_a_call_may_have_used(tmp_path, run, secret):
    write(tmp_path, {"p.ply": "import h\nkey = env('API_TOKEN')\nr = cache h.size(key)", "h.py": "size = len"})
    assert run(env={"PYPLYNE_OBSERVE": "python", "API_TOKEN": secret})[0] == len(secret)
    stored = [file.read_bytes() for file in (tmp_path / ".pyplyne").rglob("*") if file.is_file()]
    assert stored and b"hunter2" not in b"".join(stored)


@pytest.mark.parametrize(
    ("first", "second", "found"),
    [
        ("mkdir -p out; echo 1 > out/a", "cat out/* 2> /dev/null || true", "1\n"),
        ("mkdir -p old/x/y; echo 1 > old/x/y/a", "find old -type f", "old/x/y/a\n"),
        ("rm -r old; mkdir old", "echo 2 > old/b; echo", "\n"),
        ("mv old gone; mkdir old", "echo 2 > old/b; echo", "\n"),
    ],
)
def test_a_call_that_ran_early_runs_again_if_an_earlier_one_changes_its_folder(tmp_path, run, first, second, found):
    wait = "until [ -e $GATE ]; do sleep 0.05; done"
    source = f'a = cache sh("{wait}; {first}")\nb = cache sh("{second}; touch $GATE")\nr = [a.stdout, b.stdout]'
    write(tmp_path, {"p.ply": source})
    (tmp_path / "old").mkdir()
    assert run("-j", 2, env={"GATE": str(tmp_path / "gate.pyplyne-tmp")})[0] == ["", found]
    assert "old/b" not in second or (tmp_path / "old/b").read_text() == "2\n"


@pytest.mark.parametrize("path", ["out / f.name", '"out/" + f.name', "f'{out}/{f.name}'"])
@pytest.mark.parametrize("target", ["out/a", "in/a+"])
def test_an_items_path_selects_its_fan_out(tmp_path, cli, path, target):
    source = f'param out: path = "out"\nr = files("in/*") |> map(f => cache sh(["cp", f, output({path})]))'
    write(tmp_path, {"p.ply": source, "in/a": "1", "in/b": "2"})
    for _ in range(2):
        done = cli("run", "p.ply", "-t", target)
        assert (done.returncode, bool(done.stdout)) == (0, target.endswith("+"))
    assert (tmp_path / "out/b").read_text() == "2"


def test_a_cached_writer_does_not_depend_on_the_rest_of_its_folder(tmp_path, run):
    write(tmp_path, {"p.ply": "r = cache df {'x': [1]} |> write_csv('out/a.csv')"})
    assert "ran     r" in run()[1]
    write(tmp_path, {"out/other": ""})
    assert "ran     r" not in run()[1]
