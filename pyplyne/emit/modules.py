"""Puts each file's translated statements, imports and comments together."""

import ast
import sys
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import PurePath

from pyplyne.analysis import Analysis
from pyplyne.compiler import facts
from pyplyne.compiler.program import Statement
from pyplyne.dag.graph import Node
from pyplyne.dag.select import Selection
from pyplyne.diagnostics import CompileError, Diagnostic
from pyplyne.emit import build, literals
from pyplyne.emit.comments import CommentQueue
from pyplyne.emit.globs import later_outputs
from pyplyne.emit.knowledge import Knowledge, is_standard_module
from pyplyne.emit.names import PRELUDE, Namespace, python_module
from pyplyne.emit.printer import PythonPrinter
from pyplyne.emit.translator import Translator
from pyplyne.source import Source
from pyplyne.syntax import Comment, comments

HEADER = '"""Compiled by PyPlyne from '
_LIBRARIES = ("polars", "pyplyne", PRELUDE)


def emit_modules(analysis: Analysis, selection: Selection) -> dict[str, str]:
    """The text of each Python module by its name, which is "" for the main one."""
    knowledge, modules = Knowledge(analysis, selection), dict.fromkeys([*(node.module for node in selection.nodes), ""])
    files = {name: _PythonFile(analysis, selection, name, knowledge) for name in modules}
    main = files[""]
    if selection.shown:
        main.show(list(selection.shown))
    for name in files:  # a module may be needed only for the files that it writes
        if name and not any(file.imports(name) for file in files.values()):
            main.names.module_named(name, name.rpartition(".")[2])
    return {
        name and python_module(name): file.text([other for other in files if other]) for name, file in files.items()
    }


class _PythonFile:
    def __init__(self, analysis: Analysis, selection: Selection, module: str, knowledge: Knowledge) -> None:
        program = analysis.program
        self.module, self.source, self.selection = module, program.modules.get(module, program.source), selection
        chosen = [node for node in selection.nodes if node.module == module]
        self.names = Namespace(module, self.source, [node.code for node in chosen], knowledge)
        written = [each for each in program.statements if each.module == module]
        self.comments = CommentQueue(self.source, _comments(self.source, written, chosen))
        self.body: list[ast.stmt] = []
        for node in chosen:
            try:
                self.body += Translator(self.names, node, later_outputs(node, analysis.graph, selection)).statement()
            except RecursionError:
                raise self._too_deep(node.code) from None

    def show(self, shown: Sequence[str]) -> None:
        values = [self.names.variable(ast.Name(name)) for name in shown]
        self.body.append(ast.Expr(self.names.call("show", ast.Dict([*map(ast.Constant, shown)], values))))

    def imports(self, module: str) -> bool:
        return any(python_module(module) in (home, f"{home}.{member}") for home, member in self.names.imports)

    def text(self, modules: list[str]) -> str:
        options = [] if self.module else self._options()
        own = self.body[: next((at for at, each in enumerate(self.body) if not _is_import(each)), len(self.body))]
        rest = self.body[len(own) :]
        homes = dict.fromkeys(home for name in map(python_module, modules) for home in (name.rpartition(".")[0], name))
        top = self._comments_on_top()
        printer = PythonPrinter(self.source, self.comments)
        present = Counter(name for each in own for name in build.identifiers(each))
        # The imports of one name keep their order, as the last one wins.
        standard = [
            each for each in own if _is_standard(each) and all(present[n] == 1 for n in build.identifiers(each))
        ]
        sections = [
            [*standard, *self.names.import_statements(["datetime"], present)],
            [*(each for each in own if each not in standard), *self.names.import_statements(_LIBRARIES, present)],
            options,
            self.names.import_statements(homes),
        ]
        name = literals.escaped(PurePath(self.source.name).name, '"')
        blocks = [f'{HEADER}{name}."""', top]
        blocks += [self._lines(section, printer, keep_gaps=False) for section in sections]
        gap = "\n" if rest and isinstance(rest[0], ast.FunctionDef) else ""
        blocks.append(gap + self._lines(rest, printer, keep_gaps=True))
        return "\n\n".join(filter(None, blocks)) + "\n"

    def _options(self) -> list[ast.stmt]:
        values = (node.code.value for node in self.selection.nodes if isinstance(node.code, ast.Assign))
        params = [value for value in values if isinstance(value, facts.ParamValue)]
        if not params:
            return []
        optional = [ast.Constant(param.name) for param in params if param.default]
        required = [ast.Constant(param.name) for param in params if not param.default]
        keywords = {"required": ast.List([*required])} if required else {}
        is_script = ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant("__main__")])
        return [ast.If(is_script, [ast.Expr(self.names.call("parse_options", *optional, **keywords))], [])]

    def _comments_on_top(self) -> str:
        line = 1
        while self.source.line(line).lstrip().startswith("#"):
            line += 1
        return "\n".join(comment.text for comment in self.comments.take(line).lines)

    def _lines(self, statements: list[ast.stmt], printer: PythonPrinter, *, keep_gaps: bool) -> str:
        """Blank lines stay where the source has them, and go around a function."""
        lines: list[str] = []
        previous: ast.stmt | None = None
        for statement in [*statements, None] if keep_gaps else statements:
            line = getattr(statement, "lineno", sys.maxsize if keep_gaps else 0)
            trailing, above = self.comments.take(line)
            if lines:
                lines[-1] += trailing
            elif trailing:
                lines.append(trailing.strip())
            items = [(comment.span.line, comment.text) for comment in above]
            items += [(line, self._print(statement, printer))] if statement else []
            apart = isinstance(previous, ast.FunctionDef) or isinstance(statement, ast.FunctionDef)
            for position, (start, text) in enumerate(items):
                same_line = position == 0 and start == getattr(previous, "lineno", None)
                if lines and position == 0 and apart:
                    lines += ["", ""]
                elif lines and keep_gaps and not same_line and not self.source.line(start - 1).strip():
                    lines.append("")
                lines.append(text)
            if statement and not keep_gaps and hasattr(statement, "lineno"):
                lines[-1] += self.comments.take(line + 1).trailing
            previous = statement
        return "\n".join(lines)

    def _print(self, statement: ast.stmt, printer: PythonPrinter) -> str:
        try:
            ast.parse(text := printer.text(statement))
        except (RecursionError, MemoryError):  # the second is how Python's parser says so
            raise self._too_deep(statement) from None
        return text

    def _too_deep(self, code: ast.stmt) -> CompileError:
        message = "this statement is nested too deep to be written as Python"
        span = self.source.span_of(code)
        return CompileError(Diagnostic(message, "compile", self.source, span, "give parts of it names"))


def _comments(source: Source, written: list[Statement], chosen: Collection[Node]) -> list[Comment]:
    """Those of the chosen statements, and those at the top and the end of the file. A `#!` line is left out."""
    ends = [each.span.end_line for each in written]
    kept = {each.span.end_line for each in chosen}
    found, on_top = [], 0
    for comment in comments(source):
        line = comment.span.line
        on_top += line == on_top + 1 and source.line(line).lstrip().startswith("#")
        owner = bisect_left(ends, line)
        if (line <= on_top or owner == len(ends) or ends[owner] in kept) and (line, comment.text[:2]) != (1, "#!"):
            found.append(comment)
    return found


def _is_import(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Import | ast.ImportFrom)


def _is_standard(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Import):
        return all(is_standard_module(alias.name) for alias in statement.names)
    return isinstance(statement, ast.ImportFrom) and is_standard_module(statement.module or "")
