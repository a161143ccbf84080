"""Whatever a run leaves lazy, rewrites, skips or reuses, it ends as plain execution does."""

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.properties.oracle import hold
from tests.properties.programs import history


def histories(quick, **kind):
    """The seeded profile tries `quick` of them. Each is made from one seed, which keeps every choice as likely."""
    examples = quick if settings.default.derandomize else 25 * quick
    drawn = st.randoms(use_true_random=True).map(lambda random: history(random, **kind))
    return lambda test: settings(max_examples=examples)(given(drawn)(test))


@histories(60)
def test_a_whole_run(history):
    hold(history)


@histories(30, targeted=True)
def test_a_run_of_targets(history):
    hold(history)


@histories(15, runs=4)
def test_cached_runs_after_any_change(history):
    hold(history)
