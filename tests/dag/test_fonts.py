import functools

import resvg_py

from pyplyne.dag.render.images import PNG_FONT, painted


def test_a_png_has_text_on_a_machine_without_fonts(monkeypatch):
    monkeypatch.setattr(resvg_py, "svg_to_bytes", functools.partial(resvg_py.svg_to_bytes, skip_system_fonts=True))
    svg = '<svg xmlns="http://www.w3.org/2000/svg" width="40pt" height="20pt"><text y="15" {}>{}</text></svg>'
    labels = [("normal", text) for text in ("", "a", "b", "é", "ł", "ж", "я", "λ", "…")] + [("bold", "a")]
    images = {painted(svg.format(f'font-family="{PNG_FONT}" font-weight="{weight}"', text)) for weight, text in labels}
    assert len(images) == len(labels)
