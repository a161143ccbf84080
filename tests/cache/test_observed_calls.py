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
@pytest.mark.parametrize("words", ["in/{name}/1.txt", "in/*/*.txt", "in/{name}/*"])
def test_a_command_follows_a_path_that_it_puts_together(tmp_path, run, way, words):
    write(tmp_path, {"p.ply": f'name = "a"\nr = (cache sh(f"cat {words}")).stdout'})
    for files, plain, matched in (("1", "1", "1"), ("2", "2", "2"), ("23", "2", "23")):
        write(tmp_path, {f"in/a/{n}.txt": text for n, text in enumerate(files, 1)})
        assert run(env={"PYPLYNE_OBSERVE": way})[0] == (matched if "*" in words else plain)


def test_a_cached_writer_does_not_depend_on_the_rest_of_its_folder(tmp_path, run):
    write(tmp_path, {"p.ply": "r = cache df {'x': [1]} |> write_csv('out/a.csv')"})
    assert "ran     r" in run()[1]
    write(tmp_path, {"out/other": ""})
    assert "ran     r" not in run()[1]
