"""How large a program may be. Within these limits no later pass runs out of stack."""

from pyplyne.syntax.tree import Mistake, SyntaxNode

MAX_CHARACTERS = 5_000_000
MAX_NESTING = 50  # brackets within brackets
MAX_DEPTH = 250  # operations within operations: `a + b + c` is two deep
MAX_STAGES = 200  # of the pipelines in one statement
MAX_DIGITS = 3_000

_CHAINS = {"operation", "comprehension"}  # flat in the tree, but nested once compiled


def check_depth(statement: SyntaxNode) -> None:
    stages = 0
    pending = [(statement, 0)]
    while pending:
        node, depth = pending.pop()
        children = node.nodes
        if node.data == "pipeline":
            stages += len(children) - 1
            if stages > MAX_STAGES:
                message = f"this pipeline is too long: the limit is {MAX_STAGES:,} stages in one statement"
                raise Mistake(message, node.span, "give a part of it a name, and go on from that name")
        if children:
            depth += len(children) - 1 if node.data in _CHAINS else 1
        if depth > MAX_DEPTH:
            message = f"this expression is too deep: the limit is {MAX_DEPTH} operations within one another"
            raise Mistake(message, node.span, "give parts of it names, or use a list: sum([a, b]), x in [a, b]")
        pending += [(child, depth) for child in children]
