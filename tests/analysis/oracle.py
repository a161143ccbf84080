"""Runs a program top to bottom, to compare what the checker says with what happens."""

import ast

import polars as pl

from pyplyne import runtime_globals
from pyplyne.plan.dtypes import coarse_type


def execute(analysis, params=None):
    variables = runtime_globals(params)
    module = ast.Module([statement.code for statement in analysis.program.statements], [])
    exec(compile(module, analysis.program.source.name, "exec"), variables)
    return variables


def compare_tables(analysis, variables):
    """Asserts that every prediction is right. Returns how many columns there were, and how many had a type."""
    columns = typed = 0
    for name, node in {name: each for each in analysis.graph.nodes for name in each.binds}.items():
        if isinstance(variables[name], pl.DataFrame | pl.LazyFrame):
            real = {column: coarse_type(dtype) for column, dtype in variables[name].collect_schema().items()}
            columns += len(real)
            table = analysis.findings.table(node)
            if table and not table.doubtful:
                assert list(table.columns) == list(real) if table.complete else table.columns.keys() <= real.keys()
                sure = {column: value.sure_type for column, value in table.columns.items() if value.sure_type}
                assert sure == {column: real[column] for column in sure}, node.text
                typed += len(sure)
    return columns, typed
