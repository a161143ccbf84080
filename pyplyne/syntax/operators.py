"""What the grammar leaves open about operators: Python's precedence, and what may follow a pipe."""

from typing import Any

from pyplyne.syntax.tree import Mistake, SyntaxNode

# Loosest first. The empty places are those of `not` and of the signs.
_LADDER = ("or", "and", "", "in not is < > <= >= == !=", "|", "^", "&", "<< >>", "+ -", "* / // % @", "", "**")
LEVELS = {operator: level for level, operators in enumerate(_LADDER) for operator in operators.split()}
NOT, COMPARISON, SIGN, POWER = 2, 3, 10, 11
STAGE_RULE = "a pipe's target must be a name, an attribute, a call or an expression in brackets"


def nest_operators(flat: list[Any]) -> SyntaxNode:
    """Gives `unary` nodes, and `operation` nodes that each chain the operators of one level: `a + b - c`."""
    waiting: list[tuple[int, list[Any]]] = []  # each lacks its last operand
    operand: Any = None
    previous = ""
    for child in flat:
        if isinstance(child, SyntaxNode):
            operand, previous = child, ""
            continue
        text = child.value
        if not previous and operand is not None:
            level = LEVELS[text]
            operand = _complete(waiting, operand, level)
            if waiting and waiting[-1][0] == level != POWER:
                waiting[-1][1].extend((operand, child))
            else:
                waiting.append((level, [operand, child]))
        elif text == "in" or (text == "not" and previous == "is"):
            waiting[-1][1].append(child)
        elif text == "not" and waiting and waiting[-1][0] > NOT:
            raise Mistake(f"`not` can't follow `{previous}`", child.span, "put it in brackets: (not x)")
        else:
            waiting.append((NOT if text == "not" else SIGN, [child]))
        previous = text
    return _complete(waiting, operand, -1)


def _complete(waiting: list[tuple[int, list[Any]]], operand: SyntaxNode, above: int) -> SyntaxNode:
    while waiting and waiting[-1][0] > above:
        level, children = waiting.pop()
        children.append(operand)
        operand = SyntaxNode("unary" if level in (NOT, SIGN) else "operation", children)
    return operand


def pipeline(children: list[Any]) -> SyntaxNode:
    for stage in children[2::2]:
        if stage.data not in ("name", "variable", "attribute", "call", "group") and stage.first.type != "DOT":
            hint = "to use a pipeline's result, put the pipeline in brackets: (xs |> sorted)[0]"
            raise Mistake(STAGE_RULE, stage.span, hint if stage.data == "subscript" else "for example xs |> f(1)")
    return SyntaxNode("pipeline", children)
