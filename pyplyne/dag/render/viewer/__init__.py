"""The interactive graph, for any page. It needs nothing from the network."""

import json
from base64 import b64encode
from functools import cache
from hashlib import sha256
from html import escape
from importlib.resources import files

from pyplyne.dag.render.description import BoxStatuses, GraphDescription

_SCRIPTS = ("libraries/dagre.min.js", "libraries/d3-zoom.min.js", "layout.js", "panels.js", "viewer.js")


def _read(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


@cache
def stylesheet() -> str:
    """The colours and controls that all our pages share, then the viewer's own rules."""
    return _read("theme.css") + _read("viewer.css")


@cache
def script() -> str:
    """Defines `PyPlyneGraph`, and starts each viewer that `embed` has put above it in the page."""
    licences = f"/*\n{_read('libraries/LICENSES.txt')}*/\n"
    return licences + "(() => {\n" + "\n;".join(map(_read, _SCRIPTS)) + "})();\n"


def script_source() -> str:
    """What a content security policy says to allow `script()` inside the page, and no other script."""
    return f"'sha256-{b64encode(sha256(script().encode()).digest()).decode()}'"


def embed(graph: GraphDescription, statuses: BoxStatuses, static: bool = True) -> str:
    """The HTML of one viewer. If `static`, a reader without scripts sees a still drawing."""
    data = json.dumps({"graph": graph, "statuses": dict(statuses)}, separators=(",", ":")).replace("<", "\\u003c")
    still = ""
    if static:
        from pyplyne.dag.render.images import svg_of

        still = f'<noscript><div class="graph-still" tabindex="0">{svg_of(graph, statuses)}</div></noscript>'
    return f'<div class="graph-viewer"><script type="application/json">{data}</script>{still}</div>'


def page_of(graph: GraphDescription, statuses: BoxStatuses, title: str) -> str:
    """A whole page in one file."""
    policy = f"default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src {script_source()}"
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<title>{escape(title)}</title>
<link rel="icon" href="data:,">
<style>{stylesheet()}</style>
</head>
<body class="graph-page">
<header><h1>{escape(title)}</h1><span>PyPlyne graph</span></header>
{embed(graph, statuses, static=False)}
<noscript><p>This page needs scripts. For a still drawing, use <code>pyplyne graph -o graph.svg</code>.</p></noscript>
<script>{script()}</script>
</body>
</html>
"""
