"""From one statement's Lark tree to the surface AST."""

import ast
import re
from collections.abc import Callable
from itertools import pairwise
from typing import Any

from pyplyne.compiler import surface
from pyplyne.compiler.operators import BINARY, COMPARISONS
from pyplyne.compiler.program import COLUMNS, LIBRARY
from pyplyne.diagnostics import CompileError, Diagnostic
from pyplyne.source import Source, Span
from pyplyne.syntax import Lexeme, SyntaxNode

_LOAD, _STORE = ast.Load(), ast.Store()
_GENERATED = re.compile(f"({LIBRARY}|{COLUMNS})_*")
_CONSTANTS = {"NONE": None, "TRUE": True, "FALSE": False, "ELLIPSIS": ...}
_UNARY = {"-": ast.USub(), "+": ast.UAdd(), "~": ast.Invert(), "not": ast.Not()}
_LOGIC = {"and": ast.And(), "or": ast.Or()}


class AstBuilder:
    """The method `_x` builds the grammar's rule `x`, and `build` gives the result its position.

    It raises `CompileError` for what the grammar lets through but Python wouldn't, such as a repeated argument.
    """

    def __init__(self, source: Source) -> None:
        self.source, self.is_ascii = source, source.text.isascii()
        self.has_tight_annotation = False

    def build(self, node: SyntaxNode) -> Any:
        if node.data == "group":
            return self.build(node.children[1])
        return self.place(_BUILDERS[node.data](self, node), node.first, node.last)

    def place(self, built: Any, first: Lexeme, last: Lexeme) -> Any:
        built.lineno, built.end_lineno = first.line, last.end_line
        if self.is_ascii:
            built.col_offset, built.end_col_offset = first.column - 1, last.end_column - 1
        else:
            built.col_offset = self.source.byte_offset(first.line, first.column)
            built.end_col_offset = self.source.byte_offset(last.end_line, last.end_column)
        return built

    def error(self, message: str, where: SyntaxNode | Lexeme, hint: str) -> CompileError:
        return CompileError(Diagnostic(message, "compile", self.source, where.span, hint))

    # Statements

    def _import(self, node: SyntaxNode) -> ast.stmt:
        return ast.Import([self.build(alias) for alias in node.nodes])

    def _from_import(self, node: SyntaxNode) -> ast.stmt:
        module, *aliases = node.nodes
        aliases = aliases[0].nodes if aliases[0].data == "imported" else aliases
        if _dotted(module) == "__future__":
            raise self.error("`__future__` imports have no meaning here", module, "remove this statement")
        for alias in aliases:
            if len(alias.children[0].children) > 1:
                raise self.error("an imported name can't have a dot", alias, "write `from a.b import c`")
        return ast.ImportFrom(_dotted(module), [self.build(alias) for alias in aliases], 0)

    def _alias(self, node: SyntaxNode) -> ast.alias:
        renamed = len(node.children) > 1
        bound = self.bound(node.last if renamed else node.first)
        return ast.alias(_dotted(node.children[0]), bound if renamed else None)

    def _assignment(self, node: SyntaxNode) -> ast.stmt:
        return ast.Assign([self.stored(node.first)], self.build(node.children[2]), lineno=node.first.line)

    def _unpacking(self, node: SyntaxNode) -> ast.stmt:
        return surface.Unpacking(self.target(node.children[0]), self.build(node.children[2]))

    def _param(self, node: SyntaxNode) -> ast.stmt:
        _, name, *rest = node.children
        annotation = None
        if rest and rest[0].type == "COLON":
            words = rest[1:-2] if node.nodes else rest[1:]
            annotation = self.place(ast.Name("".join(words), _LOAD), words[0], words[-1])
        return surface.Param(self.stored(name), annotation, self.build(rest[-1]) if node.nodes else None)

    def _bare(self, node: SyntaxNode) -> ast.stmt:
        return ast.Expr(self.build(node.children[0]))

    def bound(self, name: Lexeme) -> str:
        if name.meaning == "__debug__":
            raise self.error("`__debug__` can't be given a value", name, "choose another name")
        return own_name(name.meaning)

    def stored(self, name: Lexeme) -> Any:
        return self.place(ast.Name(self.bound(name), _STORE), name, name)

    # Pipes and lambdas

    def _pipeline(self, node: SyntaxNode) -> ast.expr:
        subject, *stages = node.children[::2]
        return surface.Pipe(self.build(subject), [self.stage(stage) for stage in stages])

    def stage(self, node: SyntaxNode) -> Any:
        built = self.build(node)
        return self.place(surface.Bracketed(built), node.first, node.last) if node.data == "group" else built

    def _piped(self, node: SyntaxNode) -> Any:
        piped = self.place(surface.Piped(), node.first, node.first)
        return _spelt(ast.Attribute(piped, node.last.meaning, _LOAD), node.last)

    def _shaped(self, node: SyntaxNode) -> ast.expr:
        return surface.Annotate(node.first.value, self.build(node.children[1]))

    def _prefixed(self, node: SyntaxNode) -> ast.expr:
        return surface.Prefixed(node.first.value, self.build(node.children[1]))

    def _lambda(self, node: SyntaxNode) -> ast.expr:
        *parameters, body = node.nodes
        return ast.Lambda(self.parameters(parameters), self.build(body))

    def _arrow(self, node: SyntaxNode) -> ast.expr:
        head, body = node.nodes
        parameters = head.nodes if head.data in ("group", "tuple") else [head]
        for parameter in parameters:
            if (parameter.children[1] if parameter.data == "starred" else parameter).data != "name":
                hint = "write x => ... or (a, b) => ...; to compare, write >="
                raise self.error("only names can stand before `=>`", parameter, hint)
        parameters = [SyntaxNode("parameter", list(parameter.tokens())) for parameter in parameters]
        return ast.Lambda(self.parameters(parameters), self.build(body))

    def parameters(self, nodes: list[SyntaxNode]) -> ast.arguments:
        built = ast.arguments([], [], None, [], [], None, [])
        seen: set[str] = set()
        star = None
        for node in nodes:
            kind, default = node.first.type, self.build(node.children[2]) if node.nodes else None
            name = next((token for token in node.children[:2] if token.type == "NAME"), None)
            argument: Any = name and self.place(ast.arg(self.bound(name)), name, name)
            if argument and argument.arg in seen:
                raise self.error(f"the parameter `{name}` is repeated", node, "give each parameter its own name")
            misplaced = {
                "SLASH": star or built.posonlyargs or not built.args,
                "STAR": star,
                "NAME": not star and built.defaults and not default,
            }
            if built.kwarg or misplaced.get(kind):
                raise self.error("this parameter is out of order", node, "the order is a, /, b=1, *rest, c, **more")
            seen.add(argument.arg if argument else "")
            if kind == "SLASH":
                built.posonlyargs, built.args = built.args, []
            elif kind == "STAR":
                star, built.vararg = node, argument
            elif kind == "POWER":
                built.kwarg = argument
            elif star:
                built.kwonlyargs.append(argument)
                built.kw_defaults.append(default)
            else:
                built.args.append(argument)
                built.defaults += [default] if default else []
        if star and not built.vararg and not built.kwonlyargs:
            raise self.error("a named parameter must follow a bare `*`", star, "write *rest, or remove it")
        return built

    # Operators

    def _conditional(self, node: SyntaxNode) -> ast.expr:
        body, _, test, _, otherwise = node.children
        return ast.IfExp(self.build(test), self.build(body), self.build(otherwise))

    def _unary(self, node: SyntaxNode) -> ast.expr:
        return ast.UnaryOp(_UNARY[node.first.value], self.build(node.children[1]))

    def _operation(self, node: SyntaxNode) -> Any:
        children = node.children
        places = [at for at, child in enumerate(children) if isinstance(child, SyntaxNode)]
        operators = [" ".join(children[left + 1 : right]) for left, right in pairwise(places)]
        operands = list(map(self.build, node.nodes))
        if operators[0] in _LOGIC:
            return ast.BoolOp(_LOGIC[operators[0]], operands)
        if operators[0] in COMPARISONS:
            return ast.Compare(operands[0], [COMPARISONS[operator] for operator in operators], operands[1:])
        built = operands[0]
        for operator, operand, at in zip(operators, operands[1:], places[1:], strict=True):
            built = self.place(ast.BinOp(built, BINARY[operator], operand), node.first, children[at].last)
        return built

    # Names, calls and subscripts

    def _name(self, node: SyntaxNode) -> Any:
        return _spelt(ast.Name(own_name(node.first.meaning), _LOAD), node.first)

    def _column(self, node: SyntaxNode) -> ast.expr:
        return surface.ColumnName(node.first.meaning)

    def _variable(self, node: SyntaxNode) -> ast.expr:
        return surface.VariableName(own_name(node.last.meaning))

    def _attribute(self, node: SyntaxNode) -> Any:
        return _spelt(ast.Attribute(self.build(node.children[0]), node.last.meaning, _LOAD), node.last)

    def _call(self, node: SyntaxNode) -> ast.expr:
        function, arguments = node.children
        built, seen = ast.Call(self.build(function), [], []), set()
        for argument in arguments.nodes:
            if argument.data == "comprehension":
                built.args.append(self.place(self._generator(arguments), arguments.first, arguments.last))
            elif argument.data not in ("keyword", "double_starred"):
                built.args.append(self.item(argument))
            else:
                built.keywords.append(keyword := self.build(argument))
                if keyword.arg and (type(keyword), keyword.arg) in seen:
                    raise self.error(f"the argument `{keyword.arg}` is repeated", argument.first, "keep one of them")
                seen.add((type(keyword), keyword.arg))
        if _is_shape_word(function) and not built.keywords:
            items = built.args
            alone = len(items) == 1 and len(arguments.children) == 3 and not isinstance(items[0], ast.Starred)
            built.func = self.shape_word(function, items[0] if alone else ast.Tuple(items, _LOAD), arguments)
        return built

    def shape_word(self, name: SyntaxNode, operand: ast.expr, brackets: SyntaxNode) -> ast.expr:
        word: surface.ShapeWord = self.place(surface.ShapeWord(name.first.meaning, _LOAD), name.first, name.last)
        word.operand = operand if hasattr(operand, "lineno") else self.place(operand, brackets.first, brackets.last)
        self.has_tight_annotation = True
        return word

    def _keyword(self, node: SyntaxNode) -> Any:
        kind = surface.ColumnKeyword if node.first.type == "COLUMN" else ast.keyword
        return _spelt(kind(self.bound(node.first), self.build(node.children[2])), node.first)

    def _double_starred(self, node: SyntaxNode) -> ast.keyword:
        return ast.keyword(None, self.build(node.children[1]))

    def _subscript(self, node: SyntaxNode) -> ast.expr:
        value, index = node.children
        inside = index.children[1:-1]
        single = len(inside) == 1 and inside[0].data != "starred"
        owner, key = self.build(value), self.build(inside[0] if single else SyntaxNode("tuple", inside))
        if _is_shape_word(value) and all(item.data != "slice" for item in index.nodes):
            owner = self.shape_word(value, ast.List([key] if single else key.elts, _LOAD), index)
        return ast.Subscript(owner, key, _LOAD)

    def _slice(self, node: SyntaxNode) -> ast.expr:
        bounds: list[ast.expr | None] = [None]
        for child in node.children:
            if isinstance(child, SyntaxNode):
                bounds[-1] = self.build(child)
            else:
                bounds.append(None)
        return ast.Slice(*bounds)

    # Collections

    def item(self, node: SyntaxNode) -> Any:
        if node.data != "starred":
            return self.build(node)
        return self.place(ast.Starred(self.build(node.children[1]), _LOAD), node.first, node.last)

    def _starred(self, node: SyntaxNode) -> ast.expr:
        raise self.error("`*` can't spread values here", node, "use it in a call, a list or a tuple: [*xs]")

    def _tuple(self, node: SyntaxNode) -> ast.expr:
        return ast.Tuple(list(map(self.item, node.nodes)), _LOAD)

    _bare_tuple = _tuple

    def _generator(self, node: SyntaxNode) -> ast.expr:
        element, clauses = self.comprehension(node.children[1])
        return ast.GeneratorExp(self.build(element), clauses)

    def _list(self, node: SyntaxNode) -> ast.expr:
        if not _holds_comprehension(node):
            return ast.List(list(map(self.item, node.nodes)), _LOAD)
        element, clauses = self.comprehension(node.children[1])
        return ast.ListComp(self.build(element), clauses)

    def _set(self, node: SyntaxNode) -> ast.expr:
        if not _holds_comprehension(node):
            return ast.Set(list(map(self.item, node.nodes)))
        element, clauses = self.comprehension(node.children[1])
        return ast.SetComp(self.build(element), clauses)

    def _dict(self, node: SyntaxNode) -> ast.expr:
        if _holds_comprehension(node):
            pair, clauses = self.comprehension(node.children[1])
            return ast.DictComp(self.build(pair.children[0]), self.build(pair.children[2]), clauses)
        keys = [self.build(entry.children[0]) if entry.data == "pair" else None for entry in node.nodes]
        return ast.Dict(keys, [self.build(entry.children[-1]) for entry in node.nodes])

    def comprehension(self, node: SyntaxNode) -> tuple[SyntaxNode, list[ast.comprehension]]:
        clauses: list[ast.comprehension] = []
        for clause in node.children[1:]:
            if clause.data == "for_clause":
                clauses.append(
                    ast.comprehension(self.target(clause.children[1]), self.build(clause.children[3]), [], 0)
                )
            else:
                clauses[-1].ifs.append(self.build(clause.children[1]))
        return node.children[0], clauses

    def target(self, node: SyntaxNode, *, may_spread: bool = False) -> Any:
        built: ast.expr
        if node.data == "name":
            return self.stored(node.first)
        if node.data == "group":
            return self.target(node.children[1])
        if node.data == "starred" and may_spread:
            built = ast.Starred(self.target(node.children[1]), _STORE)
        elif node.data in ("tuple", "bare_tuple", "list"):
            only_one = sum(item.data == "starred" for item in node.nodes) == 1
            items = [self.target(item, may_spread=only_one) for item in node.nodes]
            built = ast.List(items, _STORE) if node.data == "list" else ast.Tuple(items, _STORE)
        elif node.data == "starred":
            raise self.error("`*` takes the rest once, among other names", node, "write `first, *rest`")
        else:
            raise self.error("only names can be given values here", node, "write `for x in` or `a, (b, c) = ...`")
        return self.place(built, node.first, node.last)

    # Literals

    def _constant(self, node: SyntaxNode) -> ast.expr:
        return ast.Constant(_CONSTANTS.get(node.first.type, node.first.meaning))

    def _strings(self, node: SyntaxNode) -> ast.expr:
        texts = [child.meaning for child in node.children if isinstance(child, Lexeme)]
        count = sum(isinstance(text, bytes) for text in texts)
        if 0 < count < len(node.children):
            raise self.error("bytes and text can't be joined", node, "give every part a `b`, or none")
        if len(texts) == len(node.children):
            return ast.Constant(texts[0][:0].join(texts), "u" if node.first.startswith("u") else None)
        parts = [child.children[1:-1] if isinstance(child, SyntaxNode) else [child] for child in node.children]
        return ast.JoinedStr(self.string_parts([part for group in parts for part in group]))

    def _format_spec(self, node: SyntaxNode) -> ast.expr:
        return ast.JoinedStr(self.string_parts(node.children[1:]))

    def string_parts(self, parts: list[SyntaxNode | Lexeme]) -> list[ast.expr]:
        """Fields, and between them one constant for each run of text."""
        built: list[ast.expr] = []
        run: list[tuple[str, Lexeme]] = []
        for part in (*parts, None):
            if isinstance(part, Lexeme):
                run.append((part.meaning, part))
                continue
            if part is not None and _shows_source(part):  # f"{x = }"
                following = part.children[3].span
                span = Span(part.first.line, part.first.end_column, following.line, following.column)
                run.append((self.source.excerpt(span), part.first))
            if text := "".join(text for text, _ in run):
                built.append(self.place(ast.Constant(text), run[0][1], run[-1][1]))
            run = []
            built += [] if part is None else [self.build(part)]
        return built

    def _field(self, node: SyntaxNode) -> ast.expr:
        value, *spec = node.nodes
        letter = next((child for child in node.children if isinstance(child, Lexeme) and child.type == "NAME"), None)
        if letter and letter.value not in ("r", "s", "a"):
            raise self.error(f"`!{letter}` isn't a conversion", letter, "use !r, !s or !a")
        conversion = ord(letter) if letter else ord("r") if _shows_source(node) and not spec else -1
        return ast.FormattedValue(self.build(value), conversion, self.build(spec[0]) if spec else None)


_BUILDERS: dict[str, Callable[[AstBuilder, SyntaxNode], ast.AST]] = {
    name[1:]: method for name, method in vars(AstBuilder).items() if name[0] == "_" != name[1]
}


def own_name(name: str) -> str:
    """Keeps the program's names apart from those of generated code."""
    return f"{name}_" if name.startswith("__") and _GENERATED.fullmatch(name) else name


def _spelt(built: Any, name: Lexeme) -> Any:
    if (written := name.value.strip("`")) != own_name(name.meaning):
        built.spelling = written
    return built


def _is_shape_word(node: SyntaxNode) -> bool:
    return node.data == "name" and node.first.meaning in ("df", "seq")


def _dotted(node: SyntaxNode) -> str:
    return "".join(token.meaning for token in node.children)


def _holds_comprehension(brackets: SyntaxNode) -> bool:
    return len(brackets.children) == 3 and brackets.children[1].data == "comprehension"


def _shows_source(field: SyntaxNode) -> bool:
    return isinstance(field.children[2], Lexeme) and field.children[2].type == "EQUAL"
