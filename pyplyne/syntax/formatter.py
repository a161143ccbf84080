"""One layout for every program. Only spacing, line breaks, trailing commas and the kind of quote change."""

import re
from collections import deque
from itertools import pairwise
from typing import Any

from pyplyne.catalogue import VERBS, Mode
from pyplyne.diagnostics import CompileError, Diagnostic, PyPlyneParseError
from pyplyne.source import Source
from pyplyne.syntax.gaps import Gaps
from pyplyne.syntax.operators import COMPARISON, LEVELS, POWER
from pyplyne.syntax.parser import comments, parse_source
from pyplyne.syntax.pretty import INDENT, NOTHING, SPACE, Break, Doc, Group, Indent, render
from pyplyne.syntax.tree import Comment, Lexeme, SyntaxNode

LONG_PIPELINE = 3  # a statement with this many stages has one on each line, even if they would fit on one
LONG_CHAIN = 2  # with this many methods called on calls, a chain that doesn't fit breaks before them

_BRACKETS = {"group", "tuple", "generator", "list", "set", "dict", "arguments", "index", "imported"}
_POSTFIX = {"call", "attribute", "subscript"}
_UNSPACED = {"variable", "piped", "dotted_name", "starred", "double_starred", "slice", "parameter", "keyword", "unary"}
_PLAIN_QUOTES = re.compile(r"""(\w*)'([^'"\\]*)'""")


def format_source(text: str, filename: str = "<pyplyne>") -> str:
    """Raises `PyPlyneParseError` for text that doesn't parse. A BOM and CRLF line ends are kept."""
    source = Source(text, filename)
    remaining = deque(comments(source))
    blocks: list[tuple[int, int, str]] = []  # first line, last line, text
    for statement in parse_source(source).children:
        while remaining and remaining[0].span < statement.span:
            comment, span = remaining.popleft()
            blocks.append((span.line, span.line, comment.rstrip()))
        formatted = render(_Printer(source, Gaps(statement, remaining)).statement(statement))
        _check_unchanged(statement, formatted, source)
        last = statement.last.end_line
        if remaining and remaining[0].span.line == last:
            formatted += f"  {remaining.popleft().text.rstrip()}"
        while remaining and _hangs_below(remaining[0], statement.first.column, last, source):
            formatted += f"\n{' ' * INDENT}{remaining.popleft().text.rstrip()}"
            last += 1
        blocks.append((statement.first.line, last, formatted))
    blocks += [(span.line, span.line, comment.rstrip()) for comment, span in remaining]
    lines = [block[2] for block in blocks[:1]]
    lines += ["\n" * (below[0] > above[1] + 1) + below[2] for above, below in pairwise(blocks)]
    result = "\ufeff" * text.startswith("\ufeff") + "".join(f"{line}\n" for line in lines)
    return result.replace("\n", "\r\n") if text.partition("\n")[0].endswith("\r") else result


def _hangs_below(comment: Comment, column: int, line: int, source: Source) -> bool:
    """An indented comment right below a statement, such as a stage that is switched off, still belongs to it."""
    alone = source.line(comment.span.line).lstrip().startswith("#")
    return alone and comment.span.line == line + 1 and comment.span.column > column


def _check_unchanged(statement: SyntaxNode, formatted: str, source: Source) -> None:
    """Where "C:\\data\\" ends depends on the other quotes in its line, so a new layout could change it."""

    def meaning(node: SyntaxNode) -> list[tuple[str, Any]]:
        skipped = ("COMMA", "FSTRING_START", "FSTRING_END")
        return [(token.type, token.meaning) for token in node.tokens() if token.type not in skipped]

    try:
        if meaning(parse_source(formatted)) == meaning(statement):
            return
    except PyPlyneParseError:
        pass
    message = "this statement can't be formatted without changing its meaning"
    raise CompileError(
        Diagnostic(message, "parse", source, statement.span, "write Windows paths with / between folders")
    )


class _Printer:
    def __init__(self, source: Source, gaps: Gaps) -> None:
        self.source, self.gaps = source, gaps
        self.main: SyntaxNode | None = None

    def statement(self, node: SyntaxNode) -> Doc:
        self.main = node
        while self.main.data in ("assignment", "unpacking", "bare", "prefixed", "arrow", "lambda"):
            self.main = self.main.children[-1]
        return self.doc(node)

    def doc(self, node: SyntaxNode | Lexeme, *, own_line: bool = False) -> Doc:
        """`own_line` says that it starts a line in brackets, so that its further lines need no more indentation."""
        if isinstance(node, Lexeme):
            return _requoted(node.value) if node.type == "STRING" else str(node.value)
        if node.data == "fstring":
            return _requoted(self.source.excerpt(node.span))
        if node.data in _BRACKETS:
            return self.brackets(node)
        if node.data in _POSTFIX:
            return self.chain(node)
        if node.data == "conditional":
            return self.conditional(node, own_line)
        head, *rest = self.joined(node)
        if node.data in ("operation", "comprehension", "strings") and own_line:
            return Group(head, rest)
        if node.data == "pipeline":
            return Group(head, Indent(rest), broken=node is self.main and len(node.nodes) > LONG_PIPELINE)
        if node.data == "operation" and _is_unbreakable(node):
            return [head, *rest]
        if node.data in ("operation", "strings", "bare_tuple", "import", "from_import") and rest:
            return Group(head, Indent(rest))
        return [head, *rest]

    def joined(self, node: SyntaxNode, separator: str | None = None) -> list[Doc]:
        parts = [self.doc(node.children[0])]
        for left, right in pairwise(node.children):
            parts += [self.gaps.before(right, separator or _separator(node, left, right)), self.doc(right)]
        return parts

    def conditional(self, node: SyntaxNode, own_line: bool) -> Doc:
        """A chain of conditionals has one case on each line."""
        parts: list[Doc] = []
        while node.data == "conditional":
            body, if_, test, else_, node = node.children
            parts += [self.doc(body), self.gaps.before(if_, " "), "if", self.gaps.before(test, " "), self.doc(test)]
            parts += [self.gaps.before(else_, SPACE), "else", self.gaps.before(node, " ")]
        parts.append(self.doc(node))
        return Group(parts) if own_line else Group(parts[:5], Indent(parts[5:]))

    def chain(self, node: SyntaxNode) -> Doc:
        """Attributes, calls and subscripts, one after another."""
        links = []
        while node.data in _POSTFIX:
            links.append(node)
            node = node.children[0]
        is_long = sum(map(_follows_call, links)) >= LONG_CHAIN
        head: list[Doc] = [self.doc(node)]
        tail: list[Doc] = []
        for link in reversed(links):
            target, following = link.children[:2]
            may_break = is_long and _follows_call(link)
            plain = " " if target.last.type == "NUMBER" and link.data == "attribute" else ""  # not `1.real`
            parts = tail if tail or may_break else head
            parts.append(self.gaps.before(following, NOTHING if may_break else plain))
            if link.data == "attribute":
                parts += [".", self.gaps.before(link.last, ""), link.last.value]
            else:
                parts.append(self.brackets(following, target.first.meaning if target.data == "name" else ""))
        return Group(head, Indent(tail)) if tail else head

    def brackets(self, node: SyntaxNode, function: str = "") -> Doc:
        items, opener, closer = node.nodes, node.first.value, node.last.value
        comments_at_edges = self.gaps.has_comment(node.last) or (items and self.gaps.has_comment(items[0]))
        if not comments_at_edges and (not items or (node.data == "arguments" and _is_one_collection(items))):
            return [opener, *map(self.doc, items), closer]
        packed = node.data in ("list", "set", "tuple") and all(map(_is_short_literal, items))
        parts: list[Doc] = []
        for item in items:
            gap = self.gaps.before(item, SPACE if parts else NOTHING)
            if parts:
                parts.append(",")
            is_spaced = item.data == "keyword" and _is_definition(function, item)
            doc = self.joined(item, " ") if is_spaced else self.doc(item, own_line=True)
            parts.append(Group(gap, doc) if packed and parts else [gap, doc])
        # A comma makes `(a,)` and `t[a,]` tuples; elsewhere it follows the last item of a list that is broken.
        if len(items) == 1 and node.data in ("tuple", "index") and len(node.children) == 4:
            parts.append(",")
        comma = "," if len(items) > 1 and node.data != "index" else ""
        return Group(opener, Indent(parts), self.gaps.before_closer(node.last, comma), closer)


def _separator(node: SyntaxNode, left: SyntaxNode | Lexeme, right: SyntaxNode | Lexeme) -> str | Break:
    """What goes between two children of a node that isn't in brackets."""
    left_kind = left.type if isinstance(left, Lexeme) else ""
    right_kind = right.type if isinstance(right, Lexeme) else ""
    if node.data in _UNSPACED:
        return " " if left_kind == "NOT" else ""
    if right_kind in ("COMMA", "COLON", "LSQB", "RSQB") or left_kind == "LSQB":  # the brackets of `list[int]`
        return ""
    if node.data == "operation":
        return SPACE if right_kind and not _is_unbreakable(node) else " "
    if node.data in ("comprehension", "strings") or right_kind == "PIPE":
        return SPACE
    return SPACE if left_kind == "COMMA" and node.data != "lambda" else " "


def _is_unbreakable(operation: SyntaxNode) -> bool:
    return LEVELS[operation.children[1].value] in (COMPARISON, POWER)


def _follows_call(link: SyntaxNode) -> bool:
    return link.data == "attribute" and link.children[0].data == "call"


def _is_one_collection(items: list[SyntaxNode]) -> bool:
    return len(items) == 1 and items[0].data in ("list", "dict", "set")


def _is_short_literal(node: SyntaxNode) -> bool:
    node = node.children[1] if node.data == "unary" else node
    return node.data in ("constant", "strings") and node.first is node.last and len(node.first) <= 20


def _is_definition(function: str, keyword: SyntaxNode) -> bool:
    """`mutate(net = a - b)` and `on = a == b` have spaces around `=`, and an option such as `how="left"` has none."""
    value = keyword.children[2]
    compares = value.data == "operation" and LEVELS[value.children[1].value] <= COMPARISON
    return keyword.first.type == "COLUMN" or any(
        compares or (verb.named not in (None, Mode.VALUE) and keyword.first.meaning not in verb.options)
        for verb in VERBS.get(function, ())
    )


def _requoted(literal: str) -> str:
    match = _PLAIN_QUOTES.fullmatch(literal)
    return f'{match[1]}"{match[2]}"' if match else literal
