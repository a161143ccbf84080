"""From views to HTML, in which any text that a template is given stays text."""

import os
import time
from functools import cache
from importlib.resources import files
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from pyplyne.batch.history import HistoryEntry
from pyplyne.batch.past import HistoryReader, PipelineHistory, ValueRun
from pyplyne.dag.render import viewer
from pyplyne.diagnostics import UsageError, counted, with_hint
from pyplyne.ui import wording
from pyplyne.ui.project import RecordedPipeline
from pyplyne.ui.runs import RunView, outcome_of


def link(page: str, **query: object) -> str:
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"/{page}" + f"?{urlencode(given, errors='surrogateescape')}" * bool(given)


def run_link(pipeline: str, run: HistoryEntry | ValueRun) -> str:
    """A run has no number until it has ended, so it is known by its start."""
    started = run.started if isinstance(run, ValueRun) else run.start.started
    return link("run", pipeline=pipeline, id=run.id, started=None if run.id else started)


@cache
def stylesheet() -> str:
    return viewer.stylesheet() + files(__package__).joinpath("static/ui.css").read_text(encoding="utf-8")


@cache
def script() -> str:
    return files(__package__).joinpath("static/ui.js").read_text(encoding="utf-8")


_templates = Environment(
    loader=PackageLoader("pyplyne.ui"), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
_templates.filters.update(
    duration=wording.duration,
    counted=counted,
    moment=wording.moment,
    from_now=wording.from_now,
    spark_points=wording.spark_points,
    outcome=outcome_of,
    thousands="{:,}".format,
)
_templates.globals.update(link=link, run_link=run_link, now=time.time, saved=False, is_update=False, problems=())


def page(template: str, **values: object) -> str:
    return _templates.get_template(f"{template}.html").render(values)


def run_page(view: RunView, *, saved: bool = False, is_update: bool = False, **values: object) -> str:
    """An update leaves out the graph, which the page has already."""
    graph = viewer.embed(view.graph, view.statuses, static=saved) if view.graph and not is_update else ""
    return page("run", run=view, graph=Markup(graph), saved=saved, is_update=is_update, **values)


def report(file: str, id: int | None) -> str:
    """A run's page as one file, which fetches nothing."""
    past = PipelineHistory(file)
    history = HistoryReader(past.folder)
    shown = os.path.basename(os.path.abspath(file)) + "/" * os.path.isdir(file)
    view = RunView.recorded(RecordedPipeline(shown, past.name, history), id or history.last_id(past.name))
    if view is None:
        refusal = UsageError(f"{file} has no run {id}" if id else f"{file} has no runs to report on")
        raise with_hint(refusal, f"see `pyplyne history {file}`" if id else f"start with `pyplyne run {file}`")
    parts = {"stylesheet": Markup(stylesheet()), "script": Markup(viewer.script())}
    return run_page(view, saved=True, is_update=False, script_source=viewer.script_source(), **parts)
