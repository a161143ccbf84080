"""`analyze` on long programs, and the time from a keystroke to the language server's diagnostics."""

import asyncio
import statistics
import tempfile
import time
from collections.abc import Iterable
from itertools import count
from pathlib import Path

from lsprotocol import types as lsp
from pygls.lsp.client import LanguageClient

from benchmarks.harness import PYPLYNE, ROUNDS, Row, side_by_side
from pyplyne import analyze

SCHEMAS = {"sales.csv": {"id": "int", "region": "str", "amount": "float", "day": "date"}}
_BLOCK = """\
# Report {n}
limit_{n} = {n}
large_{n} = sales
  |> where(day >= since and amount > limit_{n})
  |> mutate(net = amount * 0.9 - {n})
totals_{n} = large_{n}
  |> group_by(region)
  |> summarize(total_{n} = sum(net), orders = count())
totals_{n} |> write_parquet("out/totals-{n}.parquet")

"""
_numbers = count()


def program(lines: int) -> str:
    """No statement occurs in two programs, so nothing that was kept from one speeds up the next."""
    blocks = (_BLOCK.format(n=next(_numbers)) for _ in range(lines // 10))
    return 'param since = date(2024, 1, 1)\nsales = read_csv("sales.csv")\n' + "".join(blocks)


def _analyze(lines: int) -> None:
    assert analyze(program(lines), schemas=SCHEMAS).ok


async def _keystrokes(folder: Path, text: str, edits: dict[str, list[str]]) -> dict[str, float]:
    client, published = LanguageClient("benchmark", "1"), asyncio.Queue()
    client.feature(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: published.put_nowait(params))
    await client.start_io(PYPLYNE, "lsp")
    await client.initialize_async(lsp.InitializeParams(lsp.ClientCapabilities(), root_uri=folder.as_uri()))
    uri, versions, seconds = (folder / "long.ply").as_uri(), count(2), {}
    client.text_document_did_open(lsp.DidOpenTextDocumentParams(lsp.TextDocumentItem(uri, "pyplyne", 1, text)))
    assert not (await published.get()).diagnostics
    for kind, texts in edits.items():
        times = []
        for edited in texts:
            await asyncio.sleep(0.15)  # a fast typist
            start = time.perf_counter()
            document = lsp.VersionedTextDocumentIdentifier(next(versions), uri)
            change = lsp.TextDocumentContentChangeWholeDocument(edited)
            client.text_document_did_change(lsp.DidChangeTextDocumentParams(document, [change]))
            assert len((await published.get()).diagnostics) == 1
            times.append(time.perf_counter() - start)
        seconds[kind] = statistics.median(times)
    await client.shutdown_async(None)
    client.exit(None)
    await client.stop()
    return seconds


def measure(data: Path) -> Iterable[Row]:
    costs = side_by_side({"short": lambda: _analyze(1_000), "long": lambda: _analyze(10_000)})
    yield Row("analyze, 1,000 lines", costs["short"].seconds, at_most=0.3)
    yield Row("analyze, 10,000 lines", costs["long"].seconds, "1,000 lines", costs["short"].seconds, at_most=12)

    text, presses = program(1_000), range(1, 4 * ROUNDS + 1)
    edits = {
        "a letter": [text.replace("and amount", "and amount" + "x" * n, 1) for n in presses],
        "a new line": [text.replace("and amount", "and" + "\n" * n + "  amont", 1) for n in presses],
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "sales.csv").write_text("id,region,amount,day\n1,north,2.5,2024-01-31\n")
        for kind, seconds in asyncio.run(_keystrokes(Path(folder), text, edits)).items():
            yield Row(f"diagnostics after {kind} at the top of 1,000 lines", seconds, at_most=0.1)
