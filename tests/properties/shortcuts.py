"""Makes tiny tables take the shortcuts that are meant for large ones, and sees which are taken."""

from contextlib import contextmanager
from unittest import mock

import pytest

from pyplyne.cache.tables import KeptTables
from pyplyne.executor.queries import Queries
from pyplyne.executor.spilling import Spill
from pyplyne.formats.delimited import scanning, source, survey
from pyplyne.formats.delimited.writing import CsvWriter
from pyplyne.optimizer import by_file
from pyplyne.plan import thresholds
from pyplyne.runner.inputs import Inputs
from pyplyne.runner.reuse import Reuse

_LEAST = {"BATCH_ROWS": 2, "FETCHED_ROWS": 2, "SAMPLED_ROWS": 2, "PLAN_DEPTH": 5, "PLAN_PATHS": 4}
LOWERED = {name: (thresholds, _LEAST.get(name, 0)) for name in vars(thresholds) if name.isupper()} | {
    "SAMPLE_BYTES": (survey, 16),
    "_LARGE_BYTES": (scanning, 0),
    "FEW_GROUPS_BYTES": (by_file, 0),
}


def _with_the_usual_sample(finish, size=survey.SAMPLE_BYTES):
    """What a writer quotes depends on the sample, and plain execution has the usual one."""
    return lambda *arguments: mock.patch.object(survey, "SAMPLE_BYTES", size)(finish)(*arguments)


@contextmanager
def watched(lowered, taken):
    """Adds each shortcut to `taken`: a Rewrite, alone and with each of its details, or a name."""

    def watch(owner, name, shortcuts):
        def method(self, *arguments, **options):
            result = original(self, *arguments, **options)
            taken.update(filter(None, shortcuts(self, result, *arguments, **options)))
            return result

        original = getattr(owner, name)
        patch.setattr(owner, name, method)

    with pytest.MonkeyPatch.context() as patch:
        for name in lowered:
            patch.setattr(LOWERED[name][0], name, LOWERED[name][1])
        watch(
            Queries, "applied", lambda _, __, rewrite, **details: [rewrite, *((rewrite, *d) for d in details.items())]
        )
        watch(KeptTables, "_stored", lambda _, kept, table, *__: [kept and ("kept", type(table.operation))])
        patch.setattr(CsvWriter, "finish", _with_the_usual_sample(CsvWriter.finish))
        watch(Spill, "scan", lambda *_: ["spill"])
        watch(Reuse, "load", lambda _, values, state: [values and "stored value"])
        watch(Inputs, "switch_changed", lambda _, nodes: [nodes and "backup"])
        watch(source.CsvSource, "settle", lambda _, changed: [changed and "retyping"])
        watch(source.CsvSource, "scan", lambda csv, _, columns: [len(columns) < len(csv.schema) and "pruning"])
        yield


def in_record(record, graph):
    """The shortcuts that a run's record shows."""
    ran = {node.index for node in record.nodes if node.status == "ran" and node.kind not in ("import", "param")}
    for node in record.nodes:
        if node.status == "cached":
            yield "reuse" if ran.isdisjoint(graph.needs[node.index]) else "early cut-off"
        elif node.reason.startswith("needed by"):
            yield "replay"
