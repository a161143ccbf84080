import re
import shlex

import pytest

from pyplyne import parse_source
from tests.examples import PAGES, blocks_of
from tests.inprocess import command


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_do_what_the_page_says(page, tmp_path):
    blocks = blocks_of(page)
    for block, after in zip(blocks, [*blocks[1:], None], strict=False):
        shown = after.language if after and after.language in ("output", "error") else None
        where = f"{page.name}:{block.line}"
        if block.title:
            (tmp_path / block.title).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / block.title).write_text(block.text)
        if block.language == "ply" and ("fragment" in block.flags or (block.title and not shown)):
            parse_source(block.text, where)
        elif block.language == "ply":
            name = block.title or "example.ply"
            (tmp_path / name).write_text(block.text)
            done = command("run", name, cwd=tmp_path)
            assert (done.returncode != 0) == (shown == "error"), f"{where}\n{done.stderr}"
            if shown == "output":
                assert done.stdout.strip() == after.text.strip(), where
            elif shown == "error":
                assert after.text.strip() in done.stderr, where
        elif block.language == "console" and "tested" in block.flags:
            for line, expected in re.findall(r"^\$ pyplyne (.*)\n((?:[^$].*\n|\n)*)", block.text, re.MULTILINE):
                done = command(*shlex.split(line), cwd=tmp_path)
                assert _timeless(expected) in _timeless(done.stdout + done.stderr) and not done.returncode, where


def _timeless(text):
    return re.sub(r" in [\d.]+ s", "", text)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
