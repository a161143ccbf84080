"""How Python's binary operators are spelt, and their nodes in its AST."""

import ast

ARITHMETIC: dict[str, ast.operator] = {
    **{"+": ast.Add(), "-": ast.Sub(), "*": ast.Mult(), "/": ast.Div()},
    **{"//": ast.FloorDiv(), "%": ast.Mod(), "**": ast.Pow()},
}
BINARY: dict[str, ast.operator] = {
    **ARITHMETIC,
    **{"@": ast.MatMult(), "<<": ast.LShift(), ">>": ast.RShift()},
    **{"|": ast.BitOr(), "^": ast.BitXor(), "&": ast.BitAnd()},
}
COMPARISONS: dict[str, ast.cmpop] = {
    **{"==": ast.Eq(), "!=": ast.NotEq(), "<": ast.Lt(), "<=": ast.LtE(), ">": ast.Gt(), ">=": ast.GtE()},
    **{"in": ast.In(), "not in": ast.NotIn(), "is": ast.Is(), "is not": ast.IsNot()},
}
SYMBOLS: dict[type, str] = {type(node): symbol for symbol, node in (BINARY | COMPARISONS).items()}
