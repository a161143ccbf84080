import ast
import warnings
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyplyne.compiler.builder import AstBuilder
from pyplyne.diagnostics import CompileError
from pyplyne.source import Source
from pyplyne.syntax import comments, parse_recovering, parse_source
from pyplyne.syntax.formatter import format_source
from tests.syntax.programs import build, corpus, dump, mangled, programs, python_expressions, seeded

CORPUS = corpus()


def python_reading(text):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            compile(text, "p", "eval")
        except (SyntaxError, ValueError):
            return None
        return ast.parse(text, mode="eval").body


def positions(node):
    """Those inside an f-string are left out, because Python 3.11 doesn't know them."""
    inside = [] if isinstance(node, ast.JoinedStr) else [positions(child) for child in ast.iter_child_nodes(node)]
    return [getattr(node, name, None) for name in node._attributes], inside


def check_same_as_python(text):
    expected = python_reading(text)
    if expected is not None:
        (statement,) = build(text)
        assert ast.dump(statement.value) == ast.dump(expected)
        assert positions(statement.value) == positions(expected)


def check_recovery(text):
    tree, diagnostics = parse_recovering(Source(text))
    for statement in tree.children:
        with suppress(CompileError):
            AstBuilder(tree.source).build(statement)
    assert all(it.hint and it.display() and 1 <= it.span.line <= len(tree.source.lines) for it in diagnostics)
    assert bool(diagnostics) == bool(tree.broken)
    comments(tree.source)
    if diagnostics:
        with pytest.raises(CompileError) as caught:
            parse_source(text)
        assert caught.value.diagnostic.span == diagnostics[0].span


def check_formatting(text):
    try:
        before = dump(text)
    except CompileError:
        return
    formatted = format_source(text)
    assert dump(formatted) == before
    assert format_source(formatted) == formatted
    assert [it.text for it in comments(Source(formatted))] == [it.text.rstrip() for it in comments(Source(text))]


@seeded
@given(python_expressions)
def test_python_expressions_have_pythons_ast_and_positions(text):
    check_same_as_python(f"({text})")


@seeded
@given(mangled(programs | st.sampled_from(CORPUS or [""])))
def test_damaged_programs_give_located_errors(text):
    check_recovery(text)


@seeded
@given(programs)
def test_formatting_keeps_meaning_and_comments_and_is_stable(text):
    check_formatting(text)


def test_formatting_the_projects_own_programs():
    assert CORPUS
    for text in CORPUS:
        check_formatting(text)
