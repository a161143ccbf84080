"""The dependency graph, read from the lowered AST without running any of the program."""
