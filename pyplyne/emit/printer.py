"""Lays out Python's AST as text, in the style of the common Python formatters."""

import ast
from typing import Any

from pyplyne.compiler.operators import SYMBOLS
from pyplyne.emit import build, literals
from pyplyne.emit.comments import CommentQueue
from pyplyne.source import Source
from pyplyne.syntax.pretty import NEWLINE, NOTHING, SPACE, Doc, Group, IfBroken, Indent, render

INDENT = 4
LONG_CHAIN = 2  # a chain with this many steps has one on each line, even if they would fit on one

LAMBDA, CONDITIONAL, OR, AND, NOT, COMPARISON, BIT_OR, XOR, BIT_AND, SHIFT, SUM, PRODUCT, SIGN, POWER, ATOM = range(15)
_OPERATORS: dict[type, tuple[str, int]] = {
    **{ast.Or: ("or", OR), ast.And: ("and", AND), ast.Not: ("not ", NOT)},
    **{ast.BitOr: ("|", BIT_OR), ast.BitXor: ("^", XOR), ast.BitAnd: ("&", BIT_AND)},
    **{ast.LShift: ("<<", SHIFT), ast.RShift: (">>", SHIFT), ast.Add: ("+", SUM), ast.Sub: ("-", SUM)},
    **{ast.Mult: ("*", PRODUCT), ast.Div: ("/", PRODUCT), ast.FloorDiv: ("//", PRODUCT), ast.Mod: ("%", PRODUCT)},
    **{ast.MatMult: ("@", PRODUCT), ast.Pow: ("**", POWER)},
    **{ast.USub: ("-", SIGN), ast.UAdd: ("+", SIGN), ast.Invert: ("~", SIGN)},
}
_LEVELS: dict[type, int] = {ast.Lambda: LAMBDA, ast.IfExp: CONDITIONAL, ast.Compare: COMPARISON}
_BRACKETS = {ast.ListComp: "[]", ast.SetComp: "{}", ast.DictComp: "{}", ast.GeneratorExp: "()"}
_POSTFIX = (ast.Call, ast.Attribute, ast.Subscript)


class StageMethod(ast.Attribute):
    """A method that stands for a stage of a pipeline."""


class PythonPrinter:
    """The method `print_X` lays out a node of type X. Breaks outside brackets are left for the caller to enclose."""

    def __init__(self, source: Source, comments: CommentQueue, quote: str = '"') -> None:
        self.source, self.comments, self.quote = source, comments, quote

    def text(self, statement: ast.stmt) -> str:
        return render(self.doc(statement), INDENT)

    def doc(self, node: ast.AST, level: int = LAMBDA) -> Doc:
        """In brackets, if it binds less tightly than `level`."""
        doc: Doc = (
            self.chain(node) if isinstance(node, _POSTFIX) else getattr(self, f"print_{type(node).__name__}")(node)
        )
        return doc if _level(node) >= level else Group("(", Indent(NOTHING, doc), NOTHING, ")")

    # Statements

    def enclosed(self, node: ast.expr) -> Doc:
        """A statement's value, in brackets if it has to be broken outside its own."""
        doc = self.doc(node)
        if _level(node) == ATOM and not (isinstance(node, _POSTFIX) and _is_long(_links(node))):
            return doc
        return Group(IfBroken("("), Indent(NOTHING, doc), NOTHING, IfBroken(")"))

    def print_Assign(self, node: ast.Assign) -> Doc:
        return [self.doc(node.targets[0]), " = ", self.enclosed(node.value)]

    def print_Expr(self, node: ast.Expr) -> Doc:
        return self.enclosed(node.value)

    def print_Return(self, node: Any) -> Doc:
        return ["return ", self.enclosed(node.value)]

    def block(self, body: list[ast.stmt]) -> Doc:
        return Indent(*([self.comments.before(_line(each), NEWLINE), self.doc(each)] for each in body))

    def print_FunctionDef(self, node: ast.FunctionDef) -> Doc:
        return [f"def {node.name}(", self.print_arguments(node.args), "):", self.block(node.body)]

    def print_If(self, node: ast.If) -> Doc:
        return ["if ", self.doc(node.test), ":", self.block(node.body)]

    def print_Import(self, node: ast.Import) -> Doc:
        return "\n".join(f"import {self.print_alias(alias)}" for alias in node.names)

    def print_ImportFrom(self, node: ast.ImportFrom) -> Doc:
        names = _joined([self.print_alias(alias) for alias in node.names], [",", SPACE])
        listed = Group(IfBroken("("), Indent(NOTHING, names, IfBroken(",")), NOTHING, IfBroken(")"))
        return [f"from {node.module} import ", listed]

    def print_alias(self, node: ast.alias) -> str:
        return f"{node.name} as {node.asname}" if node.asname else node.name

    # Operators

    def print_BinOp(self, node: ast.BinOp) -> Doc:
        level = _level(node)
        if level == POWER:
            return [self.doc(node.left, ATOM), " ** ", self.doc(node.right, SIGN)]
        links = [node]
        while isinstance(links[-1].left, ast.BinOp) and _level(links[-1].left) == level:
            links.append(links[-1].left)
        parts = [self.operand(links[-1].left, level, level)]
        for link in reversed(links):
            gap = self.comments.before(_line(link.right), SPACE)
            parts += [gap, f"{_OPERATORS[type(link.op)][0]} ", self.operand(link.right, level + 1, level)]
        return Group(*parts)

    def operand(self, node: ast.expr, least: int, level: int) -> Doc:
        """Few readers know that `&` binds more tightly than `|`."""
        return self.doc(node, SHIFT if level == BIT_OR else least)

    def print_BoolOp(self, node: ast.BoolOp) -> Doc:
        word, level = _OPERATORS[type(node.op)]
        parts = [self.doc(node.values[0], level + 1)]
        for value in node.values[1:]:
            parts += [self.comments.before(_line(value), SPACE), f"{word} ", self.doc(value, level + 1)]
        return Group(*parts)

    def print_UnaryOp(self, node: ast.UnaryOp) -> Doc:
        symbol, level = _OPERATORS[type(node.op)]
        return [symbol, self.doc(node.operand, level)]

    def print_Compare(self, node: ast.Compare) -> Doc:
        parts = [self.doc(node.left, BIT_OR)]
        for operator, right in zip(node.ops, node.comparators, strict=True):
            parts += [SPACE, f"{SYMBOLS[type(operator)]} ", self.doc(right, BIT_OR)]
        return Group(*parts)

    def print_IfExp(self, node: Any) -> Doc:
        parts: list[Doc] = []
        while isinstance(node, ast.IfExp):
            parts += [self.doc(node.body, OR), SPACE, "if ", self.doc(node.test, OR), SPACE, "else "]
            node = node.orelse
        return Group(*parts, self.doc(node))

    def print_Lambda(self, node: ast.Lambda) -> Doc:
        parameters = self.print_arguments(node.args)
        return ["lambda", " " if parameters else "", parameters, ": ", self.enclosed(node.body)]

    def print_arguments(self, node: ast.arguments) -> list[Doc]:
        def declared(argument: ast.arg, default: ast.expr | None) -> Doc:
            return [argument.arg, "=", self.enclosed(default)] if default else argument.arg

        positional = [*node.posonlyargs, *node.args]
        defaults = [None] * (len(positional) - len(node.defaults)) + [*node.defaults]
        parts = list(map(declared, positional, defaults))
        if node.posonlyargs:
            parts.insert(len(node.posonlyargs), "/")
        if node.vararg or node.kwonlyargs:
            parts.append(f"*{node.vararg.arg if node.vararg else ''}")
        parts += map(declared, node.kwonlyargs, node.kw_defaults)
        return _joined([*parts, f"**{node.kwarg.arg}"] if node.kwarg else parts, ", ")

    # Calls, attributes and subscripts

    def chain(self, node: ast.expr) -> Doc:
        links = _links(node)
        base = _subject(links[0])
        is_number = isinstance(base, ast.Constant) and type(base.value) is int
        parts: list[Doc] = [["(", self.doc(base), ")"] if is_number else self.doc(base, ATOM)]
        is_long = _is_long(links)
        for link in links:
            if isinstance(link, ast.Attribute):
                if is_long and _may_break(link):
                    parts.append(self.comments.before(getattr(link, "end_lineno", None) or 0, NOTHING))
                parts.append(f".{link.attr}")
            else:
                parts.append(self.call(link) if isinstance(link, ast.Call) else self.index(link.slice))
        return Group(*parts, broken=sum(isinstance(link, StageMethod) for link in links) >= LONG_CHAIN)

    def call(self, node: ast.Call) -> Doc:
        items = [*node.args, *node.keywords]
        if len(items) == 1 and isinstance(items[0], ast.GeneratorExp):
            return self.doc(items[0])
        if len(items) == 1 and isinstance(items[0], ast.List | ast.Dict | ast.Set | ast.ListComp | ast.DictComp):
            return ["(", self.doc(items[0]), ")"]
        defines = isinstance(node.func, StageMethod) and len(node.keywords) > 1 and not node.args
        return self.brackets("()", node, items, share_a_line=not defines)

    def index(self, node: ast.expr) -> Doc:
        if isinstance(node, ast.Tuple) and node.elts:
            inside: Doc = [_joined([self.doc(item) for item in node.elts], ", "), "," * (len(node.elts) == 1)]
            return ["[", inside, "]"]
        return ["[", self.doc(node), "]"]

    def print_Slice(self, node: ast.Slice) -> Doc:
        bounds = [node.lower, node.upper, node.step][: 3 if node.step else 2]
        return _joined([self.doc(bound, CONDITIONAL) if bound else "" for bound in bounds], ":")

    def print_keyword(self, node: ast.keyword) -> Doc:
        if node.arg and not build.is_identifier(node.arg):  # it was written in backticks
            return ["**{", self.entry(ast.Constant(node.arg), node.value), "}"]
        return [f"{node.arg}=", self.enclosed(node.value)] if node.arg else ["**", self.doc(node.value, BIT_OR)]

    def print_Starred(self, node: ast.Starred) -> Doc:
        return ["*", self.doc(node.value, BIT_OR)]

    # Collections

    def brackets(self, pair: str, node: ast.expr, items: list[Any], *, share_a_line: bool = False) -> Doc:
        """An item is a node, or a dict's key and value."""
        if not items:
            return pair
        packed = len(items) > 8 and all(isinstance(item, ast.Constant) for item in items) and not share_a_line
        parts: list[Doc] = []
        for item in items:
            first = item[0] or item[1] if isinstance(item, tuple) else item
            gap = self.comments.before(_line(first), SPACE if parts else NOTHING)
            doc = self.entry(*item) if isinstance(item, tuple) else self.doc(item)
            parts += [",", Group(gap, doc) if packed else [gap, doc]] if parts else [gap, doc]
        opening, first_item = parts[:2]
        comma: Doc = "," if isinstance(node, ast.Tuple) and len(items) == 1 else IfBroken(",")
        inside = [first_item, *parts[2:], comma]
        closing = self.comments.before_closer(getattr(node, "end_lineno", None) or 0)
        return Group(pair[0], Indent(opening, Group(inside) if share_a_line else inside), closing, pair[1])

    def entry(self, key: ast.expr | None, value: ast.expr) -> Doc:
        return [self.doc(key, CONDITIONAL), ": ", self.enclosed(value)] if key else ["**", self.doc(value, BIT_OR)]

    def print_List(self, node: ast.List) -> Doc:
        return self.brackets("[]", node, node.elts)

    def print_Tuple(self, node: ast.Tuple) -> Doc:
        return self.brackets("()", node, node.elts)

    def print_Set(self, node: ast.Set) -> Doc:
        return self.brackets("{}", node, node.elts)

    def print_Dict(self, node: ast.Dict) -> Doc:
        return self.brackets("{}", node, list(zip(node.keys, node.values, strict=True)))

    def print_ListComp(self, node: Any) -> Doc:
        parts = [self.entry(node.key, node.value) if isinstance(node, ast.DictComp) else self.doc(node.elt)]
        for clause in node.generators:
            target = clause.target
            targets = target.elts if isinstance(target, ast.Tuple) and len(target.elts) > 1 else [target]
            parts += [SPACE, "for ", _joined(list(map(self.doc, targets)), ", "), " in ", self.doc(clause.iter, OR)]
            for test in clause.ifs:
                parts += [SPACE, "if ", self.doc(test, OR)]
        pair = _BRACKETS[type(node)]
        return Group(pair[0], Indent(NOTHING, Group(*parts)), NOTHING, pair[1])

    print_SetComp = print_DictComp = print_GeneratorExp = print_ListComp

    # Atoms

    def print_Name(self, node: ast.Name) -> Doc:
        return node.id

    def print_Constant(self, node: ast.Constant) -> Doc:
        return literals.constant(node, self.source, self.quote)

    def print_JoinedStr(self, node: ast.JoinedStr) -> Doc:
        """Before Python 3.12, a field can hold neither a backslash nor its string's own quote."""
        fields: list[ast.expr] = []
        template = _template(node, fields)
        inner = PythonPrinter(self.source, CommentQueue(self.source, []), "'")
        texts = [_on_one_line(inner.doc(field, CONDITIONAL)) for field in fields]
        fits = not any(char in text for text in texts for char in '\\"#\n') and self.quote == '"'
        if fits and all(isinstance(part, ast.Constant) or _is_simple(part) for part in node.values):
            spaced = (f" {text}" if text.startswith("{") else text for text in texts)
            return 'f"' + _template(node, [], list(spaced)) + '"'
        return self.doc(ast.Call(ast.Attribute(ast.Constant(template), "format"), fields, []))


def _template(node: Any, fields: list[ast.expr], texts: list[str] | None = None) -> str:
    """An f-string's text, with these texts in its fields or else with nothing. `fields` gets their expressions."""
    written = ""
    for part in node.values:
        if isinstance(part, ast.Constant):
            text = literals.doubled(str(part.value))
            written += text if texts is None else literals.escaped(text, '"')
            continue
        fields.append(part.value)
        written += "{" + (texts[len(fields) - 1] if texts else "")
        written += f"!{chr(part.conversion)}" if part.conversion > 0 else ""
        written += (f":{_template(part.format_spec, fields, texts)}" if part.format_spec else "") + "}"
    return written


def _is_simple(field: Any) -> bool:
    specs = field.format_spec.values if field.format_spec else []
    return all(literals.escaped(str(part.value), '"') == part.value for part in specs if isinstance(part, ast.Constant))


def _on_one_line(doc: Doc) -> str:
    if isinstance(doc, Group | Indent | list):
        return "".join(map(_on_one_line, doc if isinstance(doc, list) else doc.parts))
    return doc if isinstance(doc, str) else "" if isinstance(doc, IfBroken) else doc.flat


def _level(node: ast.AST) -> int:
    if isinstance(node, ast.BinOp | ast.BoolOp | ast.UnaryOp):
        return _OPERATORS[type(node.op)][1]
    return _LEVELS.get(type(node), ATOM)


def _line(node: ast.AST) -> int:
    return getattr(node, "lineno", 0)


def _joined(items: list[Doc], separator: Doc) -> list[Doc]:
    return [part for item in items for part in (separator, item)][1:]


def _subject(link: Any) -> Any:
    return link.func if isinstance(link, ast.Call) else link.value


def _links(node: Any) -> list[Any]:
    """The calls, attributes and subscripts of a chain, from left to right."""
    links = []
    while isinstance(node, _POSTFIX):
        links.append(node)
        node = _subject(node)
    return links[::-1]


def _may_break(link: ast.expr) -> bool:
    return isinstance(link, StageMethod) or (isinstance(link, ast.Attribute) and isinstance(link.value, ast.Call))


def _is_long(links: list[Any]) -> bool:
    """Whether it breaks before its methods, rather than inside their brackets."""
    return sum(map(_may_break, links)) >= LONG_CHAIN
