"""The examples in the manual.

A `ply` block is a whole program, and an `output` or `error` block after it is what it prints. A block with
title="NAME" is a file for the page's later examples. A `ply fragment` block is only parsed. In a `console tested`
block, each `$ pyplyne ...` line is run, and must print the lines shown below it, apart from timings.
"""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
_FENCE = re.compile(r"^( *)```(\w*)([^\n]*)\n(.*?)^\1```$", re.DOTALL | re.MULTILINE)


class Block(NamedTuple):
    language: str
    flags: str
    text: str
    line: int

    @property
    def title(self):
        found = re.search(r'title="(.+?)"', self.flags)
        return found and found[1]


def blocks_of(page):
    text = page.read_text()
    return [
        Block(found[2], found[3], re.sub(rf"(?m)^{found[1]}", "", found[4]), text.count("\n", 0, found.start()) + 1)
        for found in _FENCE.finditer(text)
    ]
