"""One self-contained HTML page about a run. It has no scripts and fetches nothing."""

import re
from importlib.resources import files

from pyplyne.batch.history import HistoryEntry
from pyplyne.batch.past import PipelineHistory
from pyplyne.batch.report.markup import Markup, badge, duration, table, tag
from pyplyne.batch.report.trend import bars, sparkline
from pyplyne.dag.graph import Graph
from pyplyne.dag.render import render
from pyplyne.diagnostics import UsageError, with_hint
from pyplyne.runner.record import NodeRecord

PAST_RUNS = 60
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def page_for(file: str, id: int | None) -> str:
    past = PipelineHistory(file)
    runs = past.runs(PAST_RUNS, id)[::-1]
    if not runs or id not in (None, runs[-1].id):
        refusal = UsageError(f"{file} has no run {id}" if id else f"{file} has no runs to report on")
        raise with_hint(refusal, f"see `pyplyne history {file}`" if id else f"start with `pyplyne run {file}`")
    run = runs[-1]
    outputs = [tag("li", tag("code", path)) for path in run.record.outputs]
    sections = {
        "Errors": [tag("pre", error.display, class_="error") for error in run.record.errors],
        "Graph": _graph(past.graph_of(run), run),
        "Checks and warnings": _checks(run),
        "Steps": _steps(runs),
        "Outputs": [tag("ul", *outputs)] if outputs else [],
        "Durations of past runs": [bars(runs)],
    }
    head = tag(
        "head",
        Markup('<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'),
        Markup(f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'),
        tag("title", f"{past.name}, run {run.id}: {run.record.status}"),
        tag("style", Markup(files(__package__).joinpath("page.css").read_text(encoding="utf-8"))),
    )
    parts = (tag("section", tag("h2", title), *content) for title, content in sections.items() if content)
    return "<!doctype html>\n" + tag("html", head, tag("body", _header(past.name, run), *parts), lang="en")


def _header(name: str, run: HistoryEntry) -> Markup:
    facts = {
        "Started": f"{run.local_time:%Y-%m-%d %H:%M:%S %Z}",
        "Took": run.record.seconds and duration(run.record.seconds),
        "Started by": run.start.trigger,
        "Steps": run.record.tally(),
        "Parameters": run.record.params_text(),
    }
    return tag(
        "header",
        tag("h1", name, " ", tag("small", f"run {run.id}"), " ", badge(run.record.status)),
        tag("dl", *(tag("div", tag("dt", term), tag("dd", text)) for term, text in facts.items() if text)),
    )


def _graph(graph: Graph | None, run: HistoryEntry) -> list[Markup]:
    if graph is None or not run.record.nodes:
        return []
    statuses = {node.index: (node.status, _brief(node)) for node in run.record.nodes}
    svg = render(graph, "svg", [node for node in graph.nodes if node.index in statuses], statuses).decode()
    width = int(re.findall(r'width="(\d+)pt"', svg)[0])  # it shrinks to fit while it stays readable, then scrolls
    return [tag("div", tag("div", Markup(svg), style=f"min-width: {width * 0.6:.0f}pt"), class_="graph")]


def _brief(node: NodeRecord) -> str:
    if node.error:
        return node.error.partition("\n")[0]
    rows = [] if node.rows is None else [f"{node.rows:,} row{'s' * (node.rows != 1)}"]
    return " · ".join(rows + ([duration(node.seconds)] if node.status == "ran" else []))


def _checks(run: HistoryEntry) -> list[Markup]:
    rows: list[list[object]] = []
    for node in run.record.nodes:
        failing = [check.message for check in node.checks if check.failures]
        for check in node.checks:
            verdict = "passed" if not check.failures else "failed" if node.status == "failed" else "warning"
            rows.append([node.name, badge(verdict), f"{check.failures:,}", check.message])
        others = [text for text in node.warnings if not any(message in text for message in failing)]
        rows += [[node.name, badge("warning"), "", text] for text in others]
    return [table(["Step", "Result", "#Failing rows", "Message"], rows, "checks")] if rows else []


def _steps(runs: list[HistoryEntry]) -> list[Markup]:
    earlier = [{node.name: node.seconds for node in run.record.nodes if node.status == "ran"} for run in runs]
    rows = [
        [
            node.name,
            node.line,
            badge(node.status),
            node.reason + (f"; {node.attempts} attempts" if node.attempts > 1 else ""),
            "" if node.rows is None else f"{node.rows:,}",
            duration(node.seconds) if node.status in ("ran", "failed") else "",
            sparkline([times[node.name] for times in earlier if node.name in times]),
        ]
        for node in runs[-1].record.nodes
    ]
    note = "Steps that are fused into one query share its time. Rows are counted where a table was computed in full."
    columns = ["Step", "#Line", "Status", "Reason", "#Rows", "#Time", "Time in past runs"]
    return [table(columns, rows, "steps"), tag("p", note, class_="note")] if rows else []
