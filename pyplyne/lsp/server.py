"""Connects the protocol's messages to the features."""

import asyncio
from collections.abc import Generator
from typing import Any

from lsprotocol import types as lsp
from pygls import uris
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer
from pygls.protocol import LanguageServerProtocol, lsp_method

from pyplyne import __version__
from pyplyne.analysis import Analysis
from pyplyne.diagnostics import CompileError, Diagnostic, UsageError
from pyplyne.lsp import completion, hover, navigation, outline, signatures
from pyplyne.lsp.positions import Point, point_of, range_of
from pyplyne.lsp.workspace import EditorWorkspace
from pyplyne.source import Source, Span
from pyplyne.syntax.formatter import format_source

# Long enough for keystrokes that have queued up to be read, so that only the last of them is analysed.
SETTLE_SECONDS = 0.003
PAUSE_SECONDS = 0.4


class _Protocol(LanguageServerProtocol):
    @lsp_method(lsp.INITIALIZE)
    def lsp_initialize(self, params: lsp.InitializeParams) -> Generator[Any, Any, lsp.InitializeResult]:
        """Keeps to UTF-16 positions, which every client must accept."""
        if params.capabilities.general:
            params.capabilities.general.position_encodings = None
        result: lsp.InitializeResult = yield from super().lsp_initialize(params)
        return result


# Whole texts are sent, as pygls would misplace an edit after a character that only Python takes for a line end.
server = LanguageServer("pyplyne", __version__, lsp.TextDocumentSyncKind.Full, protocol_cls=_Protocol)
workspace = EditorWorkspace()
_uris: dict[str, str] = {}  # of open files, as the editor spells them
_published: dict[str, list[lsp.Diagnostic]] = {}
_timers: list[asyncio.TimerHandle] = []


def _name(uri: str) -> str:
    return (uris.to_fs_path(uri) if uri.startswith("file:") else None) or uri


def _uri(source: Source) -> str:
    return _uris.get(source.name) or uris.from_fs_path(source.name) or source.name


def _analysis(params: Any) -> Analysis:
    return workspace.analysis(_name(params.text_document.uri))


def _place(params: Any) -> tuple[Analysis, Point]:
    analysis = _analysis(params)
    return analysis, point_of(analysis.program.source, params.position)


# Diagnostics


@server.feature(lsp.INITIALIZE)
def _initialize(params: lsp.InitializeParams) -> None:
    folders = [folder.uri for folder in params.workspace_folders or ()] or [params.root_uri or ""]
    workspace.roots = [_name(uri) for uri in folders if uri.startswith("file:")]


@server.feature(lsp.TEXT_DOCUMENT_DID_OPEN)
@server.feature(lsp.TEXT_DOCUMENT_DID_CHANGE)
def _changed(params: Any) -> None:
    uri = params.text_document.uri
    _uris[_name(uri)] = uri
    workspace.changed(_name(uri), server.workspace.get_text_document(uri).source)
    _publish_soon(_name(uri))


@server.feature(lsp.TEXT_DOCUMENT_DID_SAVE)
def _saved(params: lsp.DidSaveTextDocumentParams) -> None:
    workspace.changed(_name(params.text_document.uri))
    _publish_soon(_name(params.text_document.uri))


@server.feature(lsp.TEXT_DOCUMENT_DID_CLOSE)
def _closed(params: lsp.DidCloseTextDocumentParams) -> None:
    name = _name(params.text_document.uri)
    workspace.closed(name)
    _uris.pop(name, None)
    _published.pop(name, None)
    server.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(params.text_document.uri, []))
    _publish_soon(name)


def _publish_soon(edited: str) -> None:
    """Once typing pauses, every open file is analysed in full, as any may import this one."""
    for timer in _timers:
        timer.cancel()
    later = asyncio.get_running_loop().call_later
    _timers[:] = [later(PAUSE_SECONDS, _publish, name) for name in workspace.open]
    if edited in workspace.open:
        _timers.append(later(SETTLE_SECONDS, _publish, edited, True))


def _publish(name: str, early: bool = False) -> None:
    mistakes = workspace.early_diagnostics(name) if early else None
    mistakes = workspace.analysis(name).diagnostics if mistakes is None else mistakes
    found = sorted((_diagnostic(each, workspace.open[name]) for each in mistakes), key=lambda each: each.range.start)
    if early or found != _published.get(name):
        _published[name], uri = found, _uris[name]
        version = server.workspace.get_text_document(uri).version
        server.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(uri, found, version))


def _diagnostic(diagnostic: Diagnostic, source: Source) -> lsp.Diagnostic:
    diagnostic = diagnostic.masked()
    message = diagnostic.message + (f"\n{diagnostic.hint}" if diagnostic.hint else "")
    span, related = diagnostic.span or Span(1, 1, 1, 1), None
    if diagnostic.source and diagnostic.source is not source:  # in a module, so shown at the top of this file
        where = lsp.Location(_uri(diagnostic.source), range_of(diagnostic.source, span))
        related = [lsp.DiagnosticRelatedInformation(where, diagnostic.message)]
        message, span = f"{diagnostic.source.name}:{span.line}: {message}", Span(1, 1, 1, len(source.line(1)) + 1)
    # The editor doesn't know which folder the pipeline will run in.
    is_error = diagnostic.severity == "error" and diagnostic.error_type != "FileNotFoundError"
    severity = lsp.DiagnosticSeverity.Error if is_error else lsp.DiagnosticSeverity.Warning
    return lsp.Diagnostic(range_of(source, span), message, severity, source="pyplyne", related_information=related)


# Requests


@server.feature(lsp.TEXT_DOCUMENT_HOVER)
def _hover(params: lsp.HoverParams) -> lsp.Hover | None:
    return hover.hover(workspace, *_place(params))


@server.feature(lsp.TEXT_DOCUMENT_COMPLETION, lsp.CompletionOptions(trigger_characters=["(", "`", "@", "."]))
def _completion(params: lsp.CompletionParams) -> list[lsp.CompletionItem]:
    source = workspace.source(_name(params.text_document.uri))
    return completion.complete(workspace, source, point_of(source, params.position))


@server.feature(lsp.TEXT_DOCUMENT_SIGNATURE_HELP, lsp.SignatureHelpOptions(trigger_characters=["(", ","]))
def _signature_help(params: lsp.SignatureHelpParams) -> lsp.SignatureHelp | None:
    source = workspace.source(_name(params.text_document.uri))
    return signatures.signature_help(workspace, source, point_of(source, params.position))


@server.feature(lsp.TEXT_DOCUMENT_DEFINITION)
def _definition(params: lsp.DefinitionParams) -> lsp.Location | None:
    found = navigation.definition(workspace, *_place(params))
    return lsp.Location(_uri(found[0]), range_of(*found)) if found else None


@server.feature(lsp.TEXT_DOCUMENT_REFERENCES)
def _references(params: lsp.ReferenceParams) -> list[lsp.Location]:
    found = navigation.references(workspace, *_place(params), params.context.include_declaration)
    return [lsp.Location(_uri(source), range_of(source, span)) for source, span in found]


@server.feature(lsp.TEXT_DOCUMENT_PREPARE_RENAME)
def _prepare_rename(params: lsp.PrepareRenameParams) -> lsp.Range | None:
    found = navigation.renamable(*_place(params))
    return range_of(found.source, found.span) if found else None


@server.feature(lsp.TEXT_DOCUMENT_RENAME)
def _rename(params: lsp.RenameParams) -> lsp.WorkspaceEdit:
    try:
        edits = navigation.rename(workspace, *_place(params), params.new_name)
    except UsageError as refusal:
        raise JsonRpcException(str(refusal), lsp.LSPErrorCodes.RequestFailed.value) from None
    changes: dict[str, list[lsp.TextEdit]] = {}
    for source, span, text in edits:
        changes.setdefault(_uri(source), []).append(lsp.TextEdit(range_of(source, span), text))
    return lsp.WorkspaceEdit(changes)


@server.feature(lsp.TEXT_DOCUMENT_DOCUMENT_SYMBOL)
def _symbols(params: lsp.DocumentSymbolParams) -> list[lsp.DocumentSymbol]:
    return outline.symbols(_analysis(params))


@server.feature(lsp.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL, lsp.SemanticTokensLegend(outline.TOKEN_TYPES, []))
def _semantic_tokens(params: lsp.SemanticTokensParams) -> lsp.SemanticTokens:
    return outline.semantic_tokens(_analysis(params))


@server.feature(lsp.TEXT_DOCUMENT_FORMATTING)
def _formatting(params: lsp.DocumentFormattingParams) -> list[lsp.TextEdit]:
    source = workspace.source(_name(params.text_document.uri))
    text = server.workspace.get_text_document(params.text_document.uri).source
    try:
        formatted = format_source(text, source.name)
    except CompileError:  # which the diagnostics show
        return []
    whole = range_of(source, Span(1, 1, len(source.lines), len(source.lines[-1]) + 1))
    return [] if formatted == text else [lsp.TextEdit(whole, formatted)]
