"""Compiles programs and runs them top to bottom, with no runner and no files."""

import ast

from pyplyne import compile_ast, parse_source, runtime_globals
from pyplyne.compiler import compile_program


def value(text, modules=None, params=None, **variables):
    """The value of a program's last expression. A table comes as its rows."""
    *statements, last = compile_ast(parse_source(text), "p.ply", loader=(modules or {}).get).body
    namespace = runtime_globals(params) | variables
    exec(compile(ast.Module(statements, []), "p.ply", "exec"), namespace)
    result = eval(compile(ast.Expression(last.value), "p.ply", "eval"), namespace)
    return result.to_dicts() if hasattr(result, "to_dicts") else result


def lowered(text, modules=None, bindings=None, **options):
    """The last statement's Python."""
    program = compile_program(text, (modules or {}).get, bindings, **options)
    assert program.diagnostics == []
    return ast.unparse(program.statements[-1].code).replace("__ply__", "ply").replace("__c__", "c")


def mistakes(text, modules=None):
    """Each mistake's marked text, message and hint."""
    found = compile_program(text, (modules or {}).get).diagnostics
    return [(each.source.excerpt(each.span), each.message, each.hint) for each in found]
