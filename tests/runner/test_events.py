import pickle

from pyplyne.runner import events
from pyplyne.runner.loading import load
from pyplyne.runner.options import Options
from pyplyne.runner.record import RunRecord
from pyplyne.runner.recorder import Recorder
from pyplyne.runner.run import run

SOURCE = """
param least = 2
rows = read_csv("a.csv") |> check(x >= least, "too small", warn=True)
rows |> write_csv("o.csv")
print(1 // (least - 2))
"""


def test_the_events_alone_give_the_record_also_in_another_process(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    project.write(SOURCE, a_csv="x\n1\n5\n")
    for written in (True, False):
        heard, loaded = [], load("p.ply")
        record = run(loaded, Options(listener=heard.append))
        again = Recorder(loaded.params)
        for event in pickle.loads(pickle.dumps(heard)):
            again(event)
        assert isinstance(heard[0], events.NodesSelected) and events.OutputReady(2, "o.csv", written) in heard
        assert (again.record.nodes, again.record.errors) == (record.nodes, record.errors)
        assert record.nodes[1].checks == [("too small", 1, True, *record.nodes[1].warnings)]
        assert (record.outputs, record.errors[0].line) == (["o.csv"], 5)
        assert RunRecord.from_json(record.as_json()).as_json() == record.as_json()


def test_a_node_has_its_own_time_once_and_a_pass_has_its_own():
    recorder = Recorder({})
    for event in [
        events.NodesSelected((events.SelectedNode(0, "a", 1, "value"), events.SelectedNode(1, "b", 2, "value"))),
        events.NodeFinished(0, "cached", "up to date", seconds=1, rows=7),
        events.PassStarted(1, fused=(0, 1), asked=(1,)),
        events.NodeFinished(1, "ran", "first run", seconds=2),
        events.PassFinished(1, 10),
        events.NodeFinished(0, "ran", "needed by b", seconds=3),
    ]:
        recorder(event)
    nodes = [(node.status, node.seconds, node.rows, node.passes) for node in recorder.finish({}, []).nodes]
    assert nodes == [("ran", 3, 7, [1]), ("ran", 2, None, [1])]
    assert recorder.record.passes == [(1, (0, 1), 10)]
