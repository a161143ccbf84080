"""Runs a loaded program."""

import os
from collections.abc import Sequence
from contextlib import ExitStack

from pyplyne import context
from pyplyne.cache.results import Results
from pyplyne.cache.store import Store
from pyplyne.dag.plan import plan
from pyplyne.dag.select import full_name, results_of
from pyplyne.diagnostics import UsageError, did_you_mean, with_hint
from pyplyne.runner import events, imports
from pyplyne.runner.loading import Loaded, require_params
from pyplyne.runner.nodes import NodeStates
from pyplyne.runner.options import Options
from pyplyne.runner.previews import new_preview, refuse_writers
from pyplyne.runner.proofs import basis_of
from pyplyne.runner.record import RunRecord
from pyplyne.runner.recorder import Recorder, declared_outputs
from pyplyne.runner.scheduler import Refused, Scheduler
from pyplyne.runner.undeclared import Undeclared
from pyplyne.stores.preview import current_preview, previewing


def run(loaded: Loaded, options: Options) -> RunRecord:
    """Raises CompileError or UsageError if nothing could run. Any later failure or interruption is in the record."""
    if current_preview():  # also for a pipeline that another one runs
        return _run(loaded, options._replace(write=False))
    if options.write is False:
        with new_preview(outlives_run=options.from_python and any(node.deferred for node in loaded.graph.nodes)):
            return _run(loaded, options)
    with previewing(None):
        return _run(loaded, options)


def _run(loaded: Loaded, options: Options) -> RunRecord:
    recorder, directory = Recorder(loaded.params, options.listener), os.getcwd()
    graph, given = loaded.graph._replace(constants=dict(loaded.graph.constants)), _given(loaded, options)
    store = Store(loaded.folder, writable=not options.dry_run and options.write is not False) if options.cache else None
    undeclared = Undeclared(store, loaded.path, graph)
    selection = undeclared.select(options.targets, given, can_learn=options.write is not False)
    if options.from_python and not options.targets:
        selection.shown.update(results_of(graph, selection.nodes))
    if given and options.write is None:
        refuse_writers(graph, selection, given)
    require_params(loaded, [node for node in selection.nodes if node.index not in given])
    sources = {source.name: source for source in (loaded.program.source, *loaded.program.modules.values())}
    states = NodeStates(graph, plan(selection, given), given, sources, options, recorder)
    recorder(events.OutputsDeclared(declared_outputs(graph), options.targets))
    targets = {name: states.want(node.index) for name, node in selection.shown.items()}
    results = Results(store, loaded.path, force=options.force) if store else None
    scheduler = Scheduler(loaded, states, given, results, undeclared)
    if options.explain:
        scheduler.explanation += filter(None, (state.step.explanation(graph.name_of) for state in states))
    values: dict[str, object] = {}
    with ExitStack() as stack, imports.beside(*loaded.python_folders):
        stack.callback(context.observer.reset, context.observer.set(scheduler.evaluator))
        stack.callback(context.memory.reset, context.memory.set(options.memory or context.memory.get()))
        stack.callback(scheduler.inputs.close)
        if scheduler.reuse:
            stack.enter_context(scheduler.reuse.opened(states))
        stack.callback(scheduler.calls.ahead.close)
        try:
            for state in states:
                scheduler.attempt(scheduler.advance, state)
            scheduler.calls.ahead.finish()
            scheduler.prechecked = True
            scheduler.flush()
            for name, state in targets.items():
                scheduler.attempt(scheduler.deliver, state)
                if states.may_go_on(state) and not options.dry_run:
                    values[name] = state.values.get(name, state.value)
        except Refused as refused:
            assert refused.__cause__
            raise refused.__cause__ from None
        except BaseException as error:  # an interruption, or the program's own sys.exit
            if not (isinstance(error, SystemExit) and not error.code):
                states.failures.append((error, None))
        scheduler.settle(last=True)
    for text in scheduler.explanation:
        recorder(events.Explained(text))
    if options.write is False:
        recorder.record.withheld, recorder.record.outputs = recorder.record.outputs, []
    if options.write is False or options.dry_run:
        recorder.record.writes = declared_outputs(graph)
    elif scheduler.reuse:
        recorder.record.basis = basis_of(loaded, states, scheduler.reuse, directory)
    recorder.record.headers = {state.index: state.headers for state in states if state.headers}
    return recorder.finish(values, states.failures)


def dry_run(loaded: Loaded, targets: Sequence[str] = ()) -> RunRecord:
    return run(loaded, Options(targets, dry_run=True))


def _given(loaded: Loaded, options: Options) -> dict[int, object]:
    nodes = {name: node for node in loaded.graph.nodes for name in node.binds if node.kind != "import"}
    nodes |= {name: nodes[meant] for name in options.inputs if (meant := full_name(loaded.graph, nodes, name))}
    for name in options.inputs.keys() - nodes.keys():
        raise with_hint(UsageError(f"{loaded.path} has no node {name!r} to replace"), did_you_mean(name, nodes))
    return {nodes[name].index: value for name, value in options.inputs.items()}
