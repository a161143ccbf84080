"""After any change to the code, the inputs, the outputs or the cache itself, a run equals one without the cache."""

import os
import shutil

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from tests.runner.programs import FILES, NAMES, PRELUDE, run_planned, statements, write

digits = st.integers(1, 9)
positions = st.integers(0, 20)


class Edits(RuleBasedStateMachine):
    def __init__(self, factory):
        super().__init__()
        self.folder, self.twin = factory.mktemp("cached"), factory.mktemp("uncached")
        self.lines, self.params, self.targets = [], {}, []

    @initialize(lines=st.lists(statements(), min_size=3, max_size=6))
    def start(self, lines):
        self.lines = lines
        write(self.folder, FILES)

    @rule(position=positions, line=statements())
    def edit_code(self, position, line):
        self.lines[position % len(self.lines)] = line

    @rule(limit=digits)
    def set_parameter(self, limit):
        self.params = {"limit": limit}

    @rule(names=st.lists(st.sampled_from(NAMES), max_size=2, unique=True))
    def choose_targets(self, names):
        self.targets = names

    @rule(rate=digits)
    def edit_helper(self, rate):
        self._disguised("rates.py", f"RATE = {rate}\n")

    @rule(name=st.sampled_from(["a.csv", "b.csv", "in/0.csv", "in/1.csv", "in/3.csv"]), k=digits, v=digits)
    def edit_input(self, name, k, v):
        self._disguised(name, f"k,v\n{k},{v}\n1,2\n")

    @rule(name=st.sampled_from(["in/0.csv", "in/1.csv", "out/1.csv", "out/2.csv"]))
    def remove(self, name):
        (self.folder / name).unlink(missing_ok=True)

    @rule(number=st.integers(1, 3))
    def edit_output(self, number):
        self._disguised(f"out/{number}.csv", "k,v\n0,0\n")

    @rule(harm=st.sampled_from(["truncate", "garble", "delete"]), position=st.integers(0, 60_000))
    def harm_cache(self, harm, position):
        for file in (self.folder / ".pyplyne" / "cache").glob("*"):
            data = file.read_bytes()
            cut = position % max(1, len(data))
            file.write_bytes(data[:cut] + (b"\x07" * 300 + data[cut + 300 :] if harm == "garble" else b""))
            if harm == "delete":
                file.unlink()

    @rule()
    def change_nothing(self):
        pass

    def _disguised(self, name, text):
        """With the old modification time, and often the old size."""
        before = (self.folder / name).stat() if (self.folder / name).exists() else None
        write(self.folder, {name: text})
        if before:
            os.utime(self.folder / name, ns=(before.st_atime_ns, before.st_mtime_ns))

    @invariant()
    def equals_a_run_without_the_cache(self):
        write(self.folder, {"p.ply": PRELUDE + "\n".join(self.lines)})
        shutil.rmtree(self.twin)
        shutil.copytree(self.folder, self.twin, ignore=shutil.ignore_patterns(".pyplyne"))
        expected = run_planned(self.twin, self.params, targets=self.targets, cache=False)
        assert run_planned(self.folder, self.params, targets=self.targets) == expected


@pytest.mark.parametrize("sizes", ["as they are", "all large"], indirect=True)
def test_the_cache_never_changes_a_result(tmp_path_factory, sizes):
    run_state_machine_as_test(
        lambda: Edits(tmp_path_factory), settings=settings(max_examples=10, stateful_step_count=8)
    )
