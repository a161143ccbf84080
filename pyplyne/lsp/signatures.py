"""Signature help: the parameters of the call that the cursor is in, and which of them it is at."""

import ast
import re
from collections.abc import Sequence
from typing import NamedTuple

from lsprotocol import types as lsp

from pyplyne.analysis import Analysis
from pyplyne.analysis.frames import Stage
from pyplyne.analysis.values import KnownLambda
from pyplyne.catalogue import Function, Verb
from pyplyne.compiler.program import Reference
from pyplyne.compiler.surface import parameters_of
from pyplyne.lsp.completion import MARKER, closed
from pyplyne.lsp.navigation import binding_of, python_definition
from pyplyne.lsp.positions import Point
from pyplyne.lsp.python_files import split_parameters
from pyplyne.lsp.words import Words
from pyplyne.lsp.workspace import EditorWorkspace
from pyplyne.source import Source
from pyplyne.syntax import SyntaxNode, parse_recovering


class Callee(NamedTuple):
    parameters: Sequence[str]
    doc: str = ""
    omits_subject: bool = False  # as a verb's does


def signature_help(workspace: EditorWorkspace, source: Source, point: Point) -> lsp.SignatureHelp | None:
    line, column = point
    before = "\n".join([*source.lines[: line - 1], source.line(line)[: column - 1]])
    is_complete = re.search(r"""[\w)\]}'"`]\s*$""", before[-200:])
    cut = closed(before if is_complete else before + MARKER, source.name)
    statements = parse_recovering(cut)[0].children[-1:]
    nodes = [node for each in statements for node in each.iter_subtrees() if isinstance(node, SyntaxNode)]
    calls = [node for node in nodes if node.data == "call" and node.children[1].span[:2] < point < node.span[2:]]
    if not calls:
        return None
    call = max(calls, key=lambda node: node.children[1].span)
    callee, arguments = call.children
    found = _signature(workspace, workspace.analyze(cut), callee.last.span[:2])
    if found is None:
        return None
    is_stage = any(each is call for node in nodes if node.data == "pipeline" for each in node.nodes[1:])
    active = _active(found.parameters, arguments.nodes, is_stage - found.omits_subject)
    label = f"{callee.last}({', '.join(found.parameters)})"
    start, parameters = _units(f"{callee.last}("), []
    for each in found.parameters:
        parameters.append(lsp.ParameterInformation((start, start + _units(each))))
        start += _units(f"{each}, ")
    documentation = lsp.MarkupContent(lsp.MarkupKind.PlainText, found.doc) if found.doc else None
    return lsp.SignatureHelp([lsp.SignatureInformation(label, documentation, parameters)], 0, active)


def _signature(workspace: EditorWorkspace, analysis: Analysis, point: Point) -> Callee | None:
    if defined := python_definition(workspace, analysis, point):
        return None if defined.parameters is None else Callee(defined.parameters, defined.doc)
    word = Words(analysis).at(point)
    meaning = word.meaning if word and word.token.span[:2] == point else None
    if isinstance(meaning, Reference) and (node := binding_of(analysis, meaning)):
        function = analysis.findings.values.get(node.index)
        return Callee(_written_parameters(function)) if isinstance(function, KnownLambda) else None
    entry = meaning.verb if isinstance(meaning, Stage) else meaning
    if not isinstance(entry, Verb | Function):
        return None
    parameters = split_parameters(entry.signature.partition("(")[2].rpartition(")")[0])
    return Callee(parameters, entry.doc, isinstance(entry, Verb) and entry.takes is not None)


def _written_parameters(function: KnownLambda) -> list[str]:
    signature, source = function.code.args, function.source
    positional = [*signature.posonlyargs, *signature.args]
    defaults: dict[ast.arg, ast.expr | None] = dict(zip(positional[::-1], signature.defaults[::-1], strict=False))
    defaults.update(zip(signature.kwonlyargs, signature.kw_defaults, strict=True))
    stars = {signature.vararg: "*", signature.kwarg: "**"}
    return [
        stars.get(each, "") + each.arg + (f"={source.excerpt(source.span_of(usual))}" if usual else "")
        for each in parameters_of(signature)
        for usual in [defaults.get(each)]
    ]


def _active(parameters: Sequence[str], arguments: list[SyntaxNode], piped: int) -> int:
    """Past the end if none fits, which the protocol takes for none."""
    names = [re.split(r"\W", each)[0] for each in parameters]
    if arguments and arguments[-1].data == "keyword":
        if (name := arguments[-1].first.meaning) in names:
            return names.index(name)
        return next((at for at, each in enumerate(parameters) if " = " in each or each[:2] == "**"), len(parameters))
    position = sum(each.data != "keyword" for each in arguments[:-1]) + piped
    for at, each in enumerate(parameters):
        if each == "..." or (each[0] == "*" and each != "*"):  # it takes all the rest
            return at if position >= 0 else len(parameters)
        if names[at] and not position:
            return at
        position -= bool(names[at])
    return len(parameters)


def _units(text: str) -> int:
    return len(text.encode("utf-16-le", "replace")) // 2
