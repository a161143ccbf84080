import asyncio
from itertools import count

import pytest
import pytest_lsp
from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException
from pytest_lsp import ClientServerConfig, client_capabilities

from pyplyne.lsp.outline import TOKEN_TYPES
from tests.conftest import PYPLYNE

HELPERS = """
TOKEN = "hunter2"
def fee(amount: float, rates=(1, 2), *, note=", ") -> float:
    "What the bank takes."
class Model:
    def __init__(self, depth=3): ...
"""

pytestmark = pytest.mark.asyncio(loop_scope="module")

CLEAN = 'param größe = 1\norders = read_csv("données.csv") |> where(amount > größe)\n'
REPORT = "from clean import orders\nimport clean\nr = orders |> select(orders = amount) |> concat(clean.orders)\n"


def units(text):
    return len(text.encode("utf-16-le")) // 2


class Editor:
    """In a text, `‸` marks the cursor."""

    def __init__(self, client, folder):
        self.client, self.folder, self.versions, self.opened = client, folder, count(1), set()

    async def type(self, text, name="main.ply"):
        above = text.partition("‸")[0].split("\n")
        self.position, self.text = lsp.Position(len(above) - 1, units(above[-1])), text.replace("‸", "")
        uri, version = (self.folder / name).as_uri(), next(self.versions)
        self.document = lsp.TextDocumentIdentifier(uri)
        self.client.diagnostics.pop(uri, None)
        if uri in self.opened:
            changes = [lsp.TextDocumentContentChangeWholeDocument(self.text)]
            document = lsp.VersionedTextDocumentIdentifier(version, uri)
            self.client.text_document_did_change(lsp.DidChangeTextDocumentParams(document, changes))
        else:
            item = lsp.TextDocumentItem(uri, "pyplyne", version, self.text)
            self.client.text_document_did_open(lsp.DidOpenTextDocumentParams(item))
            self.opened.add(uri)
        return await self.diagnostics(name)

    async def diagnostics(self, name):
        uri = (self.folder / name).as_uri()
        async with asyncio.timeout(60):
            while uri not in self.client.diagnostics:
                await asyncio.sleep(0.002)
        return list(self.client.diagnostics.pop(uri))

    def close(self, name):
        uri = (self.folder / name).as_uri()
        self.opened.remove(uri)
        self.client.text_document_did_close(lsp.DidCloseTextDocumentParams(lsp.TextDocumentIdentifier(uri)))

    def read(self, uri):
        return self.text if uri == self.document.uri else (self.folder / uri.rpartition("/")[2]).read_text()

    def marked(self, place, uri=None):
        line = self.read(uri or self.document.uri).split("\n")[place.start.line].encode("utf-16-le")
        return line[2 * place.start.character : 2 * place.end.character].decode("utf-16-le")

    async def hover(self, text):
        await self.type(text)
        found = await self.client.text_document_hover_async(lsp.HoverParams(self.document, self.position))
        return found and found.contents.value

    async def signature(self, text):
        """With the active parameter in angle brackets."""
        await self.type(text)
        found = await self.client.text_document_signature_help_async(
            lsp.SignatureHelpParams(self.document, self.position)
        )
        if not found:
            return None
        [shown] = found.signatures
        if found.active_parameter >= len(shown.parameters):
            return shown.label
        start, end = shown.parameters[found.active_parameter].label
        return f"{shown.label[:start]}<{shown.label[start:end]}>{shown.label[end:]}"

    async def complete(self, text):
        await self.type(text)
        items = await self.client.text_document_completion_async(lsp.CompletionParams(self.document, self.position))
        return [item.text_edit.new_text for item in items]

    async def rename(self, text, new, name="main.ply"):
        await self.type(text, name)
        edit = await self.client.text_document_rename_async(lsp.RenameParams(self.document, self.position, new))
        texts = {}
        for uri, edits in edit.changes.items():
            lines = [line.encode("utf-16-le") for line in self.read(uri).split("\n")]
            for each in sorted(edits, key=lambda each: each.range.start, reverse=True):
                start, end = each.range.start, each.range.end
                line, put = lines[start.line], each.new_text.encode("utf-16-le")
                lines[start.line] = line[: 2 * start.character] + put + line[2 * end.character :]
            texts[uri.rpartition("/")[2]] = "\n".join(line.decode("utf-16-le") for line in lines)
        return texts


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prøject 1")
    (folder / "données.csv").write_text("région,amount,unit price\nn,1,2.5\n")
    (folder / "clean.ply").write_text(CLEAN)
    (folder / "report.ply").write_text(REPORT)
    (folder / "helpers.py").write_text(f"open({str(folder / 'ran.txt')!r}, 'w')\n{HELPERS}")
    (folder / "broken.py").write_text("def fee(")
    (folder / "tools").mkdir()
    (folder / "tools" / "__init__.py").write_text("from .text import tidy as clean_up")
    (folder / "tools" / "text.py").write_text("def tidy(text, /, *more): ...")
    return folder


@pytest_lsp.fixture(config=ClientServerConfig(server_command=[PYPLYNE, "lsp"]), scope="module", loop_scope="module")
async def client(lsp_client: pytest_lsp.LanguageClient, folder):
    capabilities = client_capabilities("visual-studio-code")
    capabilities.general.position_encodings = ["utf-8", "utf-16"]
    started = await lsp_client.initialize_session(lsp.InitializeParams(capabilities, root_uri=folder.as_uri()))
    assert started.capabilities.position_encoding == "utf-16"
    yield
    await lsp_client.shutdown_session()
    assert not (folder / "ran.txt").exists()


@pytest.fixture(scope="module")
def editor(client, folder):
    return Editor(client, folder)


READ = 't = read_csv("données.csv")\n'


async def test_diagnostics_follow_the_typing(editor):
    found = await editor.type(READ + 'r = t |> where(région == "😀\u2028" and amont > 1)\nx = (1\nimport helpers')
    assert [editor.marked(each.range) for each in found] == ["amont", "("]
    assert found[0].message == "there is no column `amont`\ndid you mean `amount`?"
    assert await editor.type(READ + "import helpers\nr = t |> where(amount > helpers.limit())") == []
    [missing] = await editor.type('read_csv("absent.csv")')
    assert missing.severity == lsp.DiagnosticSeverity.Warning


async def test_a_changed_data_file_is_read_again(editor, folder):
    for header, mistakes in (("a", 1), ("b", 0)):
        (folder / "changing.csv").write_text(f"{header}\n1\n")
        await asyncio.sleep(0.06)
        assert len(await editor.type('read_csv("changing.csv") |> select(b)')) == mistakes


async def test_a_long_file_is_checked_in_part_and_then_in_whole(editor):
    text = READ + "".join(f"t{n} = t |> where(amount > {n}) |> select(région)\n" for n in range(200))
    assert await editor.type(text) == []
    assert len(await editor.type("\n" + text.replace("amount > 7)", "amont > 7)"))) == 1
    early = await editor.type(text.replace('.csv")', '.csv") |> mutate(amount = "text")'))
    assert 50 < len(early) < len(await editor.diagnostics("main.ply")) == 200


async def test_an_unsaved_edit_of_a_module_reaches_its_importer(editor):
    assert await editor.type("from clean import orders\norders |> select(amount)") == []
    await editor.type(CLEAN + "  |> drop(amount)", "clean.ply")
    assert [each.range.start.line for each in await editor.diagnostics("main.ply")] == [1]
    editor.close("clean.ply")
    assert await editor.diagnostics("main.ply") == []


async def test_hover(editor):
    columns = "  région: str\n  amount: int\n  unit price: float"
    assert await editor.hover(READ + 'print("😀", ‸t)') == f"```text\nt: df\n{columns}\n```"
    assert "from données.csv: unit price" in await editor.hover(READ + "t |> mutate(n‸et = `unit price` * 2)")
    assert "amount: int column" in await editor.hover(READ + "t |> arrange(desc(amo‸unt))")
    verb = await editor.hover(READ + "t |> sel‸ect(amount)")
    assert "Keeps these columns" in verb and "amount: int" in verb and "région" not in verb
    assert "The total" in await editor.hover(READ + "t |> summarize(s = su‸m(amount))")
    assert "größe: param int" in await editor.hover("import clean\nclean.grö‸ße")
    assert await editor.hover("x = 1 ‸+ 2") is None


async def test_signature_help(editor):
    assert (await editor.signature(READ + "t |> where(‸)")).startswith("where(<condition>, ")
    assert "<by=>" in await editor.signature(READ + "r = t\n  |> mutate(n = sum(amount), by=‸\nz = 1")
    assert "<name = expression>" in await editor.signature(READ + "t |> mutate(n = abs(amount)‸)")
    assert await editor.signature(READ + "t |> mutate(n = quantile(amount, 0.5‸") == "quantile(x, <q>)"
    assert "<callback>" in await editor.signature(READ + 't |> mutate(across([amount, "a, b"], ‸))')
    assert await editor.signature(READ + "top = lambda u, n=2 + 1: u\nt |> top(‸)") == "top(u, <n=2 + 1>)"
    fee = await editor.signature("import helpers as h\nh.fee(1, [‸")
    assert fee == "fee(amount: float, <rates=(1, 2)>, *, note=', ')"
    assert await editor.signature("from helpers import Model\nModel(‸") == "Model(<depth=3>)"
    assert await editor.signature("import tools\ntools.clean_up(1, 2, ‸") == "clean_up(text, /, <*more>)"
    for text in ("print(1)‸", "x = (‸", "unknown(‸", "import broken\nbroken.fee(‸", "‸"):
        assert await editor.signature(text) is None


async def test_python_helpers_are_read_and_not_run(editor):
    shown = await editor.hover("import helpers\nprint(helpers.f‸ee(1))")
    assert "def fee(amount: float, rates=(1, 2), *, note=', ') -> float" in shown and "What the bank takes." in shown
    assert "hunter2" not in await editor.hover("from helpers import TOKEN\nTOK‸EN")
    assert "def fee" not in (await editor.hover("import helpers\nf = helpers => helpers.f‸ee") or "")
    for text, file, name in [
        ("from helpers import fee as cost\nco‸st(1)", "helpers.py", "fee"),
        ("from helpers import Mod‸el", "helpers.py", "Model"),
        ("import tools\nx = 1 |> tools.clean‸_up", "text.py", "tidy"),
        ("from help‸ers import fee", "helpers.py", ""),
    ]:
        await editor.type(text)
        place = lsp.DefinitionParams(editor.document, editor.position)
        found = await editor.client.text_document_definition_async(place)
        [path] = editor.folder.rglob(file)
        line = path.read_text().split("\n")[found.range.start.line]
        assert found.uri == path.as_uri() and line[found.range.start.character : found.range.end.character] == name


async def test_completion(editor):
    columns = ["région", "amount", "`unit price`"]
    assert (await editor.complete(READ + "r = t\n  |> where(amount > 1)\n  |> mutate(x = round(ré‸\nz = 1"))[
        :3
    ] == columns
    assert (await editor.complete(READ + "t |> select(amount) |> arrange(‸)"))[:2] == ["amount", "t"]
    assert (await editor.complete(READ + "t |> where(`unit p‸`)")) == ["`région`", "`amount`", "`unit price`"]
    assert {"`amount`", "@amount", "by=", "sum"} < set(await editor.complete(READ + "amount = 1\nt |> where(‸"))
    assert await editor.complete(READ + "limit = 1\nr = t |> where(amount > @‸)") == ["@t", "@limit"]
    assert "k" in await editor.complete(READ + 'u = df {"k": [1]}\nt |> join(u, on = amount == ‸')
    for_tables, for_sequences = await editor.complete(READ + "t |> ‸"), await editor.complete("seq [1]\n  |> m‸")
    assert "where" in for_tables and "map" not in for_tables and "map" in for_sequences and "where" not in for_sequences
    assert await editor.complete("import clean\nx = clean.‸") == ["größe", "orders"]
    assert {"t", "read_csv", "today"} < set(await editor.complete(READ + "r = ‸"))
    assert await editor.complete(READ + "# ‸") == await editor.complete(READ + 'print("a ‸")') == []
    assert await editor.complete(READ + 'query = """select\n  a‸"""') == []


async def test_definition_and_references_across_files(editor):
    await editor.type('from clean import orders as o\nprint("😀", ‸o)')
    client, place = editor.client, (editor.document, editor.position)
    found = await client.text_document_definition_async(lsp.DefinitionParams(*place))
    assert found.uri.endswith("/clean.ply") and editor.marked(found.range, found.uri) == "orders"
    uses = await client.text_document_references_async(lsp.ReferenceParams(lsp.ReferenceContext(True), *place))
    assert [(each.uri.rpartition("/")[2], editor.marked(each.range, each.uri)) for each in uses] == [
        *[("clean.ply", "orders"), ("main.ply", "orders"), ("main.ply", "o"), ("main.ply", "o")],
        *[("report.ply", "orders")] * 3,
    ]
    await editor.type("import cle‸an")
    found = await client.text_document_definition_async(lsp.DefinitionParams(editor.document, editor.position))
    assert found.uri.endswith("/clean.ply")


async def test_rename_reaches_files_that_are_not_open(editor):
    assert await editor.rename("from clean import ord‸ers as o\nprint(o)", "käufe") == {
        "main.ply": "from clean import käufe as o\nprint(o)",
        "clean.ply": CLEAN.replace("orders", "käufe"),
        "report.ply": REPORT.replace("orders", "käufe").replace("(käufe =", "(orders ="),
    }


@pytest.mark.parametrize(
    ("text", "new", "expected"),
    [
        (
            'amo‸unt = 1\nt |> where(`amount` > @amount, région != "😀 amount") |> select(amount) |> head(amount)',
            "n",
            'n = 1\nt |> where(`amount` > @n, région != "😀 amount") |> select(amount) |> head(n)',
        ),
        ("amo‸unt = x => x\nt |> mutate(y = amount(amount))", "f", "f = x => x\nt |> mutate(y = f(amount))"),
        ("l‸ = 1\nt |> where(amount > l)", "région", "région = 1\nt |> where(amount > @région)"),
        ('x = 1\nf = x‸ => f"{x}"\ng = x => x', "y", 'x = 1\nf = y => f"{y}"\ng = x => x'),
        ("a, (b‸, c) = 1, (2, 3)\nb = a + b", "y", "a, (y, c) = 1, (2, 3)\ny = a + y"),
        ("x = 1\nf = () => x\nx‸ = x + 1", "y", "y = 1\nf = () => y\ny = y + 1"),
    ],
)
async def test_rename_keeps_the_meaning(editor, text, new, expected):
    assert await editor.rename(READ + text, new) == {"main.ply": READ + expected}


@pytest.mark.parametrize(
    ("text", "new", "said"),
    [
        ("t |> select(amo‸unt)", "n", "own variables"),
        ("import ma‸th", "m", "own variables"),
        ("x‸ = 1", "t", "already used"),
        ("x‸ = 1", "not", "can't be"),
        ("x‸ = 1\ny = (x", "z", "would miss it"),
    ],
)
async def test_an_unsafe_rename_is_refused(editor, text, new, said):
    with pytest.raises(JsonRpcException, match=said):
        await editor.rename(READ + text, new)


async def test_symbols_formatting_and_semantic_tokens(editor):
    await editor.type('param n=1\nt=df {"😀":[1],"x":[2]}|>where(abs(x)>n)\nt|>write_csv("o.csv")')
    client, document = editor.client, editor.document
    symbols = await client.text_document_document_symbol_async(lsp.DocumentSymbolParams(document))
    assert [(each.name, each.detail) for each in symbols] == [("n", "param int"), ("t", "df"), ("o.csv", "output")]

    [edit] = await client.text_document_formatting_async(
        lsp.DocumentFormattingParams(document, lsp.FormattingOptions(2, True))
    )
    assert edit.new_text.startswith("param n = 1\nt = df {") and edit.range.end == lsp.Position(2, 21)

    data = (await client.text_document_semantic_tokens_full_async(lsp.SemanticTokensParams(document))).data
    line, start, tokens = 0, 0, []
    for down, right, length, kind, _ in zip(*[iter(data)] * 5, strict=True):
        line, start = line + down, right if down else start + right
        place = lsp.Range(lsp.Position(line, start), lsp.Position(line, start + length))
        tokens.append(f"{editor.marked(place)}:{TOKEN_TYPES[kind]}")
    assert " ".join(tokens) == (
        "param:keyword n:parameter t:variable df:keyword where:function abs:function x:property n:parameter "
        "t:variable write_csv:function"
    )
