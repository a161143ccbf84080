"""Whatever the planner leaves lazy, reorders or rewrites, the result is that of running the program top to bottom."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.runner.programs import FILES, NAMES, PRELUDE, run_plainly, run_planned, statements, write

programs = st.lists(statements(), min_size=1, max_size=7).map(lambda lines: PRELUDE + "\n".join(lines))


def folders(factory, source):
    pair = factory.mktemp("plain"), factory.mktemp("planned")
    for folder in pair:
        write(folder, FILES | {"p.ply": source})
    return pair


@pytest.mark.parametrize("sizes", ["as they are", "all large"], indirect=True)
@settings(max_examples=60)
@given(source=programs, cache=st.booleans())
def test_a_whole_run_equals_plain_execution(tmp_path_factory, sizes, source, cache):
    plain, planned = folders(tmp_path_factory, source)
    expected, found = run_plainly(plain), run_planned(planned, cache=cache, from_python=True)
    assert (found.printed, found.files) == (expected.printed, expected.files)
    assert all(found.values[name] == expected.values[name] for name in NAMES if name in found.values)


@pytest.mark.parametrize("sizes", ["as they are", "all large"], indirect=True)
@settings(max_examples=60)
@given(source=programs, targets=st.lists(st.sampled_from(NAMES), min_size=1, unique=True))
def test_targets_have_the_values_of_plain_execution(tmp_path_factory, sizes, source, targets):
    # A call that changes a file without being given its path is no dependency of that file's readers.
    plain, planned = folders(tmp_path_factory, source.replace("helper.overwrite", "print"))
    expected = run_plainly(plain).values
    assert run_planned(planned, targets=targets).values == {name: expected[name] for name in targets}
