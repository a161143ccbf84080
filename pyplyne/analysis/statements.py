"""A file's statements as written, including those that don't compile."""

from typing import TYPE_CHECKING, NamedTuple

from pyplyne.source import Source, Span

if TYPE_CHECKING:
    from pyplyne.syntax import SyntaxNode


class Written(NamedTuple):
    span: Span
    binds: list[str]
    is_lambda: bool = False


def statements_of(source: Source) -> list[Written]:
    from pyplyne.syntax import parse_recovering

    tree, _ = parse_recovering(source)
    broken: dict[Span, list[str]] = {}
    for name, span in tree.broken:
        broken.setdefault(span, []).extend([name] if name else [])
    return sorted([*map(_written, tree.children), *(Written(*each) for each in broken.items())])


def _written(statement: "SyntaxNode") -> Written:
    from pyplyne.compiler.modules import names_bound

    is_lambda = statement.data == "assignment" and statement.children[2].data in ("arrow", "lambda")
    return Written(statement.span, [name for name, _ in names_bound(statement)], is_lambda)
